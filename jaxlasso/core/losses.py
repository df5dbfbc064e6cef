"""Losses, as functions of the linear predictor `eta`."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array


class Loss(Protocol):
    """A smooth convex function of the linear predictor that is never negative."""

    def value(self, eta: Array) -> Array: ...

    def residual(self, eta: Array) -> Array:
        """The negative gradient."""

    def excess(self, eta: Array, change: Array) -> Array:
        """How far the loss at `eta + change` lies above its tangent at `eta`."""

    def dual_gap(self, eta: Array, scale: Array) -> Array:
        """The loss's share of the duality gap, at the dual point `scale * residual(eta)`."""


class Squared(NamedTuple):
    """`sum(weights * (y - eta)**2) / 2`. For half the mean squared error, pass `weights=1 / n`."""

    y: Array
    weights: Array | float = 1.0

    def value(self, eta: Array) -> Array:
        return self.excess(eta, self.y - eta)

    def residual(self, eta: Array) -> Array:
        return self.weights * (self.y - eta)

    def excess(self, eta: Array, change: Array) -> Array:
        return jnp.sum(self.weights * change**2) / 2

    def dual_gap(self, eta: Array, scale: Array) -> Array:
        return (1 - scale) ** 2 * self.value(eta)
