"""Designs: how the columns are stored, and the smooth part of the objective that they give.

A solver sees coefficients only through their `image`, which is linear in them. It can therefore
extrapolate images along with coefficients, and pay for one product with the design per step.
"""

from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.linalg import dot
from jaxlasso.core.losses import Loss, curvature_of, diagonal_of
from jaxlasso.core.shapes import check_axes, check_part, check_shape, shape_of

# Values in X. A smaller one is cheap to transpose, which spares its product a hand-over between threads.
CACHED = 2**17


class DataFit(Protocol):
    """A design together with its loss."""

    def zeros(self) -> Array:
        """The coefficients of the null model."""

    def image(self, coef: Array) -> Array: ...

    def value(self, coef: Array, image: Array) -> Array: ...

    def correlation(self, image: Array) -> Array:
        """The negative gradient in the coefficients: each column's product with the residual."""

    def excess(self, image: Array, move: Array, move_image: Array) -> Array:
        """How far the fit, after `move` from the point with this `image`, lies above its tangent."""

    def dual_gap(self, coef: Array, image: Array, scale: Array) -> Array:
        """The fit's share of the duality gap, when the residual is multiplied by `scale`."""


def loss_of(fit: DataFit) -> Loss | None:
    """None for a `Gram`, and for a user's own design that does not name one."""
    return getattr(fit, "loss", None)


def output_shape(loss: Loss) -> tuple[int, ...]:
    """(C,) for several responses or classes, each of which has a row of y and of the coefficients."""
    return jnp.shape(getattr(loss, "y", 0))[:-1]


def check_loss(loss: Loss, n_rows: int) -> None:
    """That it has a value for each row, for one output or for each of several."""
    y = getattr(loss, "y", None)
    several = len(shape_of(y)) == 2 and shape_of(y)[1] == n_rows
    check_part(loss, shape_of(y) if several else (n_rows,))


def check_matrix(X: Array) -> None:
    check_axes("X", X, (2,), "Give a matrix with a row per sample. For several problems, use jax.vmap.")


class Dense(NamedTuple):
    """`loss(X @ coef)`."""

    X: Array
    loss: Loss

    def check(self) -> None:
        check_matrix(self.X)
        check_loss(self.loss, len(self.X))

    def zeros(self) -> Array:
        return jnp.zeros((*output_shape(self.loss), self.X.shape[1]), jnp.result_type(self.X, float))

    def image(self, coef: Array) -> Array:
        return dot(self.X, coef) if coef.ndim == 1 else dot(coef, self.X.T)

    def value(self, coef: Array, image: Array) -> Array:
        return self.loss.value(image)

    def correlation(self, image: Array) -> Array:
        return self.transposed(self.loss.residual(image))

    def excess(self, image: Array, move: Array, move_image: Array) -> Array:
        return self.loss.excess(image, move_image)

    def dual_gap(self, coef: Array, image: Array, scale: Array) -> Array:
        return self.loss.dual_gap(image, scale)

    def transposed(self, by_row: Array) -> Array:
        """Each column's product with a value for each row."""
        return dot(by_row, self.X)

    def extent(self) -> Array:
        """Each column's largest absolute value."""
        return jnp.max(jnp.abs(self.X), axis=0)

    def squares(self, weights: Array) -> Array:
        """Each column's weighted sum of squares."""
        return dot(weights, self.X**2)

    def diagonal(self, image: Array) -> Array:
        """Of the Hessian, or a bound on it."""
        return self.squares(diagonal_of(self.loss, image))

    def hessian(self, image: Array) -> Array:
        """In the flattened coefficients."""
        curve = curvature_of(self.loss, image)
        if image.ndim == 1 and self.X.size < CACHED:
            return dot(jax.vmap(curve)(self.X.T), self.X)
        if image.ndim == 1:
            return dot(self.X.T, jax.vmap(curve, 1, 1)(self.X))

        def rows(output: Array) -> Array:
            return dot(jax.vmap(lambda column: curve(output[:, None] * column), 1)(self.X), self.X)

        return lax.map(rows, jnp.eye(len(image), dtype=image.dtype)).reshape(self.zeros().size, -1)

    def hessian_among(self, image: Array, index: Array) -> Array:
        """The block of the Hessian for some of the flattened coefficients."""
        output, column = jnp.divmod(index, self.X.shape[1])
        own = output[:, None, None] == jnp.arange(image.size // len(self.X))[:, None]
        images = (own * self.X.T[column][:, None]).reshape(-1, *image.shape)
        bent = jax.vmap(curvature_of(self.loss, image))(images)
        return dot(bent.reshape(len(index), -1), images.reshape(len(index), -1).T)


# These methods need only a `loss` and `transposed`, so other designs can share them.
THROUGH_THE_LOSS = Dense.value, Dense.correlation, Dense.excess, Dense.dual_gap


class Gram(NamedTuple):
    """Least squares through its moments: `(yy - 2 xy @ coef + coef @ xx @ coef) / 2`."""

    xx: Array
    xy: Array
    yy: Array

    @classmethod
    def of(cls, X: Array, y: Array) -> Gram:
        """The moments of `||y - X @ coef||² / (2 n)`."""
        check_matrix(X)
        check_shape("y", y, X.shape[:1], "Give a value for each row of X: y.ravel() for a column.")
        n = len(y)
        return cls(dot(X.T, X) / n, dot(y, X) / n, dot(y, y) / n)

    def check(self) -> None:
        check_axes("Gram's xy", self.xy, (1, 2), "Give a value for each column, in a row for each response.")
        check_shape(
            "Gram's xx", self.xx, self.xy.shape[-1:] * 2, "Its order is the length of xy's last axis."
        )
        check_shape("Gram's yy", self.yy, (), "Give one number: the sum over all responses.")

    def zeros(self) -> Array:
        return jnp.zeros_like(self.xy)

    def image(self, coef: Array) -> Array:
        return dot(coef, self.xx)

    def value(self, coef: Array, image: Array) -> Array:
        return jnp.maximum(self.yy + jnp.sum(coef * (image - 2 * self.xy)), 0) / 2

    def correlation(self, image: Array) -> Array:
        return self.xy - image

    def excess(self, image: Array, move: Array, move_image: Array) -> Array:
        return jnp.sum(move * move_image) / 2

    def dual_gap(self, coef: Array, image: Array, scale: Array) -> Array:
        return (1 - scale) ** 2 * self.value(coef, image)

    def diagonal(self, image: Array) -> Array:
        return jnp.diag(self.xx)

    def hessian(self, image: Array) -> Array:
        return self.xx if image.ndim == 1 else jnp.kron(jnp.eye(len(image), dtype=image.dtype), self.xx)
