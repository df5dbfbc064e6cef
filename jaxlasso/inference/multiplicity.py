"""Many tests at once: adjusted p-values, and the multiplier bootstrap of the largest statistic."""

from typing import Any, Literal, NamedTuple

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from jaxlasso.arrays import Floats
from jaxlasso.inference.regression_errors import Effects

Adjustment = Literal["holm", "bonferroni", "bh", "by", "multiplier"]

NORMAL_DF = 1e9  # a t distribution that is as good as normal


class Tests(NamedTuple):
    critical: Floats  # (m,): an interval reaches this many standard errors to each side
    p_value: Floats
    p_adjusted: Floats


def t_tests(
    effects: Effects,
    shared_df: float | None,
    level: float,
    simultaneous: bool,
    adjust: Adjustment,
    n_resamples: int,
    seed: int,
) -> Tests:
    """Two-sided, against zero. `shared_df` is given if all errors rest on one estimate of σ."""
    df, tail = np.maximum(effects.df, 1), (1 - level) / 2
    se = np.maximum(effects.se, 1e-200)
    p_value = 2 * stdtr(df, -np.abs(effects.coef) / se)
    if simultaneous or adjust == "multiplier":
        # Statistics with different degrees of freedom are compared by their p-values.
        common = shared_df or NORMAL_DF
        statistics = stdtrit(common, np.maximum(p_value / 2, 1e-100))
        influence = effects.influence.T / se
        largest, stepped = multiplier_bootstrap(influence, statistics, common, n_resamples, seed)
        if simultaneous:
            tail = min(tail, stdtr(common, -np.quantile(largest, level)))
    adjusted = np.maximum(stepped, p_value) if adjust == "multiplier" else adjust_p_values(p_value, adjust)
    return Tests(-stdtrit(df, tail), p_value, adjusted)


def adjust_p_values(p_values: Floats, method: Adjustment) -> Floats:
    """Holm and Bonferroni bound the chance of any false rejection; "bh" and "by" the false discovery rate."""
    m, order = len(p_values), np.argsort(p_values)
    rising, ranks = p_values[order], np.arange(1, m + 1)
    if method == "bonferroni":
        adjusted = m * rising
    elif method == "holm":
        adjusted = np.maximum.accumulate((m + 1 - ranks) * rising)
    else:
        factor = (1 / ranks).sum() if method == "by" else 1
        adjusted = np.minimum.accumulate((factor * m / ranks * rising)[::-1])[::-1]
    return np.minimum(adjusted, 1)[np.argsort(order)]


def multiplier_bootstrap(
    influence: Floats, statistics: Floats, df: float, n_resamples: int, seed: int
) -> tuple[Floats, Floats]:
    """Draws of the largest |t| under the null, and Romano and Wolf's step-down p-values.

    Column j of `influence` (n, p) has length one, and holds each row's share of statistic j.
    """
    rng, order = np.random.default_rng(seed), np.argsort(np.abs(statistics))
    factor: Any = influence[:, order]
    factor = np.linalg.qr(factor, mode="r") if len(factor) > 2 * len(order) else factor
    spreads, largest, exceeded = np.sqrt(rng.chisquare(df, n_resamples) / df), [], np.zeros(len(order))
    for spread in np.array_split(spreads, 1 + n_resamples * max(factor.shape) // 2**22):
        draws = np.abs(rng.standard_normal((len(spread), len(factor))) @ factor) / spread[:, None]
        running = np.maximum.accumulate(draws, axis=1)
        largest.append(running[:, -1].copy())
        exceeded += (running >= np.abs(statistics[order])).sum(axis=0)
    p_values = np.maximum.accumulate(((exceeded + 1) / (n_resamples + 1))[::-1])[::-1]
    return np.concatenate(largest), p_values[np.argsort(order)]
