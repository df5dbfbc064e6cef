"""Minimise a quadratic plus any penalty, by Newton steps on the nonzero coefficients.

A proximal step brings coefficients in. A Newton step then moves the nonzero ones together, and
a search along it sends those to zero that pass it. No step raises the objective, so this is never
worse than ISTA, and for the lasso it ends exactly, whatever the conditioning.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from jaxlasso.core.linalg import dot

REDUCTION = 1e-3  # of the largest violation, after which the quadratic is better made anew
SHORTER = (1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)


class Quadratic(NamedTuple):
    """`change @ hessian @ change / 2 - correlation @ change`, for the flattened `change = coef - anchor`."""

    anchor: Array
    correlation: Array
    hessian: Array

    def pull(self, coef: Array) -> Array:
        return self.correlation - dot((coef - self.anchor).ravel(), self.hessian).reshape(coef.shape)

    def value(self, coef: Array) -> Array:
        return -jnp.sum((coef - self.anchor) * (self.correlation + self.pull(coef))) / 2


class Face(NamedTuple):
    coef: Array
    pull: Array
    shrinking: Array  # the last step lost coefficients, so the next brings none in
    concave: Array  # the penalty bent the last Newton system out of shape
    done: Array
    steps: Array


def box(penalty: Any) -> tuple[Any, Any]:
    return getattr(penalty, "lower", -jnp.inf), getattr(penalty, "upper", jnp.inf)


def jump(model: Quadratic, penalty: Any, coef: Array) -> Array:
    """With a penalty that is not convex, the best move of one coefficient to or from zero."""
    if getattr(penalty, "convex", True):
        return coef
    diagonal = jnp.diag(model.hessian).reshape(coef.shape)
    step = 1 / jnp.maximum(diagonal if penalty.separable else diagonal.max(), 1)
    moved = penalty.prox(coef + step * model.pull(coef), step)
    gain = jnp.where((moved == 0) != (coef == 0), (moved - coef) ** 2 / step, 0)
    best = jnp.arange(coef.size).reshape(coef.shape) == jnp.argmax(gain)
    return jnp.where(best & (gain > 0), moved, coef)


def newton_direction(model: Quadratic, penalty: Any, coef: Array, concave: Array) -> Array:
    """For the coefficients that are neither zero nor at a bound; NaN if their Hessian is not definite."""
    lower, upper = box(penalty)
    free = ((coef != 0) & (lower < coef) & (coef < upper)).ravel()
    slope, bend = jax.jvp(jax.grad(penalty.value), (coef,), (jnp.ones_like(coef),))
    bend = jnp.where(concave, jnp.maximum(bend, 0), bend).ravel()
    curvature = penalty.curvature(coef) if hasattr(penalty, "curvature") else jnp.diag(bend)
    system = jnp.where(free[:, None] & free, model.hessian + curvature, jnp.eye(coef.size, dtype=coef.dtype))
    side = jnp.where(free, (model.pull(coef) - slope).ravel(), 0)
    return cho_solve((lax.linalg.cholesky(system, symmetrize_input=False), True), side).reshape(coef.shape)


def search(model: Quadratic, penalty: Any, coef: Array, direction: Array, established: Array) -> Array:
    """The lowest of the whole step and of shorter ones, in which what passes zero stops there.

    The shorter ones include those that end where the first coefficient stops, or the first `established`.
    """
    lower, upper = box(penalty)
    to_zero = jnp.where(coef * direction < 0, -coef / direction, jnp.inf)
    to_zero = penalty.reach(coef, direction) if hasattr(penalty, "reach") else to_zero
    edge = jnp.where(direction > 0, upper, lower)
    to_edge = jnp.where(direction != 0, (edge - coef) / direction, jnp.inf)
    to_stop = jnp.minimum(to_zero, to_edge)
    first = jnp.stack([jnp.min(to_stop, initial=1), jnp.min(to_stop, initial=1, where=established)])
    lengths = jnp.concatenate([jnp.array([1, 1], coef.dtype), first, jnp.array(SHORTER, coef.dtype)])

    def candidate(length: Array, stops: Array) -> tuple[Array, Array, Array]:
        moved = jnp.where(length >= to_edge, edge, coef + length * direction)
        moved = jnp.where(stops & (length >= to_zero), 0, moved)
        return moved, model.value(moved), penalty.value(moved)

    candidates, smooth, rough = jax.vmap(candidate)(lengths, jnp.arange(len(lengths)) > 0)
    heights = (smooth + rough).at[0].add(-16 * jnp.finfo(coef.dtype).eps * (rough[-1] + jnp.abs(smooth[-1])))
    return candidates[jnp.argmin(jnp.where(jnp.isnan(heights), jnp.inf, heights))]


def minimise(model: Quadratic, penalty: Any, noise: Array) -> Array:
    """Go from the anchor until the violations have fallen by `REDUCTION`, or below `noise`."""
    step = 1 / jnp.max(jnp.sum(jnp.abs(model.hessian), axis=1))
    enough = jnp.maximum(
        REDUCTION * jnp.max(jnp.abs(penalty.violation(model.anchor, model.correlation))), noise
    )
    lower, upper = box(penalty)

    def advance(at: Face) -> Face:
        widened = jump(model, penalty, penalty.prox(at.coef + step * at.pull, step))
        start = jnp.where(at.shrinking, at.coef, widened)
        direction = newton_direction(model, penalty, start, at.concave)
        failed = ~jnp.isfinite(direction).all()
        coef = search(model, penalty, start, jnp.where(failed, 0, direction), at.coef != 0)
        pull = model.pull(coef)
        met = (jnp.max(jnp.abs(penalty.violation(coef, pull))) <= enough) & (
            jump(model, penalty, coef) == coef
        ).all()
        stuck = (coef == at.coef).all() & ~at.shrinking & (failed == at.concave)
        stopped = ((coef == 0) | (coef == lower) | (coef == upper)) & (coef != start)
        return Face(coef, pull, stopped.any(), failed, met | stuck, at.steps + 1)

    no = jnp.bool(False)
    first = Face(model.anchor, model.correlation, no, no, no, jnp.int32(0))
    return lax.while_loop(lambda at: ~at.done & (at.steps < 30 + model.anchor.size // 4), advance, first).coef
