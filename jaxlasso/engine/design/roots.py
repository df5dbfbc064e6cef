"""Least squares in square-root form, for the estimators that factorise rather than iterate.

Where a Gram matrix has lost too many digits, a member's standardised columns are read afresh from X.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, Root, Tensor, is_sparse
from jaxlasso.engine.design.problems import Problems
from jaxlasso.slabs import SLAB, read, slabs, times

WELL_CURVED = 1e-8  # with no smaller eigenvalue, a Gram matrix of unit columns keeps half of the digits


class Triangle(NamedTuple):
    """Least squares in square-root form: twice its loss is `||z - R @ coef||² + unexplained`."""

    R: Floats  # (r, k)
    z: Floats  # (r, C), for C responses
    unexplained: float


class Rows(NamedTuple):
    """The data of one member of `problems`."""

    problems: Problems
    member: int
    X: Any
    y: Floats
    weights: Floats  # they sum to one

    @classmethod
    def of(cls, problems: Problems, member: int) -> Rows:
        model, (draw, matrix, response) = problems.model, problems.source
        own = draw(member)
        X = model.X if own.rows is None else matrix[own.rows[0]]  # type: ignore[index]
        y = model.y if own.y is None else own.y[0]
        weights = model.weights if own.counts is None else model.weights * own.counts[0]
        y = y if response is None else y[:, response]
        return cls(problems, member, X, y, weights / weights.sum())

    def columns(self, chosen: Ints, rows: slice = slice(None)) -> Floats:
        """The `chosen` columns of X, in rising order, centred and scaled."""
        problems, b = self.problems, self.member
        values = self.X[rows][:, chosen].toarray() if is_sparse(self.X) else read(self.X, rows, chosen)
        return (values - problems.x_mean[b, chosen]) / problems.x_length[b, chosen]

    def factorise(self, chosen: Ints) -> Triangle:
        """By a QR factorisation of the weighted columns and responses, a slab of rows at a time."""
        problems, b, n = self.problems, self.member, len(self.weights)
        y = self.y.reshape(n, -1) - (times(self.X, problems.origin)[:, None] if problems.origin.any() else 0)
        y = (y - problems.y_mean[b]) / problems.y_length[b]
        # A first column of ones takes up the rounding error of the means.
        ones = int(problems.model.settings.fit_intercept)
        end = ones + len(chosen)
        triangle: Tensor = np.zeros((0, end + y.shape[1]))
        for part in slabs(n, end, max(SLAB, 4 * end**2)):
            slab = np.c_[np.ones((len(y[part]), ones)), self.columns(chosen, part), y[part]]
            triangle = np.linalg.qr(np.r_[triangle, slab * np.sqrt(self.weights[part, None])], mode="r")
        unexplained = float(np.sum(triangle[end:] ** 2))
        return Triangle(triangle[ones:end, ones:end], triangle[ones:end, end:], unexplained)


def exceeds(xx: Floats, chosen: Bools, share: Floats | float = WELL_CURVED) -> Bools:
    """(B,): whether each Gram matrix's `chosen` part has all eigenvalues above `share` of its diagonal."""
    shifted, diagonal = xx * (chosen[:, :, None] & chosen[:, None]), np.arange(chosen.shape[1])
    squares = shifted[:, diagonal, diagonal]
    shifted[:, diagonal, diagonal] = np.where(chosen, squares - (share * squares.max(axis=1))[:, None], 1)
    return is_positive_definite(shifted)


def is_positive_definite(matrices: Floats) -> Bools:
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(matrices)
        return np.ones(len(matrices), bool)
    if len(matrices) == 1:
        return np.zeros(1, bool)
    return np.concatenate([is_positive_definite(matrix[None]) for matrix in matrices])


def square_root(problems: Problems) -> Root:
    """The columns themselves where they were kept."""
    rows = problems.design.rows()
    return Root(*rows) if rows else triangles(problems)


def triangles(problems: Problems) -> Root:
    """Each member's upper triangle: from its Gram matrix if that is well curved, or else from its rows."""
    used, (B, p) = ~problems.empty, problems.empty.shape
    xx = np.broadcast_to(np.asarray(problems.design.gram().xx), (B, p, p))
    R, z, sound = np.zeros((B, p, p)), np.zeros((B, p)), exceeds(xx, used)
    lower = np.linalg.cholesky(xx[sound] + ~used[sound, None] * np.eye(p))
    R[sound] = lower.mT * used[sound, None]
    z[sound] = np.linalg.solve(lower, problems.design.xy[sound, :, None])[..., 0]
    for b in np.flatnonzero(~sound).tolist():
        chosen = np.flatnonzero(used[b])
        own = Rows.of(problems, b).factorise(chosen)
        rows = chosen[: len(own.R)]
        R[b, rows[:, None], chosen], z[b, rows] = own.R, own.z[:, 0]
    return Root(R, z)
