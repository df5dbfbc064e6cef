"""The evidence that comes with every answer, and the one rule for when to stop."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.designs import DataFit, loss_of
from jaxlasso.core.penalties import Penalty

ROUNDING = 256  # a gap below this many epsilons of the null model's objective is rounding error


class Solution(NamedTuple):
    """What every solver returns."""

    coef: Array
    gap: Array
    converged: Array
    n_iter: Array

    @classmethod
    def blank(cls, n_lambdas: int, like: Array) -> Solution:
        coef, gap = jnp.zeros((n_lambdas, *like.shape), like.dtype), jnp.full(n_lambdas, jnp.inf, like.dtype)
        return cls(coef, gap, jnp.zeros(n_lambdas, bool), jnp.zeros(n_lambdas, jnp.int32))


class Certificate(NamedTuple):
    """How near to the optimum some coefficients are.

    `gap` bounds the objective's distance from its minimum. Without a useful dual, it is the largest
    violation of the optimality conditions over the null model's largest gradient.

    A small gap can leave coefficients loose near λ_max, and zeros inexact at a tiny λ. `settled` adds
    that the violations are small, both beside the null model's gradient and beside the present one.
    """

    gap: Array
    converged: Array
    settled: Array


class Null(NamedTuple):
    """The null model's objective and largest gradient, which say what counts as small."""

    value: Array
    gradient: Array
    unit: Array  # about how far the linear predictor has to go; for counts, on the scale of their logarithm

    @classmethod
    def of(cls, fit: DataFit) -> Null:
        zeros = fit.zeros()
        image = jnp.zeros_like(jax.eval_shape(fit.image, zeros))
        size, root = getattr(loss_of(fit), "size", 0.0), jnp.sqrt(jnp.finfo(zeros.dtype).eps)
        value = jnp.maximum(fit.value(zeros, image), size / 16)
        gradient = jnp.maximum(
            jnp.max(jnp.abs(fit.correlation(image))), root * jnp.maximum(jnp.sqrt(2 * value), size)
        )
        return cls(value, jnp.where(gradient > 0, gradient, 1), jnp.sqrt(2 * value / jnp.maximum(size, 1)))


def provisional(fit: DataFit, penalty: Penalty, coef: Array, image: Array, tol: ArrayLike) -> Certificate:
    """Judge `coef`, given its image under `fit`. A gap as small as rounding error passes, whatever `tol`."""
    evaluated = fit.value(coef, image), fit.correlation(image), partial(fit.dual_gap, coef, image)
    return judge(Null.of(fit), penalty, coef, *evaluated, tol)


def judge(
    null: Null,
    penalty: Penalty,
    coef: Array,
    value: Array,
    correlation: Array,
    fit_gap: Callable[[Array], Array],
    tol: ArrayLike,
) -> Certificate:
    """The same, given the fit's value, its correlations, and its share of the gap at any scale."""
    eps, null_gradient, unit = jnp.finfo(coef.dtype).eps, null.gradient, null.unit
    residual = jnp.max(jnp.abs(penalty.violation(coef, correlation))) / null_gradient
    small = tol * jnp.clip(1000 * jnp.max(jnp.abs(correlation)) / null_gradient, 1 / 1000, 1)
    scale, gap = penalty.dual_gap(coef, correlation, unit)
    gap += fit_gap(scale)
    objective = value + penalty.value(coef)

    no_dual = penalty.vanishes()
    gap = jnp.where(no_dual, residual, gap)
    allowed = jnp.where(no_dual, tol, jnp.maximum(tol * objective, ROUNDING * eps * null.value))
    converged = gap <= allowed
    return Certificate(gap, converged, converged & (residual <= jnp.maximum(small, ROUNDING * eps)))
