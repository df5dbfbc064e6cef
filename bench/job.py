"""One workload made concrete, and the accuracy of an answer to it, in plain NumPy."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

ACCURATE = 1e-6  # of the optimal objective, at every λ
CHECKED = 8  # resamples on which a bootstrap's accuracy is judged


def centred(values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A centred copy, with its rows scaled so that plain least squares on it is the weighted problem."""
    if weights is None:
        return values - values.mean(axis=0)
    copy = values - weights @ values / weights.sum()
    np.multiply(copy.T, np.sqrt(weights / weights.mean()), out=copy.T)
    return copy


def spread(Z: np.ndarray) -> np.ndarray:
    """The standard deviations of centred columns."""
    return np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))


class Job(NamedTuple):
    """Least squares. An answer is (problems checked, L, p)."""

    X: np.ndarray
    y: np.ndarray
    lambdas: np.ndarray | None = None  # jaxlasso's reference solution fills in its grid
    indices: np.ndarray | None = None  # (B, n) for a bootstrap
    optimum: np.ndarray | None = None  # (problems checked, L): lower bounds, by duality
    folds: np.ndarray | None = None  # a label for each row; the answer is then the fit on all rows
    method: str = "pairs"
    responses: np.ndarray | None = None  # (B, n) for a residual bootstrap, whose `indices` pick residuals
    weights: np.ndarray | None = None
    positive: bool = False  # whether the coefficients are bounded below by zero
    l1_ratio: float = 1.0
    t: float | None = None  # the bound that jaxlasso is given; peers get the matching λ
    group_size: int = 1  # neighbouring columns that a group lasso penalises together

    @property
    def resampled(self) -> bool:
        return self.indices is not None

    @property
    def kind(self) -> str:
        """What a contender must be able to do."""
        if self.resampled:
            return self.method if self.folds is None else "retuned"
        return "path" if self.folds is None else "cv"

    @property
    def options(self) -> dict[str, Any]:
        """The model, in jaxlasso's words."""
        bounds = (0, None) if self.positive else None
        return {"weights": self.weights, "bounds": bounds, "l1_ratio": self.l1_ratio}

    def problems(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for b, rows in enumerate(self.indices if self.resampled else [slice(None)]):
            yield (self.X[rows], self.y[rows]) if self.responses is None else (self.X, self.responses[b])

    def sample(self, resamples: int | None = CHECKED) -> Job:
        """The first resamples of a bootstrap; by default, the part that is checked."""
        return self if self.indices is None else self._replace(indices=self.indices[:resamples])

    def answer(self, path: Any) -> np.ndarray:
        """A fit or a path of ours as an answer."""
        return path.coef.reshape(1, -1, self.X.shape[1])

    def resampled_answer(self, bootstrap: Any) -> np.ndarray:
        """A bootstrap of ours as an answer."""
        return bootstrap.samples[:CHECKED]

    def norms(self, rows: np.ndarray) -> np.ndarray:
        """The Euclidean norm of each group in each row. For the lasso, these are the absolute values."""
        if self.group_size == 1:
            return np.abs(rows)
        return np.linalg.norm(rows.reshape(len(rows), -1, self.group_size), axis=2)

    def bounds(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective of `coef`, and the dual objective of its scaled residual."""
        l1 = self.lambdas * self.l1_ratio * np.sqrt(self.group_size)  # on the norm of each group
        l2 = self.lambdas * (1 - self.l1_ratio)
        primal, dual = [], []
        for (X, y), b in zip(self.problems(), coef, strict=False):
            X, y = centred(X, self.weights), centred(y, self.weights)
            b = np.maximum(b, 0) if self.positive else b
            sd, residual = spread(X), y - b @ X.T
            squares = (residual**2).mean(axis=1) + l2 * (b**2 @ sd**2)  # the ridge term acts as more rows
            primal.append(squares / 2 + l1 * self.norms(b * sd).sum(axis=1))
            pull = residual @ X / len(y) / np.where(sd > 0, sd, np.inf) - l2[:, None] * b * sd
            scale = l1 / np.maximum(l1, (pull if self.positive else self.norms(pull)).max(axis=1))
            dual.append(scale * (residual @ y) / len(y) - scale**2 * squares / 2)
        return np.array(primal), np.array(dual)

    def error(self, coef: np.ndarray) -> float:
        """The worst relative excess over the optimal objective."""
        return float((self.bounds(coef)[0] / self.optimum - 1).max())
