"""A batch of standardised problems in explicit form: as Gram matrices, or as columns.

Every array has a leading axis for the members of the batch, of length one if they all share it. For
least squares, the weights are folded in. C outputs that are fitted together add an axis just before
that of the columns or rows. `xy` is each column's product with the null model's residuals.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxlasso.arrays import Floats, Ints
from jaxlasso.compilation import bounded_jit
from jaxlasso.core import DataFit, Dense, Gram, Squared
from jaxlasso.engine.backend import by_member, portable
from jaxlasso.engine.table import Table, times_each


class Moments(NamedTuple):
    """For few columns, whatever the number of rows."""

    xx: Any  # (B, p, p), on the device
    xy: Floats  # (B, p)
    yy: Floats  # (B,)

    def response(self, c: int) -> Moments:
        return Moments(self.xx, self.xy[:, c], self.yy[:, c])

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        """The fit on some columns (B, m) of each member, or on all."""
        if columns is None:
            return Gram(*self)  # type: ignore[arg-type]
        return Gram(_square(self.xx, columns), take_columns(self.xy, columns), self.yy)  # type: ignore[arg-type]

    def correlation(self, xp: Any, columns: Any, coef: Any) -> Any:
        """Every column's product with the residuals of `coef` (B, K, m) on `columns`."""
        return self.xy[:, None] - times_each(coef, _rows(xp, self.xx, columns))

    def fingerprints(self) -> Floats:
        """Two numbers per column (B, 2, p) that are equal for copies, and otherwise almost surely not."""
        return np.asarray(_project(self.xx))


class Columns(NamedTuple):
    """For estimators that factorise, and for members that are data sets of their own."""

    Z: Any  # (B, n, p), on the device
    y: Floats  # (B, n)
    xy: Floats  # (B, p)

    @property
    def n_rows(self) -> int:
        return self.Z.shape[1]

    def response(self, c: int) -> Columns:
        return Columns(self.Z, self.y[:, c], self.xy[:, c])

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        return _restrict(self, columns, gram=gram)

    def correlation(self, xp: Any, columns: Any, coef: Any) -> Any:
        return times_each(self.y[:, None] - times_each(coef, _rows(xp, self.Z.mT, columns)), self.Z)

    def fingerprints(self) -> Floats:
        return np.asarray(_project(self.Z))


Storage = Any  # one of these, or `SharedColumns` or `SparseColumns`


def least_squares_fit(xp: Any, Z: Any, y: Any, gram: bool) -> DataFit:
    """A `Gram` if that is asked for, or is cheaper to multiply by."""
    if gram or Z.shape[2] <= 2 * Z.shape[1]:
        return Gram(Z.mT @ Z, times_each(y, Z), xp.sum((y * y).reshape(len(y), -1), axis=1))
    return Dense(Z, Squared(y, xp.ones(len(y))))


def take_members(batch: Any, members: Any) -> Any:
    """Some members of a tree of arrays. What all share stays shared."""
    return jax.tree.map(
        lambda field: field if isinstance(field, Table) or len(field) == 1 else field[members],
        batch,
        is_leaf=lambda node: isinstance(node, Table),
    )


@portable
def take_columns(xp: Any, values: Any, columns: Any) -> Any:
    """Each member's own columns (B, m) of `values` (B, ..., p)."""
    return xp.take_along_axis(values, by_member(columns, values), -1)


def over_members(function: Callable[..., Any], *batch: Any) -> Any:
    """`function` of each member's part of `batch`, under `jit`."""
    axes = jax.tree.map(lambda field: None if len(field) == 1 else 0, batch)
    unstacked = jax.tree.map(lambda field: field[0] if len(field) == 1 else field, batch)
    if jax.tree.leaves(axes):
        return jax.vmap(function, axes)(*unstacked)
    # A vmapped loop masks all of its state on every turn, which a batch of one can do without.
    return jax.tree.map(lambda field: field[None], function(*unstacked))


@bounded_jit
def residuals(loss: Any, eta: Array) -> Array:
    """Of linear predictors (B, K, n)."""
    return over_members(lambda own, etas: jax.vmap(own.residual)(etas), loss, eta)


def probes(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((2, size)) / np.sqrt(size)


def _rows(xp: Any, matrices: Any, rows: Any) -> Any:
    return matrices[xp.arange(len(rows))[:, None] % len(matrices), rows]


@portable
def _restrict(xp: Any, storage: Columns, columns: Any, *, gram: bool) -> DataFit:
    Z = storage.Z if columns is None else _rows(xp, storage.Z.mT, columns).mT
    return least_squares_fit(xp, Z, storage.y, gram)


@portable
def _square(xp: Any, xx: Any, columns: Any) -> Any:
    return xx[xp.arange(len(columns))[:, None, None] % len(xx), columns[:, :, None], columns[:, None, :]]


@portable
def _project(xp: Any, matrices: Any) -> Any:
    return probes(matrices.shape[1]) @ matrices
