"""Which columns to solve on, and whether the others were rightly left at zero."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlasso.arrays import Bools, Floats
from jaxlasso.core import ElasticNet, Groups, Penalty, soft_threshold
from jaxlasso.engine.design.base import Design, take_columns
from jaxlasso.engine.design.padding import padded_penalty
from jaxlasso.engine.path.penalties import strength, unpenalised
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.portable import by_member, over_members, put

LEAST_THRESHOLD = 1e-11  # on the standardised scale; at λ = 0, smaller correlations are rounding error


def in_use(coef: Floats) -> Bools:
    """The columns (B, K, m) that any output of `coef` (B, K, ..., m) uses."""
    return coef != 0 if coef.ndim == 3 else coef.any(axis=2)


class Screen(NamedTuple):
    """Scores each member's columns by correlation over threshold: above 1, a column must enter.

    The methods that take `xp` are portable.
    """

    # For the elastic net, one over the correlation at which a column leaves zero, at λ = 1. It is zero
    # for an unpenalised column, and for a direction that a bound forbids.
    upward: Any  # (B, p)
    downward: Any  # None where no bound makes it differ
    penalty: Any  # any other penalty, which is asked itself
    free: Any  # (B, p): the unpenalised columns
    least_lam: Any  # (B, 1)

    @classmethod
    def of(cls, penalty: Penalty) -> Screen:
        rest = unpenalised(penalty), LEAST_THRESHOLD / (strength(penalty).max(axis=1, keepdims=True) + 1e-200)
        if not isinstance(penalty, ElasticNet):
            return cls(None, None, penalty, *rest)
        up, down = np.asarray(penalty.upper) > 0, np.asarray(penalty.lower) < 0
        threshold = np.where(np.asarray(penalty.l1) > 0, penalty.l1, np.inf)
        return cls(up / threshold, None if (up == down).all() else down / threshold, None, *rest)

    def scores(self, xp: Any, correlation: Any, lambdas: Any) -> Any:
        """(B, K, p), from `correlation` (B, K, ..., p)."""
        lambdas = xp.maximum(lambdas, self.least_lam)
        if self.penalty is not None:
            scores = _scores_by_rule(*padded_penalty(self.penalty, correlation), lambdas)
            return xp.asarray(scores)[..., : correlation.shape[-1]]
        return self.pressure(xp, correlation) / lambdas[:, :, None]

    def pressure(self, xp: Any, correlation: Any, counted: Any = True) -> Any:
        """The scores at λ = 1 of the columns that are `counted`."""
        if self.downward is None:
            pressure = xp.abs(correlation)
            pressure *= by_member(self.upward * counted, correlation)
        else:
            up, down = (by_member(side * counted, correlation) for side in (self.upward, -self.downward))
            pressure = xp.maximum(correlation * up, correlation * down)
        return pressure if pressure.ndim == 3 else pressure.max(axis=2)

    def whole_groups(self, xp: Any, columns: Any) -> Any:
        """`columns` (B, p), with all that share a group with one."""
        if not isinstance(self.penalty, Groups):
            return columns
        (B, p), labels = columns.shape, self.penalty.labels
        members = xp.arange(B)[:, None]
        return put(xp.zeros((B, p + 1), bool), (members, xp.where(columns, labels, p)), True)[members, labels]

    def check(self, xp: Any, design: Design, columns: Any, lambdas: Any, coef: Any) -> tuple[Any, Any]:
        """How many of each member's K solutions pass before an outside column violates, and new scores."""
        (B, K), correlation = lambdas.shape, design.correlation(xp, *trimmed(xp, columns, coef))
        members = xp.arange(B)[:, None]
        outside = put(xp.ones_like(self.free), (members, columns), False)
        if self.penalty is None:
            worst = self.pressure(xp, correlation, outside).max(axis=2) / xp.maximum(lambdas, self.least_lam)
        else:
            worst = self.scores(xp, correlation, lambdas).max(axis=2, where=outside[:, None], initial=0)
        violated = worst > 1 + 1e-12
        if isinstance(self.penalty, Groups):  # a group that the set cuts in two must have stayed at zero
            violated |= (in_use(coef) & self.whole_groups(xp, outside)[members, columns][:, None]).any(axis=2)
        good = (violated.cumsum(axis=1) == 0).sum(axis=1)
        # What matters next is the first λ that failed, and the last.
        rows = members, xp.minimum(good[:, None] + xp.arange(2) * K, K - 1)
        return good, self.scores(xp, correlation[rows], lambdas[rows]).max(axis=1)


def trimmed(xp: Any, columns: Any, coef: Any) -> tuple[Any, Any]:
    """On the host, leave out as many of the unused `columns` (B, m) as all members can."""
    if xp is not np:
        return columns, coef
    used = in_use(coef).any(axis=1)
    kept = np.sort(np.argsort(~used, kind="stable")[:, : used.sum(axis=1).max(initial=1)])
    return take_columns(columns, kept), take_columns(coef, kept)


def choose(xp: Any, needed: Any, score: Any, size: int) -> Any:
    """The needed columns and the best others, in rising order, so that ties break as in the whole."""
    score = xp.where(needed, xp.inf, score)
    return xp.sort((np.argpartition(score, -size) if xp is np else xp.argsort(score))[:, -size:])


@bounded_jit
def _scores_by_rule(penalties: Any, correlations: Array, lambdas: Array) -> Array:
    def one(penalty: Any, correlation: Array) -> Array:
        size = jnp.abs(correlation).reshape(-1, correlation.shape[-1]).max(axis=0)
        if not isinstance(penalty, Groups):
            return jnp.where(penalty.lam > 0, penalty.rule.entry(size) / penalty.lam, 0)
        beyond = jnp.sqrt(penalty.pool(soft_threshold(correlation, penalty.l1) ** 2)) / penalty.weight
        nearing = jnp.sqrt(penalty.pool(correlation**2) / penalty.pool(penalty.l1**2 + 0 * correlation))
        return jnp.nan_to_num(
            jnp.where(beyond > 0, 1 / 2 + beyond / 2, jnp.minimum(nearing, 1) / 2), posinf=0
        )

    def member(penalty: Penalty, correlation: Array, own: Array) -> Array:
        return jax.vmap(lambda pull, lam: one(penalty.times(lam), pull))(correlation, own)

    return over_members(member, penalties, correlations, lambdas)
