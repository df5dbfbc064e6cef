"""A design's products with several vectors that lie side by side, each in a column.

A sparse design multiplies them in that order, so XLA can drop the transpositions between two products.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from jax import Array

type Product = Callable[[Array], Array]


class Products(NamedTuple):
    forward: Product  # X @ vectors
    backward: Product  # X.T @ vectors
    squares: Product  # X.T**2 @ vectors

    @classmethod
    def of(cls, fit: Any) -> Products:
        """From its products with vectors along the last axis."""

        def for_columns(product: Product) -> Product:
            return lambda vectors: product(vectors.T).T

        return cls(*map(for_columns, (fit.image, fit.transposed, fit.squares)))


def side_by_side(vectors: Array) -> Array:
    """From along the last axis."""
    return vectors.reshape(-1, vectors.shape[-1]).T


def stacked(columns: Array, like: Array) -> Array:
    """Back along the last axis, with the leading axes of `like`."""
    return columns.T.reshape(*like.shape[:-1], -1)
