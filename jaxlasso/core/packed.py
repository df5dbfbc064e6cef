"""A sparse design laid out for products with many vectors at once."""

from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.designs import THROUGH_THE_LOSS, output_shape
from jaxlasso.core.linalg import dot

TRUSTED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class Strips(NamedTuple):
    """A matrix whose rows' entries are cut into strips of one length, and padded with zeros.

    The sum over a strip is one fused loop, so only the strips need a scatter.
    """

    row: Array | None  # (strips,); None if each row is one strip
    columns: Array  # (strips, length), like values
    values: Array

    def times(self, vectors: Array, n_rows: int) -> Array:
        """The product with each of `vectors` (..., columns), which share one pass over the entries."""
        product = jax.custom_batching.custom_vmap(partial(_times, n_rows))
        # Left alone, vmap would make a pass for each vector. The matrix itself is never batched.
        product.def_vmap(lambda size, batched, matrix, vectors: (product(matrix, vectors), True))
        return product(self, vectors)


def _times(n_rows: int, matrix: Strips, vectors: Array) -> Array:
    def zeros(flat: Array) -> Array:
        return jnp.zeros((n_rows, flat.size // vectors.shape[-1]), flat.dtype)

    def product(flat: Array) -> Array:
        strips = _strip_sums(matrix, flat.reshape(vectors.shape[-1], -1))
        return strips if matrix.row is None else zeros(flat).at[matrix.row].add(strips, **TRUSTED)

    # The condition always holds. It keeps XLA from fusing the transposition into every gather.
    flat = vectors.reshape(-1, vectors.shape[-1]).T.ravel()
    return lax.cond(matrix.columns[0, 0] >= 0, product, zeros, flat).T.reshape(*vectors.shape[:-1], n_rows)


def _strip_sums(matrix: Strips, side_by_side: Array) -> Array:
    """For a vector in each column of `side_by_side`."""

    def terms(k: int | slice) -> Array:
        return matrix.values[:, k, None] * side_by_side.at[matrix.columns[:, k]].get(**TRUSTED)

    if side_by_side.shape[1] == 1:  # this compiles sooner, but does not vectorise
        return terms(slice(None)).sum(axis=1)
    return reduce(jnp.add, map(terms, range(matrix.columns.shape[1])))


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
        coef = coef * self.factor
        return self.by_row.times(coef, len(self.loss.weights)) - dot(coef, self.shift)[..., None]

    def transposed(self, vectors: Array) -> Array:
        sums = self.by_column.times(vectors, len(self.shift) + 1)
        return (sums[..., 1:] - sums[..., :1] * self.shift) * self.factor

    def extent(self) -> Array:
        largest = jnp.max(jnp.abs(self.by_column.values), axis=1)
        if self.by_column.row is not None:
            largest = jnp.zeros(len(self.shift) + 1, largest.dtype).at[self.by_column.row].max(largest)
        return (largest[1:] + jnp.abs(self.shift)) * self.factor

    def squares(self, weights: Array) -> Array:
        own = jnp.pad(self.shift, (1, 0))[
            slice(None) if self.by_column.row is None else self.by_column.row, None
        ]
        centred = self.by_column._replace(values=self.by_column.values * (self.by_column.values - 2 * own))
        sums = centred.times(weights, len(self.shift) + 1)
        return (sums[..., 1:] + sums[..., :1] * self.shift**2) * self.factor**2
