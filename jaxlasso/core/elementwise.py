"""A `Penalty` made from a rule's value and prox alone."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.penalties import charge
from jaxlasso.core.rules import Rule
from jaxlasso.core.shapes import Shape, check_broadcasts, check_shape, shape_of

PROBE = 2.0**-10  # a step so short that the prox shows the nearest subgradient
# At zero no digits cancel, so the step can be too short for a jump over the hump of a concave penalty.
PROBE_AT_ZERO = 2.0**-50


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Elementwise:
    """`sum(rule.value(b, lam) + l2 * b**2 / 2)`, for a `Rule`. `lam` and `l2` may have a value per column."""

    rule: Rule = field(metadata={"static": True})
    lam: Array | float = 1.0
    l2: Array | float = 0.0
    spare_last: bool = field(default=False, metadata={"static": True})  # the rule never sees an intercept

    @property
    def convex(self) -> bool:
        return self.rule.convex

    @property
    def separable(self) -> bool:
        """Only a rule that says when a single coefficient leaves zero is known to treat each alone."""
        return getattr(self.rule, "entry", None) is not None

    def check(self, shape: Shape) -> None:
        check_broadcasts("Elementwise", shape, "coefficient", lam=self.lam, l2=self.l2)

    def times(self, lam: ArrayLike) -> Elementwise:
        return replace(self, lam=jnp.multiply(lam, self.lam), l2=jnp.multiply(lam, self.l2))

    def vanishes(self) -> Array:
        return jnp.all(jnp.equal(self.lam, 0)) | (not (self.convex and hasattr(self.rule, "conjugate")))

    def value(self, coef: Array) -> Array:
        self.check(shape_of(coef))
        return jnp.sum(self.rule.value(*self._seen(coef, self.lam))) + jnp.sum(self.l2 * coef**2) / 2

    def prox(self, z: Array, step: ArrayLike) -> Array:
        self.check(shape_of(z))
        z, step = z / (1 + step * self.l2), step / (1 + step * self.l2) if self.separable else step
        seen = self._seen(z, self.lam, step)
        found = self.rule.prox(*seen)
        check_shape("What the penalty's prox returns", found, seen[0].shape, "Keep the shape of z.")
        return jnp.concatenate([found, z[..., -1:]], axis=-1) if self.spare_last else found

    def violation(self, coef: Array, correlation: Array) -> Array:
        step: Array | float = PROBE
        if self.separable and not self.convex:
            step = jnp.where(coef == 0, PROBE_AT_ZERO, PROBE).astype(coef.dtype)
        by_prox = (self.prox(coef + step * correlation, step) - coef) / step
        if not self.separable:
            return by_prox
        by_slope = correlation - jax.grad(self.value)(coef)
        return jnp.where((coef != 0) & (jnp.abs(by_slope) < jnp.abs(by_prox)), by_slope, by_prox)

    def dual_gap(self, coef: Array, correlation: Array, unit: Array) -> tuple[Array, Array]:
        one, pull = jnp.ones((), coef.dtype), correlation - self.l2 * coef
        if not (self.convex and hasattr(self.rule, "conjugate")):
            return one, 0 * one
        fenchel = (
            self.rule.value(coef, jnp.asarray(self.lam)) + self.rule.conjugate(pull, self.lam) - pull * coef
        )
        return one, jnp.sum(
            jnp.where(jnp.greater(self.lam, 0), jnp.maximum(fenchel, 0), charge(pull, coef, unit))
        )

    def _seen(self, *arrays: Any) -> tuple[Any, ...]:
        return tuple(array[..., :-1] if self.spare_last and jnp.ndim(array) else array for array in arrays)
