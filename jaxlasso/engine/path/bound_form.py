"""The bound form: find the λ at which each member's L1 norm equals t.

The plain lasso's homotopy stops at the bound by itself. All else takes a search, in which each pass solves a
few probes per bound, as one path, and narrows the brackets. For least squares the norm is piecewise linear in
λ, so once two probes on either side of the answer lie on one piece, interpolating between them is exact.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxlasso.arrays import Bools, Floats, is_sparse
from jaxlasso.core import Solution
from jaxlasso.engine import plan
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.grid import lambda_max
from jaxlasso.engine.path.outcome import Fits, Status
from jaxlasso.engine.path.penalties import unpenalised
from jaxlasso.engine.path.refinement import refine
from jaxlasso.engine.path.solve import Solved, conclude, solve
from jaxlasso.engine.path.unpenalised import least_sizes
from jaxlasso.engine.path.working_set import walk
from jaxlasso.inputs.targets import Targets
from jaxlasso.runtime.portable import to_host

# How near to its bound a norm must be on each pass. Later passes make room for rounding error.
PRECISION = (1e-13,) * 4 + (1e-11,) * 2 + (1e-9,) * 3 + (1.0,) * 30
ROUNDING = 1e-11  # the room for that error where the homotopy has stopped at the bound


def follow_to_bounds(problems: Problems, bounds: Floats, width: int) -> Solved | None:
    """`solve_at_bounds` in one walk down the path. None if that does not apply, or has failed."""
    settings, factor, penalty = problems.model.settings, problems.model.penalty_factor, problems.penalty(1.0)
    if not (problems.model.penalty_is_norm and settings.insists) or unpenalised(penalty).any():
        return None

    order = np.argsort(bounds.max(axis=0))  # the members' bounds are multiples of one row
    values = bounds[:, order] * factor[0] / problems.y_length[:, None] ** 2
    found = to_host(walk(problems.design, penalty, values, plan.UP_TO_BOUNDS, settings, width))
    coef, gap, converged, lambdas, n_iter = (field[:, np.argsort(order)] for field in found)
    if not converged.all():
        return None
    if lambdas.all() or len(factor) <= plan.FEW_COLUMNS:
        fits = Fits.by(plan.UP_TO_BOUNDS, Solution(coef, gap, converged, n_iter))
        fits = refine(problems, penalty, lambdas, settings, fits)
        solved = conclude(problems, penalty, lambdas, fits, width)
    else:  # a working set's fit at λ = 0 need not be the one of least norm
        solved = probe(problems, lambdas, width)
    miss = np.where(lambdas > 0, np.abs(solved.t - bounds), solved.t - bounds)
    return solved if (miss <= min(ROUNDING, settings.tol) * bounds).all() else None


def solve_at_bounds(problems: Problems, bounds: Floats, width: int = 1) -> Solved:
    """Solve member b at `bounds[b]` (B, L).

    A bound that does not bind gives λ = 0, and one that is below the whole path gives λ_max.
    """
    if solved := follow_to_bounds(problems, bounds, width):
        return solved
    settings, (B, L) = problems.model.settings, bounds.shape
    probes, members = max(plan.LEAST_PROBES, plan.PROBES // L), np.arange(B)[:, None]
    top = lambda_max(problems, settings.l1_ratio, width)[:, None]
    # The first pass is one grid for all bounds, to the path's end if that is cheap to reach.
    cheap = problems.unit.shape[1] <= plan.FEW_COLUMNS
    if cheap:
        lambdas = top * np.r_[np.geomspace(1, plan.PROBE_DEPTH_IF_CHEAP, probes * L - 1), 0]
    else:  # a single bound may be met early, but a grid of them spans the path
        depth = plan.PROBE_DEPTH_FOR_ONE if L == 1 else plan.PROBE_DEPTH_FOR_MANY
        lambdas = top * np.geomspace(1, depth, probes * L)
    own = np.broadcast_to(np.arange(probes * L), (L, probes * L))
    known = np.zeros((2, B, L, 0))  # the λ, and the norm less the bound, of the probes nearest to each answer

    solved = probe(problems, lambdas, width)
    # Unpenalised columns can start the path above a bound. Then the answer is where it first falls to it.
    side = np.where(solved.t[:, :1] > bounds, -1, 1)[:, :, None]
    tolerance = np.maximum(bounds, 1e-3 * solved.t.max(axis=1, keepdims=True))

    for count, precision in enumerate(PRECISION, start=1):
        tried, miss = lambdas[:, own], solved.t[:, own] - bounds[:, :, None]
        known = neighbours(*np.concatenate([known, [tried, side * miss]], axis=3))
        never = np.isnan(known[0, :, :, 1:2]) & (known[0, :, :, 2:3] == 0)  # the whole path stays on one side
        # The lasso's path ends at the least-squares fit of least norm, but the elastic net's need not.
        slack = (tried == 0) & (miss <= 0) & (never | (settings.l1_ratio == 1))
        errors = np.where(slack | (never & (side < 0) & (tried >= top[:, None])), -1, np.abs(miss))
        best = own[np.arange(L), errors.argmin(axis=2)]
        met = errors.min(axis=2) <= min(precision, settings.tol) * tolerance
        if met.all() or count == len(PRECISION):
            break

        closer = np.where(never, top[:, None], next_probes(known[0], known[1], top[:, None], probes))
        lambdas = np.where(met[:, :, None], lambdas[members, best][:, :, None], closer).reshape(B, -1)
        if L == 1 and not cheap:
            problems = replace(problems, likely=used_down_to(problems, solved, lambdas))
        solved, own = probe(problems, lambdas, width), np.arange(probes * L).reshape(L, probes)

    solved = solved.pick(best)
    status = np.where(solved.converged & ~met, Status.BOUND_NOT_MET, solved.status)
    return solved._replace(converged=solved.converged & met, status=status)


def probe(problems: Problems, lambdas: Floats, width: int) -> Solved:
    """Solve exactly where the path is linear, and at λ = 0, where steps may stop at a fit of any norm."""
    settings = problems.model.settings
    if settings.chooses_solver and settings.piecewise_linear:
        (n, p), sparse = problems.model.X.shape, is_sparse(problems.model.X)
        exact = plan.usual_solvers(settings, p)[0].is_exact
        # The homotopy must not lose its turn to a head start, nor λ = 0 go to an inexact solver.
        has_rival = sparse or (settings.l1_ratio == 1 and plan.head_start(settings, n, p, sparse))
        if has_rival if exact else not lambdas.all():
            problems = replace(problems, model=problems.model.with_settings(solver="homotopy"))
    return solve(problems, lambdas, width)


def used_down_to(problems: Problems, solved: Solved, lambdas: Floats) -> Bools:
    """(B, P): the columns in use from the top of the path to the first fit past all of `lambdas`."""
    end = solved.lambdas.max(axis=1, where=solved.lambdas <= lambdas.min(axis=1, keepdims=True), initial=0)
    used = np.zeros(problems.unit.shape, bool)
    used[:, solved.columns] = solved.nonzero.any(axis=1, where=(solved.lambdas >= end[:, None])[:, :, None])
    return problems.with_intercept(used, True)


def neighbours(lambdas: Floats, miss: Floats) -> Floats:
    """(2, B, L, 4): the two probes just below the answer and the two just above, rising; NaN for none."""

    def first(key: Floats, allowed: Bools) -> Floats:
        k = np.where(allowed, key, np.inf).argmin(axis=2, keepdims=True)
        probe = [np.take_along_axis(field, k, 2) for field in (lambdas, miss)]
        return np.where(allowed.any(axis=2, keepdims=True), probe, np.nan)

    low = first(-lambdas, miss > 0)
    high = first(lambdas, lambdas > np.nan_to_num(low[0], nan=-1))
    lower, higher = first(-lambdas, lambdas < low[0]), first(lambdas, lambdas > high[0])
    return np.concatenate([lower, low, high, higher], axis=3)


def next_probes(lambdas: Floats, miss: Floats, top: Floats, probes: int) -> Floats:
    """(B, L, probes): where the lines through neighbouring probes meet the bound, then evenly spaced ones.

    With at most one knot in the bracket, one of the three lines is exact. Where no norm has been too
    large yet, the probes go a little past where the last line meets the bound, but at most ten times
    further down, since small penalties cost the most; and at last to zero.
    """
    low, high = lambdas[:, :, 1:2], np.fmin(lambdas[:, :, 2:3], top)
    with np.errstate(divide="ignore", invalid="ignore"):
        lines = lambdas[:, :, 1:] - miss[:, :, 1:] * np.diff(lambdas) / np.diff(miss)
        depth = np.clip(np.nan_to_num(0.8 * lines[:, :, 2:] / high), 0.1, 0.8)
    lines = np.where((low <= lines) & (lines <= high), lines, low + (high - low) * [0.1, 0.4, 0.9])
    evenly = low + (high - low) * np.linspace(0, 1, probes - 1)[1:-1]
    below = high * depth ** np.linspace(1, 0, probes)
    below[:, :, :1] *= high > 1e-3 * top
    return np.where(np.isnan(low), below, np.concatenate([lines, evenly], axis=2))


def solve_at(
    problems: Problems,
    targets: Targets,
    width: int,
    report: Callable[[float], None] = lambda share: None,
    fetch: bool = True,
) -> Solved:
    if targets.kind == "lam":
        return solve(problems, targets.values, width, report, fetch)
    sizes, lost_rank = np.ones(len(problems.unit)), np.zeros(len(problems.unit), bool)
    if targets.kind == "s":
        sizes, lost_rank = least_sizes(problems, width)
    bounds: Floats = sizes[:, None] * targets.values
    return solve_at_bounds(problems, bounds, width)._replace(lost_rank=lost_rank)
