"""Walk down the λ grid in warm-started blocks, on a working set of columns.

Each round solves a block of penalties on the working set, then checks all other columns for the
whole block in one matrix product. If none of them violates its threshold, the restricted problem's
dual point is feasible for the whole problem, so its gap is the whole problem's gap. The walk moves on
past the penalties that pass, and the next set takes the columns nearest to their thresholds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import ElasticNet, Solution
from jaxlasso.engine.backend import portable
from jaxlasso.engine.options import Settings
from jaxlasso.engine.solvers import LARGEST_HOMOTOPY, Block, Solver, run
from jaxlasso.engine.storage import Moments, Storage

SIZES = (128, 256, 512, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288)  # each costs a compilation
LEAST_THRESHOLD = 1e-11  # on the standardised scale; at λ = 0, smaller correlations are rounding error


def set_size(wanted: float, p: int) -> int:
    size = next((size for size in SIZES if size >= wanted), 2 ** int(np.ceil(np.log2(max(wanted, 1)))))
    return p if 1.3 * size >= p else size


def first_size(storage: Storage, solver: Solver, n_lambdas: int) -> int:
    p = storage.xy.shape[1]
    if isinstance(storage, Moments):
        return p if solver.follows_path and n_lambdas > 1 else set_size(1, p)
    return set_size(min(storage.y.shape[1], 256) if n_lambdas > 1 else 1, p)


def walk(
    storage: Storage,
    penalty: ElasticNet,
    lambdas: Floats,
    solver: Solver,
    settings: Settings,
    width: int = 1,
    guess: Floats | None = None,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Solve every member at each of `lambdas`, which fall. The fields have shape (B, L, ...).

    `guess` (B, L, p) holds starts, and `report` hears how many penalties all members have passed.
    """
    (B, p), L = storage.xy.shape, len(lambdas)
    K, size = min(solver.block, L), first_size(storage, solver, L)
    if size == p and K == L and guess is None and p <= LARGEST_HOMOTOPY:
        starts = 1 if solver.follows_path else L
        block = Block(lambdas[None].repeat(B, 0), np.zeros((B, starts, p)), np.full((B, starts), np.inf))
        return run(solver, settings, width, storage.restrict(None, solver.exact), penalty, block)

    # Index L of these is the null model, at λ = inf. `source` says where each λ starts from.
    coef, found_at = np.zeros((B, L + 1, p)), np.append(lambdas, np.inf)
    gap, converged, n_iter = np.full((B, L), np.inf), np.zeros((B, L), bool), np.zeros((B, L), np.int32)
    own = np.full((B, L), guess is not None)
    if guess is not None:
        coef[:, :L] = guess
    members, passed = np.arange(B)[:, None], np.zeros(B, int)
    reached = passed.copy()  # one past the last λ whose answer can serve as a start
    limits = inverse_thresholds(penalty)
    floor = LEAST_THRESHOLD * limits.min(axis=(0, 2), where=limits > 0, initial=1e30)[:, None]
    score = np.maximum(storage.xy * limits[0], -storage.xy * limits[1])
    needed = np.zeros((B, p), bool) if guess is None else guess[:, :K].any(axis=1)
    needed |= (penalty.l1 == 0) & (penalty.lower < penalty.upper)
    wanted = 0.0

    while passed.min() < L:
        size = max(size, set_size(max(wanted, 1.15 * needed.sum(axis=1).max() + 16), p))
        if solver.exact and size > LARGEST_HOMOTOPY:
            if settings.solver == "homotopy":
                raise ValueError(
                    f"At λ = {lambdas[passed.min()]:.3g} the homotopy needs over {LARGEST_HOMOTOPY} columns at "
                    'once, which is its limit. Use solver="auto", or larger penalties.'
                )
            break
        columns = None if size == p else best_columns(np.where(needed, np.inf, score), size)
        at = np.minimum(passed[:, None] + np.arange(K), L - 1)
        source = np.where(own[members, at], at, reached[:, None] - 1)[:, : 1 if solver.follows_path else K]
        block = Block(lambdas[at], coef[cells(source, columns)], found_at[source])
        part = penalty if columns is None else ElasticNet(*(field[members, columns] for field in penalty))
        solution = run(solver, settings, width, storage.restrict(columns, solver.exact), part, block)

        # Padding repeats the last λ, and finished members only keep the batch's shape.
        live = passed[:, None] + np.arange(K) < L
        b, k = np.nonzero(live)
        answer = np.nan_to_num(solution.coef, nan=0, posinf=0, neginf=0)
        if columns is None:
            good = np.full(B, K)
            coef[b, at[b, k]] = answer[b, k]
        else:
            outside = np.ones((B, p), bool)
            outside[members, columns] = False
            factor = 1 / np.maximum(block.lambdas, floor)[:, :, None]
            good, score = map(np.asarray, _check(storage, columns, answer, factor, limits, outside))
            # What an exact solver finds past a violation is off the path, and of no use as a start.
            b, k = np.nonzero(live & ((np.arange(K) < good[:, None]) | (not solver.exact)))
            stale = (own | (np.arange(L) < reached[:, None]))[b, at[b, k]]
            coef[b[stale], at[b, k][stale]] = 0
            coef[b[:, None], at[b, k][:, None], columns[b]] = answer[b, k]
        gap[b, at[b, k]], converged[b, at[b, k]] = solution.gap[b, k], solution.converged[b, k]
        n_iter[b, at[b, k]] += solution.n_iter[b, k]
        if solver.follows_path:  # its count runs along the path
            n_iter[b, at[b, k]] += np.where(passed > 0, n_iter[members[:, 0], passed - 1], 0)[b]

        stalled = ((good == 0) & (passed < L)).any() and wanted > 0
        passed = np.minimum(passed + good, L)
        reached = passed if solver.exact else np.maximum(reached, at[:, -1] + 1)
        if not solver.exact:
            own[b, at[b, k]] = True
        report(int(passed.min()))

        if columns is not None:
            ahead = np.arange(K) >= good[:, None] - 1
            needed = (penalty.l1 == 0) & (penalty.lower < penalty.upper)
            needed[members, columns] |= ((answer != 0) & ahead[:, :, None]).any(axis=1)
            needed |= coef[members[:, 0], reached - 1] != 0
            if guess is not None:
                needed |= coef[members, np.minimum(passed[:, None] + np.arange(K), L - 1)].any(axis=1)
            active, violating = needed.sum(axis=1), ((score > 1) & ~needed).sum(axis=1)
            wanted = max((active + np.minimum(violating, active)).max(), size + 1 if stalled else 1)

    return Solution(coef[:, :L], gap, converged, n_iter)  # type: ignore[arg-type]


def cells(rows: Ints, columns: Ints | None) -> tuple[Ints, ...]:
    """The index of each member's `rows` (B, K) and `columns` (B, m) in a (B, L, p) array."""
    members = np.arange(len(rows))[:, None]
    return (members, rows) if columns is None else (members[:, None], rows[:, :, None], columns[:, None])


def best_columns(score: Floats, size: int) -> Ints:
    """In rising order, so that ties between columns are broken as in the whole problem."""
    return np.sort(np.argpartition(score, -size, axis=1)[:, -size:], axis=1)


def inverse_thresholds(penalty: Any) -> Floats:
    """(2, B, p): one over the correlation at which a column goes up, or down, at λ = 1."""
    return np.stack([penalty.upper > 0, penalty.lower < 0]) / np.where(penalty.l1 > 0, penalty.l1, np.inf)


@portable
def _check(
    xp: Any, storage: Storage, columns: Any, coef: Any, factor: Any, limits: Any, outside: Bools
) -> tuple[Any, Any]:
    """How many penalties pass before one is violated, and each column's worst ratio from there on."""
    ratio = storage.correlation(xp, columns, coef, factor)
    up, down = (1 + 1e-12) / xp.maximum(limits * outside, 1e-300)
    violated = xp.any((ratio > up[:, None]) | (ratio < -down[:, None]), axis=2)
    good = xp.sum(xp.cumsum(violated, axis=1) == 0, axis=1)
    ratio *= (xp.arange(coef.shape[1]) >= good[:, None] - 1)[:, :, None]
    return good, xp.maximum(ratio.max(axis=1) * limits[0], -ratio.min(axis=1) * limits[1])
