"""How often the default 95% intervals of debiased_lasso hold the truth, on designs that make it hard."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import jaxlasso as jl
from bench.report import header, row
from bench.workloads import load
from jaxlasso.arrays import Floats

SEED = 2027
USUAL = [0, 1, 4, 6, 9, 2, 5, 20, 25, 30]  # of `sparse_truth`: the nonzeros, two between them, three far off
RARE = [1, 2, 3, 5]  # rows in which a dummy is 1


class Sample(NamedTuple):
    X: Floats
    coef: Floats
    noise: Floats
    columns: Sequence[int] = USUAL  # those whose intervals are checked


Design = Callable[[Generator], Sample]


def sparse_truth(p: int) -> Floats:
    return np.r_[1.5, 1, 0, 0, -1, 0, 0.5, 0, 0, 0.25, np.zeros(p - 10)]


def decaying(p: int, rho: float, rng: Generator) -> Sample:
    X = rng.normal(size=(100, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    return Sample(X, sparse_truth(p), rng.normal(size=100))


def common_factor(rng: Generator) -> Sample:
    X = np.sqrt(0.2) * rng.normal(size=(100, 200)) + np.sqrt(0.8) * rng.normal(size=(100, 1))
    return Sample(X, sparse_truth(200), rng.normal(size=100))


def near_copy_and_constant(rng: Generator) -> Sample:
    X = rng.normal(size=(1000, 10))
    X[:, 1] = X[:, 0] + 0.03 * X[:, 1]
    return Sample(np.c_[X, np.ones(1000)], np.r_[5, -5, np.zeros(9)], rng.normal(size=1000), range(10))


def unequal_variances(p: int, rng: Generator) -> Sample:
    """The noise is proportional to columns 0 and 1 alike, of which only the first has an effect."""
    X = rng.normal(size=(100, p))
    noise = np.vecdot(X[:, :2], rng.normal(size=(100, 2))) / np.sqrt(2)
    return Sample(X, np.eye(p)[0], noise, [0, 1])


def proportional_noise(rng: Generator) -> Sample:
    X = rng.normal(size=(500, 5))
    return Sample(X, np.eye(5)[0], X[:, 0] * rng.normal(size=500), range(5))


def heavy_tails(p: int, rng: Generator) -> Sample:
    return Sample(rng.standard_t(3, (100, p)), sparse_truth(p), rng.standard_t(3, 100))


def rare_dummies(p: int, rng: Generator) -> Sample:
    """The last columns are dummies for separate rows: of each size, one with an effect and one without."""
    X, coef, noise, _ = decaying(p, 0.5, rng)
    sizes = np.tile(RARE, 2)
    X[:, -len(sizes) :] = 0
    X[: sizes.sum(), -len(sizes) :] = np.eye(len(sizes)).repeat(sizes, axis=0)
    coef[-len(RARE) :] = 2
    return Sample(X, coef, noise, range(p - len(sizes), p))


def confounded(confounders: int, columns: Sequence[int], rng: Generator) -> Sample:
    """Column 0 is a treatment. However many confounders there are, together they are as strong as ten."""
    X, share = rng.normal(size=(100, 200)), np.sqrt(10 / confounders)
    X[:, 0] += share * X[:, 1 : 1 + confounders].sum(axis=1)
    coef = np.r_[0.5, np.full(confounders, 0.3 * share), np.zeros(199 - confounders)]
    return Sample(X, coef, rng.normal(size=100), [*columns, 197, 198, 199])


def on_real_columns(X: Floats, candidates: Sequence[int], nonzeros: int, rng: Generator) -> Sample:
    """Each replication checks other `candidates`, half of them with effects from 0.25 to 1.5.

    All columns that are not candidates have effects too.
    """
    columns, coef = rng.choice(candidates, 2 * nonzeros, replace=False), rng.normal(size=X.shape[1])
    coef[candidates] = 0
    coef[columns[:nonzeros]] = rng.choice([-1, 1], nonzeros) * np.linspace(0.25, 1.5, nonzeros)
    return Sample(X, coef, rng.normal(size=len(X)), columns.tolist())


DESIGNS: dict[str, Design] = {
    "100 × 40, 0.5^d": partial(decaying, 40, 0.5),
    "100 × 70, 0.8^d": partial(decaying, 70, 0.8),
    "100 × 200, 0.5^d": partial(decaying, 200, 0.5),
    "100 × 200, 0.95^d": partial(decaying, 200, 0.95),
    "100 × 200, all correlations 0.8": common_factor,
    "1000 × 11, a near copy and a constant": near_copy_and_constant,
    "500 × 5, noise proportional to a column": proportional_noise,
    "100 × 40, noise proportional to two columns": partial(unequal_variances, 40),
    "100 × 200, noise proportional to two columns": partial(unequal_variances, 200),
    "100 × 40, columns and noise t(3)": partial(heavy_tails, 40),
    "100 × 200, columns and noise t(3)": partial(heavy_tails, 200),
    "100 × 40, dummies of 1 to 5 rows": partial(rare_dummies, 40),
    "100 × 200, dummies of 1 to 5 rows": partial(rare_dummies, 200),
    "100 × 200, a treatment with 10 confounders": partial(confounded, 10, [0]),
    "100 × 200, those confounders": partial(confounded, 10, [1, 2, 3]),
}
# The data cannot tell so many weak confounders from noise. These stay out of the mean.
DENSE: dict[str, Design] = {
    f"100 × 200, a treatment with {k} confounders": partial(confounded, k, [0]) for k in (20, 40, 150)
}


def real_designs(folder: Path) -> dict[str, Design]:
    designs: dict[str, Design] = {}
    for name, nonzeros in (("ames", 10), ("riboflavin", 4)):
        X, y = load(name, folder)
        n, p = X.shape
        # An infinite interval always holds, so only the columns that have a finite one are checked.
        candidates = np.flatnonzero(np.isfinite(jl.debiased_lasso(X, y).se)) if p < n else np.arange(p)
        design = partial(on_real_columns, X / X.std(axis=0), candidates.tolist(), nonzeros)
        designs[f"{n} × {p}, the columns of `{name}`"] = design
    return designs


def measure(design: Design, replications: int) -> tuple[Floats, float]:
    """Each replication's coverage of nonzero and of zero coefficients (R, 2), and the median width."""
    covered, widths = [], []
    for r in range(replications):
        X, coef, noise, columns = design(np.random.default_rng([SEED, r]))
        result, truth = jl.debiased_lasso(X, X @ coef + noise, columns=columns, progress=False), coef[columns]
        holds = (result.lower <= truth) & (truth <= result.upper)
        covered.append([holds[truth != 0].mean(), holds[truth == 0].mean()])
        widths.append(result.upper - result.lower)
    return np.array(covered), float(np.median(widths))


def report(designs: dict[str, Design], replications: int) -> Floats:
    """Print a row for each design, and give their mean coverages."""
    means = []
    for name, design in designs.items():
        covered, width = measure(design, replications)
        cells = [f"{each.mean():.3f} ± {each.std(ddof=1) / np.sqrt(replications):.3f}" for each in covered.T]
        print(row([name, *cells, f"{width:.2f}"]), flush=True)
        means.append(covered.mean(axis=0))
    return np.mean(means, axis=0)


def coverage(replications: int, folder: Path | None) -> None:
    print(header("Design", "Coverage, nonzero", "Coverage, zero", "Median width"))
    means = report(DESIGNS | (real_designs(folder) if folder else {}), replications)
    print(row(["Mean of the above", *(f"{mean:.3f}" for mean in means), ""]))
    report(DENSE, replications)
