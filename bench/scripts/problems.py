"""The problems that the scripts solve: synthetic, and drawn from a seed."""

import zlib
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bench.family_job import FamilyJob
from bench.job import Job
from bench.synthetic import autoregressive, classes, respond
from bench.workloads import Workload

NEARBY = 0.1  # the other data's n and p each differ by up to this share
RESAMPLES = 200
CLASSES = 4

type AnyJob = Job | FamilyJob


class Problem(NamedTuple):
    n: int
    p: int
    nonzeros: int  # of the true coefficients
    family: str = "gaussian"
    task: str = "path"  # or "cv" or "bootstrap"
    l1_ratio: float = 1.0
    per_row: int = 0  # values in a row of a sparse X; 0 for a dense one
    lambda_min_ratio: float | None = None  # where the grid ends, if not at jaxlasso's default

    @property
    def grid(self) -> dict[str, float]:
        """As jaxlasso's options."""
        return {"lambda_min_ratio": self.lambda_min_ratio} if self.lambda_min_ratio else {}

    def resized(self, factors: np.ndarray) -> Problem:
        n, p = round(self.n * factors[0]), round(self.p * factors[1])
        return self._replace(n=n, p=p, nonzeros=min(self.nonzeros, p))

    def draw(self, rng: Generator) -> AnyJob:
        n, p = self.n, self.p
        X = scattered(rng, n, p, self.per_row) if self.per_row else autoregressive(rng, n, p, 0.5)
        y = outcome(rng, X[:, : 2 * self.nonzeros] if self.per_row else X, self.nonzeros, self.family)
        if self.per_row or self.family != "gaussian":
            return FamilyJob(X, y, None, self.family)
        workload = Workload("", self.task, RESAMPLES * (self.task == "bootstrap"))
        return workload.job(X, y, int(rng.integers(2**32)))._replace(l1_ratio=self.l1_ratio)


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


def draw_pair(name: str, seed: int, vary: float = 1.0) -> dict[str, AnyJob]:
    """A problem's data, with n and p moved by a factor of up to `vary`, and other data of a nearby shape."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    same = PROBLEMS[name].resized(vary ** rng.uniform(-1, 1, 2))
    other = same.resized(1 + rng.uniform(-NEARBY, NEARBY, 2))
    return {"same": same.draw(rng), "other": other.draw(rng)}
