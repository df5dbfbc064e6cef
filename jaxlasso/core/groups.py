"""The group lasso and the sparse-group lasso."""

from functools import partial
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.penalties import charge, scalable
from jaxlasso.core.shapes import Shape, check_broadcasts, shape_of
from jaxlasso.core.shrinkage import soft_threshold


class Groups(NamedTuple):
    """`sum(weight_g * ||b_g||) + sum(l1 * |b| + l2 * b**2 / 2)`.

    Each field has a value per column. Columns with equal `labels` form a group, and must have the same
    `weight`. If the coefficients have a row for each of several responses, a group spans all rows.
    """

    labels: Array
    weight: Array | float = 1.0
    l1: Array | float = 0.0
    l2: Array | float = 0.0

    def check(self, shape: Shape) -> None:
        if not shape or np.shape(self.labels) != shape[-1:]:
            raise ValueError(
                f"Groups' labels has shape {np.shape(self.labels)}, but the coefficients have {shape}. "
                "Give one label for each place on their last axis."
            )
        check_broadcasts("Groups", shape[-1:], "column, not each group", weight=self.weight)
        check_broadcasts("Groups", shape, "coefficient", l1=self.l1, l2=self.l2)

    def numbered(self) -> NumberedGroups:
        """The same penalty, with labels from 0. Under `jit`, unequal weights within a group become NaN."""
        traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(self.labels))
        labels: Any = jnp.asarray(self.labels) if traced else np.asarray(self.labels)
        self._replace(labels=labels, l1=0.0, l2=0.0).check((labels.size,))
        unique: Any = partial(jnp.unique, size=labels.size) if traced else np.unique
        _, first, numbers = unique(labels, return_index=True, return_inverse=True)
        weight: Any = self.weight
        if np.size(weight) > 1 and (traced or isinstance(weight, jax.core.Tracer)):
            weight = jnp.asarray(weight)
            weight = jnp.where(weight == weight[first[numbers]], weight, jnp.nan)
        elif np.size(weight) > 1:
            for j in np.flatnonzero(np.asarray(weight) != np.asarray(weight)[first[numbers]]):
                raise ValueError(f"weight varies within the group {labels[j]}. Give its columns one value.")
        return NumberedGroups(numbers, weight, self.l1, self.l2)

    def pool(self, values: Array) -> Array:
        """For each column, the sum over its group."""
        labels = self.numbered().labels
        by_column = values.reshape(-1, len(labels)).sum(axis=0)
        return jax.ops.segment_sum(by_column, labels, len(by_column))[labels]

    def inverse_norm(self, coef: Array) -> Array:
        """For each column, one over its group's norm; zero for a group of zeros."""
        self.check(shape_of(coef))
        squares = self.pool(coef**2)
        return jnp.where(squares > 0, 1 / jnp.sqrt(jnp.where(squares > 0, squares, 1)), 0)

    def times(self, lam: ArrayLike) -> Self:
        return type(self)(self.labels, *(jnp.multiply(lam, size) for size in self[1:]))

    def vanishes(self) -> Array:
        return jnp.all(jnp.add(self.weight, self.l1) + self.l2 == 0)

    def value(self, coef: Array) -> Array:
        inverse = self.inverse_norm(coef)
        return jnp.sum((self.weight * inverse + self.l2 / 2) * coef**2 + self.l1 * jnp.abs(coef))

    def prox(self, z: Array, step: ArrayLike) -> Array:
        self.check(shape_of(z))
        scaled = self.numbered().times(step)
        z = soft_threshold(z, scaled.l1)
        return z * jnp.maximum(1 - scaled.weight * scaled.inverse_norm(z), 0) / (1 + scaled.l2) + 0.0

    def violation(self, coef: Array, correlation: Array) -> Array:
        inverse = self.inverse_norm(coef)
        pull = correlation - (self.l2 + self.weight * inverse) * coef
        off = jnp.where(coef == 0, soft_threshold(pull, self.l1), pull - self.l1 * jnp.sign(coef))
        return jnp.where(inverse > 0, off, self._replace(l2=0.0).prox(pull, 1.0))

    def dual_gap(self, coef: Array, correlation: Array, unit: Array) -> tuple[Array, Array]:
        # As for the elastic net. Scaling the pull by s scales what exceeds l1 by s at most.
        pull, large = correlation - self.l2 * coef, scalable(self.weight, unit)
        beyond = jnp.sqrt(self.pool(soft_threshold(pull, self.l1) ** 2))
        scale = 1 / jnp.max(jnp.where(large, beyond / self.weight, 1), initial=1)
        kinks = self.weight * self.inverse_norm(coef) * coef**2 + self.l1 * jnp.abs(coef)
        slack = jnp.where(
            large, kinks - scale * pull * coef, charge(self.violation(coef, correlation), coef, unit)
        )
        return scale, jnp.maximum(jnp.sum(slack + (1 - scale) ** 2 * self.l2 * coef**2 / 2), 0)

    def curvature(self, coef: Array) -> Array:
        """The Hessian in the flattened coefficients, where they are not zero."""
        inverse = self.inverse_norm(coef)
        bend, direction = self.weight * inverse + 0 * coef, (coef * inverse).ravel()
        labels = jnp.broadcast_to(self.numbered().labels, coef.shape).ravel()
        within = (labels[:, None] == labels) * jnp.outer(bend.ravel() * direction, direction)
        return jnp.diag((bend + self.l2).ravel()) - within

    def reach(self, coef: Array, direction: Array) -> Array:
        """How far along `direction` each coefficient, or its whole group, passes zero; inf for never."""
        inward = self.pool(coef * direction)
        together = jnp.where(
            (inward < 0) & jnp.greater(self.weight, 0), -self.pool(coef**2) / inward, jnp.inf
        )
        alone = jnp.where((coef * direction < 0) & jnp.greater(self.l1, 0), -coef / direction, jnp.inf)
        return jnp.minimum(together, alone)


class NumberedGroups(Groups):
    """With labels from 0 to below the number of columns, so that a solver's steps need not sort them."""

    def numbered(self) -> NumberedGroups:
        return self
