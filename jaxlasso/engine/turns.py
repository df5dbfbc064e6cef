"""Give a batch to one solver after another, until every fit is certified."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.core import Solution
from jaxlasso.core.newton import MOST_STEPS
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import strength, unpenalised
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.solvers import NEWTON, choose_solvers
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
    storage, (first, *others) = problems.storage, choose_solvers(settings, *problems.model.X.shape)
    start = None if settings.piecewise_linear else null_fit(problems, penalty, width)
    with (
        one_blas_thread
        if first is NEWTON or (isinstance(storage, Moments) and not first.exact)
        else nullcontext()
    ):
        best: Any = walk(storage, penalty, lambdas, first, settings, width, start=start, report=report)
    endless = np.zeros(lambdas.shape, bool)
    if may_run_off(settings, penalty, lambdas):  # only Newton's steps can tell
        endless = ran_off(
            best if first is NEWTON else walk(storage, penalty, lambdas, NEWTON, settings, width)
        )
    if best.converged.all() and not endless.any():
        return best

    best = Solution(*(np.require(field, requirements="W") for field in best))
    # Where Newton's steps stopped by themselves, they met rounding error, and others would do no better.
    final = endless | (
        (first is NEWTON) & (best.n_iter > 0) & (best.n_iter < MOST_STEPS) & (settings.max_iter >= MOST_STEPS)
    )
    for solver in others:
        for b in np.flatnonzero(~(best.converged | final).all(axis=1)):
            left = np.flatnonzero(~(best.converged | final)[b])
            alone, own = take_members((storage, penalty), slice(b, b + 1))
            guess = None if solver.follows_path else best.coef[None, b, left]
            new: Any = walk(
                alone, own, lambdas[None, b, left], solver._replace(first=False), settings, guess=guess
            )
            best.n_iter[b, left] += new.n_iter[0]
            better = new.converged[0] | (new.gap[0] < best.gap[b, left]) | np.isnan(best.gap[b, left])
            for field, update in zip(best[:3], new[:3], strict=True):
                field[b, left[better]] = update[0, better]
    best.gap[endless], best.converged[endless] = np.inf, False
    return best


def null_fit(problems: Problems, penalty: Any, width: int) -> Floats | None:
    """The fit on the unpenalised columns, where a path starts; None if it is zero, or all there is."""
    model, free = problems.model, unpenalised(penalty)
    # A likelihood's own start is its exact intercept, except for classes with an offset.
    inexact = model.settings.family in ("binomial", "multinomial") and (
        model.has_offset or problems.origin.any()
    )
    if not (inexact or (free[:, : model.X.shape[1]] & ~problems.empty).any()) or not strength(penalty).any():
        return None
    settings = replace(problems.model.settings.exactly(), tol=1e-11)
    return np.asarray(
        solve_in_turn(problems, problems.free_within(free), np.ones((len(free), 1)), settings, width).coef
    )


def may_run_off(settings: Settings, penalty: Any, lambdas: Floats) -> bool:
    """Whether a likelihood has coefficients, besides the intercept, that its penalty does not hold back."""
    if settings.family == "gaussian":
        return False
    return not (lambdas.all() and strength(penalty)[:, :-1].all() and getattr(penalty, "convex", True))


def ran_off(solution: Any) -> Bools:
    """What has no minimiser at one penalty has none at a smaller one."""
    return np.logical_or.accumulate(np.isinf(solution.gap) & (solution.n_iter > 0), axis=1)
