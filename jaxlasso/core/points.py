"""What the two Newton methods share: a point's exact evaluation, and the verdict on a step to it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.certificate import ROUNDING, Certificate, Null, judge
from jaxlasso.core.designs import DataFit, loss_of
from jaxlasso.core.losses import Convex
from jaxlasso.core.penalties import Penalty

DRIFT = 0.1  # of the linear predictor


def is_likelihood(fit: DataFit) -> bool:
    return isinstance(loss_of(fit), Convex)


def moves_far(fit: DataFit, change: Array, image: Array) -> Array:
    """Whether a likelihood's linear predictor changes by more than a step near an optimum would."""
    moves = (eta - eta.mean(axis=0) * (eta.ndim > 1) for eta in (change, image))
    change, size = (jnp.max(jnp.abs(eta) * (getattr(loss_of(fit), "weights", 1) > 0)) for eta in moves)
    return change > jnp.maximum(DRIFT, 1e-6 * size)


def prepared[F: DataFit](fit: F) -> F:
    """The same fit, for use within a loop."""
    if isinstance(loss := loss_of(fit), Convex) and hasattr(fit, "_replace"):
        return fit._replace(loss=loss.prepared())
    return fit


class Point(NamedTuple):
    coef: Array
    image: Array
    value: Array
    correlation: Array

    @classmethod
    def at(cls, fit: DataFit, coef: Array) -> Point:
        image = fit.image(coef)
        return cls(coef, image, fit.value(coef, image), fit.correlation(image))

    def judged(self, fit: DataFit, null: Null, penalty: Penalty, tol: ArrayLike) -> Certificate:
        def fit_gap(scale: Array) -> Array:
            # For a likelihood this is `dual_gap` too, less a second pass for the value.
            if is_likelihood(fit):
                return (1 - scale) * self.value
            return fit.dual_gap(self.coef, self.image, scale)

        return judge(null, penalty, self.coef, self.value, self.correlation, fit_gap, tol)


def gain_of(penalty: Penalty, null: Null, old: Point, new: Point) -> tuple[Array, Array]:
    """How far the objective falls, and how much of that may be rounding error."""
    eps, before = jnp.finfo(old.coef.dtype).eps, old.value + penalty.value(old.coef)
    gain = before - new.value - penalty.value(new.coef)
    # A small gain may be lost in the loss's own rounding, and is then better told from the gradients.
    by_slopes = jnp.sum((old.correlation + new.correlation) * (new.coef - old.coef)) / 2
    gain += jnp.where(jnp.abs(gain) < jnp.sqrt(eps) * before, by_slopes - old.value + new.value, 0)
    return gain, ROUNDING * eps * (null.value + jnp.abs(before))
