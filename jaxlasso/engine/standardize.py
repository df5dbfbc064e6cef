"""Standardise a model afresh for each row of weights, in float64.

Columns are always brought to unit length, which is the best scaling for the solvers. Whether the
user asked to standardise shows in the penalty alone.
"""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import ElasticNet
from jaxlasso.engine.backend import on_host, portable
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.storage import Columns, Moments, Storage
from jaxlasso.engine.threads import MOST_THREADS, available_threads, in_threads, one_blas_thread

CONSTANT = 8 * np.finfo(float).eps  # a spread below this share of the mean is rounding error
HOST_SLAB, DEVICE_SLAB = 2**19, 2**29  # values centred at once: a CPU's cache, a GPU's memory
WORTH_THREADS = 2**27  # multiplications


class Estimates(NamedTuple):
    """B members' models at L settings, in the user's units."""

    columns: Ints  # (u,): the others are zero
    coef: Floats  # (B, L, u)
    intercept: Floats  # (B, L)

    @property
    def missed(self) -> int:
        """These come from factorisations, which cannot fail to converge."""
        return 0

    def head(self, members: int) -> "Estimates":
        return Estimates(self.columns, self.coef[:members], self.intercept[:members])


class Draw(NamedTuple):
    """How B members differ from the model's own data. Each field is (B, n), or None for no difference."""

    counts: Floats | None = None  # multiply the weights
    y: Floats | None = None
    rows: Ints | None = None  # of another table, which take the place of X

    def take(self, members: Ints) -> "Draw":
        return Draw(*(None if field is None else field[members] for field in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Problems:
    """A batch of B standardised problems, and the way back to the user's units."""

    model: Model
    storage: Storage
    x_mean: Floats  # (B, p); zero without an intercept, like y_mean
    y_mean: Floats  # (B,)
    y_length: Floats  # (B,)
    unit: Floats  # (B, p): the user's coefficient is origin + unit * the standardised one
    origin: Floats  # (p,): the point nearest to zero within the bounds
    scale: Floats  # (B, p): s_j of the objective
    empty: Bools  # (B, p): constant columns, or without an intercept, columns of zeros

    @property
    def x_length(self) -> Floats:
        return self.y_length[:, None] / self.unit

    def in_user_units(self, columns: Ints, coef: Floats) -> Estimates:
        """Standardised coefficients (B, L, u), as steps from `origin`."""
        coef = coef * self.unit[:, None, columns]
        return Estimates(
            columns, coef, self.y_mean[:, None] - (coef @ self.x_mean[:, columns, None])[:, :, 0]
        )

    def penalty(self, l1_ratio: float) -> ElasticNet:
        """The penalty at λ = 1 on the standardised coefficients, with fields of shape (B, p)."""
        model, unit = self.model, self.unit
        weight = model.penalty_factor * self.scale * unit / self.y_length[:, None] ** 2
        ridge = (1 - l1_ratio) * self.scale
        lower, upper = model.bounds or (-np.inf, np.inf)
        box = (np.where(self.empty, 0, (bound - self.origin) / unit) for bound in (lower, upper))
        # Seen from an origin other than zero, the ridge term has a slope.
        return ElasticNet(weight * (l1_ratio + ridge * np.abs(self.origin)), weight * ridge * unit, *box)  # type: ignore[arg-type]


class Sample(NamedTuple):
    """Each member's rows: their numbers (None for all), and weights that sum to one."""

    rows: Any  # (B, r)
    weights: Any  # (B, r)
    centre: Any  # (B, p): the column means, up to rounding


class Spread(NamedTuple):
    """The columns' means, standard deviations and lengths in the fit. A zero length is given as 1."""

    mean: Any
    sd: Any
    length: Any
    empty: Any


def holds_moments(n: int, p: int) -> bool:
    """Whether a Gram matrix of all columns is cheaper than working sets on the columns themselves."""
    return p <= 448 or (p <= 2.5 * n and p <= 1536)


def standardize(model: Model, X: Any, draw: Draw, keep_rows: bool = False) -> Problems:
    """One problem for each member of `draw`. `X` is the model's, or the draw's table, on the device.

    With `keep_rows`, the storage is `Columns` whatever the shape.
    """
    n, p = model.X.shape
    intercept = float(model.settings.fit_intercept)
    origin = np.zeros(p) if model.bounds is None else np.clip(0, *model.bounds)
    weights = model.weights * (np.ones_like(draw.y) if draw.counts is None else draw.counts)
    weights /= weights.sum(axis=1, keepdims=True)
    y, y_spread = scale_response(model, draw.y, weights, origin)

    convert = as_moments if holds_moments(n, p) and not keep_rows else as_columns
    with one_blas_thread if convert is as_moments and n * p > 4096 else nullcontext():
        rows = draw.rows
        centre = _product(weights, X) if rows is None else _product(weights[:, None], X[rows])[:, 0]
        if on_host() and not weights.all():  # a pairs resample leaves out a third of the rows
            at = np.argsort(weights == 0, axis=1, kind="stable")[:, : (weights > 0).sum(axis=1).max()]
            y, weights = np.take_along_axis(y, at, 1), np.take_along_axis(weights, at, 1)
            rows = at if rows is None else np.take_along_axis(rows, at, 1)
        storage, x = convert(X, y, Sample(rows, weights, centre), intercept)
    x = Spread(*map(np.asarray, x))
    return Problems(
        model=model,
        storage=storage,
        x_mean=intercept * x.mean,
        y_mean=intercept * y_spread.mean[:, 0],
        y_length=y_spread.length[:, 0],
        unit=y_spread.length / x.length,
        origin=origin,
        scale=x.sd if model.settings.standardize else np.ones_like(x.sd),
        empty=x.empty,
    )


def scale_response(model: Model, y: Floats | None, weights: Floats, origin: Floats) -> tuple[Floats, Spread]:
    """Each member's response (B, n), less the fit at `origin`, centred and of length one."""
    intercept, y = float(model.settings.fit_intercept), model.y[None] if y is None else y
    y = y - model.X @ origin if origin.any() else y
    # Measured from one of its own values, a constant response is exactly zero.
    anchor = np.take_along_axis(y, weights.argmax(axis=1, keepdims=True), 1)
    y = y - anchor
    shift = np.vecdot(weights, y)[:, None]
    y -= shift
    found = spread(np, anchor + shift, np.vecdot(weights * y, y)[:, None], intercept)
    y += (1 - intercept) * found.mean
    y *= ~found.empty / found.length
    return y, found


def with_responses(whole: Problems, columns: Columns, y: Floats) -> Problems:
    """A problem for each row of `y`. All share the Gram matrix or the `columns` of `whole`."""
    model, storage = whole.model, whole.storage
    weights = model.weights[None] / model.weights.sum()
    y, found = scale_response(model, y, weights, whole.origin)
    y *= np.sqrt(weights)
    xy = np.asarray(_product(y, columns.Z)[0])
    return replace(
        whole,
        storage=Moments(storage.xx, xy, np.vecdot(y, y))
        if isinstance(storage, Moments)
        else Columns(storage.Z, y, xy),
        x_mean=np.broadcast_to(whole.x_mean, xy.shape),
        y_mean=model.settings.fit_intercept * found.mean[:, 0],
        y_length=found.length[:, 0],
        unit=found.length / whole.x_length,
        scale=np.broadcast_to(whole.scale, xy.shape),
        empty=np.broadcast_to(whole.empty, xy.shape),
    )


def spread(xp: Any, mean: Any, variance: Any, intercept: Any) -> Spread:
    variance = xp.where(variance > (CONSTANT * mean) ** 2, variance, 0)
    length = xp.sqrt(variance + (1 - intercept) * mean**2)
    empty = length == 0
    return Spread(mean, xp.sqrt(variance), length + empty, empty)


def centred(X: Any, sample: Sample) -> Any:
    """Each member's rows less its centre, as a new (B, r, p) array."""
    if sample.rows is None:
        return X - sample.centre[:, None]
    Z = X.take(sample.rows, axis=0)
    Z -= sample.centre[:, None]
    return Z


def slab_rows(B: int, r: int, p: int) -> int:
    """Rows to centre at once: enough to outweigh adding up their p × p sums, and a share for each core."""
    if not on_host():
        return max(DEVICE_SLAB // (B * p), 1)
    share = r if B * r * p * p < WORTH_THREADS else -(-r // available_threads())
    return min(max(HOST_SLAB // (B * p), 4 * p), max(share, 256))


def as_moments(X: Any, y: Floats, sample: Sample, intercept: float) -> tuple[Moments, Spread]:
    (B, r), p = y.shape, X.shape[1]
    step, slab_moments = slab_rows(B, r, p), _slab_moments.bound()

    def slab(start: int) -> tuple[Any, Any]:
        part = np.s_[:, start : start + step]
        rows = None if sample.rows is None else sample.rows[part]
        table = X[part[1]] if rows is None and step < r else X
        return slab_moments(table, y[part], Sample(rows, sample.weights[part], sample.centre))

    threads = MOST_THREADS if on_host() else 1
    sums = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), in_threads(slab, range(0, r, step), threads))
    y_mean, yy = (sample.weights * y).sum(axis=1), (sample.weights * y * y).sum(axis=1)
    xx, xy, x = _scale_moments(*sums, sample.centre, y_mean, intercept)
    return Moments(xx, np.asarray(xy), yy), x


def as_columns(X: Any, y: Floats, sample: Sample, intercept: float) -> tuple[Columns, Spread]:
    y = y * np.sqrt(sample.weights)
    Z, xy, x = _scale_columns(X, y, sample, intercept)
    return Columns(Z, y, np.asarray(xy)), x


@portable
def _product(xp: Any, a: Any, b: Any) -> Any:
    return a @ b


@portable
def _slab_moments(xp: Any, X: Any, y: Any, sample: Sample) -> tuple[Any, Any]:
    root = xp.sqrt(sample.weights)
    Z = centred(X, sample)
    Z *= root[:, :, None]
    return Z.mT @ Z, xp.stack([root, root * y], axis=1) @ Z


@portable
def _scale_moments(xp: Any, xx: Any, sides: Any, centre: Any, y_mean: Any, intercept: Any) -> tuple[Any, ...]:
    error, xy = sides[:, 0], sides[:, 1]  # the error of the centre matters when the spread is tiny
    x = spread(xp, centre + error, xp.linalg.diagonal(xx) - error**2, intercept)
    kept = (1 - intercept) * x.mean
    xx += xp.stack([kept, error], axis=2) @ xp.stack([kept, -error], axis=1)
    factor = ~x.empty / x.length
    xx *= factor[:, :, None]
    xx *= factor[:, None, :]
    return xx, (xy + (kept - error) * y_mean[:, None]) * factor, x


@portable
def _scale_columns(xp: Any, X: Any, y: Any, sample: Sample, intercept: Any) -> tuple[Any, ...]:
    Z = centred(X, sample)
    error = (sample.weights[:, None] @ Z)[:, 0]
    variance = xp.einsum("br,brp,brp->bp", sample.weights, Z, Z) - error**2
    x = spread(xp, sample.centre + error, variance, intercept)
    Z += ((1 - intercept) * x.mean - error)[:, None]
    Z *= xp.sqrt(sample.weights)[:, :, None]
    Z *= (~x.empty / x.length)[:, None]
    return Z, (y[:, None] @ Z)[:, 0], x
