"""Which columns to solve on, and whether the others were rightly left at zero."""

from typing import Any

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.engine.backend import on_host, portable
from jaxlasso.engine.storage import Storage

# Each size costs a compilation. A GPU compiles more slowly, and feels spare columns less.
HOST_SIZES = (128, 256, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288)
DEVICE_SIZES = (128, 512, 2048, 4096, 8192, 12288)
LEAST_THRESHOLD = 1e-11  # on the standardised scale; at λ = 0, smaller correlations are rounding error


def set_size(wanted: float, p: int) -> int:
    """Round up to one of a few sizes, or to all p columns if that is not much more."""
    sizes = HOST_SIZES if on_host() else DEVICE_SIZES
    size = next((size for size in sizes if size >= wanted), 1 << int(wanted).bit_length())
    return p if 1.3 * size >= p else size


def inverse_thresholds(penalty: Any) -> Floats:
    """(2, B, p): one over the correlation at which a column leaves zero upward, or downward, at λ = 1.

    It is zero for a direction that a bound forbids, and for an unpenalised column.
    """
    return np.array([penalty.upper > 0, penalty.lower < 0]) / np.where(penalty.l1 > 0, penalty.l1, np.inf)


class Screen:
    """Scores each member's columns by correlation over threshold: above 1, a column must enter."""

    def __init__(self, storage: Storage, penalty: Any) -> None:
        self.storage, self.limits = storage, inverse_thresholds(penalty)
        self.unpenalised = (penalty.l1 == 0) & (penalty.lower < penalty.upper)
        self.least_lam = LEAST_THRESHOLD / (penalty.l1.max(axis=1, keepdims=True) + 1e-200)
        self.score = np.maximum(storage.xy * self.limits[0], -storage.xy * self.limits[1])

    def choose(self, needed: Bools, size: int) -> Ints:
        """The needed columns and the best others, in rising order, so that ties break as in the whole."""
        return np.sort(np.argpartition(np.where(needed, np.inf, self.score), -size)[:, -size:])

    def check(self, columns: Ints, lambdas: Floats, coef: Floats) -> Ints:
        """How many of each member's K solutions pass before an outside column violates; rescore."""
        outside = np.ones_like(self.unpenalised)
        np.put_along_axis(outside, columns, False, axis=1)
        factor = 1 / np.maximum(lambdas, self.least_lam)[:, :, None]
        good, self.score = map(np.asarray, _check(self.storage, columns, coef, factor, self.limits, outside))
        return good


@portable
def _check(
    xp: Any, storage: Storage, columns: Any, coef: Any, factor: Any, limits: Any, outside: Any
) -> tuple[Any, Any]:
    (B, K, _), ratio = coef.shape, storage.correlation(xp, columns, coef, factor)
    up, down = (1 + 1e-12) / (limits * outside + 1e-300)
    violated = (ratio > up[:, None]).any(axis=2) | (ratio < -down[:, None]).any(axis=2)
    good = (violated.cumsum(axis=1) == 0).sum(axis=1)
    # What matters next is the first λ that failed, and the last.
    first, last = ratio[xp.arange(B), xp.minimum(good, K - 1)], ratio[:, -1]
    highest, lowest = xp.maximum(first, last), xp.minimum(first, last)
    return good, xp.maximum(highest * limits[0], -lowest * limits[1])
