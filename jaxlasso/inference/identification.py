"""Which coefficients the data identify, and least squares for those, on columns of any rank."""

from typing import NamedTuple

import numpy as np
lazy from scipy.linalg.lapack import dpstrf

from jaxlasso.arrays import RESOLUTION, Bools, Floats, Ints
from jaxlasso.engine import Batch
from jaxlasso.inference.regression_errors import Effects, with_errors, with_intercept
from jaxlasso.models.linear import ridge_path, smoother_of
from jaxlasso.models.smoother import Smoother, thin_svd
from jaxlasso.results import Fit

# Least squares is the default if it leaves this many degrees of freedom, or this share of the rows.
ENOUGH_DF, ENOUGH_SHARE = 30, 0.3
FEW_ROWS = 20  # fewer cannot tell which columns matter, so least squares is the default wherever it exists
WINDOW = 128  # adjacent columns of a wide design that are searched together for a dependence
CLEAR_PIVOT = 1e-9  # of a Gram matrix's largest diagonal entry: far above its rounding error


class LeastSquares(NamedTuple):
    batch: Batch
    smoother: Smoother
    identified: Bools  # (p,): the column is not constant, and no combination of the others

    @classmethod
    def of(cls, batch: Batch) -> LeastSquares:
        smoother = smoother_of(batch, penalised=False)
        return cls(batch, smoother, identified(smoother.right))

    @property
    def residual_df(self) -> int:
        n, rank = self.smoother.left.shape
        return n - rank - self.batch.model.has_intercept

    def fit(self) -> Fit:
        """Of many equal fits, the one whose standardised coefficients have the least sum of squares."""
        fit = ridge_path(self.batch, self.smoother, np.zeros(1), None, "Least squares")[0]
        return Fit(**{name: getattr(fit, name) for name in Fit.__dataclass_fields__})

    def effects(self, columns: Ints, robust: bool) -> Effects:
        (left, right, _, scores), known = self.smoother, self.identified[columns]
        coef, residuals = right[columns] @ scores, self.batch.y - left @ scores
        weights, basis = right[columns[known]] @ left.T, with_intercept(self.batch.model, left)
        return with_errors(coef[known], weights, basis, residuals, robust).among(known, coef)


class Findings(NamedTuple):
    least_squares: LeastSquares | None  # if that is what to report
    identified: Bools  # (m,): false where a dependence was found
    dimension: int  # the number of rows; or fewer, if some only repeat others


def examine(batch: Batch, columns: Ints, lam: float | None, node_lam: float | None) -> Findings:
    """Choose between least squares and the lasso, by the rank of the columns and the penalties given."""
    (n, p), Z, intercept = batch.model.X.shape, batch.Z, batch.model.has_intercept
    asked, by_default = lam == 0 or node_lam == 0, lam is None and node_lam is None
    enough = 1 if asked or n < FEW_ROWS else min(ENOUGH_DF, ENOUGH_SHARE * n)
    if p < n or n - (rank := least_rank(Z)) - intercept >= enough:
        ols = LeastSquares.of(batch)
        rank, known = len(ols.smoother.scores), ols.identified[columns]
        # A wide design with repeated rows leaves degrees of freedom too, but identifies nothing.
        if asked or p <= n / 2 or ols.identified.any():
            if ols.residual_df >= enough and (asked or by_default):
                return Findings(ols, known, n)
            if p < n and not asked:
                return Findings(None, known, n)
    if asked:
        raise ValueError(
            f"X has {n} rows, too few for least squares on {p} columns, which leaves nothing to estimate "
            "the noise from. Leave out lam and node_lam, or make them positive."
        )
    dimension = max(rank + intercept, 1)
    return Findings(None, identified_nearby(Z, columns, min(dimension // 2, WINDOW)), dimension)


def identified_nearby(Z: Floats, columns: Ints, window: int) -> Bools:
    """Which of `columns` have no part in a dependence among adjacent columns, such as a full set of dummies.

    In a wide design every column is a combination of many others, and sparsity is what identifies it.
    """
    known, step = np.ones(Z.shape[1], bool), max(window // 2, 1)
    for start in step * np.union1d(columns // step, np.maximum(columns // step - 1, 0)):
        _, d, V = thin_svd(Z[:, start : start + 2 * step])
        known[start : start + 2 * step] &= identified(V / d)
    return known[columns]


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
    noise = RESOLUTION * np.linalg.norm(right[candidates], axis=1)
    known[candidates] = np.linalg.norm(outside, axis=1) < noise
    return known


def least_rank(Z: Floats) -> int:
    """A lower bound on the rank of wide columns, at a small part of the cost of factorising them."""
    gram = Z @ Z.T
    return int(dpstrf(gram, tol=CLEAR_PIVOT * gram.diagonal().max())[2])
