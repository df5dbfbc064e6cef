"""A penalty near given coefficients, as a quadratic within a box: what conjugate gradients can minimise.

The elastic net is one as long as no coefficient changes sign. A group's norm needs other coordinates: the
group's growth, on which the norm is linear down to zero, and its turn, on which it is a ridge term.

All arrays here have the shape (lanes, outputs, columns), or broadcast to it.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxlasso.core.groups import Groups
from jaxlasso.core.linalg import in_float32
from jaxlasso.core.penalties import ElasticNet, box
from jaxlasso.core.shrinkage import soft_threshold

STIFFEST = 1e12  # the most ridge on a turn; float32 must hold its products


class Place(NamedTuple):
    """Where steps have got to within a face's box, in its coordinates."""

    change: Array
    pull: Array  # the quadratic's negative gradient
    down: Array  # the moves that would reach the walls
    up: Array


class Signs:
    """The face on which no penalised coefficient changes sign, or moves further than its `radius`.

    Its coordinates are the coefficients. Steps begin at `start`, and are in float32.
    """

    def __init__(self, penalty: ElasticNet | Groups, coef: Array, correlation: Array, radius: Array) -> None:
        pull, (lower, upper) = correlation - penalty.l2 * coef, box(penalty)
        sign, kinked = jnp.sign(jnp.where(coef == 0, pull, coef)), jnp.greater(penalty.l1, 0)
        self.lower = jnp.maximum(jnp.where(kinked & (sign >= 0), 0, lower), coef - radius)
        self.upper = jnp.minimum(jnp.where(kinked & (sign <= 0), 0, upper), coef + radius)
        self.coef, self.pull = coef, pull - penalty.l1 * sign
        self.start = in_float32(Place(0 * coef, self.pull, self.lower - coef, self.upper - coef))

    def change_of(self, move: Array) -> Array:
        """In the coefficients, for a `move` in the face's coordinates."""
        return move

    def bent(self, move: Array, smooth: Array) -> Array:
        """The Hessian times `move`, given that of the `smooth` terms times its change."""
        return smooth

    def diagonal(self, smooth: Array) -> Array:
        """About the Hessian's, given that of the `smooth` terms."""
        return smooth

    def arrive(self, end: Place) -> Array:
        """The coefficients there. Those at a wall are exactly on it."""
        moved = jnp.where(end.up <= 0, self.upper, self.coef + end.change)
        return jnp.clip(jnp.where(end.down >= 0, self.lower, moved), self.lower, self.upper)


class Rays:
    """The same, where each group also keeps to its side of zero.

    The coordinates are a row of turns for each output, and then a row with each group's growth, at the place
    of its label. A group at zero cannot turn, and may grow in the direction that it is pulled.
    """

    def __init__(self, penalty: Groups, coef: Array, correlation: Array, radius: Array) -> None:
        self.signs, self.labels = Signs(penalty, coef, correlation, radius), penalty.labels
        held, length = jnp.greater(penalty.weight, 0), jnp.sqrt(self.by_group(coef**2))
        own_length = self.by_column(length)
        self.is_zero = held & (own_length == 0)
        heading = held * jnp.where(self.is_zero, soft_threshold(correlation, penalty.l1), coef)
        direction = ratio(heading, self.by_column(jnp.sqrt(self.by_group(heading**2))))
        stiffness = jnp.minimum(ratio(penalty.weight + 0 * own_length, own_length), STIFFEST)

        reach, walls = self.by_group(direction**2 * radius), self.signs.start
        self.may_vanish = (length > 0) & (length <= reach)
        self.direction, self.stiffness = in_float32((direction, stiffness))
        pull = self.split(self.signs.pull - penalty.weight * direction, direction)
        down = joined(walls.down * ~self.is_zero, -jnp.minimum(length, reach))
        self.start = in_float32(Place(0 * pull, pull, down, joined(walls.up * ~self.is_zero, reach)))

    def by_group(self, values: Array) -> Array:
        by_column = values.sum(axis=1, keepdims=True)
        return jnp.zeros_like(by_column).at[..., self.labels].add(by_column, mode="promise_in_bounds")

    def by_column(self, by_group: Array) -> Array:
        return by_group.at[..., self.labels].get(mode="promise_in_bounds")

    def split(self, gradient: Array, direction: Array) -> Array:
        """A gradient in the coefficients, as one in the face's coordinates."""
        along = self.by_group(direction * gradient)
        return joined(gradient - direction * self.by_column(along), along)

    def change_of(self, move: Array) -> Array:
        turns, growth = move[:, :-1], move[:, -1:]
        return turns + self.direction * self.by_column(growth - self.by_group(self.direction * turns))

    def bent(self, move: Array, smooth: Array) -> Array:
        return self.split(smooth, self.direction) + joined(self.stiffness * move[:, :-1], 0 * move[:, -1:])

    def diagonal(self, smooth: Array) -> Array:
        of_growth = self.by_group(self.direction**2 * smooth)
        return joined(smooth + self.stiffness, jnp.where(of_growth > 0, of_growth, 1))

    def arrive(self, end: Place) -> Array:
        signs, at_lower, at_upper = self.signs, end.down >= 0, end.up <= 0
        stopped = (at_lower[:, :-1] & (signs.lower == 0)) | (at_upper[:, :-1] & (signs.upper == 0))
        vanished = self.by_column(at_lower[:, -1:] & self.may_vanish)
        coef = jnp.clip(signs.coef + self.change_of(end.change), signs.lower, signs.upper)
        return jnp.where(vanished | (stopped & ~self.is_zero), 0, coef)


def joined(turns: Array, growth: Array) -> Array:
    return jnp.concatenate([turns, growth], axis=1)


def ratio(above: Array, below: Array) -> Array:
    return jnp.where(below > 0, above / below, 0)
