"""The few coefficients that a Newton step moves, where each column in use serves few of many classes."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.penalties import ElasticNet, Penalty
from jaxlasso.core.points import Point


class Slots(NamedTuple):
    chosen: Array | None  # in the flattened coefficients; None for all, in their own shape

    @classmethod
    def most_needed(cls, penalty: ElasticNet, point: Point, size: int) -> Slots:
        """The nonzero coefficients, and those of the others that are nearest to their thresholds."""
        movable = jnp.where(point.correlation > 0, penalty.upper > 0, penalty.lower < 0)
        urgency = jnp.where(movable, jnp.abs(point.correlation) - penalty.l1, -jnp.inf)
        urgency = jnp.where(point.coef != 0, jnp.inf, urgency)
        return cls(lax.top_k(urgency.ravel().astype(jnp.float32), size)[1])

    def take[T](self, tree: T, like: Array) -> T:
        if self.chosen is None:
            return tree
        return jax.tree.map(lambda field: jnp.broadcast_to(field, like.shape).ravel()[self.chosen], tree)

    def put(self, values: Array, coef: Array) -> Array:
        return values if self.chosen is None else coef.ravel().at[self.chosen].set(values).reshape(coef.shape)

    def leave_out(self, penalty: Penalty, point: Point) -> Array | bool:
        """Whether a coefficient without a slot should move."""
        if self.chosen is None:
            return False
        return jnp.any(self.put(jnp.zeros(()), penalty.violation(point.coef, point.correlation)) != 0)
