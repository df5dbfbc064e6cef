"""A batch of standardised least-squares problems, held as Gram matrices or as columns.

Every array has a leading axis for the members of the batch, of length one if they all share it. The
weights are folded in, and each column and response has length one or is zero.
"""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.core import DataFit, Dense, Gram, Squared
from jaxlasso.engine.backend import portable


class Moments(NamedTuple):
    """For few columns, whatever the number of rows."""

    xx: Any  # (B, p, p), on the device
    xy: Floats  # (B, p)
    yy: Floats  # (B,)

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        """The fit on some columns (B, m) of each member, or on all."""
        if columns is None:
            return Gram(*self)  # type: ignore[arg-type]
        return Gram(_square(self.xx, columns), np.take_along_axis(self.xy, columns, 1), self.yy)  # type: ignore[arg-type]

    def correlation(self, xp: Any, columns: Any, coef: Any, factor: Any) -> Any:
        """Every column's product with the residuals of `coef` (B, K, m), times `factor` (B, K, 1)."""
        return (self.xy[:, None] - coef @ _rows(xp, self.xx, columns)) * factor

    def fingerprints(self) -> Floats:
        """Two numbers per column (B, 2, p) that are equal for copies, and otherwise almost surely not."""
        return np.asarray(_project(self.xx))


class Columns(NamedTuple):
    """For many columns."""

    Z: Any  # (B, n, p), on the device
    y: Floats  # (B, n)
    xy: Floats  # (B, p)

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        """As `Moments.restrict`; a `Gram` if that is asked for, or is cheaper to multiply by."""
        Z = self.Z if columns is None else _take(self.Z, columns)
        if gram or Z.shape[2] <= 2 * Z.shape[1]:
            return Gram(*_moments(Z, self.y))
        return Dense(Z, Squared(self.y, np.ones(len(self.y))))  # type: ignore[arg-type]

    def correlation(self, xp: Any, columns: Any, coef: Any, factor: Any) -> Any:
        residual = (self.y[:, None] - coef @ _rows(xp, self.Z.mT, columns)) * factor
        product = residual.reshape(len(self.Z), -1, residual.shape[-1]) @ self.Z
        return product.reshape(*residual.shape[:-1], -1)

    def fingerprints(self) -> Floats:
        return np.asarray(_project(self.Z))


Storage = Moments | Columns


def take_members(batch: Any, members: Any) -> Any:
    """Some members of a tree of arrays. What all share stays shared."""
    return jax.tree.map(lambda field: field if len(field) == 1 else field[members], batch)


def _rows(xp: Any, matrices: Any, rows: Any) -> Any:
    return matrices[xp.arange(len(rows))[:, None] % len(matrices), rows]


@portable
def _take(xp: Any, Z: Any, columns: Any) -> Any:
    return _rows(xp, Z.mT, columns).mT


@portable
def _square(xp: Any, xx: Any, columns: Any) -> Any:
    return xx[xp.arange(len(columns))[:, None, None] % len(xx), columns[:, :, None], columns[:, None, :]]


@portable
def _moments(xp: Any, Z: Any, y: Any) -> tuple[Any, Any, Any]:
    return Z.mT @ Z, (y[:, None] @ Z)[:, 0], xp.sum(y * y, axis=1)


@portable
def _project(xp: Any, matrices: Any) -> Any:
    size = matrices.shape[1]
    return np.random.default_rng(0).standard_normal((2, size)) / np.sqrt(size) @ matrices
