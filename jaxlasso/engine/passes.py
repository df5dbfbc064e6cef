"""The passes over a dense X that give each member its standardised columns, or their Gram matrix."""

from contextlib import nullcontext
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import on_host, portable
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.spread import Scaling, Spread, spread
from jaxlasso.engine.storage import Columns, Moments
from jaxlasso.engine.threads import MOST_THREADS, available_threads, in_threads, one_blas_thread

HOST_SLAB, DEVICE_SLAB = 2**19, 2**29  # values centred at once: a CPU's cache, a GPU's memory
WORTH_THREADS = 2**27  # multiplications


class Sample(NamedTuple):
    """Each member's rows: their numbers (None for all), and weights that sum to one."""

    rows: Any  # (B, r)
    weights: Any  # (B, r)
    centre: Any  # (B, p): the column means, up to rounding


def dense_least_squares(
    model: Model, X: Any, y: Floats, weights: Floats, rows: Any, moments: bool
) -> tuple[Any, Spread]:
    """`y` is (B, C, n), `weights` (B, n), and `rows` are those of X that each member has, or None for all."""
    n, p = model.X.shape
    with one_blas_thread if moments and n * p > 4096 else nullcontext():
        centre = product(weights, X) if rows is None else product(weights[:, None], X[rows])[:, 0]
        if on_host() and not weights.all():  # a pairs resample leaves out a third of the rows
            at = np.argsort(weights == 0, axis=1, kind="stable")[:, : (weights > 0).sum(axis=1).max()]
            y, weights = np.take_along_axis(y, at[:, None], 2), np.take_along_axis(weights, at, 1)
            rows = at if rows is None else np.take_along_axis(rows, at, 1)
        convert = as_moments if moments else as_columns
        return convert(X, y, Sample(rows, weights, centre), Scaling.of_columns(model))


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


def as_moments(X: Any, y: Floats, sample: Sample, scaling: Scaling) -> tuple[Moments, Spread]:
    """`y` is (B, C, r), and the storage keeps that axis for the responses."""
    (B, _, r), p = y.shape, X.shape[1]
    step, slab_moments = slab_rows(B, r, p), _slab_moments.bound()

    def slab(start: int) -> tuple[Any, Any]:
        part = np.s_[..., start : start + step]
        rows = None if sample.rows is None else sample.rows[part]
        table = X[part[1]] if rows is None and step < r else X
        return slab_moments(table, y[part], Sample(rows, sample.weights[part], sample.centre))

    threads, weighted = MOST_THREADS if on_host() else 1, sample.weights[:, None] * y
    sums = reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), in_threads(slab, range(0, r, step), threads))
    xx, xy, x = _scale_moments(*sums, sample.centre, weighted.sum(axis=2), scaling)
    return Moments(xx, np.asarray(xy), np.vecdot(weighted, y)), x


def as_columns(X: Any, y: Floats, sample: Sample, scaling: Scaling) -> tuple[Columns, Spread]:
    y = y * np.sqrt(sample.weights[:, None])
    Z, x = _weighted_columns(X, sample, scaling)
    return Columns(Z, y, np.asarray(product(y, Z))), x


@portable
def product(xp: Any, a: Any, b: Any) -> Any:
    return a @ b


@portable
def _slab_moments(xp: Any, X: Any, y: Any, sample: Sample) -> tuple[Any, Any]:
    root = xp.sqrt(sample.weights)[:, None]
    Z = centred(X, sample)
    Z *= root.mT
    return Z.mT @ Z, xp.concatenate([root, root * y], axis=1) @ Z


@portable
def _scale_moments(
    xp: Any, xx: Any, sides: Any, centre: Any, y_mean: Any, scaling: Scaling
) -> tuple[Any, ...]:
    error, xy = sides[:, 0], sides[:, 1:]  # the error of the centre matters when the spread is tiny
    x = spread(xp, centre + error, xp.linalg.diagonal(xx) - error**2, scaling)
    kept = (1 - scaling.intercept) * x.mean
    xx += xp.stack([kept, error], axis=2) @ xp.stack([kept, -error], axis=1)
    factor = ~x.empty / x.length
    xx *= factor[:, :, None]
    xx *= factor[:, None, :]
    return xx, (xy + (kept - error)[:, None] * y_mean[:, :, None]) * factor[:, None], x


def _columns(xp: Any, X: Any, sample: Sample, scaling: Scaling) -> tuple[Any, Spread]:
    Z = centred(X, sample)
    error = (sample.weights[:, None] @ Z)[:, 0]
    variance = xp.einsum("br,brp,brp->bp", sample.weights, Z, Z) - error**2
    x = spread(xp, sample.centre + error, variance, scaling)
    Z += ((1 - scaling.intercept) * x.mean - error)[:, None]
    Z *= (~x.empty / x.length)[:, None]
    return Z, x


@portable
def _weighted_columns(xp: Any, X: Any, sample: Sample, scaling: Scaling) -> tuple[Any, Spread]:
    Z, x = _columns(xp, X, sample, scaling)
    Z *= xp.sqrt(sample.weights)[:, :, None]
    return Z, x


@portable
def columns_and_intercept(
    xp: Any, X: Any, sample: Sample, scaling: Scaling, intercept: Any
) -> tuple[Any, Spread]:
    """Without the weights, and with a last column that holds `intercept`, 1 or 0."""
    Z, x = _columns(xp, X, sample, scaling)
    return xp.concatenate([Z, xp.full_like(Z[:, :, :1], intercept)], axis=2), x
