"""The passes over a dense X that give each member its standardised columns, or their Gram matrix."""

from typing import Any

import numpy as np

from jaxlasso.arrays import LARGEST, Floats, Ints, Tensor, Xp, check_finite
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design
from jaxlasso.engine.design.explicit import ExplicitDesign, GramDesign, product
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.scaling import Scaling, Statistics
from jaxlasso.engine.design.sums import (
    Sample,
    Sums,
    guess_centre,
    row_sums,
    sums_of,
    tabulated_sums,
    well_centred,
    worth_tabulating,
)
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.devices import on_host
from jaxlasso.runtime.portable import is_on_device, portable, where_stored
from jaxlasso.slabs import pick


def dense_least_squares(
    model: Model, X: Any, y: Floats, weights: Floats, rows: Ints | None, moments: bool
) -> tuple[Design, Statistics]:
    """`y` is (B, C, n), `weights` (B, n), and `rows` are those of X that each member has, or None for all.

    Gram matrices are first tried about a guessed centre, which saves the pass for the means.
    For `moments` on an accelerator, X may be left on the host, and is then sent a slab at a time.
    """
    # A wide X has fewer values to standardise than its Gram matrix.
    columns_first = on_host() and y.shape[-1] < X.shape[1] and not model.unchecked
    scaling, uses_sums = Scaling.of_columns(model), moments and not columns_first
    shared = uses_sums and rows is None and not is_on_device(X)
    if shared and ((tabulate := worth_tabulating(X, len(y))) or X.size > plan.WORTH_GUESSING):
        centre = guess_centre(X)[None].repeat(len(y), axis=0)
        own, sample = (y, Sample(None, weights, centre)) if tabulate else present(y, None, weights, centre)
        sums = checked(model, (tabulated_sums if tabulate else sums_of)(X, own, sample), sample)
        if well_centred(sums.xx.diagonal(axis1=1, axis2=2), sums.sides[:, 0]):
            return as_moments(sums, own, sample, scaling)
    y, sample = present(y, rows, weights, row_sums(X, rows, weights))
    if uses_sums:
        return as_moments(checked(model, sums_of(X, y, sample), sample), y, sample, scaling)
    wide, x = as_columns(X, y, sample, scaling)
    return GramDesign(wide.Z.mT @ wide.Z, wide.xy, np.vecdot(wide.y, wide.y)) if moments else wide, x


def present(y: Floats, rows: Ints | None, weights: Floats, centre: Tensor) -> tuple[Floats, Sample]:
    """On the host, drop rows of weight zero (a third of a pairs resample) as far as all members can."""
    if not on_host() or weights.all():
        return y, Sample(rows, weights, centre)
    absent, members = weights == 0, np.arange(len(y))[:, None]
    at = np.argsort(absent, axis=1, kind="stable")[:, : absent.shape[1] - absent.sum(axis=1).min()]
    cells = at + members * absent.shape[1]
    y = y.swapaxes(0, 1).reshape(y.shape[1], -1).take(cells, axis=1).swapaxes(0, 1)
    return y, Sample(at if rows is None else rows.take(cells), weights.take(cells), centre)


def as_moments(sums: Sums, y: Floats, sample: Sample, scaling: Scaling) -> tuple[GramDesign, Statistics]:
    """`y` is (B, C, r), and the design keeps that axis for the responses."""
    y_mean, yy = _response_moments(sample.weights, y)
    xx, xy, x = scale_moments(*sums, sample.centre, y_mean, scaling)
    return GramDesign(xx, np.asarray(xy), np.asarray(yy)), x


def checked(model: Model, sums: Sums, sample: Sample) -> Sums:
    """The first pass is over the whole data, as a batch of one."""
    if model.unchecked and sample.rows is None and len(sample.weights) == 1:
        check_sums(model, np.asarray(sums.xx[0].diagonal()), np.asarray(sample.centre))
    return sums


def check_sums(model: Model, squares: Floats, centre: Floats) -> None:
    """Search an unchecked X for bad values, unless the weighted `squares` about `centre` rule them out."""
    most = (LARGEST / 2) ** 2 * model.weights.min() / len(model.weights)
    if model.unchecked and not (squares.max() < most and np.abs(centre).max() < LARGEST / 2):
        check_finite("X", model.in_host_memory().X, model.names)


def response_products(whole: Problems, X: Any, y: Floats) -> Floats:
    """(B, p): the standardised columns of `whole` times each row of `y`, in one pass over X.

    Both are as in `ExplicitDesign`: they have the roots of the weights folded in, and y is centred if X is.
    """
    products = row_sums(X, None, y * np.sqrt(whole.model.shares), whole.x_mean)
    return np.asarray(products) * (~whole.empty / whole.x_length)


def as_columns(X: Any, y: Floats, sample: Sample, scaling: Scaling) -> tuple[ExplicitDesign, Statistics]:
    y = y * np.sqrt(sample.weights[:, None])
    Z, x = _weighted_columns(X, sample, scaling)
    return ExplicitDesign(Z, y, np.asarray(product(y, Z))), x


@where_stored
def _response_moments(xp: Xp, weights: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    weighted = weights[:, None] * y
    return weighted.sum(axis=2), (weighted * y).sum(axis=2)


@portable
def scale_moments(
    xp: Xp, xx: Tensor, sides: Tensor, centre: Tensor, y_mean: Tensor, scaling: Scaling
) -> tuple[Tensor, ...]:
    """From `Sums` about `centre` to the standardised `xx` and `xy`, with statistics. It overwrites `xx`."""
    error, xy = sides[:, 0], sides[:, 1:]
    x = Statistics.about(xp, centre, error, xx.diagonal(axis1=1, axis2=2), scaling)
    kept = (1 - scaling.intercept) * x.mean
    xx += xp.array([kept, error]).transpose(1, 2, 0) @ xp.array([kept, -error]).transpose(1, 0, 2)
    factor = ~x.empty / x.length
    xx *= factor[:, :, None]
    xx *= factor[:, None, :]
    return xx, (xy + (kept - error)[:, None] * y_mean[:, :, None]) * factor[:, None], x


@portable
def _weighted_columns(xp: Xp, X: Tensor, sample: Sample, scaling: Scaling) -> tuple[Tensor, Statistics]:
    if sample.rows is None:
        Z = pick(X, slice(None)) - sample.centre[:, None]
    else:
        Z = pick(X, sample.rows).astype(float, copy=False)
        Z -= sample.centre[:, None]
    error = (sample.weights[:, None] @ Z)[:, 0]
    squares = xp.einsum("br,brp,brp->bp", sample.weights, Z, Z)
    x = Statistics.about(xp, sample.centre, error, squares, scaling)
    Z += ((1 - scaling.intercept) * x.mean - error)[:, None]
    Z *= (~x.empty / x.length)[:, None]
    Z *= xp.sqrt(sample.weights)[:, :, None]
    return Z, x
