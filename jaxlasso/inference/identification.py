"""Least squares on columns of any rank: which coefficients it identifies, and their errors."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.factors import RESOLUTION
from jaxlasso.inference.effects import Effects, with_intercept
from jaxlasso.inference.regression_errors import with_errors
from jaxlasso.models.linear import ridge_path, smoother_of
from jaxlasso.models.smoother import Smoother
from jaxlasso.results import Fit

CLEAR_PIVOT = 1e-9  # of a Gram matrix's largest diagonal entry: far above its rounding error


class LeastSquares(NamedTuple):
    batch: Batch
    smoother: Smoother
    identified: Bools  # (p,): the column is not constant, and no combination of the others

    @classmethod
    def of(cls, batch: Batch) -> "LeastSquares":
        smoother = smoother_of(batch, penalised=False)
        return cls(batch, smoother, identified(smoother.right))

    @property
    def residual_df(self) -> int:
        n, rank = self.smoother.left.shape
        return n - rank - self.batch.model.has_intercept

    def fit(self) -> Fit:
        """Where there are many fits, the one whose standardised coefficients have the least sum of squares."""
        fit = ridge_path(self.batch, self.smoother, np.zeros(1), None, "Least squares")[0]
        return Fit(**{name: getattr(fit, name) for name in Fit.__dataclass_fields__})

    def effects(self, columns: Ints, coef: Floats, residuals: Floats, robust: bool) -> Effects:
        """Of `columns`, given the fit's coefficients (p,) for columns of length one, and its residuals."""
        left, right, known = self.smoother.left, self.smoother.right, self.identified[columns]
        basis, chosen = with_intercept(self.batch.model, left), columns[known]
        found = with_errors(coef[chosen], right[chosen] @ left.T, basis, residuals, robust)
        return found.among(known, coef[columns])


def identified(right: Floats) -> Bools:
    """Which columns have no part in a linear dependence, given V/d of the singular value decomposition.

    A column's part is what its unit vector has outside the span of V. That is found as a difference of
    vectors, not of squared lengths, since the small term of a sum has a very small part.
    """
    V = right / np.linalg.norm(right, axis=0)
    known = np.vecdot(V, V) > 0.5
    candidates = np.flatnonzero(known)
    outside = V[candidates] @ V.T
    outside[np.arange(len(candidates)), candidates] -= 1
    known[candidates] = np.linalg.norm(outside, axis=1) < RESOLUTION * np.linalg.norm(
        right[candidates], axis=1
    )
    return known


def least_rank(Z: Floats) -> int:
    """A lower bound on the rank of wide columns, at a small part of the cost of factorising them."""
    from scipy.linalg.lapack import dpstrf

    gram = Z @ Z.T
    return int(dpstrf(gram, tol=CLEAR_PIVOT * gram.diagonal().max())[2])
