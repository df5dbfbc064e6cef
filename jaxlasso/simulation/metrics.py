"""What a study measures, each with its Monte Carlo error."""

from collections.abc import Iterator

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.simulation.designs import Design

Measure = tuple[str, str, float, float]  # the metric, the coefficients it is about, its value and error


def mean(values: Floats) -> tuple[float, float]:
    return float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values)))


def median(values: Floats) -> tuple[float, float]:
    """The error is a quarter of the width of the order statistics' 95% interval."""
    low, middle, high = np.quantile(values, np.clip(0.5 + np.array([-1, 0, 1]) / np.sqrt(len(values)), 0, 1))
    return float(middle), float(high - low) / 4


def groups(design: Design) -> Iterator[tuple[str, Bools]]:
    for name, members in (("nonzero", design.coef != 0), ("zero", design.coef == 0)):
        if members.any():
            yield name, members


def accuracy(design: Design, coef: Floats) -> Iterator[Measure]:
    """Of estimates (R, p).

    All are weighted by the covariance, so model error is squared bias plus variance.
    """
    R, error = len(coef), (coef - design.coef) @ design.root.T
    bias, losses = error.mean(axis=0), (error**2).sum(axis=1)
    variances = ((error - bias) ** 2).sum(axis=1) * R / (R - 1)
    yield "model_error", "all", *mean(losses)
    yield "median_model_error", "all", *median(losses)
    second_order = np.sqrt(2) * np.linalg.norm(np.linalg.svdvals(error - bias) ** 2) / R**2
    squared_bias = float(losses.mean() - variances.mean())
    yield "squared_bias", "all", squared_bias, float(np.hypot(mean(2 * error @ bias)[1], second_order))
    yield "variance", "all", *mean(variances)
    yield "exact_support", "all", *mean(((coef != 0) == (design.coef != 0)).all(axis=1).astype(float))
    for name, members in groups(design):
        yield "selected", name, *mean((coef[:, members] != 0).mean(axis=1))


def honesty(
    design: Design, coef: Floats, se: Floats, reach: Floats, twin: Floats | None = None
) -> Iterator[Measure]:
    """Of standard errors (R, p), and of the intervals `coef ± reach`.

    Errors that hold X fixed are judged by the spread given X, from a `twin` estimate with the same X.
    """
    R = len(coef)
    squares = (coef - coef.mean(axis=0)) ** 2 * R / (R - 1) if twin is None else (coef - twin) ** 2 / 2
    for name, members in groups(design):
        estimates, claimed = coef[:, members], se[:, members].mean(axis=1)
        sd = np.sqrt(squares[:, members].mean(axis=0))
        if sd.any():
            # Each replication's influence on the mean of the true standard errors, then on the ratio.
            true = (squares[:, members] / np.where(sd > 0, 2 * sd, 1)).mean(axis=1)
            ratio = float(claimed.mean() / sd.mean())
            yield "se_ratio", name, ratio, mean((claimed - ratio * true) / sd.mean())[1]
        covered = np.abs(estimates - design.coef[members]) <= reach[:, members]
        yield "coverage", name, *mean(covered.mean(axis=1))
