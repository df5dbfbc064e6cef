"""Walk down the λ grid in warm-started blocks, on a working set of columns.

Each round solves a block of penalties on the working set, then checks all other columns for the
whole block in one matrix product. If none of them violates its threshold, the restricted problem's
dual point is feasible for the whole problem, so its gap is the whole problem's gap. The walk moves on
past the penalties that pass, and the next set takes the columns nearest to their thresholds.

On an accelerator, the host reads three numbers after each round, and the evidence at the end. The
coefficients of several members stay on the device.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.core import Solution, Squared
from jaxlasso.engine.backend import current_placement, on_host, to_device, to_host
from jaxlasso.engine.capacity import free_bytes
from jaxlasso.engine.front import close_round, open_round, set_out, start_from
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import never_zero
from jaxlasso.engine.programs import run
from jaxlasso.engine.rounds import Round, gather, have_run_off, with_last_fits
from jaxlasso.engine.screening import Screen, set_size
from jaxlasso.engine.solvers import Block, Solver
from jaxlasso.engine.sparse import SparseColumns
from jaxlasso.engine.storage import Moments

ROOM = 1.2  # a set holds at least this many times the columns known to be needed
SET_BYTES = 24  # for each value of a working set, with the solver's copies
GRAM_WORK = 2**43  # multiplications; they take an H100 about a third of a second
PATIENCE = 5  # rounds; a λ far from its start takes several, and a larger set would cost more


class Hints(NamedTuple):
    """What is known before a walk."""

    start: Floats | None = None  # (B, 1, p): for the first penalty
    guess: Floats | None = None  # (1, L, p): a start for each
    likely: Bools | None = None  # (B, p): columns that will probably be used


NO_HINTS = Hints()


def first_size(storage: Any, solver: Solver, n_lambdas: int) -> int:
    p, sparse = storage.xy.shape[-1], isinstance(storage, SparseColumns)
    if not on_host():
        return first_size_on_device(storage, solver, n_lambdas)
    if solver.name == "conjugate":  # spare sparse columns cost it little
        return set_size(4096 if sparse else 256, p)
    if solver.name == "newton":
        return p if storage.xy[0].size <= 130 else set_size(64, p, coarse=sparse)
    if isinstance(storage, Moments) and solver.follows_path and n_lambdas > 1:
        return p
    # A path ends with nearly as many columns as rows. Starting with room for those saves compilations.
    rows = 0 if sparse or isinstance(storage, Moments) else storage.n_rows
    most = 512 if n_lambdas > 1 and solver.exact else 256
    return set_size(min(max(rows, 128), most), p)


def first_size_on_device(storage: Any, solver: Solver, n_lambdas: int) -> int:
    """Each size costs seconds of compilation. So start with room for the path's end, if that costs less."""
    B, p = len(storage.xy), storage.xy.shape[-1]
    if solver.name == "newton":
        return p if storage.xy[0].size <= 512 else set_size(64, p)
    if isinstance(storage, Moments):
        return p
    n, loss = storage.n_rows, getattr(storage, "loss", None)
    most = min(map(free_bytes, current_placement().devices)) / (SET_BYTES * n)
    if n_lambdas == 1 or solver.exact:
        most = min(most, 2048)
    elif loss is None or isinstance(loss, Squared):
        most = min(most, math.sqrt(GRAM_WORK / (B * n)))
    # A fold or a resample has fewer distinct rows than the data.
    size = 128 * math.ceil(min(ROOM * n + 16 if B == 1 else n, most) / 128)
    return p if 1.3 * size >= p else size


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
        solution = run(solver, settings, width, fit, penalty, block)
        return to_host(solution) if B == 1 else Solution(solution.coef, *to_host(solution[1:]))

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
        # A member that keeps failing at one λ doubles the set, so every walk ends.
        least = max(ROOM * needed + 16, size * (1 + (failures > PATIENCE)))
        if size < min(least, p):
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
        if solver.name == "conjugate" and not np.asarray(solution.converged).all(axis=1).any():
            break  # it has given up on every member
        if solver.name == "newton" and on_host() and passed < L and have_run_off(rounds, L):
            return with_last_fits(gather(rounds, (B, L, *shape), False), front.passed)
    return gather(rounds, (B, L, *shape), not solver.needs_gram)


def refuse_if_chosen(solver: Solver, settings: Settings, lam: float) -> None:
    if settings.solver == solver.name:
        raise ValueError(
            f"At λ = {lam:.3g} the {settings.solver} solver needs over {solver.largest} coefficients "
            'at once, which is its limit. Use solver="auto", or larger penalties.'
        )
