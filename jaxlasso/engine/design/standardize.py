"""Standardise a model afresh for each member of a batch, in float64.

Under the elastic net, columns are brought to unit length, which is the best scaling for the solvers,
and whether the user asked to standardise shows in the penalty alone. Other penalties cannot absorb a
scale, so for those the solvers' coefficients are the `s_j * b_j` that the penalty sees.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from jaxlasso import core
from jaxlasso.arrays import Floats, Tensor, Xp, is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design, residuals
from jaxlasso.engine.design.explicit import GramDesign
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.design.passes import dense_least_squares, response_products
from jaxlasso.engine.design.problems import Draw, Problems, Source
from jaxlasso.engine.design.scaling import Statistics, scale_response
from jaxlasso.engine.design.shared import WeightedLoss, shared_design
from jaxlasso.engine.design.sparse import SparseMatrix, sparse_design
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.devices import current_runtime
from jaxlasso.runtime.portable import where_stored
from jaxlasso.slabs import times

type Matrix = DenseMatrix | SparseMatrix


def standardize(model: Model, matrix: Matrix, draw: Draw, chosen: plan.Plan) -> Problems:
    """One problem for each member of `draw`. `matrix` holds the model's X, or the draw's own rows."""
    counts: Tensor = np.ones_like(draw.y) if draw.counts is None else draw.counts
    if not model.settings.family.is_least_squares:
        return of_likelihood(model, matrix, counts)

    weights = _shares(counts, model.weights)
    y, responses = scale_response(model, draw.y, weights)
    in_one_piece = not is_sparse(model.X) and current_runtime().split == "members"
    if in_one_piece and (chosen.uses_gram or chosen.keeps_rows or draw.rows is not None):
        X = cast(DenseMatrix, matrix).padded
        design, x = dense_least_squares(model, X, y, weights, draw.rows, chosen.uses_gram)
    else:
        design, x = implicit_design(model, matrix, core.Squared(y, weights), y * weights[:, None])  # type: ignore[arg-type]
        if chosen.uses_gram:
            design = GramDesign(design.gram().xx, design.xy, np.vecdot(y**2, weights[:, None]))
    return of_least_squares(model, design, x, responses)


@where_stored
def _shares(xp: Xp, counts: Tensor, weights: Tensor) -> Tensor:
    weights = counts * weights
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def of_least_squares(model: Model, design: Design, x: Statistics, responses: Statistics) -> Problems:
    y_mean, y_length = model.settings.fit_intercept * responses.mean[..., 0], responses.length[..., 0]
    if model.settings.grouped:
        return Problems.of(model, design.pooled(), x, y_mean, y_length[:, 0])
    each = range(model.n_outputs)
    parts = [Problems.of(model, design.response(c), x, y_mean[:, c], y_length[:, c]) for c in each]
    if not model.outputs:
        return parts[0]
    apart = tuple(replace(part, source=Source(response=c)) for c, part in enumerate(parts))
    return replace(apart[0], apart=apart)


def implicit_design(
    model: Model, matrix: Matrix, loss: WeightedLoss, null_residuals: Floats
) -> tuple[Design, Statistics]:
    if is_sparse(model.X):
        return sparse_design(model, cast(SparseMatrix, matrix), loss, null_residuals)
    return shared_design(model, cast(DenseMatrix, matrix), loss, null_residuals)


def of_likelihood(model: Model, matrix: Matrix, counts: Floats) -> Problems:
    offset = (model.offset.T + times(model.X, model.origin)).T if model.origin.any() else model.offset
    loss, start, lost = model.settings.family.losses(model.weighted(counts, offset))
    null = np.asarray(residuals(loss, np.zeros((len(start), 1, *start.shape[1:], len(model.y)))))[:, 0]
    design, x = implicit_design(model, matrix, loss, null)
    return replace(Problems.of(model, design, x, start, np.ones(len(start))), lost_outcome=lost)


def with_responses(whole: Problems, matrix: DenseMatrix, y: Floats) -> Problems:
    """A problem for each row of `y`. All share the Gram matrix or the columns of `whole`."""
    model, design, weights = whole.model, whole.design, whole.model.shares[None]
    y, found = scale_response(model, y, weights)
    if design.is_gram:
        X = matrix.padded if current_runtime().split == "members" else model.X
        weighted = y[:, 0] * np.sqrt(weights)
        xy = response_products(whole, X, weighted)
        design = GramDesign(design.gram().xx, xy, np.vecdot(weighted, weighted))
    else:
        design = design.with_responses(y[:, 0], weights)
    shared = whole.x_mean, whole.scale, whole.x_length, whole.empty
    x = Statistics(*(np.broadcast_to(field, design.xy.shape) for field in shared))
    y_mean = model.settings.fit_intercept * found.mean.ravel()
    return Problems.of(model, design, x, y_mean, found.length.ravel())
