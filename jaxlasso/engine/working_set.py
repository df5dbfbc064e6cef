"""Walk down the λ grid in warm-started blocks, on a working set of columns.

Each round solves a block of penalties on the working set, then checks all other columns for the
whole block in one matrix product. If none of them violates its threshold, the restricted problem's
dual point is feasible for the whole problem, so its gap is the whole problem's gap. The walk moves on
past the penalties that pass, and the next set takes the columns nearest to their thresholds.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.core import Solution
from jaxlasso.engine.backend import on_host
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import never_zero, restrict_penalty
from jaxlasso.engine.screening import Screen, in_use, set_size
from jaxlasso.engine.solvers import NEWTON, Block, Solver, run
from jaxlasso.engine.sparse import SparseColumns
from jaxlasso.engine.storage import Columns, Moments, Storage, take_columns

ROOM = 1.2  # a set holds at least this many times the columns known to be needed


class Trail:
    """The answers so far of B members at L falling penalties. Each member has its own frontier."""

    def __init__(
        self, lambdas: Floats, coef_shape: tuple[int, ...], guess: Floats | None, start: Floats | None
    ) -> None:
        shape: tuple[int, ...] = lambdas.shape
        members, L = shape
        self.members = np.arange(members)[:, None]
        # One more row, which index -1 reaches, holds the null model at λ = inf.
        self.lambdas, self.coef = (
            np.c_[lambdas, np.full(members, np.inf)],
            np.zeros((members, L + 1, *coef_shape)),
        )
        self.gap, self.converged, self.n_iter = (
            np.full(shape, np.inf),
            np.zeros(shape, bool),
            np.zeros(shape, int),
        )
        self.passed = np.zeros(members, int)  # penalties that are final
        self.written = np.zeros(members, int)  # penalties that hold an answer or a guess
        if start is not None:
            self.coef[:, -1:] = start
        if guess is not None:
            self.coef[:, :-1], self.written[:] = guess, L

    def ahead(self, size: int) -> Ints:
        """Each member's next penalties (B, size), padded with the last one."""
        return np.minimum(self.passed[:, None] + np.arange(size), self.gap.shape[1] - 1)

    def sources(self, at: Ints) -> Ints:
        """Where to start for each of `at`: from its own earlier answer, or else from the nearest."""
        return np.minimum(at, self.written[:, None] - 1)

    def support(self, at: Ints) -> Any:
        """The columns (B, p) that the starts for `at` use."""
        rows = self.sources(at)
        return in_use(self.coef[self.members, rows[:, : 1 + (rows[:, -1] - rows[:, 0]).max()]]).any(axis=1)

    def starts(self, at: Ints, columns: Ints | None, cold: Any) -> tuple[Floats, Floats]:
        """The coefficients to start from, and the λ at which they were found; zero where `cold`."""
        rows = np.where(cold, -1, self.sources(at))
        coef = self.coef[self.members, rows]
        return coef if columns is None else take_columns(coef, columns), self.lambdas[self.members, rows]

    def record(self, columns: Ints | None, solution: Any, keep: Ints, good: Ints) -> None:
        """Keep each member's first `keep` answers, of which the first `good` are final."""
        L = self.gap.shape[1]
        for b, first in enumerate(self.passed.tolist()):
            end = min(first + keep[b], L)
            rows, kept = slice(first, end), slice(end - first)
            self.coef[b, first : min(end, self.written[b])] = 0
            self.coef[b, rows][..., slice(None) if columns is None else columns[b]] = solution.coef[b, kept]
            self.gap[b, rows], self.converged[b, rows] = solution.gap[b, kept], solution.converged[b, kept]
            self.n_iter[b, rows] += solution.n_iter[b, kept]
            self.written[b] = max(self.written[b], end)
        self.passed = np.minimum(self.passed + good, L)

    def solution(self) -> Solution:
        return Solution(self.coef[:, :-1], self.gap, self.converged, self.n_iter)  # type: ignore[arg-type]


def first_size(storage: Storage, solver: Solver, n_lambdas: int) -> int:
    p = storage.xy.shape[-1]
    if solver is NEWTON:
        return (
            p
            if p * np.prod(storage.xy.shape[1:-1]) <= 2 * solver.least + 2
            else set_size(solver.least, p, isinstance(storage, SparseColumns))
        )
    if isinstance(storage, Moments) and ((solver.follows_path and n_lambdas > 1) or not on_host()):
        return p
    rows = storage.y.shape[-1] if isinstance(storage, Columns) else 0
    return set_size(np.clip(rows, solver.least, 256 if on_host() else 2048), p)


def walk(
    storage: Storage,
    penalty: Any,
    lambdas: Floats,
    solver: Solver,
    settings: Settings,
    width: int = 1,
    guess: Floats | None = None,
    start: Floats | None = None,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Solve every member at its row of `lambdas` (B, L), which falls. The fields have shape (B, L, ...).

    `guess` (B, L, p) holds a start for each, or `start` (B, 1, p) the first. `report` hears how many
    penalties all members have passed.
    """
    (B, L), shape = lambdas.shape, storage.xy.shape[1:]
    p, outputs = shape[-1], int(np.prod(shape[:-1]))
    size = p if never_zero(penalty) else first_size(storage, solver, L)
    if size == p <= solver.largest / outputs and solver.block_size(L, size, p) == L and guess is None:
        starts = B, 1 if solver.follows_path else L
        block = Block(
            lambdas, np.zeros((*starts, *shape)) + (0 if start is None else start), np.full(starts, np.inf)
        )
        return run(solver, settings, width, storage.restrict(None, solver.needs_gram), penalty, block)

    trail, screen = Trail(lambdas, shape, guess, start), Screen(storage, penalty, lambdas)
    # The columns that answers past a violation used, and each member's rounds without progress.
    beyond, failures = np.zeros((B, p), bool), np.zeros(B, int)
    while trail.passed.min() < L:
        if size < p:
            needed = screen.unpenalised | beyond | trail.support(trail.ahead(solver.block_size(L, size, p)))
            needed = screen.whole_groups(needed)
            # A member that keeps failing at one λ doubles the set, so every walk ends.
            wanted = max(ROOM * needed.sum(axis=1).max() + 16, size * (1 + (failures.max() > 1)))
            size = set_size(wanted, p, coarse=isinstance(storage, SparseColumns))
        if size * outputs > solver.largest:
            if settings.solver == ("newton" if solver is NEWTON else "homotopy"):
                raise ValueError(
                    f"At λ = {lambdas[0, trail.passed.min()]:.3g} the {settings.solver} solver needs over "
                    f"{solver.largest} coefficients at once, which is its limit. "
                    'Use solver="auto", or larger penalties.'
                )
            break

        K, columns = solver.block_size(L, size, p), None if size == p else screen.choose(needed, size)
        at = trail.ahead(K)
        # Where λ = 0 leaves a choice, only the path from zero ends at the fit of least norm.
        cold = solver.first and solver.exact and not solver.follows_path and lambdas[trail.members, at] == 0
        starts = trail.starts(at[:, :1] if solver.follows_path else at, columns, cold)
        block = Block(lambdas[trail.members, at], *starts)
        fit, part = storage.restrict(columns, solver.needs_gram), restrict_penalty(penalty, columns)
        solution: Any = run(solver, settings, width, fit, part, block)

        good = np.full(B, K)
        if columns is not None:
            good = screen.check(columns, block.lambdas, solution.coef)
            failures = np.where((good == 0) & (trail.passed < L), failures + 1, 0)
            beyond, failed = np.zeros((B, p), bool), np.arange(K) >= good[:, None]
            beyond[trail.members, columns] = in_use(solution.coef).any(axis=1, where=failed[:, :, None])
        # What a second-order solver finds past a violation is off the path, and of no use as a start.
        trail.record(columns, solution, good if solver.needs_gram else np.full(B, K), good)
        report(int(trail.passed.min()))
    return trail.solution()
