"""A batch of problems over one dense matrix, whose columns are centred and scaled only in the arithmetic.

A member costs a few vectors, not a copy of X, and one matrix product checks all members at all penalties.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, cast

import jax
import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, Tensor, Xp
from jaxlasso.core import DataFit, Dense, Loss, Squared
from jaxlasso.core.shifted import Shifted
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design, least_squares_fit, probes, residuals
from jaxlasso.engine.design.matrix import DenseMatrix, times_each
from jaxlasso.engine.design.passes import check_sums
from jaxlasso.engine.design.scaling import Scaling, Statistics, statistics
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.devices import current_runtime, on_host
from jaxlasso.runtime.portable import by_member, portable, put
from jaxlasso.slabs import pick


class WeightedLoss(Loss, Protocol):
    @property
    def weights(self) -> Tensor:
        """(1 or B, n)."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SharedDesign(Design):
    """Member b's columns are `(X - centre[b] - shift[b] + kept[b]) * factor[b]`.

    A likelihood has one more, for the intercept, which holds `intercept`.
    """

    matrix: DenseMatrix
    centre: Floats  # (1 or B, p): near the means
    shift: Floats  # (B, p): the rest of the way to them
    kept: Floats | None  # (B, p): the means, if there is no intercept
    factor: Floats  # (B, p)
    intercept: Floats | None  # (1,): 1 or 0
    loss: WeightedLoss
    xy: Floats  # (B, P) or (B, C, P)
    reads_x = True

    @property
    def n_rows(self) -> int:
        return self.matrix.shape[0]

    def over(self, matrix: DenseMatrix | None) -> SharedDesign:
        return replace(self, matrix=cast(DenseMatrix, matrix))

    def with_responses(self, y: Floats, weights: Floats) -> SharedDesign:
        return self.with_loss(Squared(y, weights), y * weights)  # type: ignore[arg-type]

    def restrict(self, columns: Ints | None, gram: bool) -> DataFit:
        if isinstance(self.loss, Squared):
            return _least_squares(self, columns, gram=gram)
        if current_runtime().split == "rows":  # shards of unequal length can exist only within a program
            return cast(DataFit, jax.tree_util.Partial(_dense.compiled, self, columns))
        if columns is None and not gram and len(self.centre) < len(self.factor) and not on_host():
            return _shifted(self)
        return _dense(self, columns)

    def take(self, xp: Xp, columns: Tensor) -> Tensor:
        """(B, n, m): the standardised `columns` (B, m), or all."""
        P, p = self.xy.shape[-1], self.matrix.shape[1]
        if columns is None:
            columns = xp.arange(P)[None].repeat(len(self.factor), axis=0)
        own = xp.arange(len(columns))[:, None] % len(self.factor), xp.minimum(columns, p - 1)
        Z = self.matrix.take(xp, own[1], self.centre)
        Z -= (self.shift[own] if self.kept is None else self.shift[own] - self.kept[own])[:, None]
        Z *= self.factor[own][:, None]
        if self.intercept is None:
            return Z
        last = np.s_[:, :, -1]  # the columns are in rising order
        return put(Z, last, xp.where(columns[:, -1:] == p, self.intercept, Z[last]))

    def correlation(self, xp: Xp, columns: Tensor, coef: Tensor) -> Tensor:
        eta = times_each(coef, self.take(xp, columns).mT)
        if not isinstance(self.loss, Squared):
            return self.products(xp, xp.asarray(residuals(self.loss, eta)), plan.TOO_FAR)
        weighted = by_member(self.loss.weights, eta) * (self.loss.y[:, None] - eta)
        return self.products(xp, weighted, plan.TOO_FAR)

    def products(self, xp: Xp, by_row: Tensor, far: float = plan.FAR) -> Tensor:
        """Each member's columns times its vectors (B, ..., n); in one product unless X is `far` off."""
        flat = by_row.reshape(len(by_row), -1, by_row.shape[-1])
        total = flat.sum(axis=2, keepdims=True)
        flat = flat - total * self.loss.weights[:, None]  # centring these is as good as centring the columns
        if self.matrix.offset <= far:
            sums = times_each(flat, self.matrix.X[None])
        else:
            sums = self.matrix.products(xp, flat, self.centre)
        if self.kept is not None:
            sums += total * self.kept[:, None]
        sums *= self.factor[:, None]
        if self.intercept is not None:
            sums = xp.concatenate([sums, total * self.intercept], axis=2)
        return sums.reshape(*by_row.shape[:-1], -1)

    def with_loss(self, loss: WeightedLoss, null_residuals: Floats) -> SharedDesign:
        design = replace(self, loss=loss)
        return replace(design, xy=np.asarray(_products(design, null_residuals)))

    def fingerprints(self) -> Floats:
        return np.asarray(_products(self, probes(self.n_rows) * np.sqrt(self.loss.weights)[:, None]))


def shared_design(
    model: Model, matrix: DenseMatrix, loss: WeightedLoss, null_residuals: Floats
) -> tuple[Design, Statistics]:
    scaling, (centre, shift, mean, variance) = Scaling.of_columns(model), moments(model, matrix, loss.weights)
    x = statistics(np, mean, variance, scaling)
    offset = (np.abs(mean) / np.where(x.sd > 0, x.sd, np.inf)).max() if model.X.dtype == float else np.inf
    design = SharedDesign(
        matrix=replace(matrix, offset=next(far for far in (plan.FAR, plan.TOO_FAR, np.inf) if offset <= far)),
        centre=centre,
        shift=shift,
        kept=None if scaling.intercept else mean,
        factor=~x.empty / x.length,
        intercept=None if isinstance(loss, Squared) else np.array([float(model.has_intercept)]),
        loss=loss,
        xy=np.zeros(0),
    )
    return design.with_loss(loss, null_residuals), x


@np.errstate(all="ignore")  # X may be unchecked
def moments(model: Model, matrix: DenseMatrix, weights: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """A centre, and each member's mean less that, its mean, and its variance.

    The members share the centre, unless it is far from the values that one of them has.
    """
    for own in (weights.mean(axis=0, keepdims=True), weights):
        centre = np.asarray(_means(matrix, own))
        shift, squares = np.asarray(_about(matrix, weights, centre)).swapaxes(0, 1)
        if len(weights) == 1 and weights.all():
            check_sums(model, squares, centre)
        variance = squares - shift**2
        far = shift**2 > plan.FAR**2 * variance
        constant, value = constants(model.X, weights, far)
        if (constant == far).all():
            break
    mean = np.where(constant, value, centre + shift)
    return centre, np.where(constant, mean - centre, shift), mean, np.where(constant, 0, variance)


def constants(X: Any, weights: Floats, suspects: Bools) -> tuple[Bools, Floats]:
    """Which of each member's suspected columns (B, p) have one value on all of its rows, and that value."""
    constant, value = np.zeros_like(suspects), np.zeros(suspects.shape)
    for b in np.flatnonzero(suspects.any(axis=1)):
        own = pick(X, np.flatnonzero(weights[b]), np.flatnonzero(suspects[b]))
        constant[b, suspects[b]], value[b, suspects[b]] = (own == own[0]).all(axis=0), own[0]
    return constant, value


@portable
def _means(xp: Xp, matrix: DenseMatrix, weights: Tensor) -> Tensor:
    if matrix.padded.dtype == float:
        return weights @ matrix.X
    return matrix.products(xp, weights[:, None], xp.zeros((1, matrix.shape[1])))[:, 0]


@portable
def _about(xp: Xp, matrix: DenseMatrix, weights: Tensor, centre: Tensor) -> Tensor:
    return matrix.products(xp, weights[:, None], centre, squares=True)


@portable
def _products(xp: Xp, design: SharedDesign, by_row: Tensor) -> Tensor:
    return design.products(xp, by_row)


@portable
def _least_squares(xp: Xp, design: SharedDesign, columns: Tensor, *, gram: bool) -> DataFit:
    Z, root, y = design.take(xp, columns), xp.sqrt(design.loss.weights), cast(Squared, design.loss).y
    Z *= root[:, :, None]
    return least_squares_fit(xp, Z, y * (root if y.ndim == 2 else root[:, None]), gram)


@portable
def _dense(xp: Xp, design: SharedDesign, columns: Tensor) -> Dense:
    return Dense(design.take(xp, columns), design.loss)


@portable
def _shifted(xp: Xp, design: SharedDesign) -> Shifted:
    """All members' columns as one matrix. It is near each of theirs, so float32 holds enough of it."""
    common, ones = design.factor.max(axis=0), xp.ones((len(design.factor), 1))
    X = xp.concatenate([(design.matrix.X - design.centre) * common, xp.ones((design.n_rows, 1))], axis=1)
    shift = design.shift if design.kept is None else design.shift - design.kept
    factor = design.factor / xp.where(common > 0, common, 1)
    shift = xp.concatenate([shift * common, 0 * ones], axis=1)
    factor = xp.concatenate([factor, design.intercept * ones], axis=1)
    return Shifted(X[None], shift, factor, design.loss)
