"""Penalties on one coefficient at a time: L_r, MCP and SCAD. `Elementwise` makes a `Penalty` of each."""

from dataclasses import dataclass
from typing import Protocol

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike


class Rule(Protocol):
    """It must be hashable.

    It may also have `conjugate(pull, lam)`, which gives fits a duality gap, and `entry(pull)`, the `lam`
    below which `prox(pull, lam, 1)` is not zero, which allows working sets and Newton steps.
    """

    @property
    def convex(self) -> bool: ...

    def value(self, coef: Array, lam: Array) -> Array: ...

    def prox(self, z: Array, lam: Array, step: ArrayLike) -> Array:
        """The global minimiser of `(coef - z)**2 / 2 + step * value(coef, lam)`."""


def best_of(rule: Rule, z: Array, lam: Array, step: ArrayLike, *sizes: Array) -> Array:
    """The prox, from candidates for its size, one on each piece of the penalty. Ties go to the first."""
    candidates = jnp.stack(jnp.broadcast_arrays(0 * z, *sizes))
    heights = candidates * (candidates / 2 - jnp.abs(z)) + step * rule.value(candidates, lam)
    return jnp.sign(z) * jnp.take_along_axis(candidates, jnp.nanargmin(heights, axis=0)[None], 0)[0] + 0.0


@dataclass(frozen=True)
class Lr:
    """`lam * |b|**r`, for r other than 1."""

    r: float

    @property
    def convex(self) -> bool:
        return self.r > 1

    def value(self, coef: Array, lam: Array) -> Array:
        return lam * jnp.abs(coef) ** self.r

    def prox(self, z: Array, lam: Array, step: ArrayLike) -> Array:
        # b + c b^(r-1) = |z| is convex in log b, so Newton's method falls straight to its largest root.
        r, size, c = self.r, jnp.abs(z), self.r * lam * step
        start = jnp.minimum(size, (size / c) ** (1 / (r - 1))) if r > 1 else size

        def improve(_: Array, b: Array) -> Array:
            slope = c * b ** (r - 1)
            return b * jnp.exp(-(b + slope - size) / (b + (r - 1) * slope))

        root = lax.fori_loop(0, 16, improve, start)
        nonzero = start > 0 if r > 1 else self.entry(z / step, step) > lam
        return jnp.where(c == 0, z, jnp.where(nonzero & (root > 0), jnp.sign(z) * root, 0))

    def entry(self, pull: Array, step: ArrayLike = 1.0) -> Array:
        """The `lam` below which a zero coefficient with this pull moves; inf for r > 1."""
        r = self.r
        if r > 1:
            return abs(pull) + float("inf")
        return (abs(pull) * step * 2 * (1 - r) / (2 - r)) ** (2 - r) / (2 * (1 - r) * step)

    def conjugate(self, pull: Array, lam: Array) -> Array:
        return (1 - 1 / self.r) * jnp.abs(pull) * (jnp.abs(pull) / (lam * self.r)) ** (1 / (self.r - 1))


@dataclass(frozen=True)
class MCP:
    """`lam * |b| - b**2 / (2 * gamma)`, and flat from `|b| = gamma * lam` on (Zhang 2010)."""

    gamma: float = 3.0
    convex = False

    def value(self, coef: Array, lam: Array) -> Array:
        size = jnp.minimum(jnp.abs(coef), self.gamma * lam)
        return size * (lam - size / (2 * self.gamma))

    def prox(self, z: Array, lam: Array, step: ArrayLike) -> Array:
        size, knee = jnp.abs(z), self.gamma * lam
        firm = jnp.clip((size - step * lam) / (1 - step / self.gamma), 0, knee)
        found = jnp.sign(z) * jnp.where(size > knee, size, firm) + 0.0
        is_convex = jnp.less(step, self.gamma)
        return jnp.where(is_convex, found, best_of(self, z, lam, step, jnp.maximum(size, knee)))

    def entry(self, pull: Array) -> Array:
        return abs(pull)


@dataclass(frozen=True)
class SCAD:
    """The lasso up to `|b| = lam`, then a parabola, and flat from `gamma * lam` on (Fan and Li 2001)."""

    gamma: float = 3.7
    convex = False

    def value(self, coef: Array, lam: Array) -> Array:
        size = jnp.minimum(jnp.abs(coef), self.gamma * lam)
        return lam * size - jnp.maximum(size - lam, 0) ** 2 / (2 * (self.gamma - 1))

    def prox(self, z: Array, lam: Array, step: ArrayLike) -> Array:
        size, knee, bend = jnp.abs(z), self.gamma * lam, self.gamma - 1
        soft, flat = jnp.clip(size - step * lam, 0, lam), jnp.maximum(size, knee)
        middle = jnp.clip((bend * size - step * knee) / (bend - step), lam, knee)
        found = jnp.sign(z) * jnp.where(size > knee, size, jnp.where(soft < lam, soft, middle)) + 0.0
        return jnp.where(jnp.less(step, bend), found, best_of(self, z, lam, step, soft, flat))

    def entry(self, pull: Array) -> Array:
        return abs(pull)
