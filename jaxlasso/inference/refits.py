"""Each coefficient from a lasso that penalises neither its column nor that column's neighbours."""

from dataclasses import replace

import numpy as np

from jaxlasso.arrays import RESOLUTION, Bools, Floats, Ints
from jaxlasso.engine import Batch, Draw, Members, Problems
from jaxlasso.inference.neighbours import Neighbours
from jaxlasso.inference.regression_errors import Effects, with_errors, with_intercept
from jaxlasso.inference.scaled_lasso import regress
from jaxlasso.inputs.model import Model
from jaxlasso.models.smoother import thin_svd
from jaxlasso.results import Fit


def refit(
    model: Model,
    batch: Batch,
    fit: Fit,
    columns: Ints,
    neighbours: list[Neighbours],
    identified: Bools,
    robust: bool,
) -> tuple[Effects, Floats, Bools]:
    """The effects of `columns` at the penalty of `fit`, and the worst certificate behind each.

    A coefficient that is not `identified` keeps its value in `fit`.
    """
    Z, y = batch.Z, batch.y[None]

    def work(problems: Problems, width: int, chunk: range) -> tuple[Effects, Floats, Bools]:
        own = problems.numbers(chunk)
        free = np.zeros(problems.unit.shape, bool)
        for b, i in enumerate(own):
            free[b, columns[i]] = free[b, neighbours[i].columns] = True
        released = replace(problems, adaptation=1.0 - free, likely=free | (fit.coef != 0))
        found = regress(released, Z, np.tile(y, (len(own), 1)), np.full(len(own), fit.lam), width)
        effects = [
            effect(model, Z, columns[i], neighbours[i].columns, found.coef[b], found.residuals[b], robust)
            for b, i in enumerate(chunk)
        ]
        return Effects.join(effects), found.gap[: len(chunk)], found.converged[: len(chunk)]

    members = Members(len(columns), lambda chunk: Draw(y=np.tile(model.y, (len(chunk), 1))))
    parts, gaps, converged = zip(*Batch(model, members).map_members(1, work), strict=True)
    effects = Effects.join(parts)
    known = identified & np.isfinite(effects.se)
    return (
        effects.take(known).among(known, fit.coef[columns] / batch.whole.unit[0, columns]),
        np.maximum(np.concatenate(gaps), np.array([each.gap for each in neighbours], float)),
        np.concatenate(converged) & np.array([each.converged for each in neighbours]),
    )


def effect(
    model: Model, Z: Floats, j: int, neighbours: Ints, coef: Floats, residuals: Floats, robust: bool
) -> Effects:
    """Coefficient j of a refit. It responds to the noise as least squares on the refit's columns would."""
    controls = np.setdiff1d(np.r_[neighbours, np.flatnonzero(coef)], j)
    basis = thin_svd(Z[:, controls])[0]
    own = Z[:, j] - basis @ (Z[:, j] @ basis)
    size = np.linalg.norm(own)
    if size <= RESOLUTION or basis.shape[1] + 1 + model.has_intercept >= len(Z):
        return Effects.unknown(coef[[j]], len(Z))
    # The solver works from a Gram matrix, which loses digits if the free columns are nearly dependent.
    U, d, V = thin_svd(Z[:, np.r_[j, neighbours]])
    scores = residuals @ U
    basis = with_intercept(model, np.c_[basis, own / size])
    estimate = coef[[j]] + V[0] / d @ scores
    return with_errors(estimate, own[None] / size**2, basis, residuals - U @ scores, robust)
