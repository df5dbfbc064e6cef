"""A column's neighbours: the columns that could confound its effect, because they help to predict it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg import qr

from jaxlasso.arrays import RESOLUTION, Floats, Ints
from jaxlasso.engine import Batch, Draw, Members, Problems
from jaxlasso.inference.scaled_lasso import STRETCH, noise_quantile, regress, scaled_lasso
from jaxlasso.inputs.model import Model
from jaxlasso.results import Fit
from jaxlasso.slabs import read

# Columns of pure noise that a nodewise lasso lets in: the least of these shares and this number. So loose a
# penalty finds confounders that are weak one by one, and strong together.
SHARE_OF_ROWS, SHARE_OF_COLUMNS, MOST_ADMITTED = 0.3, 0.18, 50
FALSE_NEIGHBOURS = 0.1  # columns of pure noise that would pass the t test which follows
CONSULTED = 4  # columns of the first fit whose own neighbours are looked at, for each column


class Neighbours(NamedTuple):
    """Of one column, with the worst certificate of the lassos that found them."""

    columns: Ints
    gap: float
    converged: bool


def find_neighbours(
    batch: Batch, dimension: int, fit: Fit, columns: Ints, node_lam: float | None
) -> list[Neighbours]:
    """For each of `columns`: its predictors, and each column of `fit` that it helps to predict, with theirs.

    If a treatment is the sum of ten causes, holding it fixed makes the causes depend on one another. That is
    plain in the treatment's regression, and too faint to see in a cause's.
    """
    model, Z, selected = batch.model, batch.Z, np.flatnonzero(fit.coef)
    closeness = np.abs(Z[:, columns].T @ Z[:, selected]) - (columns[:, None] == selected)
    consulted = selected[np.argsort(-closeness, axis=1, kind="stable")[:, :CONSULTED]]
    nodes = np.union1d(columns, consulted)
    found = nodewise(model, Z, dimension, nodes, fit.copies, node_lam)
    predictors = dict(zip(nodes.tolist(), found, strict=True))

    def of(j: int, others: Ints) -> Neighbours:
        shared = [np.r_[k, predictors[k].columns] for k in others if j in predictors[k].columns]
        copies = [np.array(group) for group in fit.copies if j in group]
        behind = [predictors[k] for k in (j, *others)]
        return Neighbours(
            np.setdiff1d(np.concatenate([predictors[j].columns, *shared, *copies]), j),
            max(each.gap for each in behind),
            all(each.converged for each in behind),
        )

    return list(map(of, columns, consulted, strict=True))


def nodewise(
    model: Model, Z: Floats, n: int, nodes: Ints, copies: tuple[tuple[int, ...], ...], node_lam: float | None
) -> list[Neighbours]:
    """What is significant in the lasso of each of the rising `nodes` on all but itself and its copies.

    `n` counts the rows that do not repeat others.
    """
    p = Z.shape[1]
    admitted = min(SHARE_OF_ROWS * n, SHARE_OF_COLUMNS * p, MOST_ADMITTED)
    original = np.arange(p)
    for group in copies:
        original[list(group)] = group[0]

    def work(problems: Problems, width: int, chunk: range) -> list[Neighbours]:
        own = nodes[problems.numbers(chunk)]
        others = replace(problems, empty=problems.empty | (original[own, None] == original))
        if node_lam is None:
            found = scaled_lasso(others, Z, Z.T[own], n, admitted, width)
        else:
            found = regress(others, Z, Z.T[own], node_lam * problems.y_length, width)
        kept = (
            significant(Z, Z[:, own[b]], found.coef[b], found.residuals[b], n - model.has_intercept)
            for b in range(len(chunk))
        )
        return list(map(Neighbours, kept, found.gap.tolist(), found.converged.tolist(), strict=True))

    members = Members(len(nodes), lambda chunk: Draw(y=read(model.X, slice(None), nodes[chunk]).T))
    return [each for part in Batch(model, members).map_members(STRETCH, work) for each in part]


def significant(Z: Floats, response: Floats, coef: Floats, residuals: Floats, df: int) -> Ints:
    """Refit a lasso's columns by least squares, and drop the weakest until all pass a t test."""
    p, support = Z.shape[1], np.flatnonzero(coef)
    Q, R, order = qr(Z[:, support], mode="economic", pivoting=True)
    rank = int((np.abs(np.diag(R)) > RESOLUTION).sum())
    # Row k of `weights` gives coefficient k from `scores`, and its length is that coefficient's error over σ.
    support, weights, scores = support[order[:rank]], np.linalg.inv(R[:rank, :rank]), response @ Q[:, :rank]
    sigma = np.linalg.norm(residuals) / np.sqrt(max(df - rank, 1))
    least = noise_quantile(p, FALSE_NEIGHBOURS) * sigma
    while len(support):
        directions = weights / np.sqrt(np.vecdot(weights, weights))[:, None]
        strength = np.abs(directions @ scores)
        if strength[weakest := strength.argmin()] > least:
            break
        rest, lost = np.arange(len(support)) != weakest, directions[weakest]
        support, weights = support[rest], weights[rest]
        weights -= np.outer(weights @ lost, lost)
    return support
