"""Walk down the λ grid in warm-started blocks, on a working set of columns.

Each round solves a block of penalties on the working set, then checks all other columns for the
whole block in one matrix product. If none of them violates its threshold, the restricted problem's
dual point is feasible for the whole problem, so its gap is the whole problem's gap. The walk moves on
past the penalties that pass, and the next set takes the columns nearest to their thresholds.

On an accelerator, the host reads three numbers after each round, and the evidence at the end. The
coefficients of several members stay on the device.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.core import ElasticNet, Groups, Penalty, RowLoss, Solution
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design
from jaxlasso.engine.kernels import Block
from jaxlasso.engine.path.penalties import never_zero
from jaxlasso.engine.path.programs import run
from jaxlasso.engine.path.rounds import Round, gather, have_run_off, with_last_fits
from jaxlasso.engine.path.screening import Screen
from jaxlasso.engine.path.walk_state import close_round, open_round, set_out, start_from
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.devices import on_host
from jaxlasso.runtime.portable import to_device, to_host


class Hints(NamedTuple):
    """What is known before a walk."""

    start: Floats | None = None  # (B, 1, p): for the first penalty
    guess: Floats | None = None  # (1, L, p): a start for each
    likely: Bools | None = None  # (B, p): columns that will probably be used


NO_HINTS = Hints()


def walk(
    design: Design,
    penalty: Penalty,
    lambdas: Floats,
    solver: plan.Solver,
    settings: Settings,
    width: int = 1,
    hints: Hints = NO_HINTS,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Solve every member at its row of `lambdas` (B, L), which falls. The fields have shape (B, L, ...).

    `report` hears how many penalties all members have passed.
    """
    start, guess, likely = hints
    (B, L), shape = lambdas.shape, design.xy.shape[1:]
    sizes = design.shape
    p, outputs = sizes.p, sizes.outputs
    in_use = plan.most_in_use(rows_in_use(design), getattr(penalty, "labels", None))
    last = plan.last_set(sizes, solver, in_use, depth(penalty, lambdas))
    size = p if never_zero(penalty) else plan.first_set(sizes, solver, L, last)
    if size == p <= solver.largest / outputs and solver.block_size(L, size, p) == L and guess is None:
        starts = B, 1 if solver.follows_path else L
        block = Block(
            lambdas, np.zeros((*starts, *shape)) + (0 if start is None else start), np.full(starts, np.inf)
        )
        fit = design.restrict(None, solver.needs_gram)
        solution = run(solver, settings, width, fit, penalty, block)
        return to_host(solution) if B == 1 else type(solution)(solution.coef, *to_host(solution[1:]))

    screen = Screen.of(penalty)
    wanted = screen.free if likely is None else screen.whole_groups(np, screen.free | likely)
    passed, failures, needed = 0, 0, int(wanted.sum(axis=1).max())
    design, screen, penalty, grid = to_device((design, screen, penalty, lambdas))
    state, rounds, whole = set_out(design, screen, grid, wanted, screened=size < p), [], None
    if start is not None:
        state, summary = start_from(screen, state, start, np.full((B, 1), np.inf))
        needed = int(summary[2])
    while passed < L:
        ahead = slice(passed, passed + solver.block_size(L, size, p))
        if guess is not None and not failures and guess[:, ahead].any():
            state, summary = start_from(screen, state, guess[:, ahead], lambdas[:, ahead])
            needed = int(summary[2])
        size = plan.next_set(sizes, size, needed, failures, last)
        if size * outputs > solver.largest:
            refuse_if_chosen(solver, settings, lambdas[0, passed])
            break

        K = solver.block_size(L, size, p)
        columns, part, block = open_round(state, penalty, grid, solver=solver, size=size, K=K)
        if size == p and whole is None:
            whole = design.restrict(None, solver.needs_gram)
        solution = run(
            solver, settings, width, whole or design.restrict(columns, solver.needs_gram), part, block
        )
        block = block._replace(lambdas=getattr(solution, "lambdas", block.lambdas))  # bounds give way to λ
        state, summary = close_round(
            design, screen, state, columns, block, solution.coef, L=L, exact=solver.needs_gram
        )
        rounds.append(Round(columns, solution, state.passed))
        passed, failures, needed = np.asarray(summary).tolist()
        report(passed)
        if solver.gives_up and not np.asarray(solution.converged).all(axis=1).any():
            break  # it has given up on every member
        if solver.takes_newton_steps and on_host() and passed < L and have_run_off(rounds, L):
            return with_last_fits(gather(rounds, (B, L, *shape), False), state.passed)
    return gather(rounds, (B, L, *shape), not solver.needs_gram)


def rows_in_use(design: Design) -> int:
    """The most that any member gives weight to."""
    if design.loss is None or not on_host():
        return design.n_rows
    return int(np.count_nonzero(cast(RowLoss, design.loss).weights, axis=-1).max())


def depth(penalty: Penalty, lambdas: Floats) -> float:
    """The last λ over the first. Only of the built-in convex penalties does that tell the columns in use."""
    first, last = lambdas[0, [0, -1]]
    return last / first if isinstance(penalty, ElasticNet | Groups) and 0 < first < np.inf else 1.0


def refuse_if_chosen(solver: plan.Solver, settings: Settings, lam: float) -> None:
    if not settings.chooses_solver:
        raise ValueError(
            f"At λ = {lam:.3g} the {settings.solver} solver needs over {solver.largest} coefficients "
            'at once, which is its limit. Use solver="auto", or larger penalties.'
        )
