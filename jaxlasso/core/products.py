"""A design's products with several vectors that lie side by side, each in a column.

A CPU then has the same entry of all of them in one register, and reads the design once, in order.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from jax import Array, lax

from jaxlasso.core.designs import Dense
from jaxlasso.core.linalg import dot


class Products(NamedTuple):
    forward: Callable[[Array], Array]  # X @ vectors
    backward: Callable[[Array], Array]  # X.T @ vectors
    squares: Callable[[Array], Array]  # X.T**2 @ vectors

    @classmethod
    def of(cls, fit: Any, on_cpu: bool) -> Products:
        if hasattr(fit, "products"):
            return fit.products()
        if on_cpu and isinstance(fit, Dense):  # a second copy halves the time of a product with X.T
            XT = lax.optimization_barrier(fit.X.T)
            return cls(partial(dot, fit.X), partial(dot, XT), partial(dot, XT**2))
        return cls(*map(for_columns, (fit.image, fit.transposed, fit.squares)))


def for_columns(product: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda vectors: product(vectors.T).T


def side_by_side(vectors: Array) -> Array:
    """From along the last axis."""
    return vectors.reshape(-1, vectors.shape[-1]).T


def stacked(columns: Array, like: Array) -> Array:
    """Back along the last axis, with the leading axes of `like`."""
    return columns.T.reshape(*like.shape[:-1], -1)
