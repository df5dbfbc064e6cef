"""Walk down the λ grid in warm-started blocks, on a working set of columns.

Each round solves a block of penalties on the working set, then checks all other columns for the
whole block in one matrix product. If none of them violates its threshold, the restricted problem's
dual point is feasible for the whole problem, so its gap is the whole problem's gap. The walk moves on
past the penalties that pass, and the next set takes the columns nearest to their thresholds.

On an accelerator, the host reads three numbers after each round, and the solutions at the end.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import Solution
from jaxlasso.core.newton import ran_off
from jaxlasso.engine.backend import on_host, to_device, to_host
from jaxlasso.engine.front import close_round, open_round, set_out, start_from
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import never_zero
from jaxlasso.engine.programs import run
from jaxlasso.engine.screening import Screen, set_size
from jaxlasso.engine.solvers import Block, Solver
from jaxlasso.engine.sparse import SparseColumns
from jaxlasso.engine.storage import Moments

ROOM = 1.2  # a set holds at least this many times the columns known to be needed
PATIENCE = 5  # rounds; a λ far from its start takes several, and a larger set would cost more


class Round(NamedTuple):
    columns: Ints  # (B, m)
    solution: Any  # (B, K, ...)
    passed: Ints  # (B,): after it


class Hints(NamedTuple):
    """What is known before a walk."""

    start: Floats | None = None  # (B, 1, p): for the first penalty
    guess: Floats | None = None  # (1, L, p): a start for each
    likely: Bools | None = None  # (B, p): columns that will probably be used


NO_HINTS = Hints()


def first_size(storage: Any, solver: Solver, n_lambdas: int) -> int:
    p, sparse = storage.xy.shape[-1], isinstance(storage, SparseColumns)
    if solver.name == "conjugate":  # spare sparse columns cost it little
        return set_size(4096 if sparse else 256, p)
    if solver.name == "newton":
        return p if storage.xy[0].size <= 130 else set_size(64, p, coarse=sparse)
    if isinstance(storage, Moments) and ((solver.follows_path and n_lambdas > 1) or not on_host()):
        return p
    # A path ends with nearly as many columns as rows. Starting with room for those saves compilations.
    rows = 0 if sparse or isinstance(storage, Moments) else storage.n_rows
    most = 2048 if not on_host() else 512 if n_lambdas > 1 and solver.exact else 256
    return set_size(min(max(rows, 128), most), p)


def walk(
    storage: Any,
    penalty: Any,
    lambdas: Floats,
    solver: Solver,
    settings: Settings,
    width: int = 1,
    hints: Hints = NO_HINTS,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Solve every member at its row of `lambdas` (B, L), which falls. The fields have shape (B, L, ...).

    `report` hears how many penalties all members have passed.
    """
    start, guess, likely = hints
    (B, L), shape = lambdas.shape, storage.xy.shape[1:]
    p, outputs = shape[-1], int(np.prod(shape[:-1]))
    size = p if never_zero(penalty) else first_size(storage, solver, L)
    if size == p <= solver.largest / outputs and solver.block_size(L, size, p) == L and guess is None:
        starts = B, 1 if solver.follows_path else L
        block = Block(
            lambdas, np.zeros((*starts, *shape)) + (0 if start is None else start), np.full(starts, np.inf)
        )
        fit = storage.restrict(None, solver.needs_gram)
        return to_host(run(solver, settings, width, fit, penalty, block))

    screen = Screen.of(penalty)
    wanted = screen.free if likely is None else screen.whole_groups(np, screen.free | likely)
    passed, failures, needed = 0, 0, int(wanted.sum(axis=1).max())
    storage, screen, penalty, grid = to_device((storage, screen, penalty, lambdas))
    front, rounds, whole = set_out(storage, screen, grid, wanted, screened=size < p), [], None
    if start is not None:
        front, summary = start_from(screen, front, start, np.full((B, 1), np.inf))
        needed = int(summary[2])
    while passed < L:
        ahead = slice(passed, passed + solver.block_size(L, size, p))
        if guess is not None and not failures and guess[:, ahead].any():
            front, summary = start_from(screen, front, guess[:, ahead], lambdas[:, ahead])
            needed = int(summary[2])
        if size < p:  # a member that keeps failing at one λ doubles the set, so every walk ends
            least = max(ROOM * needed + 16, size * (1 + (failures > PATIENCE)))
            size = set_size(least, p, coarse=isinstance(storage, SparseColumns))
        if size * outputs > solver.largest:
            refuse_if_chosen(solver, settings, lambdas[0, passed])
            break

        K = solver.block_size(L, size, p)
        columns, part, block = open_round(front, penalty, grid, solver=solver, size=size, K=K)
        if size == p and whole is None:
            whole = storage.restrict(None, solver.needs_gram)
        solution = run(
            solver, settings, width, whole or storage.restrict(columns, solver.needs_gram), part, block
        )
        front, summary = close_round(
            storage, screen, front, columns, block, solution.coef, L=L, exact=solver.needs_gram
        )
        rounds.append(Round(columns, solution, front.passed))
        passed, failures, needed = np.asarray(summary).tolist()
        report(passed)
        if solver.name == "conjugate" and not solution.converged.all():  # it has given up
            break
        if solver.name == "newton" and on_host() and passed < L and have_run_off(rounds, L):
            return with_last_fits(gather(rounds, (B, L, *shape), False), front.passed)
    return gather(to_host(rounds), (B, L, *shape), not solver.needs_gram)


def have_run_off(rounds: list[Round], L: int) -> bool:
    """Whether every member has just passed a fit without an optimum, and so has none further on."""
    last, before = rounds[-1], rounds[-2].passed if len(rounds) > 1 else 0
    kept = np.arange(last.solution.gap.shape[1]) < (last.passed - before)[:, None]
    return bool(((ran_off(last.solution) & kept).any(axis=1) | (last.passed >= L)).all())


def with_last_fits(solution: Any, passed: Ints) -> Solution:
    """The penalties that a member has not `passed` repeat its last coefficients, as in a single block."""
    for coef, end in zip(solution.coef, passed, strict=True):
        coef[end:] = coef[end - 1]
    return solution


def refuse_if_chosen(solver: Solver, settings: Settings, lam: float) -> None:
    if settings.solver == solver.name:
        raise ValueError(
            f"At λ = {lam:.3g} the {settings.solver} solver needs over {solver.largest} coefficients "
            'at once, which is its limit. Use solver="auto", or larger penalties.'
        )


def gather(rounds: list[Round], shape: tuple[int, ...], carried: bool) -> Solution:
    """The final solutions. Steps past a violation count if they were `carried` into the next round."""
    coef, gap = np.zeros(shape), np.full(shape[:2], np.inf)
    converged, n_iter = np.zeros(shape[:2], bool), np.zeros(shape[:2], int)
    firsts = [0] * shape[0]
    for columns, solution, passed in rounds:
        ends = passed.tolist()
        for b, (first, end) in enumerate(zip(firsts, ends, strict=True)):
            rows, kept = slice(first, end), slice(end - first)
            coef[b, rows][..., columns[b]] = solution.coef[b, kept]
            gap[b, rows], converged[b, rows] = solution.gap[b, kept], solution.converged[b, kept]
            steps = solution.n_iter[b, : shape[1] - first if carried else end - first]
            n_iter[b, first : first + len(steps)] += steps
        firsts = ends
    return Solution(coef, gap, converged, n_iter)  # type: ignore[arg-type]
