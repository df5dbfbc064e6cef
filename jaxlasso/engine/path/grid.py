"""The automatic grid of penalties."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxlasso.arrays import Floats, as_number
from jaxlasso.core import Penalty
from jaxlasso.engine.design.base import Design
from jaxlasso.engine.design.padding import padded_penalty
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.fallback import null_fit
from jaxlasso.engine.path.penalties import never_zero, penalty_of, unpenalised
from jaxlasso.engine.path.screening import Screen
from jaxlasso.engine.study.job import Job
from jaxlasso.inputs.options import LEAST_L1_RATIO
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.portable import by_member, over_members, portable

NOTHING = 1e-13  # a smaller correlation with the residual, on the scale of y, is rounding error
MARGIN = 1e-10  # keeps an iterative solver's first fit empty, whatever its rounding
ONSET = 1e-6  # of the largest correlation: a prox that moves them so far has begun to act
FAR_PAST_ONSET = 1e15  # times the λ of that onset, a prox has done all that it ever will
STALLED = 0.9  # if a thousand times the penalty leaves this share of a prox's result, that is its limit
BEYOND_REACH = 1e200  # a search for λ that ends above this has found none


def null_correlation(problems: Problems, penalty: Penalty, width: int) -> Floats:
    """Each penalised column's product (B, 1, ..., p) with the residuals that the others leave."""
    free, correlation = unpenalised(penalty), problems.design.xy[:, None]
    model = problems.model
    noise = NOTHING * (1 if model.settings.piecewise_linear else model.settings.family.residual_size(model.y))
    if (null := null_fit(problems, penalty, width)) is not None:
        columns = np.flatnonzero(free.any(axis=0))
        correlation = np.asarray(
            _correlation(problems.design, np.tile(columns, (len(free), 1)), null.coef[..., columns])
        )
    return correlation * (np.abs(correlation) > noise) * by_member(~free, correlation)


def landmarks(problems: Problems, l1_ratio: float, width: int = 1) -> Floats:
    """(2, B): where each member's path starts, and where it may end if it has no such rule as the lasso's.

    It starts at the least λ with no penalised coefficient, which is 0 if there never is one.
    """
    if problems.apart:
        return np.max([landmarks(part, l1_ratio, width) for part in problems.apart], axis=0)
    penalty = penalty_of(problems, l1_ratio)
    correlation = null_correlation(problems, penalty, width)
    if not problems.model.settings.natural_units:
        top = Screen.of(penalty).pressure(np, correlation).max(axis=(1, 2))
        return np.array([top, top]) * (1 if problems.model.settings.piecewise_linear else 1 + MARGIN)
    found = np.asarray(_shrinking(*padded_penalty(penalty, correlation[:, 0])))
    vanishing, small, whole, stays = found.T * correlation.any()
    has_kink = vanishing <= 10 * small
    hidden_kink = (
        ~has_kink & (not never_zero(penalty)) & (LEAST_L1_RATIO < l1_ratio < 1)
    )  # by a ridge term that acts far sooner
    if stays.any() or hidden_kink.any():
        Job.renumber_stages()
    return np.where(has_kink | hidden_kink, vanishing * (1 + MARGIN), [small, whole])


def lambda_max(problems: Problems, l1_ratio: float, width: int = 1) -> Floats:
    return landmarks(problems, l1_ratio, width)[0]


def automatic_grid(problems: Problems, n_lambdas: int, min_ratio: float | None, depth: float = 1.0) -> Floats:
    """`n_lambdas` penalties, evenly spaced in the logarithm, from λ_max down to `min_ratio` of it.

    The default ratio is multiplied by `depth`.
    """
    if min_ratio is not None and not 0 < as_number("lambda_min_ratio", min_ratio) < 1:
        raise ValueError(f"lambda_min_ratio is {min_ratio}, but must lie between 0 and 1, such as 1e-3.")
    (n, p), l1_ratio = problems.model.X.shape, problems.model.settings.l1_ratio
    top, end = landmarks(problems, max(l1_ratio, LEAST_L1_RATIO))[:, 0]
    if not top:  # every penalty gives the same fit, so any grid will do
        top = end = problems.y_length[0]
    if min_ratio is None:
        min_ratio = depth * min(1e-2 if p > n else 1e-3, end / top)
        if l1_ratio <= LEAST_L1_RATIO:  # go on until the ridge term is that share of a column's own square
            min_ratio /= max(top * float(np.median(penalty_of(problems, 0.0).l2)), 1)
    return top * float(min_ratio) ** (np.arange(n_lambdas) / max(n_lambdas - 1, 1))


@portable
def _correlation(xp: Any, design: Design, columns: Any, coef: Any) -> Any:
    return design.correlation(xp, columns, coef)


@bounded_jit
def _shrinking(penalties: Any, correlations: Array) -> Array:
    """(B, 4): the least λ at which a prox leaves nothing, 1% and 99.9% of what it can take away.

    Most penalties can take all of the correlations. One on differences, say, leaves their mean at any λ.
    The last value is 1 for such a penalty.
    """

    def member(penalty: Penalty, correlation: Array) -> Array:
        def shrunk(lam: Array) -> Array:
            return penalty.times(lam).prox(correlation, 1.0)

        def size(values: Array) -> Array:
            return jnp.max(jnp.abs(values))

        onset = least_lam(lambda lam: size(shrunk(lam) - correlation) <= ONSET * size(correlation))
        far = onset * FAR_PAST_ONSET
        stays = size(shrunk(far)) > STALLED * size(shrunk(far / 1000))
        limit, most = jnp.where(stays, shrunk(far), 0), jnp.where(stays, far, jnp.inf)

        def shrinks_to(share: Array) -> Array:
            enough = share * size(correlation - limit) + NOTHING * size(limit)
            return least_lam(lambda lam: (size(shrunk(lam) - limit) > enough) & (lam < most))

        found = jax.vmap(shrinks_to)(jnp.array([0, 0.01, 0.999]))
        return jnp.where(onset < BEYOND_REACH, jnp.append(found, stays), 0)

    return over_members(member, penalties, correlations)


def least_lam(is_too_small: Callable[[Array], Array]) -> Array:
    """By bisection of the logarithm, from -512 to 512."""

    def halve(k: Array, log: Array) -> Array:
        return log + 256 * 0.5**k * jnp.where(is_too_small(jnp.exp(log)), 1, -1)

    return jnp.exp(lax.fori_loop(0, 56, halve, 0.0))
