"""Losses, as functions of the linear predictor `eta`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import DTypeLike

from jaxlasso.core.shapes import Shape, check_axes, check_broadcasts, check_shape, shape_of

ONE_FOR_EACH_ROW = (
    "Give a value for each row of X: y.ravel() for a column, and y.T if y has a column for each response."
)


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

    def check(self, shape: Shape) -> None:
        check_shape("Squared's y", self.y, shape, ONE_FOR_EACH_ROW)
        check_broadcasts("Squared", shape, "row", weights=self.weights)

    def value(self, eta: Array) -> Array:
        self.check(shape_of(eta))
        return self.excess(eta, self.y - eta)

    def residual(self, eta: Array) -> Array:
        self.check(shape_of(eta))
        return self.weights * (self.y - eta)

    def excess(self, eta: Array, change: Array) -> Array:
        return jnp.sum(self.weights * change**2) / 2

    def dual_gap(self, eta: Array, scale: Array) -> Array:
        return (1 - scale) ** 2 * self.value(eta)

    def diagonal(self, eta: Array) -> Array:
        return self.weights + jnp.zeros_like(eta)


class Convex:
    """Gives a `Loss` that has only its `value` the other three methods."""

    @property
    def size(self) -> Array | float:
        """Of the terms that cancel in the value, if any do. It sets the level of rounding error."""
        return 0.0

    def value(self, eta: Array) -> Array:
        raise NotImplementedError

    def residual(self, eta: Array) -> Array:
        return -jax.grad(self.value)(eta)

    def excess(self, eta: Array, change: Array) -> Array:
        # By the trapezoid rule, since a difference of values is lost in rounding as the change vanishes.
        return jnp.sum((self.residual(eta) - self.residual(eta + change)) * change) / 2

    def dual_gap(self, eta: Array, scale: Array) -> Array:
        # The conjugate is convex, and not positive at zero. So this bound needs no formula for it.
        return (1 - scale) * self.value(eta)

    def prepared(self) -> Convex:
        """The same function, with its constants worked out. XLA would leave that within a loop."""
        return self


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RowLoss(Convex):
    """`sum(weights * terms(y, eta + offset))`. With several classes, `y` and `eta` have a row for each."""

    terms: Callable[[Array, Array], Array] = field(metadata={"static": True})
    y: Array
    weights: Array | float = 1.0
    offset: Array | float = 0.0

    @property
    def size(self) -> Array | float:
        return jnp.sum(self.weights * self.y) if self.terms in (poisson, unit_poisson) else 0.0

    def check(self, shape: Shape) -> None:
        check_shape("RowLoss's y", self.y, shape, ONE_FOR_EACH_ROW)
        check_broadcasts("RowLoss", shape, "row", weights=self.weights, offset=self.offset)

    def value(self, eta: Array) -> Array:
        self.check(shape_of(eta))
        eta = jnp.where(jnp.greater(self.weights, 0), eta + self.offset, 0)  # a left-out row may overflow
        terms = self.terms(self.y, eta)
        if shape_of(terms) != eta.shape:
            check_shape("What RowLoss's terms returns", terms, eta.shape[-1:], "Give each row its own loss.")
            check_broadcasts("RowLoss", terms.shape, "row", weights=self.weights)
        return jnp.sum(self.weights * terms)

    def diagonal(self, eta: Array) -> Array:
        """Of the Hessian."""

        def along(change: Array) -> Array:
            return -jax.jvp(self.residual, (eta,), (change + jnp.zeros_like(eta),))[1] * change

        if eta.ndim == 1:
            return along(jnp.ones((), eta.dtype))
        return jax.vmap(along)(jnp.eye(len(eta), dtype=eta.dtype)[:, :, None]).sum(axis=0)

    def prepared(self) -> RowLoss:
        if self.terms is not poisson:
            return self
        count = jnp.where(self.y > 0, self.y, 1)
        return RowLoss(unit_poisson, jnp.sign(self.y), self.weights * count, self.offset - jnp.log(count))


def curvature_of(loss: Loss, eta: Array, dtype: DTypeLike | None = None) -> Callable[[Array], Array]:
    """The product with the loss's Hessian at `eta`; for changes of another `dtype`, if that is given."""
    if is_diagonal(loss, eta):
        return partial(jnp.multiply, diagonal_of(loss, eta).astype(dtype or eta.dtype))
    times = jax.linearize(lambda at: -loss.residual(at), eta)[1]
    return lambda change: times(change.astype(eta.dtype)).astype(dtype or eta.dtype)


def diagonal_of(loss: Loss, eta: Array) -> Array:
    """Of the loss's Hessian. A user's own loss is taken to be a sum over rows."""
    return loss.diagonal(eta) if hasattr(loss, "diagonal") else curvature_of(loss, eta)(jnp.ones_like(eta))


def is_diagonal(loss: Loss, eta: Array) -> bool:
    return isinstance(loss, Squared) or (isinstance(loss, RowLoss) and eta.ndim == 1)


@jax.custom_jvp
def logistic(y: Array, eta: Array) -> Array:
    """Half the binomial deviance of y, which is 0 or 1."""
    return jnp.log1p(jnp.exp(jnp.where(eta > 0, -eta, eta))) + eta * ((eta > 0) - y)


@logistic.defjvp
def _logistic_slope(at: tuple[Array, Array], change: tuple[Array, Array]) -> tuple[Array, Array]:
    (y, eta), odds = at, jnp.exp(jnp.where(at[1] > 0, -at[1], at[1]))  # the value's own exponential
    return logistic(y, eta), (jnp.where(eta > 0, 1, odds) / (1 + odds) - y) * change[1] - eta * change[0]


def poisson(y: Array, eta: Array) -> Array:
    """Half the Poisson deviance, in a form that keeps its digits for large counts."""
    count = jnp.where(y > 0, y, 1)
    return count * unit_poisson(y > 0, eta - jnp.log(count))


def unit_poisson(y: Array, eta: Array) -> Array:
    """The same where y is 0 or 1."""
    return jnp.exp(eta) - y * (1 + eta)


def multinomial(y: Array, eta: Array) -> Array:
    """Half the multinomial deviance of the indicators y (classes, n)."""
    check_axes("multinomial's y", y, (2,), "Give a row of indicators for each class: one_hot(labels, C).T.")
    return -jnp.sum(y * jax.nn.log_softmax(eta, axis=0), axis=0)
