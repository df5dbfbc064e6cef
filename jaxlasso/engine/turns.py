"""Give a batch to one solver after another, until every fit is certified."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.core import ElasticNet, Solution
from jaxlasso.core.newton import met_rounding_error, ran_off
from jaxlasso.engine.backend import on_host
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import strength, unpenalised
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.solvers import NEWTON, Solver, choose_solvers, head_start
from jaxlasso.engine.sparse import SparseColumns
from jaxlasso.engine.storage import Moments, take_members
from jaxlasso.engine.threads import one_blas_thread
from jaxlasso.engine.working_set import walk


def solve_in_turn(
    problems: Problems,
    penalty: Any,
    lambdas: Floats,
    settings: Settings,
    width: int = 1,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """At `lambdas` (B, L), which fall. Where there is no minimiser, the gap is inf."""
    storage, (first, *others) = problems.storage, solvers_for(problems, penalty, lambdas, settings)
    null = None if settings.piecewise_linear else null_solution(problems, penalty, width)
    start = None if null is None else null.coef
    with (
        one_blas_thread
        if first is NEWTON or first.in_lanes or (isinstance(storage, Moments) and not first.exact)
        else nullcontext()
    ):
        best: Any = walk(storage, penalty, lambdas, first, settings, width, start=start, report=report)
    endless = np.zeros(lambdas.shape, bool)
    if settings.family != "gaussian":  # only Newton's steps can tell
        if first is NEWTON:
            endless = ran_off(best)
        elif not holds_back(penalty, lambdas):
            endless = ran_off(walk(storage, penalty, lambdas, NEWTON, settings, width))
        if null is not None:
            endless |= ran_off(null) & holds_back(penalty, lambdas)
    if best.converged.all() and not endless.any():
        return best

    best = Solution(*(np.require(field, requirements="W") for field in best))
    final = endless | ((first is NEWTON) & met_rounding_error(best, settings.max_iter))
    for solver in others:
        for b in np.flatnonzero(~(best.converged | final).all(axis=1)):
            left = np.flatnonzero(~(best.converged | final)[b])
            alone, own = take_members((storage, penalty), slice(b, b + 1))
            guess = None if solver.follows_path else best.coef[None, b, left]
            start = best.coef[None, b, left[:1] - 1] if solver is NEWTON and left[0] else None
            new: Any = walk(
                alone, own, lambdas[None, b, left], solver._replace(first=False), settings, 1, guess, start
            )
            best.n_iter[b, left] += new.n_iter[0]
            better = new.converged[0] | (new.gap[0] < best.gap[b, left]) | np.isnan(best.gap[b, left])
            for field, update in zip(best[:3], new[:3], strict=True):
                field[b, left[better]] = update[0, better]
    best.gap[endless], best.converged[endless] = np.inf, False
    return best


def solvers_for(problems: Problems, penalty: Any, lambdas: Floats, settings: Settings) -> list[Solver]:
    (n, p), sparse = problems.model.X.shape, isinstance(problems.storage, SparseColumns)
    usual, automatic = choose_solvers(settings, n, p), settings.solver == "auto" and on_host()
    if not (automatic and isinstance(penalty, ElasticNet) and holds_back(penalty, lambdas)):
        return usual
    return [*head_start(settings, n, problems.storage.xy[0].size, sparse), *usual]


def null_fit(problems: Problems, penalty: Any, width: int) -> Floats | None:
    """The fit on the unpenalised columns, where a path starts; None if it is zero, or all there is."""
    solution = null_solution(problems, penalty, width)
    return None if solution is None else solution.coef


def null_solution(problems: Problems, penalty: Any, width: int) -> Any:
    model, free = problems.model, unpenalised(penalty) & (strength(penalty) == 0)
    # A likelihood's own start is its exact intercept, except for classes with an offset.
    inexact = model.settings.family in ("binomial", "multinomial") and (
        model.has_offset or problems.origin.any()
    )
    if not (inexact or (free[:, : model.X.shape[1]] & ~problems.empty).any()) or not strength(penalty).any():
        return None
    known = vars(problems)  # the grid needs it, and then the path; it is kept as a cached_property would be
    if "null_solution" not in known:
        settings, lambdas = replace(model.settings.exactly(), tol=1e-11), np.ones((len(free), 1))
        known["null_solution"] = solve_in_turn(problems, problems.free_within(free), lambdas, settings, width)
    return known["null_solution"]


def holds_back(penalty: Any, lambdas: Floats) -> bool:
    """Whether a likelihood has a minimiser at all `lambdas` if it has one on the unpenalised columns."""
    return bool(lambdas.all() and strength(penalty).any() and getattr(penalty, "convex", True))
