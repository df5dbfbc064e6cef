"""A path in another family, or on a sparse X, and the accuracy of an answer to it, in plain NumPy."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, softmax, xlogy


def half_deviance(family: str, eta: np.ndarray, y: np.ndarray) -> tuple[float, np.ndarray]:
    """Summed over rows, and its negative gradient. `eta` is (n, C), and Cox's ties are Breslow's."""
    if family == "multinomial":
        seen = np.eye(eta.shape[1])[y.astype(int)]
        return (logsumexp(eta, axis=1) - (seen * eta).sum(axis=1)).sum(), seen - softmax(eta, axis=1)
    y = y.reshape(len(y), -1)
    if family == "gaussian":
        return ((y - eta) ** 2).sum() / 2, y - eta
    if family == "binomial":
        return (np.logaddexp(0, eta) - y * eta).sum(), y - expit(eta)
    if family == "poisson":
        return (xlogy(y, y) - y * eta - y + np.exp(eta)).sum(), y - np.exp(eta)
    times = y[y[:, 1] == 1, 0]
    at_risk, tied = np.where(y[:, :1] >= times, eta, -np.inf), (times[:, None] == times).sum(axis=1)
    value = (logsumexp(at_risk, axis=0) - np.log(tied)).sum() - y[:, 1] @ eta[:, 0]
    return value, y[:, 1:] - softmax(at_risk, axis=0).sum(axis=1, keepdims=True)


def column_sd(X: Any) -> np.ndarray:
    return np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2) if sparse.issparse(X) else X.std(axis=0)


def table_of(path: Any) -> np.ndarray:
    """A path of ours as an answer."""
    L, p = path.coef.shape[:2]
    return np.concatenate([path.intercept.reshape(L, 1, -1), path.coef.reshape(L, p, -1)], axis=1)[None]


class FamilyJob(NamedTuple):
    """An answer is (1, L, 1 + p, C), with the intercepts first."""

    X: Any
    y: np.ndarray
    lambdas: np.ndarray
    family: str
    grouped: bool
    optimum: np.ndarray | None = None
    resampled = False

    @property
    def kind(self) -> str:
        return "family"

    def sample(self) -> "FamilyJob":
        return self

    def bounds(self, answer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective, and a lower bound on its least value that holds for any convex loss above zero."""
        sd, n, primal, dual = column_sd(self.X)[:, None], len(self.y), [], []

        def size(rows: np.ndarray) -> np.ndarray:
            return np.linalg.norm(rows, axis=1) if self.grouped else np.abs(rows)

        for lam, table in zip(self.lambdas, answer[0], strict=True):
            eta = table[0] + self.X @ table[1:]
            loss, residual = half_deviance(self.family, eta, self.y)
            primal.append(loss / n + lam * size(sd * table[1:]).sum())
            share = min(1, lam / size(self.X.T @ (residual - residual.mean(axis=0)) / sd / n).max())
            dual.append(share * (loss + (residual * (eta - eta.mean(axis=0))).sum()) / n)
        return np.array(primal), np.array(dual)

    def error(self, answer: np.ndarray) -> float:
        return float((self.bounds(answer)[0] / self.optimum - 1).max())
