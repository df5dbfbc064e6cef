"""One workload made concrete, and the accuracy of an answer to it, in plain NumPy."""

from collections.abc import Iterator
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
    responses: np.ndarray | None = None  # (B, n) for a residual bootstrap, whose `indices` pick residuals

    @property
    def resampled(self) -> bool:
        return self.indices is not None

    @property
    def kind(self) -> str:
        """What a contender must be able to do."""
        return "cv" if self.folds is not None and not self.resampled else "path"

    def problems(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for b, rows in enumerate(self.indices if self.resampled else [slice(None)]):
            yield (self.X[rows], self.y[rows]) if self.responses is None else (self.X, self.responses[b])

    def sample(self) -> "Job":
        """The part that is checked."""
        return self if self.indices is None else self._replace(indices=self.indices[:CHECKED])

    def bounds(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective of `coef` (problems, L, p), and the dual objective of its scaled residual."""
        primal, dual = [], []
        for (X, y), b in zip(self.problems(), coef, strict=False):
            X, y = X - X.mean(axis=0), y - y.mean()
            sd, residual = X.std(axis=0), y - b @ X.T
            primal.append((residual**2).mean(axis=1) / 2 + self.lambdas * (np.abs(b) @ sd))
            worst = (np.abs(residual @ X) / np.where(sd > 0, sd, np.inf)).max(axis=1) / len(y)
            residual *= np.minimum(1, self.lambdas / worst)[:, None]
            dual.append((residual * (y - residual / 2)).mean(axis=1))
        return np.array(primal), np.array(dual)

    def error(self, coef: np.ndarray) -> float:
        """The worst relative excess over the optimal objective."""
        return float((self.bounds(coef)[0] / self.optimum - 1).max())
