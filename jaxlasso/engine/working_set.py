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
from jaxlasso.core import ElasticNet, Solution
from jaxlasso.engine.backend import on_host
from jaxlasso.engine.options import Settings
from jaxlasso.engine.screening import Screen, set_size
from jaxlasso.engine.solvers import LARGEST_HOMOTOPY, Block, Solver, run
from jaxlasso.engine.storage import Moments, Storage

ROOM = 1.2  # a set holds at least this many times the columns known to be needed


class Trail:
    """The answers so far of B members at L falling penalties. Each member has its own frontier."""

    def __init__(self, lambdas: Floats, p: int, guess: Floats | None) -> None:
        shape: tuple[int, ...] = lambdas.shape
        members, L = shape
        self.members = np.arange(members)[:, None]
        # One more row, which index -1 reaches, holds the null model at λ = inf.
        self.lambdas, self.coef = np.c_[lambdas, np.full(members, np.inf)], np.zeros((members, L + 1, p))
        self.gap, self.converged, self.n_iter = (
            np.full(shape, np.inf),
            np.zeros(shape, bool),
            np.zeros(shape, int),
        )
        self.passed = np.zeros(members, int)  # penalties that are final
        self.written = np.zeros(members, int)  # penalties that hold an answer or a guess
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
        return self.coef[self.members, rows[:, : 1 + (rows[:, -1] - rows[:, 0]).max()]].any(axis=1)

    def starts(self, at: Ints, columns: Ints | None, cold: Any) -> tuple[Floats, Floats]:
        """The coefficients to start from, and the λ at which they were found; zero where `cold`."""
        rows = np.where(cold, -1, self.sources(at))
        if columns is None:
            return self.coef[self.members, rows], self.lambdas[self.members, rows]
        return self.coef[self.members[:, None], rows[:, :, None], columns[:, None]], self.lambdas[
            self.members, rows
        ]

    def record(self, columns: Ints | None, solution: Any, keep: Ints, good: Ints) -> None:
        """Keep each member's first `keep` answers, of which the first `good` are final."""
        L = self.gap.shape[1]
        for b, first in enumerate(self.passed.tolist()):
            end = min(first + keep[b], L)
            rows, kept = slice(first, end), slice(end - first)
            self.coef[b, first : min(end, self.written[b])] = 0
            self.coef[b, rows][:, slice(None) if columns is None else columns[b]] = solution.coef[b, kept]
            self.gap[b, rows], self.converged[b, rows] = solution.gap[b, kept], solution.converged[b, kept]
            self.n_iter[b, rows] += solution.n_iter[b, kept]
            self.written[b] = max(self.written[b], end)
        self.passed = np.minimum(self.passed + good, L)

    def solution(self) -> Solution:
        return Solution(self.coef[:, :-1], self.gap, self.converged, self.n_iter)  # type: ignore[arg-type]


def first_size(storage: Storage, solver: Solver, n_lambdas: int) -> int:
    p = storage.xy.shape[1]
    if isinstance(storage, Moments):
        return p if (solver.follows_path and n_lambdas > 1) or not on_host() else set_size(1, p)
    return set_size(min(storage.y.shape[1], 256 if on_host() else 2048), p)


def walk(
    storage: Storage,
    penalty: Any,
    lambdas: Floats,
    solver: Solver,
    settings: Settings,
    width: int = 1,
    guess: Floats | None = None,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Solve every member at its row of `lambdas` (B, L), which falls. The fields have shape (B, L, ...).

    `guess` (B, L, p) holds starts, and `report` hears how many penalties all members have passed.
    """
    (B, p), L = storage.xy.shape, lambdas.shape[1]
    size = first_size(storage, solver, L)
    if size == p <= LARGEST_HOMOTOPY and solver.block_size(L, size, p) == L and guess is None:
        starts = B, 1 if solver.follows_path else L
        block = Block(lambdas, np.zeros((*starts, p)), np.full(starts, np.inf))
        return run(solver, settings, width, storage.restrict(None, solver.exact), penalty, block)

    trail, screen = Trail(lambdas, p, guess), Screen(storage, penalty)
    # The columns that answers past a violation used, and each member's rounds without progress.
    beyond, failures = np.zeros((B, p), bool), np.zeros(B, int)
    while trail.passed.min() < L:
        if size < p:
            needed = screen.unpenalised | beyond | trail.support(trail.ahead(solver.block_size(L, size, p)))
            # A member that keeps failing at one λ doubles the set, so every walk ends.
            wanted = max(ROOM * needed.sum(axis=1).max() + 16, size * (1 + (failures.max() > 1)))
            size = set_size(wanted, p)
        if solver.exact and size > LARGEST_HOMOTOPY:
            if settings.solver == "homotopy":
                raise ValueError(
                    f"At λ = {lambdas[0, trail.passed.min()]:.3g} the homotopy needs over {LARGEST_HOMOTOPY} "
                    'columns at once, which is its limit. Use solver="auto", or larger penalties.'
                )
            break

        K, columns = solver.block_size(L, size, p), None if size == p else screen.choose(needed, size)
        at = trail.ahead(K)
        # Where λ = 0 leaves a choice, only the path from zero ends at the fit of least norm.
        cold = solver.first and solver.exact and not solver.follows_path and lambdas[trail.members, at] == 0
        starts = trail.starts(at[:, :1] if solver.follows_path else at, columns, cold)
        block = Block(lambdas[trail.members, at], *starts)
        part = penalty if columns is None else ElasticNet(*(f[trail.members, columns] for f in penalty))
        solution: Any = run(solver, settings, width, storage.restrict(columns, solver.exact), part, block)

        good = np.full(B, K)
        if columns is not None:
            good = screen.check(columns, block.lambdas, solution.coef)
            failures = np.where((good == 0) & (trail.passed < L), failures + 1, 0)
            beyond, failed = np.zeros((B, p), bool), np.arange(K) >= good[:, None]
            beyond[trail.members, columns] = solution.coef.any(axis=1, where=failed[:, :, None])
        # What an exact solver finds past a violation is off the path, and of no use as a start.
        trail.record(columns, solution, good if solver.exact else np.full(B, K), good)
        report(int(trail.passed.min()))
    return trail.solution()
