"""Synthetic problems in every family, dense and sparse. `bench` and `bench.scripts` both draw from these."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bench.synthetic import autoregressive, classes, respond

CLASSES = 4


class Problem(NamedTuple):
    n: int
    p: int
    nonzeros: int  # of the true coefficients
    family: str = "gaussian"
    task: str = "path"  # or "cv" or "bootstrap"
    l1_ratio: float = 1.0
    per_row: int = 0  # values in a row of a sparse X; 0 for a dense one
    lambda_min_ratio: float | None = None  # where the grid ends, if not at jaxlasso's default
    group_size: int = 1  # neighbouring columns that a group lasso penalises together

    @property
    def grid(self) -> dict[str, float]:
        """As jaxlasso's options."""
        return {"lambda_min_ratio": self.lambda_min_ratio} if self.lambda_min_ratio else {}

    def resized(self, factors: np.ndarray) -> Problem:
        n, p = round(self.n * factors[0]), round(self.p * factors[1])
        return self._replace(n=n, p=p, nonzeros=min(self.nonzeros, p))

    def data(self, rng: Generator) -> tuple[np.ndarray | sparse.csc_array, np.ndarray]:
        n, p = self.n, self.p
        X = scattered(rng, n, p, self.per_row) if self.per_row else autoregressive(rng, n, p, 0.5)
        return X, outcome(rng, X[:, self.candidates(rng)], self.nonzeros, self.family)

    def candidates(self, rng: Generator) -> np.ndarray | slice:
        """The columns that y may depend on: whole groups, or the fullest columns of a sparse X."""
        if (size := self.group_size) > 1:
            chosen = rng.choice(self.p // size, self.nonzeros // size, replace=False)
            return np.isin(np.arange(self.p) // size, chosen)
        return slice(2 * self.nonzeros if self.per_row else None)


PROBLEMS = {
    "small": Problem(300, 25, 5),
    "tall": Problem(40_000, 500, 40),
    "wide": Problem(500, 10_000, 30),
    "elastic-net": Problem(1000, 20_000, 30, l1_ratio=0.5),
    "sparse": Problem(5000, 2000, 50, per_row=20),
    "logistic-small": Problem(300, 25, 5, "binomial"),
    "logistic-tall": Problem(20_000, 500, 30, "binomial"),
    "logistic-wide": Problem(1000, 20_000, 30, "binomial"),
    # Further down its grid, thousands of columns of noise enter, and a fit takes minutes.
    "logistic-sparse": Problem(20_000, 50_000, 30, "binomial", per_row=75, lambda_min_ratio=0.05),
    "poisson": Problem(3000, 100, 10, "poisson"),
    "multinomial": Problem(1000, 50, 5, "multinomial"),
    "cox": Problem(500, 60, 10, "cox"),
    "cv": Problem(2000, 200, 20, task="cv"),
    "bootstrap": Problem(500, 40, 8, task="bootstrap"),
}


def scattered(rng: Generator, n: int, p: int, per_row: int) -> sparse.csc_array:
    """Standard normal values. As with words in texts, the first columns are much fuller. None is empty."""
    size = max(n * per_row, p)
    columns = np.r_[np.arange(p), p * rng.random(size - p) ** 2]
    places = rng.integers(n, size=size).astype(np.int32), columns.astype(np.int32)
    return sparse.csc_array((rng.standard_normal(size), places), shape=(n, p))


def outcome(rng: Generator, X: np.ndarray | sparse.csc_array, nonzeros: int, family: str) -> np.ndarray:
    """A response of the family. Classes are noisy, so that a tall X does not separate them."""

    def score() -> np.ndarray:
        values = respond(rng, X, nonzeros)
        return values / values.std()

    n = X.shape[0]
    match family:
        case "binomial":
            return classes(2 * score() + rng.logistic(size=n))
        case "multinomial":
            return np.argmax([score() + rng.gumbel(size=n) for _ in range(CLASSES)], axis=0).astype(float)
        case "poisson":
            return rng.poisson(np.exp(0.5 + score() / 2)).astype(float)
        case "cox":
            event, censoring = rng.exponential(np.exp(-score())), rng.exponential(2, n)
            return np.c_[np.minimum(event, censoring), event <= censoring]
    return score()
