"""Random designs, and sparse linear responses to them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator


def independent(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    return rng.standard_normal((n, p))


def autoregressive(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    """Correlation rho^|i-j|."""
    from scipy.signal import lfilter  # slow to import

    shocks = rng.standard_normal((n, p))
    shocks[:, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


def mixed(own: np.ndarray, shared: np.ndarray, rho: float) -> np.ndarray:
    return np.sqrt(1 - rho) * own + np.sqrt(rho) * shared


def equicorrelated(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    return mixed(rng.standard_normal((n, p)), rng.standard_normal((n, 1)), rho)


def blocks(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    """Correlation rho within each of about √p blocks."""
    count = round(np.sqrt(p))
    return mixed(
        rng.standard_normal((n, p)), rng.standard_normal((n, count))[:, np.arange(p) * count // p], rho
    )


def low_rank(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    """A few factors, which explain the share rho of the variance on average."""
    rank = min(10, p // 2)
    factors = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p)) / np.sqrt(rank)
    return mixed(rng.standard_normal((n, p)), factors, rho)


def binary(rng: Generator, n: int, p: int, rho: float) -> np.ndarray:
    """Autoregressive columns, each cut to zeros and ones at a quantile of its own."""
    X = autoregressive(rng, n, p, rho)
    cuts = np.sort(X, axis=0)[(n * rng.uniform(0.5, 0.9, p)).astype(int), np.arange(p)]
    return np.greater(X, cuts).astype(float)


STRUCTURES = {f.__name__: f for f in (independent, autoregressive, equicorrelated, blocks, low_rank, binary)}


def respond(rng: Generator, X: np.ndarray, nonzeros: int) -> np.ndarray:
    """Standard normal coefficients at random places, and noise a third of the signal."""
    signal = X[:, rng.choice(X.shape[1], nonzeros, replace=False)] @ rng.standard_normal(nonzeros)
    return signal + signal.std() / 3 * rng.standard_normal(len(signal))


def classes(y: np.ndarray) -> np.ndarray:
    return (y > np.median(y)).astype(float)


class Synthetic(NamedTuple):
    n: int
    p: int
    nonzeros: int
    structure: str = "autoregressive"
    rho: float = 0.5

    def draw(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X = STRUCTURES[self.structure](rng, self.n, self.p, self.rho)
        return X, respond(rng, X, self.nonzeros)
