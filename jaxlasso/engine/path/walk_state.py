"""The state of a walk down the λ grid. It stays on the device, and these functions are portable."""

from typing import Any, NamedTuple

from jaxlasso.core import Penalty
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design
from jaxlasso.engine.kernels import Block
from jaxlasso.engine.path.penalties import restrict_penalty
from jaxlasso.engine.path.screening import Screen, choose, in_use
from jaxlasso.runtime.portable import by_member, portable, put


class Starts(NamedTuple):
    """Where to start at each member's next J penalties. The last serves for any after them."""

    columns: Any  # (B, m)
    coef: Any  # (B, J, ..., m)
    lambdas: Any  # (B, J): where they were found

    def moved(self, xp: Any, columns: Any, p: int) -> Any:
        """The coefficients on other columns."""
        (B, m), members = self.columns.shape, xp.arange(len(columns))[:, None]
        slot = put(xp.full((B, p), -1), (members, self.columns), xp.arange(m))[members, columns]
        slot = by_member(slot, self.coef)
        return xp.where(slot < 0, 0, xp.take_along_axis(self.coef, slot, -1))


class WalkState(NamedTuple):
    """Each member goes at its own pace."""

    passed: Any  # (B,): penalties that are final
    failures: Any  # (B,): rounds in a row without progress
    score: Any  # (B, p)
    needed: Any  # (B, p): the columns that the next set must have
    starts: Starts

    def summary(self, xp: Any) -> Any:
        """All that the host needs to know between rounds."""
        return xp.stack([self.passed.min(), self.failures.max(), self.needed.sum(axis=1).max()])


def with_columns(xp: Any, screen: Screen, columns: Any, used: Any) -> Any:
    """(B, p): the `used` ones of `columns` (B, m), and those that are always needed."""
    marked = put(xp.zeros_like(screen.free), (xp.arange(len(columns))[:, None], columns), used)
    return screen.whole_groups(xp, marked | screen.free)


@portable
def set_out(
    xp: Any, design: Design, screen: Screen, lambdas: Any, needed: Any, *, screened: bool
) -> WalkState:
    """From the null model."""
    (B, *shape), none = design.xy.shape, xp.zeros(len(lambdas), int)
    score = screen.scores(xp, design.xy[:, None], lambdas[:, :1])[:, 0] if screened else screen.free
    starts = Starts(none[:, None], xp.zeros((B, 1, *shape[:-1], 1)), xp.full((B, 1), xp.inf))
    return WalkState(none, none, score, screen.whole_groups(xp, needed), starts)


@portable
def start_from(xp: Any, screen: Screen, state: WalkState, coef: Any, lambdas: Any) -> tuple[WalkState, Any]:
    """From `coef` (B, J, ..., p) instead. Also gives the summary."""
    columns = xp.arange(coef.shape[-1])[None].repeat(len(coef), axis=0)
    needed = state.needed | with_columns(xp, screen, columns, in_use(coef).any(axis=1))
    state = state._replace(needed=needed, starts=Starts(columns, coef, lambdas))
    return state, state.summary(xp)


@portable
def open_round(
    xp: Any, state: WalkState, penalty: Penalty, lambdas: Any, *, solver: plan.Solver, size: int, K: int
) -> tuple[Any, Any, Block]:
    """A working set, the penalty on it, and each member's next K penalties, padded with the last."""
    (B, p), members = state.needed.shape, xp.arange(len(lambdas))[:, None]
    if size < p:
        columns = choose(xp, state.needed, state.score, size)
        penalty = restrict_penalty(xp, penalty, columns)
    else:
        columns = xp.arange(p)[None].repeat(B, axis=0)
    ahead = lambdas[members, xp.minimum(state.passed[:, None] + xp.arange(K), lambdas.shape[1] - 1)]
    rows = xp.minimum(xp.arange(1 if solver.follows_path else K), state.starts.coef.shape[1] - 1)
    start, start_lam = state.starts.moved(xp, columns, p)[:, rows], state.starts.lambdas[:, rows]
    if not solver.is_fallback and solver.is_exact and not solver.follows_path:
        # Where λ = 0 leaves a choice, only the path from zero ends at the fit of least norm.
        start, start_lam = (start.T * (ahead > 0).T).T, xp.where(ahead > 0, start_lam, xp.inf)
    return columns, penalty, Block(ahead, start, start_lam)


@portable
def close_round(
    xp: Any,
    design: Design,
    screen: Screen,
    state: WalkState,
    columns: Any,
    block: Block,
    coef: Any,
    *,
    L: int,
    exact: bool,
) -> tuple[WalkState, Any]:
    """Move on past the solutions `coef` that hold for all columns. Also gives the summary."""
    (B, K), members = block.lambdas.shape, xp.arange(len(coef))[:, None]
    good, score = xp.full(B, K), state.score
    if columns.shape[1] < score.shape[1]:
        good, score = screen.check(xp, design, columns, block.lambdas, coef)
    if exact:  # what such a solver finds past a violation is off the path, and of no use as a start
        last, none = (members, xp.maximum(good[:, None] - 1, 0)), good[:, None] == 0
        start = xp.where(none.T, block.start[:, :1].T, coef[last].T).T
        starts = Starts(columns, start, xp.where(none, block.start_lam[:, :1], block.lambdas[last]))
    else:
        rows = members, xp.minimum(good[:, None] + xp.arange(K), K - 1)
        starts = Starts(columns, coef[rows], block.lambdas[rows])
    beyond = in_use(coef) & (xp.arange(K) >= good[:, None])[:, :, None]
    state = WalkState(
        passed=xp.minimum(state.passed + good, L),
        failures=xp.where((good == 0) & (state.passed < L), state.failures + 1, 0),
        score=score,
        needed=with_columns(xp, screen, columns, beyond.any(axis=1) | in_use(starts.coef).any(axis=1)),
        starts=starts,
    )
    return state, state.summary(xp)
