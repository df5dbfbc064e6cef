"""The fit that stands in for the truth, for the methods that keep X and make new responses."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.inputs.model import Model
from jaxlasso.slabs import times

LEAST_LEFT = 0.1  # of the rows; a tuned pilot leaves that many degrees of freedom to its residuals


def leaves_residuals(model: Model, df: Ints) -> Bools:
    n = len(model.y)
    return n - df - model.settings.fit_intercept >= max(LEAST_LEFT * n, 1)


class Pilot(NamedTuple):
    """One data set's pilot, or one for each member. Weights count as precisions."""

    fitted: Floats  # (1 or B, n), like the next
    residuals: Floats  # times the root of their weights, and scaled for the degrees of freedom
    root: Floats  # (n,): of the weights
    coef: Floats  # (1 or B, p)

    @classmethod
    def of(cls, model: Model, X: Any, y: Floats, coef: Floats) -> Pilot:
        """`X` (R, n, p), `y` (R, n) and `coef` (R, p) belong to R data sets with the model's weights."""
        n, intercept, root = y.shape[1], model.settings.fit_intercept, np.sqrt(model.weights)
        residuals = y - np.array([times(table, row) for table, row in zip(X, coef, strict=True)])
        residuals -= intercept * np.average(residuals, axis=1, weights=model.weights, keepdims=True)
        left = np.maximum(n - np.count_nonzero(coef, axis=1, keepdims=True) - intercept, 1)
        return cls(y - residuals, residuals * root * np.sqrt(n / left), root, coef)

    def thresholded(self, length: Floats, threshold: float | None) -> Floats:
        """Zero unless |b_j| times its column's length tops `threshold` σ/√n (Chatterjee and Lahiri)."""
        n = self.fitted.shape[1]
        sigma = np.sqrt((self.residuals**2).sum(axis=1, keepdims=True) / (self.root @ self.root))
        least = (np.sqrt(np.log(n)) if threshold is None else threshold) * sigma / np.sqrt(n)
        return np.where(np.abs(self.coef) * length > least, self.coef, 0)

    def take(self, data_sets: Ints) -> Pilot:
        return Pilot(self.fitted[data_sets], self.residuals[data_sets], self.root, self.coef[data_sets])

    def with_signs(self, signs: Floats) -> Floats:
        return self.fitted + signs * (self.residuals / self.root)

    def with_residuals_of(self, rows: Ints) -> Floats:
        centred = self.residuals - self.residuals.mean(axis=1, keepdims=True)
        drawn = centred[0].take(rows) if len(centred) == 1 else np.take_along_axis(centred, rows, 1)
        return self.fitted + drawn / self.root
