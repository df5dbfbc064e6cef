"""A sparse design laid out for products with many vectors at once, on a CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.designs import THROUGH_THE_LOSS, output_shape
from jaxlasso.core.linalg import dot
from jaxlasso.core.native import get, native, put, transpose
from jaxlasso.core.products import Products


class Strips(NamedTuple):
    """A matrix whose rows' entries are cut into strips of one length, and padded with zeros.

    With a whole strip in each turn of a loop, the compiler vectorises over the vectors.
    """

    row: Array  # (strips,)
    columns: Array  # (strips, length), like values
    values: Array
    used: Array  # the strips after so many cost no time

    def times(self, vectors: Array, n_rows: int) -> Array:
        """The product with each column of `vectors`, which share one pass over the entries."""
        return native(partial(_times, n_rows))(self, vectors)


def _times(n_rows: int, matrix: Strips, vectors: Array) -> Array:
    def add_strip(i: Array, sums: Array) -> Array:
        row, columns, values = get(matrix.row, i), get(matrix.columns, i), get(matrix.values, i)
        total = get(sums, row)
        for k in range(len(columns)):
            total += values[k] * get(vectors, columns[k])
        return put(sums, row, total)

    return lax.fori_loop(0, matrix.used, add_strip, jnp.zeros((n_rows, vectors.shape[1]), vectors.dtype))


def along_last_axis(product: Callable[[Packed, Array], Array], fit: Packed, vectors: Array) -> Array:
    """One pass serves all `vectors`, also under vmap. The design itself is never batched."""

    @jax.custom_batching.custom_vmap
    def together(fit: Packed, vectors: Array) -> Array:
        columns = transpose(vectors.reshape(-1, vectors.shape[-1]))
        return transpose(product(fit, columns)).reshape(*vectors.shape[:-1], -1)

    together.def_vmap(lambda size, batched, fit, vectors: (together(fit, vectors), True))
    return together(fit, vectors)


class Packed(NamedTuple):
    """`loss((X - shift) * factor @ coef)`, like `Sparse`, but with no Hessian and with faster products."""

    by_row: Strips  # X
    by_column: Strips  # its transpose, after a row of ones
    shift: Array
    factor: Array
    loss: Any
    value, correlation, excess, dual_gap = THROUGH_THE_LOSS  # type: ignore[misc]

    def zeros(self) -> Array:
        return jnp.zeros(output_shape(self.loss) + self.shift.shape, self.shift.dtype)

    def image(self, coef: Array) -> Array:
        return along_last_axis(Packed._forward, self, coef)

    def transposed(self, by_row: Array) -> Array:
        return along_last_axis(Packed._backward, self, by_row)

    def products(self) -> Products:
        return Products(self._forward, self._backward, self._squares)

    def extent(self) -> Array:
        largest = jnp.zeros(len(self.shift) + 1, self.shift.dtype)
        largest = largest.at[self.by_column.row].max(jnp.max(jnp.abs(self.by_column.values), axis=1))
        return (largest[1:] + jnp.abs(self.shift)) * self.factor

    def _forward(self, vectors: Array) -> Array:
        vectors = vectors * self.factor[:, None]
        return self.by_row.times(vectors, len(self.loss.weights)) - dot(self.shift, vectors)

    def _backward(self, vectors: Array) -> Array:
        sums = self.by_column.times(vectors, len(self.shift) + 1)
        return (sums[1:] - sums[0] * self.shift[:, None]) * self.factor[:, None]

    def _squares(self, weights: Array) -> Array:
        own = jnp.pad(self.shift, (1, 0))[self.by_column.row, None]
        centred = self.by_column._replace(values=self.by_column.values * (self.by_column.values - 2 * own))
        sums = centred.times(weights, len(self.shift) + 1)
        return (sums[1:] + sums[0] * self.shift[:, None] ** 2) * self.factor[:, None] ** 2
