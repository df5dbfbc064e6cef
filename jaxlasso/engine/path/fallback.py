"""Give a batch to one solver after another, until every fit is certified."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.core import ElasticNet, Groups, Penalty
from jaxlasso.core.newton import met_rounding_error, ran_off
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design, take_members
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.outcome import Fits
from jaxlasso.engine.path.penalties import holds_back, strength, unpenalised
from jaxlasso.engine.path.refinement import refine
from jaxlasso.engine.path.screening import Screen
from jaxlasso.engine.path.working_set import Hints, walk
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.portable import to_host
from jaxlasso.runtime.threads import one_blas_thread


def solve_in_turn(
    problems: Problems,
    penalty: Penalty,
    lambdas: Floats,
    settings: Settings,
    width: int = 1,
    report: Callable[[int], None] = lambda done: None,
) -> Fits:
    """At `lambdas` (B, L), which fall. Where there is no minimiser, the gap is inf.

    The coefficients of several members may be left on the device.
    """
    design, is_held_back = problems.design, holds_back(penalty, lambdas)
    suits_head_start = is_held_back and isinstance(penalty, ElasticNet | Groups)
    first, *others = plan.choose_solvers(problems.model, settings, design.shape, suits_head_start)
    null = None if settings.piecewise_linear else null_fit(problems, penalty, width)
    hints = Hints(start=None if null is None else null.coef, likely=problems.likely)
    # BLAS's threads spin between products, which only pays where the host's products are most of the work.
    checks_much = not design.is_gram and not first.follows_path
    with one_blas_thread(not (first.is_exact or checks_much)):
        walks_knots = first.is_exact and first.follows_path
        stops, rows = with_last_stop(penalty, lambdas) if walks_knots else (lambdas, None)
        best = Fits.by(first, walk(design, penalty, stops, first, settings, width, hints, report))
    if rows is not None:
        best = Fits._make(field[np.arange(len(rows))[:, None], rows] for field in to_host(best))
    endless = np.zeros(lambdas.shape, bool)
    if not settings.family.is_least_squares:  # only Newton's steps can tell
        if first.takes_newton_steps:
            endless = ran_off(best)
        elif not is_held_back:
            endless = ran_off(walk(design, penalty, lambdas, plan.NEWTON, settings, width))
        if null is not None:
            endless |= ran_off(null) & is_held_back
    if best.converged.all() and not endless.any():
        return refine(problems, penalty, lambdas, settings, best)

    # Where a solver that factorises has failed, its matrix is at fault, and the others would fail slowly.
    is_quick = isinstance(penalty, ElasticNet) and min(problems.model.X.shape) <= plan.QUICK_TO_FACTORISE
    if first.needs_gram and is_quick and not endless.any():
        best = refine(problems, penalty, lambdas, settings, best)
        if best.converged.all():
            return best

    best = Fits._make(np.require(field, requirements="W") for field in best)
    final = endless | (first.takes_newton_steps & met_rounding_error(best, settings.max_iter))
    for solver in others:
        for b in np.flatnonzero(~(best.converged | final).all(axis=1)):
            alone, own, fits = take_members((design, penalty, best), slice(b, b + 1))
            left = np.flatnonzero(~(best.converged | final)[b])
            fall_back(alone, own, lambdas[None, b], solver._replace(is_fallback=True), settings, fits, left)
    best.gap[endless], best.converged[endless] = np.inf, False
    return refine(problems, penalty, lambdas, settings, best)


def with_last_stop(penalty: Penalty, lambdas: Floats) -> tuple[Floats, Ints | None]:
    """The grid with a stop just above zero, and where its own values then are; None if it needs none.

    At λ = 0, any least-squares fit passes a working set's check. From the stop, it has the least norm.
    """
    if lambdas.all() or (l1 := strength(penalty)).shape[1] <= plan.FEW_COLUMNS or not l1.any(axis=1).all():
        return lambdas, None
    stop = np.maximum(lambdas[:, -1:], 100 * Screen.of(penalty).least_lam * (lambdas[:, -1:] == 0))
    return -np.sort(-np.c_[lambdas, stop]), np.arange(lambdas.shape[1]) + (lambdas < stop)


def fall_back(
    design: Design,
    penalty: Penalty,
    lambdas: Floats,
    solver: plan.Solver,
    settings: Settings,
    best: Fits,
    left: Ints,
) -> None:
    """Solve one member's fits that are `left` again, and write the better ones into `best`."""
    hints = Hints(
        start=best.coef[:, left[:1] - 1] if solver.takes_newton_steps and left[0] else None,
        guess=None if solver.follows_path else best.coef[:, left],
    )
    new = Fits.by(solver, walk(design, penalty, lambdas[:, left], solver, settings, 1, hints))
    best.n_iter[:, left] += new.n_iter
    better = new.converged[0] | (new.gap[0] < best.gap[0, left]) | np.isnan(best.gap[0, left])
    for field, update in zip((*best[:3], best.solver), (*new[:3], new.solver), strict=True):
        field[:, left[better]] = update[:, better]


def null_fit(problems: Problems, penalty: Penalty, width: int) -> Fits | None:
    """The solution on the unpenalised columns, where a path starts; None if it is zero, or all there is."""
    model, free = problems.model, unpenalised(penalty) & (strength(penalty) == 0)
    # A likelihood's own start is its exact intercept, except for classes with an offset.
    inexact = model.settings.family.has_classes and (model.has_offset or problems.origin.any())
    if not (inexact or (free[:, : model.X.shape[1]] & ~problems.empty).any()) or not strength(penalty).any():
        return None
    if not problems.null_fits:
        settings, lambdas = replace(model.settings.exactly(), tol=1e-11), np.ones((len(free), 1))
        null = solve_in_turn(problems, problems.free_within(free), lambdas, settings, width)
        problems.null_fits.append(to_host(null))
    return problems.null_fits[0]
