"""A sparse design, centred and scaled implicitly."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.designs import THROUGH_THE_LOSS, check_loss, output_shape
from jaxlasso.core.linalg import dot
from jaxlasso.core.losses import curvature_of, diagonal_of, is_diagonal
from jaxlasso.core.shapes import check_axes, check_broadcasts, check_shape


class Sparse(NamedTuple):
    """`loss((X - shift) * factor @ coef)`, with X given by its entries in the order of their rows.

    The loss must have `weights` (n,). Entries of value zero may pad the end.
    """

    rows: Array
    columns: Array
    values: Array
    longest: Array  # the most entries in one row
    shift: Array
    factor: Array
    loss: Any
    value, correlation, excess, dual_gap = THROUGH_THE_LOSS  # type: ignore[misc]

    def check(self) -> None:
        check_axes("Sparse's values", self.values, (1,), "Give a vector of one or more entries.")
        for name in ("rows", "columns"):
            check_shape(
                f"Sparse's {name}", getattr(self, name), self.values.shape, "Give one for each entry."
            )
        check_shape("Sparse's longest", self.longest, (), "Give the most entries in one row.")
        check_axes("Sparse's shift", self.shift, (1,), "Give a value for each column.")
        check_broadcasts("Sparse", self.shift.shape, "column", factor=self.factor)
        check_axes("The loss's weights", self.loss.weights, (1,), "A sparse design needs one for each row.")
        check_loss(self.loss, len(self.loss.weights))

    def zeros(self) -> Array:
        return jnp.zeros(output_shape(self.loss) + self.shift.shape, self.values.dtype)

    def image(self, coef: Array) -> Array:
        coef = coef * self.factor
        terms = (coef[..., self.columns] * self.values).T
        sums = jax.ops.segment_sum(terms, self.rows, len(self.loss.weights), indices_are_sorted=True)
        return (sums - dot(coef, self.shift)).T

    def diagonal(self, image: Array) -> Array:
        weights = diagonal_of(self.loss, image)
        centred = self._replace(values=self.values * (self.values - 2 * self.shift[self.columns]))
        return (centred._sums(weights) + weights.sum(axis=-1, keepdims=True) * self.shift**2) * self.factor**2

    def hessian(self, image: Array) -> Array:
        curve, zeros = curvature_of(self.loss, image), self.zeros()
        if image.ndim == 1 and is_diagonal(self.loss, image):
            return self._weighted_gram(self.loss.diagonal(image))

        def row(j: Array) -> Array:
            return self.transposed(curve(self.image(zeros.ravel().at[j].set(1).reshape(zeros.shape)))).ravel()

        return lax.map(row, jnp.arange(zeros.size), batch_size=8)

    def _sums(self, by_row: Array) -> Array:
        return jax.ops.segment_sum((by_row[..., self.rows] * self.values).T, self.columns, len(self.shift)).T

    def transposed(self, by_row: Array) -> Array:
        return (self._sums(by_row) - by_row.sum(axis=-1, keepdims=True) * self.shift) * self.factor

    def _weighted_gram(self, weights: Array) -> Array:
        """Each entry meets the one that lies k further on in its row, for each k in turn."""
        m, weighted = len(self.shift), weights[self.rows] * self.values
        twice = [jnp.r_[field, field * 0] for field in (self.rows, self.columns, self.values)]

        def add(k: Array, upper: Array) -> Array:
            rows, columns, values = (lax.dynamic_slice_in_dim(field, k, len(weighted)) for field in twice)
            products = jnp.where(rows == self.rows, weighted * values, 0) * jnp.where(k == 0, 0.5, 1)
            return upper.at[self.columns * m + columns].add(products, mode="promise_in_bounds")

        upper = lax.fori_loop(0, self.longest, add, jnp.zeros(m * m, weighted.dtype)).reshape(m, m)
        upper -= jnp.outer(self.shift, self._sums(weights) - weights.sum() * self.shift / 2)
        return (upper + upper.T) * jnp.outer(self.factor, self.factor)
