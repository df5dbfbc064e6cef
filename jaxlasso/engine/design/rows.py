"""One member's standardised columns, read afresh from X, for where a Gram matrix has lost too many digits."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, is_sparse
from jaxlasso.engine.design.problems import Problems
from jaxlasso.slabs import SLAB, read, slabs, times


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
        return cls(
            problems, member, X, y[:, response] if response is not None else y, weights / weights.sum()
        )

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
        triangle: Any = np.zeros((0, end + y.shape[1]))
        for part in slabs(n, end, max(SLAB, 4 * end**2)):
            slab = np.c_[np.ones((len(y[part]), ones)), self.columns(chosen, part), y[part]]
            triangle = np.linalg.qr(np.r_[triangle, slab * np.sqrt(self.weights[part, None])], mode="r")
        unexplained = float(np.sum(triangle[end:] ** 2))
        return Triangle(triangle[ones:end, ones:end], triangle[ones:end, end:], unexplained)
