"""The two designs of least squares that hold their own numbers: Gram matrices, and explicit columns."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.core import DataFit, Gram
from jaxlasso.engine.design.base import Design, least_squares_fit, probes, take_columns
from jaxlasso.engine.design.matrix import times_each
from jaxlasso.runtime.portable import portable


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class GramDesign(Design):
    """For few columns, whatever the number of rows."""

    xx: Tensor  # (B, p, p), on the device
    xy: Tensor  # (B, p)
    yy: Tensor  # (B,), or (B, C)
    is_gram, loss = True, None

    def response(self, c: int) -> GramDesign:
        return GramDesign(self.xx, self.xy[:, c], self.yy[:, c])

    def pooled(self) -> GramDesign:
        return GramDesign(self.xx, self.xy, self.yy.sum(axis=1))

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        if columns is None:
            return Gram(self.xx, self.xy, self.yy)
        return Gram(_square(self.xx, columns), take_columns(self.xy, columns), self.yy)

    def correlation(self, xp: Xp, columns: Tensor, coef: Tensor) -> Tensor:
        return self.xy[:, None] - times_each(coef, _rows(xp, self.xx, columns))

    def fingerprints(self) -> Floats:
        return np.asarray(_project(self.xx))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ExplicitDesign(Design):
    """For estimators that factorise, and for members that are data sets of their own."""

    Z: Tensor  # (B, n, p), on the device
    y: Floats  # (B, n)
    xy: Floats  # (B, p)
    loss = None

    @property
    def n_rows(self) -> int:
        return self.Z.shape[1]

    def rows(self) -> tuple[Floats, Floats]:
        return self.Z, self.y

    def with_responses(self, y: Floats, weights: Floats) -> ExplicitDesign:
        y = y * np.sqrt(weights)
        return ExplicitDesign(self.Z, y, np.asarray(product(y, self.Z)[0]))

    def response(self, c: int) -> ExplicitDesign:
        return ExplicitDesign(self.Z, self.y[:, c], self.xy[:, c])

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        return _restrict(self, columns, gram=gram)

    def correlation(self, xp: Xp, columns: Tensor, coef: Tensor) -> Tensor:
        return times_each(self.y[:, None] - times_each(coef, _rows(xp, self.Z.mT, columns)), self.Z)

    def fingerprints(self) -> Floats:
        return np.asarray(_project(self.Z))


@portable
def product(xp: Xp, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def _rows(xp: Xp, matrices: Tensor, rows: Tensor) -> Tensor:
    return matrices[xp.arange(len(rows))[:, None] % len(matrices), rows]


@portable
def _restrict(xp: Xp, design: ExplicitDesign, columns: Tensor, *, gram: bool) -> DataFit:
    Z = design.Z if columns is None else _rows(xp, design.Z.mT, columns).mT
    return least_squares_fit(xp, Z, design.y, gram)


@portable
def _square(xp: Xp, xx: Tensor, columns: Tensor) -> Tensor:
    return xx[xp.arange(len(columns))[:, None, None] % len(xx), columns[:, :, None], columns[:, None, :]]


@portable
def _project(xp: Xp, matrices: Tensor) -> Tensor:
    return probes(matrices.shape[1]) @ matrices
