"""R-hat and the effective sample size, on split chains and normal scores (Vehtari et al. 2021)."""

import numpy as np
lazy from scipy.fft import irfft, next_fast_len, rfft
lazy from scipy.special import ndtri

from jaxlasso.arrays import Floats
from jaxlasso.runtime.threads import in_threads
from jaxlasso.slabs import slabs

SLAB = 2**18  # draws examined at once


def describe(samples: Floats, n_chains: int, level: float) -> Floats:
    """Rows of mean, median, lower, upper, R-hat and ESS for the columns of `samples`, chain after chain."""

    def slab(columns: slice) -> Floats:
        draws = np.ascontiguousarray(samples[:, columns].T)
        quantiles = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2], axis=1)
        return np.vstack([draws.mean(axis=1), quantiles, *diagnose(draws.reshape(len(draws), n_chains, -1))])

    return np.hstack(list(in_threads(slab, slabs(samples.shape[1], len(samples), SLAB))))


def diagnose(draws: Floats) -> tuple[Floats, Floats]:
    """R-hat and the bulk ESS for `draws` (quantities, chains, length). A constant has 1, and every draw.

    R-hat is the larger of those for the draws and for their distances from the median, so that it
    sees chains which differ in spread alone.

    >>> apart = np.random.default_rng(0).normal([[0.0], [5.0]], size=(1, 2, 100))
    >>> rhat, ess = diagnose(apart)
    >>> bool(rhat[0] > 1.5), bool(ess[0] < 10)
    (True, True)
    """
    count, chains, length = draws.shape
    halves = np.concatenate([draws[..., : length // 2], draws[..., -(length // 2) :]], axis=1)
    varies = np.ptp(halves, axis=(1, 2)) > 0
    rhat, ess = np.ones(count), np.full(count, float(chains * length))
    if varies.any():
        halves = halves[varies]
        bulk = normal_scores(halves)
        tails = normal_scores(np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        rhat[varies] = np.sqrt(np.maximum(np.divide(*variances(bulk)), np.divide(*variances(tails))))
        ess[varies] = effective_size(bulk)
    return rhat, ess


def normal_scores(draws: Floats) -> Floats:
    """Replace each quantity's draws with the normal quantiles at their ranks over all chains."""
    flat = draws.reshape(len(draws), -1)
    size, scores = flat.shape[1], np.empty_like(flat)
    np.put_along_axis(scores, flat.argsort(axis=1), ndtri((np.arange(size) + 5 / 8) / (size + 1 / 4)), 1)
    return scores.reshape(draws.shape)


def variances(draws: Floats) -> tuple[Floats, Floats]:
    """Estimates of the posterior variance: from all chains together, and from within each."""
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within * (1 - 1 / draws.shape[2]) + draws.mean(axis=2).var(axis=1, ddof=1), within


def effective_size(draws: Floats) -> Floats:
    """Autocorrelations are summed in pairs, kept from rising, until a pair is negative (Geyer 1992)."""
    count, chains, length = draws.shape
    padded, size = next_fast_len(2 * length, real=True), chains * length
    power = np.abs(rfft(draws - draws.mean(axis=2, keepdims=True), padded)) ** 2
    covariance = irfft(power.mean(axis=1), padded)[:, : length - length % 2] / (length - 1)
    pooled, within = variances(draws)
    correlation = 1 - (within[:, None] - covariance) / pooled[:, None]
    pairs = np.minimum.accumulate(correlation.reshape(count, -1, 2).sum(axis=2), axis=1)
    return size / np.maximum(2 * pairs.clip(min=0).sum(axis=1) - 1, 1 / np.log10(size))
