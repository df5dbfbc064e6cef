"""Minimise a quadratic plus any penalty, by Newton steps on the nonzero coefficients.

A proximal step brings coefficients in. A Newton step then moves the nonzero ones together, and
a search along it sends those to zero that pass it. No step raises the objective, so this is never
worse than ISTA, and for the lasso it ends exactly, whatever the conditioning. A large problem
first gets FISTA's steps, which finish it sooner unless it is ill-conditioned.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.designs import DataFit
from jaxlasso.core.linalg import cholesky, dot, solve_factored
from jaxlasso.core.native import solve_among
from jaxlasso.core.penalties import ElasticNet, Penalty, box
from jaxlasso.core.proximal import STEPS_PER_CHECK, State, advance

REDUCTION = 1e-3  # of the largest violation, after which the quadratic is better made anew
ROUGH_REDUCTION = 0.03  # the same for a large Hessian, which is seldom fresh
LARGE = 384  # coefficients; from here on, a factorisation costs as much as a few hundred proximal steps
MOST_PROXIMAL_STEPS = 300
SHORTER = (1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)


class Hessian(NamedTuple):
    """A matrix in the flattened coefficients, with what is worked out once for it."""

    matrix: Array
    norm: Array  # at least its largest eigenvalue
    single: Array | None  # in float32, if it is large

    @classmethod
    def of(cls, matrix: Array) -> Hessian:
        single = matrix.astype(jnp.float32) if len(matrix) >= LARGE else None
        return cls(matrix, jnp.max(jnp.sum(jnp.abs(matrix), axis=1)), single)

    def updated(self, move: Array, change: Array) -> Hessian:
        """The BFGS update, for a `change` of the gradient over a `move`; none if they disagree wildly."""
        expected = dot(self.matrix, move)
        seen, foreseen = dot(move, change), dot(move, expected)
        update = jnp.outer(change, change / seen) - jnp.outer(expected, expected / foreseen)
        return Hessian.of(self.matrix + jnp.where((seen > foreseen / 2) & (seen < 2 * foreseen), update, 0))


class Quadratic(NamedTuple):
    """`change @ (hessian + diag(damping)) @ change / 2 - slope @ change`, for `change = coef - anchor`.

    To FISTA it is a data fit whose image of `coef` is that of the change.
    """

    anchor: Array
    slope: Array
    hessian: Hessian
    damping: Array
    natively: bool  # it is worked on in loops over single rows, which `core/native.py` makes cheap

    def times(self, change: Array, cheaply: bool = False) -> Array:
        matrix = self.hessian.single if cheaply and self.hessian.single is not None else self.hessian.matrix
        product = dot(matrix, change.ravel().astype(matrix.dtype)).astype(change.dtype)
        return product.reshape(change.shape) + self.damping * change

    def correlation(self, image: Array) -> Array:
        return self.slope - image

    def excess(self, image: Array, move: Array, move_image: Array) -> Array:
        return jnp.sum(move * move_image) / 2

    def pull(self, coef: Array) -> Array:
        return self.slope - self.times(coef - self.anchor)


class Face(NamedTuple):
    coef: Array
    pull: Array
    shrinking: Array  # the last step lost coefficients, so the next brings none in
    concave: Array  # the penalty bent the last Newton system out of shape
    done: Array
    steps: Array


def jump(model: Quadratic, penalty: Penalty, coef: Array) -> Array:
    """With a penalty that is not convex, the best move of one coefficient to or from zero."""
    if getattr(penalty, "convex", True):
        return coef
    diagonal = jnp.diag(model.hessian.matrix).reshape(coef.shape) + model.damping
    step = 1 / jnp.maximum(diagonal if getattr(penalty, "separable", False) else diagonal.max(), 1)
    moved = penalty.prox(coef + step * model.pull(coef), step)
    gain = jnp.where((moved == 0) != (coef == 0), (moved - coef) ** 2 / step, 0)
    best = jnp.arange(coef.size).reshape(coef.shape) == jnp.argmax(gain)
    return jnp.where(best & (gain > 0), moved, coef)


def newton_direction(model: Quadratic, penalty: Penalty, coef: Array, concave: Array) -> Array:
    """For the coefficients that are neither zero nor at a bound; NaN if their Hessian is not definite."""
    lower, upper = box(penalty)
    free = ((coef != 0) & (lower < coef) & (coef < upper)).ravel()
    slope, bend = jax.jvp(jax.grad(penalty.value), (coef,), (jnp.ones_like(coef),))
    bend = jnp.where(concave, jnp.maximum(bend, 0), bend).ravel()
    matrix, ridge, side = model.hessian.matrix, model.damping.ravel(), (model.pull(coef) - slope).ravel()
    if hasattr(penalty, "curvature"):
        matrix += penalty.curvature(coef)
    else:
        ridge += bend
    if model.natively:
        return solve_among(matrix, ridge, free, side).reshape(coef.shape)
    system = jnp.where(free[:, None] & free, matrix + jnp.diag(ridge), jnp.eye(coef.size, dtype=coef.dtype))
    return solve_factored(cholesky(system), jnp.where(free, side, 0)).reshape(coef.shape)


def search(model: Quadratic, penalty: Penalty, coef: Array, direction: Array, established: Array) -> Array:
    """The lowest of the whole step and of shorter ones, in which what passes zero stops there.

    The shorter ones include those that end where the first coefficient stops, or the first `established`.
    """
    lower, upper = box(penalty)
    to_zero = jnp.where(coef * direction < 0, -coef / direction, jnp.inf)
    to_zero = penalty.reach(coef, direction) if hasattr(penalty, "reach") else to_zero
    edge = jnp.where(direction > 0, upper, lower)
    to_edge = jnp.where(direction != 0, (edge - coef) / direction, jnp.inf)
    to_stop = jnp.minimum(to_zero, to_edge)

    def candidate(length: Array, stops: Array) -> Array:
        moved = jnp.where(length >= to_edge, edge, coef + length * direction)
        return jnp.where(stops & (length >= to_zero), 0, moved)

    def height(step: tuple[Array, Array]) -> Array:
        moved = candidate(*step)
        return penalty.value(moved) - jnp.sum((moved - model.anchor) * (model.slope + model.pull(moved))) / 2

    is_quadratic = isinstance(penalty, ElasticNet)  # up to the first stop

    def lowest() -> Array:
        shorter = () if is_quadratic and model.natively else SHORTER
        first = jnp.min(to_stop, initial=1), jnp.min(to_stop, initial=1, where=established)
        lengths = jnp.array([1, 1, *first, *shorter], coef.dtype)
        steps = lengths, jnp.arange(len(lengths)) > 0
        heights = lax.map(height, steps) if model.natively else jax.vmap(height)(steps)
        heights -= ~steps[1] * 16 * jnp.finfo(coef.dtype).eps * jnp.abs(heights[-1])  # rounding
        best = jnp.argmin(jnp.where(jnp.isnan(heights), jnp.inf, heights))
        return candidate(lengths[best], best > 0)

    if not is_quadratic:
        return lowest()
    return lax.cond((to_stop > 1).all(), lambda: coef + direction, lowest)


def by_proximal_steps(
    model: Quadratic, penalty: Penalty, met: Callable[[Array, Array], Array]
) -> tuple[Array, Array]:
    """Where FISTA gets to, and the pull there."""
    cheap = partial(model.times, cheaply=True)
    try_step = partial(advance, cast(DataFit, model), penalty, cheap, MOST_PROXIMAL_STEPS, True, True)

    def run(state: State) -> State:
        return lax.fori_loop(0, STEPS_PER_CHECK // 2, lambda _, at: try_step(at), state)

    def unfinished(state: State) -> Array:
        return ~met(state.coef, model.correlation(state.image)) & (state.n_iter < MOST_PROXIMAL_STEPS)

    zeros = jnp.zeros_like(model.anchor)
    step = 1 / jnp.max(jnp.diag(model.hessian.matrix) + model.damping.ravel())
    first = State(model.anchor, zeros, zeros, zeros, jnp.ones_like(step), step, jnp.int32(0))
    state = lax.while_loop(unfinished, run, first)
    return state.coef, model.correlation(state.image)


def minimise(model: Quadratic, penalty: Penalty, noise: Array) -> Array:
    """Go from the anchor until the violations have fallen by `REDUCTION`, or below `noise`."""
    step, (lower, upper), no = 1 / (model.hessian.norm + model.damping.max()), box(penalty), jnp.bool(False)
    step = step if getattr(penalty, "convex", True) else jnp.minimum(step, 1)  # as in `jump`
    reduction = REDUCTION if model.hessian.single is None else ROUGH_REDUCTION
    enough = jnp.maximum(reduction * jnp.max(jnp.abs(penalty.violation(model.anchor, model.slope))), noise)

    def met(coef: Array, pull: Array) -> Array:
        return jnp.max(jnp.abs(penalty.violation(coef, pull))) <= enough

    def finished(coef: Array, pull: Array) -> Array:
        return met(coef, pull) & (jump(model, penalty, coef) == coef).all()

    def improve(at: Face) -> Face:
        widened = jump(model, penalty, penalty.prox(at.coef + step * at.pull, step))
        start = jnp.where(at.shrinking, at.coef, widened)
        direction = newton_direction(model, penalty, start, at.concave)
        failed = ~jnp.isfinite(direction).all()
        coef = search(model, penalty, start, jnp.where(failed, 0, direction), at.coef != 0)
        pull = model.pull(coef)
        stuck = (coef == at.coef).all() & ~at.shrinking & (failed == at.concave)
        stopped = ((coef == 0) | (coef == lower) | (coef == upper)) & (coef != start)
        # What has just left must stay out until a step succeeds, or it would come and go for ever.
        shrinking = stopped.any() | (at.shrinking & failed & ~at.concave)
        return Face(coef, pull, shrinking, failed, finished(coef, pull) | stuck, at.steps + 1)

    first = Face(model.anchor, model.slope, no, no, no, jnp.int32(0))
    if model.hessian.single is not None:
        coef, pull = by_proximal_steps(model, penalty, met)
        first = first._replace(coef=coef, pull=pull, done=finished(coef, pull))
    return lax.while_loop(lambda at: ~at.done & (at.steps < 30 + model.anchor.size // 4), improve, first).coef
