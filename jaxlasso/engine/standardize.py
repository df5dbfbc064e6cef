"""Standardise a model afresh for each member of a batch, in float64.

Under the elastic net, columns are brought to unit length, which is the best scaling for the solvers,
and whether the user asked to standardise shows in the penalty alone. Other penalties cannot absorb a
scale, so for those the solvers' coefficients are the `s_j * b_j` that the penalty sees.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso import core
from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import current_placement
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.passes import dense_least_squares, product, response_products
from jaxlasso.engine.problems import Draw, Problems, Source
from jaxlasso.engine.shared import shared_columns
from jaxlasso.engine.sparse import SparseColumns, SparseTable
from jaxlasso.engine.spread import Scaling, Spread, scale_response, spread
from jaxlasso.engine.storage import Columns, Moments, residuals
from jaxlasso.slabs import times


def standardize(model: Model, table: Any, draw: Draw, keep_rows: bool = False) -> Problems:
    """One problem for each member of `draw`. `table` holds the model's X, or the rows that the draw names.

    With `keep_rows`, dense least squares is stored as `Columns` whatever the shape.
    """
    counts: Any = np.ones_like(draw.y) if draw.counts is None else draw.counts
    weights = counts * model.weights
    weights /= weights.sum(axis=1, keepdims=True)
    if not model.settings.family.is_least_squares:
        return of_likelihood(model, table, counts)

    y, responses = scale_response(model, draw.y, weights, model.origin)
    moments = model.holds_moments and not keep_rows
    in_one_piece = not isinstance(table, SparseTable) and current_placement().split == "members"
    if in_one_piece and (moments or keep_rows or draw.rows is not None):
        storage, x = dense_least_squares(model, table.padded, y, weights, draw.rows, moments)
    else:
        storage, x = implicit_columns(model, table, core.Squared(y, weights), y * weights[:, None])  # type: ignore[arg-type]
        if moments:
            xx = storage.restrict(None, gram=True).xx
            storage = Moments(xx, storage.xy, np.vecdot(y**2, weights[:, None]))
    return of_least_squares(model, storage, x, responses)


def of_least_squares(model: Model, storage: Any, x: Spread, responses: Spread) -> Problems:
    y_mean, y_length = model.settings.fit_intercept * responses.mean[..., 0], responses.length[..., 0]
    if model.settings.grouped:
        pooled = storage._replace(yy=storage.yy.sum(axis=1)) if isinstance(storage, Moments) else storage
        return assemble(model, pooled, x, y_mean, y_length[:, 0])
    parts = [
        assemble(model, storage.response(c), x, y_mean[:, c], y_length[:, c]) for c in range(y_mean.shape[1])
    ]
    if not model.outputs:
        return parts[0]
    apart = tuple(replace(part, source=Source(response=c)) for c, part in enumerate(parts))
    return replace(apart[0], apart=apart)


def assemble(model: Model, storage: Any, x: Spread, y_mean: Floats, y_length: Floats) -> Problems:
    x = Spread(*map(np.asarray, x))
    return Problems(
        model=model,
        storage=storage,
        x_mean=Scaling.of_columns(model).intercept * x.mean,
        y_mean=y_mean,
        y_length=y_length,
        unit=y_length[:, None] / x.length,
        origin=model.origin,
        scale=x.sd if model.settings.standardize else np.ones_like(x.sd),
        empty=x.empty,
        lost_outcome=np.zeros(len(y_length), bool),
    )


def implicit_columns(model: Model, table: Any, loss: Any, null_residuals: Floats) -> tuple[Any, Spread]:
    build = sparse_columns if isinstance(table, SparseTable) else shared_columns
    return build(model, table, loss, null_residuals)


def sparse_columns(model: Model, table: SparseTable, loss: Any, null_residuals: Floats) -> tuple[Any, Spread]:
    scaling, (mean, variance) = (
        Scaling.of_columns(model),
        np.stack([table.moments(own) for own in loss.weights], 1),
    )
    x = spread(np, table.base + mean, variance, scaling)
    shift, factor = mean if scaling.intercept else 0 * mean - table.base, ~x.empty / x.length
    if not model.settings.family.is_least_squares:
        shift, factor = (
            np.c_[shift, -np.ones(len(mean))],
            np.c_[factor, np.full(len(mean), model.has_intercept)],
        )
    storage = SparseColumns(table, shift, factor, loss, np.zeros(0))
    return storage._replace(
        xy=np.array([storage.products(b, own) for b, own in enumerate(null_residuals)])
    ), x


def of_likelihood(model: Model, table: Any, counts: Floats) -> Problems:
    offset = (model.offset.T + times(model.X, model.origin)).T if model.origin.any() else model.offset
    loss, start, lost = model.settings.family.losses(model.weighted(counts, offset))
    null = np.asarray(residuals(loss, np.zeros((len(start), 1, *start.shape[1:], len(model.y)))))[:, 0]
    storage, x = implicit_columns(model, table, loss, null)
    return replace(assemble(model, storage, x, start, np.ones(len(start))), lost_outcome=lost)


def with_responses(whole: Problems, table: Any, y: Floats) -> Problems:
    """A problem for each row of `y`. All share the Gram matrix or the columns of `whole`."""
    model, storage = whole.model, whole.storage
    weights = model.weights[None] / model.weights.sum()
    y, found = scale_response(model, y, weights, whole.origin)
    y, weighted = y[:, 0], y[:, 0] * np.sqrt(weights)
    if isinstance(storage, Moments):
        X = table.padded if current_placement().split == "members" else model.X
        storage = Moments(storage.xx, response_products(whole, X, weighted), np.vecdot(weighted, weighted))
    elif isinstance(storage, Columns):
        storage = Columns(storage.Z, weighted, np.asarray(product(weighted, storage.Z)[0]))
    else:
        storage = storage.with_loss(core.Squared(y, weights), y * weights)  # type: ignore[arg-type]
    xy = storage.xy
    return replace(
        whole,
        storage=storage,
        x_mean=np.broadcast_to(whole.x_mean, xy.shape),
        y_mean=model.settings.fit_intercept * found.mean.ravel(),
        y_length=found.length.ravel(),
        unit=found.length[:, 0] / whole.x_length,
        scale=np.broadcast_to(whole.scale, xy.shape),
        empty=np.broadcast_to(whole.empty, xy.shape),
        lost_outcome=np.zeros(len(y), bool),
        adaptation=1.0,
    )
