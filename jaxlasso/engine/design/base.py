"""What the solvers may ask of a batch's standardised columns, however those are held.

Every array has a leading axis for the B members of the batch, of length one if they all share it. C outputs
that are fitted together add an axis just before that of the columns or rows.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar, cast

import jax
import numpy as np
from jax import Array

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.core import DataFit, Dense, Gram, Loss, Squared
from jaxlasso.engine import plan
from jaxlasso.engine.design.matrix import DenseMatrix, times_each
from jaxlasso.engine.design.padding import padded_loss
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import on_host
from jaxlasso.runtime.portable import by_member, over_members, portable


class Design(ABC):
    """Each kind is a frozen dataclass and a pytree. The methods that take `xp` are portable."""

    xy: Floats  # (B, p) or (B, C, p): each column's product with the null model's residuals
    loss: Loss | None  # the core's; None for least squares whose weights are folded into the columns
    is_gram: ClassVar[bool] = False  # it has no rows, only their products
    is_sparse: ClassVar[bool] = False
    reads_x: ClassVar[bool] = False  # it refers to the caller's X, which may change after the fit

    @abstractmethod
    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        """The core's data fit on some columns (B, m) of each member, or on all; with a Hessian if `gram`."""

    @abstractmethod
    def correlation(self, xp: Xp, columns: Tensor, coef: Tensor) -> Tensor:
        """Every column's product with the residuals of `coef` (B, K, ..., m) on `columns`."""

    @abstractmethod
    def fingerprints(self) -> Floats:
        """Two numbers per column (B, 2, p) that are equal for copies, and otherwise almost surely not."""

    def response(self, c: int) -> Design:
        """For one of several responses."""
        assert isinstance(self.loss, Squared)
        return replace(self, loss=self.loss._replace(y=self.loss.y[:, c]), xy=self.xy[:, c])  # type: ignore[type-var]

    def pooled(self) -> Design:
        """For several responses that are fitted together."""
        return self

    @property
    def n_rows(self) -> int:
        return 0

    @property
    def shape(self) -> plan.Shape:
        (B, *outputs, p), is_least_squares = self.xy.shape, isinstance(self.loss, Squared | None)
        return plan.Shape(B, self.n_rows, p, math.prod(outputs), self.is_sparse, is_least_squares)

    def gram(self, columns: Ints | None = None) -> Gram:
        """For least squares, the moments of some columns (B, m) of each member, or of all."""
        return cast(Gram, self.restrict(columns, gram=True))

    def rows(self) -> tuple[Floats, Floats] | None:
        """The weighted columns (B, n, p) and responses (B, n), if it holds them."""
        return None

    def with_responses(self, y: Floats, weights: Floats) -> Design:
        """For B other standardised responses under the same `weights` (1, n). It needs the rows."""
        raise NotImplementedError

    def over(self, matrix: DenseMatrix | None) -> Design:
        """With another copy of X, if it `reads_x`."""
        return self


def least_squares_fit(xp: Xp, Z: Tensor, y: Tensor, gram: bool) -> DataFit:
    """A `Gram` if that is asked for, or is cheaper to multiply by."""
    if gram or Z.shape[2] <= plan.GRAM_OF_SET * Z.shape[1]:
        return Gram(Z.mT @ Z, times_each(y, Z), xp.sum((y * y).reshape(len(y), -1), axis=1))
    return Dense(Z, Squared(y, xp.ones(len(y))))


def take_members[T](batch: T, members: Tensor | slice) -> T:
    """Some members of a tree of arrays. What all share stays shared."""
    return jax.tree.map(
        lambda field: field if is_shared(field) or len(field) == 1 else field[members],
        batch,
        is_leaf=is_shared,
    )


def is_shared(node: object) -> bool:
    return getattr(node, "is_shared", False)


@portable
def take_columns(xp: Xp, values: Tensor, columns: Tensor) -> Tensor:
    """Each member's own columns (B, m) of `values` (B, ..., p)."""
    return xp.take_along_axis(values, by_member(columns, values), -1)


def residuals(loss: Loss, eta: Tensor) -> Tensor:
    """Of linear predictors (B, K, ..., n)."""
    if not on_host():
        return _residuals(loss, eta)
    return np.asarray(_residuals(*padded_loss(loss, eta)))[..., : eta.shape[-1]]


@bounded_jit
def _residuals(loss: Loss, eta: Array) -> Array:
    return over_members(lambda own, etas: jax.vmap(own.residual)(etas), loss, eta)


def probes(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((2, size)) / np.sqrt(size)
