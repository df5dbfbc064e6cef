"""Paths in another family, or on a sparse X, and the accuracy of an answer to them, in plain NumPy."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, softmax, xlogy

from bench.job import CHECKED, Job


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
    """An answer is (problems checked, L, 1 + p, C), with the intercepts first."""

    X: Any
    y: np.ndarray
    lambdas: np.ndarray | None
    family: str
    grouped: bool = False
    optimum: np.ndarray | None = None
    folds: np.ndarray | None = None
    indices: np.ndarray | None = None  # (B, n) for a pairs bootstrap
    lambda_min_ratio: float | None = None  # where the grid ends, if not at jaxlasso's default
    method = "pairs"
    kind = "family"

    @property
    def resampled(self) -> bool:
        return self.indices is not None

    @property
    def options(self) -> dict[str, Any]:
        grid = {"lambda_min_ratio": self.lambda_min_ratio} if self.lambda_min_ratio else {}
        return {"family": self.family, "grouped": self.grouped} | grid

    def sample(self, resamples: int | None = CHECKED) -> FamilyJob:
        """The first resamples of a bootstrap; by default, the part that is checked."""
        return self if self.indices is None else self._replace(indices=self.indices[:resamples])

    def answer(self, path: Any) -> np.ndarray:
        return table_of(path)

    def resampled_answer(self, bootstrap: Any) -> np.ndarray:
        intercepts, coef = bootstrap.intercept_samples[:CHECKED], bootstrap.samples[:CHECKED]
        tables = np.concatenate([intercepts[:, :, None], coef], axis=2)
        return tables.reshape(*tables.shape[:3], -1)

    def bounds(self, answer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The objective and a lower bound on its least value: (L,), or (resamples, L) for a bootstrap."""
        if not self.resampled:
            return self.path_bounds(answer[0])
        resamples = (self._replace(X=self.X[rows], y=self.y[rows]) for rows in self.indices)
        found = np.array([job.path_bounds(tables) for job, tables in zip(resamples, answer, strict=False)])
        return found[:, 0], found[:, 1]

    def path_bounds(self, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`bounds` for one path. The lower bound holds for any convex loss above zero."""
        sd, n = column_sd(self.X)[:, None], len(self.y)

        def size(rows: np.ndarray) -> np.ndarray:
            return np.linalg.norm(rows, axis=2, keepdims=True) if self.grouped else np.abs(rows)

        def each(matrix: Any, stack: np.ndarray) -> np.ndarray:
            """`matrix @ stack[i]` for every λ, in one product."""
            product = matrix @ stack.transpose(1, 0, 2).reshape(stack.shape[1], -1)
            return product.reshape(len(product), len(stack), -1).transpose(1, 0, 2)

        eta = np.ascontiguousarray(tables[:, :1] + each(self.X, tables[:, 1:]))
        loss, residual = map(
            np.array, zip(*(half_deviance(self.family, e, self.y) for e in eta), strict=True)
        )
        pull = (
            each(self.X.T, residual - residual.mean(axis=1, keepdims=True)) / np.where(sd > 0, sd, np.inf) / n
        )
        share = np.minimum(1, self.lambdas / size(pull).max(axis=(1, 2)))
        tangent = loss + (residual * (eta - eta.mean(axis=1, keepdims=True))).sum(axis=(1, 2))
        if self.family == "gaussian":  # its curvature is known, which makes this the dual objective
            tangent += (1 - share) * loss
        return loss / n + self.lambdas * size(sd * tables[:, 1:]).sum(axis=(1, 2)), share * tangent / n

    def error(self, answer: np.ndarray) -> float:
        return float((self.bounds(answer)[0] / self.optimum - 1).max())


type AnyJob = Job | FamilyJob
