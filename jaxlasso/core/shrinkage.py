"""What each estimator does to a least-squares coefficient `z` when X'X = nI."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


def soft_threshold(z: ArrayLike, t: ArrayLike) -> Array:
    """The lasso: the b that minimises `(b - z)**2 / 2 + t * |b|`, elementwise, for t >= 0.

    >>> soft_threshold(jnp.array([-3.0, 0.5, 2.0]), 1.0).tolist()
    [-2.0, 0.0, 1.0]
    """
    return jnp.subtract(z, jnp.clip(z, jnp.negative(t), t))


def hard_threshold(z: ArrayLike, t: ArrayLike) -> Array:
    """Best subset: the b that minimises `(b - z)**2 / 2 + t**2 / 2 * (b != 0)`.

    >>> hard_threshold(jnp.array([-3.0, 0.5, 2.0]), 1.0).tolist()
    [-3.0, 0.0, 2.0]
    """
    return jnp.where(jnp.abs(z) > t, z, 0)


def shrink_proportionally(z: ArrayLike, t: ArrayLike) -> Array:
    """Ridge: the b that minimises `(b - z)**2 / 2 + t * b**2 / 2`.

    >>> shrink_proportionally(jnp.array([-3.0, 0.5, 2.0]), 1.0).tolist()
    [-1.5, 0.25, 1.0]
    """
    return jnp.divide(z, jnp.add(1, t))
