"""A dense design that is centred and scaled implicitly."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxlasso.core.designs import THROUGH_THE_LOSS, Dense
from jaxlasso.core.linalg import dot
from jaxlasso.core.losses import Loss


class Shifted(NamedTuple):
    """`loss((X - shift) * factor @ coef)`, like `Dense`, but with no Hessian.

    A vmapped batch can share X while each problem has its own `shift` and `factor`. One matrix product
    then serves all of them.
    """

    X: Array
    shift: Array
    factor: Array
    loss: Loss
    value, correlation, excess, dual_gap = THROUGH_THE_LOSS  # type: ignore[misc]

    @property
    def plain(self) -> Dense:
        return Dense(self.X, self.loss)

    def zeros(self) -> Array:
        return self.plain.zeros()

    def image(self, coef: Array) -> Array:
        coef = coef * self.factor
        return self.plain.image(coef) - dot(coef, self.shift)[..., None]

    def transposed(self, by_row: Array) -> Array:
        total = by_row.sum(axis=-1, keepdims=True)
        return (self.plain.transposed(by_row) - total * self.shift) * self.factor

    def extent(self) -> Array:
        return (self.plain.extent() + jnp.abs(self.shift)) * self.factor

    def squares(self, weights: Array) -> Array:
        total = weights.sum(axis=-1, keepdims=True)
        cross = self.shift * (2 * self.plain.transposed(weights) - total * self.shift)
        return (self.plain.squares(weights) - cross) * self.factor**2
