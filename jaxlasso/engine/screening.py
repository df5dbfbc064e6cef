"""Which columns to solve on, and whether the others were rightly left at zero."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import ElasticNet, Groups, soft_threshold
from jaxlasso.engine.backend import on_host, portable
from jaxlasso.engine.penalties import never_zero, strength, unpenalised
from jaxlasso.engine.storage import Storage, over_members

# Each size costs a compilation. A GPU compiles more slowly, and feels spare columns less, as sparse data do.
HOST_SIZES = (64, 128, 256, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288)
DEVICE_SIZES = (128, 512, 2048, 4096, 8192, 12288)
LEAST_THRESHOLD = 1e-11  # on the standardised scale; at λ = 0, smaller correlations are rounding error


def set_size(wanted: float, p: int, coarse: bool = False) -> int:
    """Round up to one of a few sizes, or to all p columns if that is not much more."""
    sizes = HOST_SIZES if on_host() and not coarse else DEVICE_SIZES
    size = next((size for size in sizes if size >= wanted), 1 << int(wanted).bit_length())
    return p if 1.3 * size >= p else size


def inverse_thresholds(penalty: Any) -> Floats:
    """(2, B, p): one over the correlation at which a column leaves zero upward, or downward, at λ = 1.

    It is zero for a direction that a bound forbids, and for an unpenalised column.
    """
    return np.array([penalty.upper > 0, penalty.lower < 0]) / np.where(penalty.l1 > 0, penalty.l1, np.inf)


def in_use(coef: Floats) -> Bools:
    """The columns (B, K, m) that any output of `coef` (B, K, ..., m) uses."""
    return coef != 0 if coef.ndim == 3 else coef.any(axis=2)  # type: ignore[return-value]


class Screen:
    """Scores each member's columns by correlation over threshold: above 1, a column must enter."""

    def __init__(self, storage: Storage, penalty: Any, lambdas: Floats) -> None:
        self.storage, self.unpenalised = storage, unpenalised(penalty) | never_zero(penalty)
        self.labels = np.asarray(penalty.labels[0]) if isinstance(penalty, Groups) else None
        self.limits = inverse_thresholds(penalty) if isinstance(penalty, ElasticNet) else penalty
        self.least_lam = LEAST_THRESHOLD / (strength(penalty).max(axis=1, keepdims=True) + 1e-200)
        if not never_zero(penalty):
            first = np.maximum(lambdas[:, :1], self.least_lam)
            self.score = np.asarray(_urgency(self.limits, storage.xy[:, None], first))[:, 0]

    def whole_groups(self, columns: Bools) -> Bools:
        """`columns` (B, p), with all that share a group with one."""
        if self.labels is None:
            return columns
        return np.array([np.isin(self.labels, self.labels[own]) for own in columns])

    def choose(self, needed: Bools, size: int) -> Ints:
        """The needed columns and the best others, in rising order, so that ties break as in the whole."""
        return np.sort(np.argpartition(np.where(needed, np.inf, self.score), -size)[:, -size:])

    def check(self, columns: Ints, lambdas: Floats, coef: Floats) -> Ints:
        """How many of each member's K solutions pass before an outside column violates; rescore."""
        outside = np.ones_like(self.unpenalised)
        np.put_along_axis(outside, columns, False, axis=1)
        lambdas = np.maximum(lambdas, self.least_lam)
        good, self.score = map(np.asarray, _check(self.storage, columns, coef, lambdas, self.limits, outside))
        if self.labels is not None:  # a group that the set cuts in two must have stayed at zero
            cut = np.take_along_axis(self.whole_groups(outside), columns, 1)
            good = np.minimum(
                good, ((in_use(coef) & cut[:, None]).any(axis=2).cumsum(axis=1) == 0).sum(axis=1)
            )
        return good


def urgency(xp: Any, limits: Any, correlation: Any, lambdas: Any) -> Any:
    """(B, K, p). `limits` is a penalty or `inverse_thresholds`."""
    if not hasattr(limits, "shape"):
        return xp.asarray(_urgency_by_rule(limits, correlation, lambdas))
    up, down = xp.expand_dims(limits, tuple(range(2, correlation.ndim)))
    correlation = xp.maximum(correlation * up, correlation * -down)
    correlation = correlation if correlation.ndim == 3 else correlation.max(axis=2)
    correlation *= 1 / lambdas[:, :, None]
    return correlation


_urgency = portable(urgency)


@jax.jit
def _urgency_by_rule(penalties: Any, correlations: Array, lambdas: Array) -> Array:
    def one(penalty: Any, correlation: Array) -> Array:
        size = jnp.abs(correlation).reshape(-1, correlation.shape[-1]).max(axis=0)
        if not isinstance(penalty, Groups):
            return jnp.where(penalty.lam > 0, penalty.rule.entry(size) / penalty.lam, 0)
        beyond = jnp.sqrt(penalty.pool(soft_threshold(correlation, penalty.l1) ** 2)) / penalty.weight
        nearing = jnp.sqrt(penalty.pool(correlation**2) / penalty.pool(penalty.l1**2 + 0 * correlation))
        return jnp.nan_to_num(
            jnp.where(beyond > 0, 1 / 2 + beyond / 2, jnp.minimum(nearing, 1) / 2), posinf=0
        )

    def member(penalty: Any, correlation: Array, own: Array) -> Array:
        return jax.vmap(lambda pull, lam: one(penalty.times(lam), pull))(correlation, own)

    return over_members(member, penalties, correlations, lambdas)


@portable
def _check(
    xp: Any, storage: Storage, columns: Any, coef: Any, lambdas: Any, limits: Any, outside: Any
) -> tuple[Any, Any]:
    (B, K), ratio = lambdas.shape, urgency(xp, limits, storage.correlation(xp, columns, coef), lambdas)
    violated = ((ratio > 1 + 1e-12) & outside[:, None]).any(axis=2)
    good = (violated.cumsum(axis=1) == 0).sum(axis=1)
    # What matters next is the first λ that failed, and the last.
    return good, xp.maximum(ratio[xp.arange(B), xp.minimum(good, K - 1)], ratio[:, -1])
