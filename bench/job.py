"""One workload made concrete, and the accuracy of an answer to it, in plain NumPy."""

from typing import NamedTuple

import numpy as np

ACCURATE = 1e-6  # of the optimal objective, at every λ
CHECKED = 8  # resamples on which a bootstrap's accuracy is judged


class Job(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    lambdas: np.ndarray
    indices: np.ndarray | None  # (B, n) for a bootstrap
    optimum: np.ndarray | None = None  # (problems checked, L): lower bounds, by duality
    folds: np.ndarray | None = None  # a label for each row; the answer is then the fit on all rows

    def sample(self) -> "Job":
        """The part that is checked."""
        return self if self.indices is None else self._replace(indices=self.indices[:CHECKED])

    def bounds(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective of `coef` (problems, L, p), and the dual objective of its scaled residual."""
        primal, dual = [], []
        for rows, b in zip([slice(None)] if self.indices is None else self.indices, coef, strict=False):
            X, y = self.X[rows] - self.X[rows].mean(axis=0), self.y[rows] - self.y[rows].mean()
            sd, residual = X.std(axis=0), y - b @ X.T
            primal.append((residual**2).mean(axis=1) / 2 + self.lambdas * (np.abs(b) @ sd))
            worst = (np.abs(residual @ X) / np.where(sd > 0, sd, np.inf)).max(axis=1) / len(y)
            residual *= np.minimum(1, self.lambdas / worst)[:, None]
            dual.append((residual * (y - residual / 2)).mean(axis=1))
        return np.array(primal), np.array(dual)

    def error(self, coef: np.ndarray) -> float:
        """The worst relative excess over the optimal objective."""
        return float((self.bounds(coef)[0] / self.optimum - 1).max())
