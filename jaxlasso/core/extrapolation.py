"""Foresee the next fit of a path from the last few, without a pass over the data."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxlasso.core.penalties import ElasticNet, Penalty
from jaxlasso.core.points import Point

ORDER = 4  # fits that a polynomial in λ passes through
# The ratios of neighbouring λ over which that is of use. Closer fits differ by little but their errors.
COARSEST, FINEST = 0.75, 1 - 1e-6


def lagrange_weights(lambdas: Array) -> Array:
    """(L, ORDER): for each λ, the weights of the fits before it, latest first; zero for those not of use."""
    rows, others = jnp.arange(len(lambdas))[:, None] - jnp.arange(ORDER + 1), ~jnp.eye(ORDER, dtype=bool)
    nodes = jnp.asarray(lambdas)[jnp.maximum(rows, 0)]
    ratios = nodes[:, :-1] / nodes[:, 1:]
    even = 1 - ratios > (1 - ratios[:, :1]) / 2  # or else the weights would be huge
    usable = jnp.cumprod((ratios > COARSEST) & (ratios < FINEST) & even, axis=1) > 0
    target, nodes = nodes[:, :1, None], nodes[:, 1:]
    factors = (target - nodes[:, None]) / (nodes[:, :, None] - nodes[:, None])
    return jnp.where(usable, jnp.prod(factors, axis=2, where=usable[:, None] & others), 0)


class Trend(NamedTuple):
    """The last fits, latest first.

    Any blend of their coefficients has nearly the same blend of their correlations. So a quadratic model
    can be anchored there, and if the blend is near the next fit, a stale Hessian does little harm.
    """

    coef: Array
    correlation: Array

    @classmethod
    def of(cls, point: Point) -> Trend:
        return cls(*(jnp.stack([field] * ORDER) for field in (point.coef, point.correlation)))

    def then(self, point: Point) -> Trend:
        latest = point.coef, point.correlation
        return Trend(*(jnp.concatenate([new[None], old[:-1]]) for new, old in zip(latest, self, strict=True)))

    def blend(self, weights: Array, point: Point) -> tuple[Array, Array]:
        """Coefficients and correlations; those of `point` if the weights are zero."""
        coef, correlation = (
            now + sum(weights[k] * (past[k] - now) for k in range(ORDER))
            for now, past in zip((point.coef, point.correlation), self, strict=True)
        )
        return coef, correlation


def on_face(penalty: Penalty, coef: Array, blend: Array) -> Array:
    """The nearest to `blend` that keeps the zeros of `coef`, and for the elastic net its signs and bounds."""
    if not isinstance(penalty, ElasticNet):
        return jnp.where(coef == 0, 0, blend)
    inside = (coef * blend > 0) & (penalty.lower < coef) & (coef < penalty.upper)
    return jnp.where(inside, jnp.clip(blend, penalty.lower, penalty.upper), coef * (coef * blend > 0) + 0.0)
