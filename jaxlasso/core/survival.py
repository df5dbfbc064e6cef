"""Cox's partial likelihood."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.losses import Convex
from jaxlasso.core.shapes import Shape, check_axes, check_broadcasts, check_shape, shape_of


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Cox(Convex):
    """Half the deviance. Each event is one term: its `mass` times the logarithm of the risk at its time.

    For Efron's rule, a term leaves the `fraction` of the risk of the events tied with it out.
    """

    weights: Array  # (n,), like the next four
    offset: Array
    status: Array  # 1 for an event
    order: Array  # the rows, from the latest time to the earliest
    last_tied: Array  # for each place in that order, the last one with the same time
    place: Array  # (terms,): the `last_tied` of each term's event
    mass: Array
    fraction: Array | None  # None for Breslow's rule
    saturated: Array  # the least possible value, which is subtracted

    def check(self, shape: Shape) -> None:
        for name in ("weights", "status", "order", "last_tied"):
            check_shape(f"Cox's {name}", getattr(self, name), shape[-1:], "Give a value for each row of X.")
        check_broadcasts("Cox", shape, "row", offset=self.offset)
        check_axes("Cox's place", self.place, (1,), "Give a value for each term.")
        check_broadcasts("Cox", self.place.shape, "term", fraction=self.fraction)
        check_shape("Cox's mass", self.mass, self.place.shape, "Give a value for each term.")
        check_shape("Cox's saturated", self.saturated, (), "Give one number.")

    @property
    def size(self) -> Array:
        return jnp.sum(self.mass)

    def diagonal(self, eta: Array) -> Array:
        """Each row's expected events, which bound the Hessian's diagonal."""
        return self.weights * self.status - self.residual(eta)

    def value(self, eta: Array) -> Array:
        self.check(shape_of(eta))
        eta, present = eta + self.offset, self.weights > 0
        ends = jnp.max(eta, where=present, initial=-jnp.inf), jnp.min(eta, where=present, initial=jnp.inf)
        eta = jnp.where(present, eta - lax.stop_gradient(ends[0] + ends[1]) / 2, 0)
        risk = (self.weights * jnp.exp(eta))[self.order]
        at_risk = jnp.cumsum(risk)[self.place]
        if self.fraction is not None:
            tied = jax.ops.segment_sum(risk * self.status[self.order], self.last_tied, len(risk))
            at_risk -= self.fraction * tied[self.place]
        terms = self.mass * jnp.log(jnp.where(self.mass > 0, at_risk, 1))
        return jnp.sum(terms) - jnp.sum(self.weights * self.status * eta) - self.saturated
