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
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.likelihoods import losses_of
from jaxlasso.engine.passes import Sample, columns_and_intercept, dense_least_squares, product
from jaxlasso.engine.problems import Draw, Problems
from jaxlasso.engine.sparse import SparseColumns, SparseTable
from jaxlasso.engine.spread import Scaling, Spread, scale_response, spread
from jaxlasso.engine.storage import Columns, Likelihood, Moments, residuals


def holds_moments(n: int, p: int) -> bool:
    """Whether a Gram matrix of all columns is cheaper than working sets on the columns themselves."""
    return p <= 448 or (p <= 2.5 * n and p <= 1536)


def standardize(model: Model, X: Any, draw: Draw, keep_rows: bool = False) -> Problems:
    """One problem for each member of `draw`. `X` is the model's, or the draw's table, on the device.

    With `keep_rows`, dense least squares is stored as `Columns` whatever the shape.
    """
    origin = np.zeros(model.X.shape[1]) if model.bounds is None else np.clip(0, *model.bounds)
    counts: Any = np.ones_like(draw.y) if draw.counts is None else draw.counts
    weights = counts * model.weights
    weights /= weights.sum(axis=1, keepdims=True)
    if model.settings.family != "gaussian":
        return of_likelihood(model, X, counts, weights, origin)

    y, responses = scale_response(model, draw.y, weights, origin)
    if isinstance(X, SparseTable):
        storage, x = sparse_least_squares(model, X, y, weights)
    else:
        storage, x = dense_least_squares(
            model, X, y, weights, draw.rows, holds_moments(*model.X.shape) and not keep_rows
        )
    y_mean, y_length = model.settings.fit_intercept * responses.mean[..., 0], responses.length[..., 0]
    if model.settings.grouped:
        pooled = storage._replace(yy=storage.yy.sum(axis=1)) if isinstance(storage, Moments) else storage
        return assemble(model, pooled, x, y_mean, y_length[:, 0], origin)
    parts = [
        assemble(model, storage.response(c), x, y_mean[:, c], y_length[:, c], origin)
        for c in range(y.shape[1])
    ]
    return replace(parts[0], apart=tuple(parts)) if model.outputs else parts[0]


def assemble(
    model: Model, storage: Any, x: Spread, y_mean: Floats, y_length: Floats, origin: Floats
) -> Problems:
    x = Spread(*map(np.asarray, x))
    return Problems(
        model=model,
        storage=storage,
        x_mean=model.has_intercept * x.mean,
        y_mean=y_mean,
        y_length=y_length,
        unit=y_length[:, None] / x.length,
        origin=origin,
        scale=x.sd if model.settings.standardize else np.ones_like(x.sd),
        empty=x.empty,
        lost_outcome=np.zeros(len(y_length), bool),
    )


def sparse_columns(
    model: Model, table: SparseTable, weights: Floats, loss: Any
) -> tuple[SparseColumns, Spread]:
    scaling, (mean, variance) = (
        Scaling.of_columns(model),
        np.stack([table.moments(own) for own in weights], 1),
    )
    x = spread(np, table.base + mean, variance, scaling)
    shift, factor = mean if scaling.intercept else 0 * mean - table.base, ~x.empty / x.length
    if model.settings.family != "gaussian":
        shift, factor = (
            np.c_[shift, -np.ones(len(mean))],
            np.c_[factor, np.full(len(mean), model.has_intercept)],
        )
    return SparseColumns(table, shift, factor, loss, np.zeros(0)), x


def sparse_least_squares(model: Model, table: SparseTable, y: Floats, weights: Floats) -> tuple[Any, Spread]:
    storage, x = sparse_columns(model, table, weights, core.Squared(y, weights))  # type: ignore[arg-type]
    storage = storage._replace(
        xy=np.array([storage.products(b, own) for b, own in enumerate(y * weights[:, None])])
    )
    if holds_moments(*model.X.shape):
        return Moments(storage.restrict(None, gram=True).xx, storage.xy, np.vecdot(y**2, weights[:, None])), x
    return storage, x


def of_likelihood(model: Model, X: Any, counts: Floats, weights: Floats, origin: Floats) -> Problems:
    loss, start, lost = losses_of(
        model, counts, (model.offset.T + model.X @ origin).T if origin.any() else model.offset
    )
    null = np.asarray(residuals(loss, np.zeros((len(start), 1, *start.shape[1:], len(model.y)))))[:, 0]
    storage: Any
    if isinstance(X, SparseTable):
        storage, x = sparse_columns(model, X, weights, loss)
        storage = storage._replace(xy=np.array([storage.products(b, own) for b, own in enumerate(null)]))
    else:
        sample = Sample(None, weights, product(weights, X))
        Z, x = columns_and_intercept(X, sample, Scaling.of_columns(model), float(model.has_intercept))
        xy = np.asarray(product(null.reshape(len(Z), -1, len(model.y)), Z))
        storage = Likelihood(Z, loss, xy.reshape(*start.shape, -1))
    return replace(assemble(model, storage, x, start, np.ones(len(start)), origin), lost_outcome=lost)


def with_responses(whole: Problems, columns: Columns, y: Floats) -> Problems:
    """A problem for each row of `y`. All share the Gram matrix or the `columns` of `whole`."""
    model, storage = whole.model, whole.storage
    weights = model.weights[None] / model.weights.sum()
    y, found = scale_response(model, y, weights, whole.origin)
    y = y[:, 0] * np.sqrt(weights)
    xy = np.asarray(product(y, columns.Z)[0])
    return replace(
        whole,
        storage=Moments(storage.xx, xy, np.vecdot(y, y))
        if isinstance(storage, Moments)
        else Columns(storage.Z, y, xy),
        x_mean=np.broadcast_to(whole.x_mean, xy.shape),
        y_mean=model.settings.fit_intercept * found.mean.ravel(),
        y_length=found.length.ravel(),
        unit=found.length[:, 0] / whole.x_length,
        scale=np.broadcast_to(whole.scale, xy.shape),
        empty=np.broadcast_to(whole.empty, xy.shape),
        lost_outcome=np.zeros(len(y), bool),
        adaptation=1.0,
    )
