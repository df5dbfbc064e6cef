"""Penalties and their proximal operators."""

from typing import NamedTuple, Protocol, Self

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.shapes import Shape, check_broadcasts, shape_of
from jaxlasso.core.shrinkage import shrink_proportionally, soft_threshold


class Penalty(Protocol):
    """A function of the coefficients with a cheap proximal operator."""

    def times(self, lam: ArrayLike) -> Self: ...

    def vanishes(self) -> Array:
        """Whether the problem has no useful dual: nothing is penalised, or the penalty is not convex."""

    def value(self, coef: Array) -> Array: ...

    def prox(self, z: Array, step: ArrayLike) -> Array:
        """The minimiser of `||coef - z||² / 2 + step * value(coef)`."""

    def violation(self, coef: Array, correlation: Array) -> Array:
        """Each correlation less the nearest subgradient: all zero at the optimum."""

    def dual_gap(self, coef: Array, correlation: Array, unit: Array) -> tuple[Array, Array]:
        """The factor that makes the residual dual feasible, and the penalty's share of the gap.

        `unit` is the size of the response, which says what counts as small.
        """


def box(penalty: Penalty) -> tuple[Array | float, Array | float]:
    return getattr(penalty, "lower", -jnp.inf), getattr(penalty, "upper", jnp.inf)


def scalable(threshold: ArrayLike, unit: Array) -> Array:
    """No scaling of the residual makes a column feasible whose threshold is lost in rounding."""
    return jnp.greater(threshold, jnp.sqrt(jnp.finfo(unit.dtype).eps) * unit)


def charge(violation: Array, coef: Array, unit: Array) -> Array:
    """Such a column's share of the gap: its violation times the distance that it might still have to go."""
    return jnp.abs(violation) * (jnp.abs(coef) + unit)


class ElasticNet(NamedTuple):
    """`sum(l1 * |b| + l2 * b**2 / 2)` on `lower <= b <= upper`, a box that must hold zero.

    Each field is one number, or one per column. With the defaults it is the lasso's penalty.
    """

    l1: Array | float = 1.0
    l2: Array | float = 0.0
    lower: Array | float = -jnp.inf
    upper: Array | float = jnp.inf

    def check(self, shape: Shape) -> None:
        check_broadcasts("ElasticNet", shape, "coefficient", **self._asdict())

    def times(self, lam: ArrayLike) -> ElasticNet:
        return self._replace(l1=jnp.multiply(lam, self.l1), l2=jnp.multiply(lam, self.l2))

    def vanishes(self) -> Array:
        return jnp.all(jnp.add(self.l1, self.l2) == 0)

    def value(self, coef: Array) -> Array:
        self.check(shape_of(coef))
        return jnp.sum(self.l1 * jnp.abs(coef) + self.l2 * coef**2 / 2)

    def prox(self, z: Array, step: ArrayLike) -> Array:
        self.check(shape_of(z))
        scaled = self.times(step)
        shrunk = shrink_proportionally(soft_threshold(z, scaled.l1), scaled.l2)
        return jnp.clip(shrunk, self.lower, self.upper)

    def violation(self, coef: Array, correlation: Array) -> Array:
        pull, blocked = self._pull(coef, correlation)
        off = jnp.where(coef == 0, soft_threshold(pull, self.l1), pull - self.l1 * jnp.sign(coef))
        return jnp.where(blocked & (off * pull > 0), 0, off)

    def dual_gap(self, coef: Array, correlation: Array, unit: Array) -> tuple[Array, Array]:
        # The ridge term counts as extra rows of least squares. That keeps the gap linear in the
        # coefficients' error, where the smooth conjugate would let them be off by its square root.
        pull, blocked = self._pull(coef, correlation)
        large = scalable(self.l1, unit)
        scale = 1 / jnp.max(jnp.where(large & ~blocked, jnp.abs(pull) / self.l1, 1), initial=1)
        slack = jnp.where(
            large,
            jnp.maximum(self.l1 * jnp.abs(coef) - scale * pull * coef, 0),
            charge(self.violation(coef, correlation), coef, unit),
        )
        return scale, jnp.sum(slack + (1 - scale) ** 2 * self.l2 * coef**2 / 2)

    def _pull(self, coef: Array, correlation: Array) -> tuple[Array, Array]:
        """The negative gradient of all smooth terms, and whether it presses against a bound."""
        self.check(shape_of(coef))
        pull = correlation - self.l2 * coef
        return pull, jnp.where(pull > 0, coef >= self.upper, coef <= self.lower)
