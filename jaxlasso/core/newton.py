"""Proximal Newton along a path: for any loss and penalty, where first-order steps crawl."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import ROUNDING, Null, Solution, judge
from jaxlasso.core.losses import Convex
from jaxlasso.core.penalties import Penalty
from jaxlasso.core.quadratic import Hessian, Quadratic, minimise
from jaxlasso.core.survival import Cox

MOST_STEPS = 100  # for one λ
LEAST_DAMPING = 2**14  # epsilons of the Hessian's diagonal, for dependent columns
PATIENCE = 3  # steps without progress, or of drifting although the certificate holds
COSTLY, COSTLY_STEPS = 2**20, 6  # multiplications for a Hessian; steps at one λ before it is made anew
OVERFLOW = 500  # the range of the linear predictor
DRIFT = 0.1  # of the linear predictor


class Point(NamedTuple):
    coef: Array
    image: Array
    value: Array
    correlation: Array

    @classmethod
    def at(cls, fit: Any, coef: Array) -> "Point":
        image = fit.image(coef)
        return cls(coef, image, fit.value(coef, image), fit.correlation(image))


class Effort(NamedTuple):
    """What has happened at the present λ."""

    steps: Array
    stalled: Array
    drifting: Array
    gap: Array
    converged: Array


class State(NamedTuple):
    row: Array
    point: Point
    hessian: Hessian
    stale: Array
    damping: Array
    effort: Effort
    found: Solution


def drifts(fit: Any, before: Point, after: Point) -> Array:
    """Where classes are separated, the gradient vanishes but Newton's steps keep their length."""
    if not isinstance(getattr(fit, "loss", None), Convex):
        return jnp.bool(False)
    moves = (eta - eta.mean(axis=0) * (eta.ndim > 1) for eta in (after.image - before.image, after.image))
    change, size = (jnp.max(jnp.abs(eta) * (fit.loss.weights > 0)) for eta in moves)
    return change > jnp.maximum(DRIFT, 1e-6 * size)


def overflows(fit: Any, point: Point) -> Array:
    """Where events are separated, Cox's risks overflow before the gradient vanishes."""
    if not isinstance(getattr(fit, "loss", None), Cox):
        return jnp.bool(False)
    return jnp.ptp(point.image * (fit.loss.weights > 0)) > OVERFLOW


def gain_of(penalty: Penalty, null: Null, old: Point, new: Point) -> tuple[Array, Array]:
    """How far the objective falls, and how much of that may be rounding error."""
    eps, before = jnp.finfo(old.coef.dtype).eps, old.value + penalty.value(old.coef)
    gain = before - new.value - penalty.value(new.coef)
    # A small gain may be lost in the loss's own rounding, and is then better told from the gradients.
    by_slopes = jnp.sum((old.correlation + new.correlation) * (new.coef - old.coef)) / 2
    gain += jnp.where(jnp.abs(gain) < jnp.sqrt(eps) * before, by_slopes - old.value + new.value, 0)
    return gain, ROUNDING * eps * (null.value + jnp.abs(before))


def from_row_on(row: Array, answer: Solution, found: Solution) -> Solution:
    """The answer goes to every later λ too, so repeats of one, as in padding, need no work."""
    later = jnp.arange(len(found.gap)) >= row
    return jax.tree.map(
        lambda one, rows: jnp.where(later, (one + jnp.zeros_like(rows)).T, rows.T).T, answer, found
    )


@jax.jit
def newton(
    fit: Any,
    penalty: Penalty,
    lambdas: Array,
    start: Array | None = None,
    *,
    tol: ArrayLike = 1e-6,
    max_iter: ArrayLike = MOST_STEPS,
) -> Solution:
    """Minimise `fit + penalty.times(λ)` for each of the falling `lambdas`, each from the one before.

    `fit` needs a `hessian`. Every step minimises a damped quadratic model plus the penalty, and the
    damping grows until the objective falls. The gap is inf from the λ on at which no minimiser exists.

    >>> from jaxlasso.core import Dense, ElasticNet, RowLoss, logistic
    >>> fit = Dense(jnp.array([[-1.0], [1.0]]), RowLoss(logistic, jnp.array([0.0, 1.0]), 1 / 2))
    >>> round(float(jnp.exp(newton(fit, ElasticNet(), jnp.array([0.1])).coef[0, 0])), 2)
    9.0
    """
    coef = fit.zeros() if start is None else start
    null, L, eps = Null.of(fit), len(lambdas), jnp.finfo(coef.dtype).eps
    zero, no, inf = jnp.int32(0), jnp.bool(False), jnp.array(jnp.inf, coef.dtype)
    fresh, least = Effort(zero, zero, zero, inf, no), jnp.array(LEAST_DAMPING * eps, coef.dtype)

    # A cheap Hessian is made anew at each λ, after its first step. A costly one is updated until
    # steps slow down.
    cheap = coef.size**2 * jax.eval_shape(fit.image, coef).shape[-1] < COSTLY

    def advance(state: State) -> State:
        old, effort, here = state.point, state.effort, penalty.times(lambdas[state.row])
        hessian = lax.cond(state.stale, lambda: Hessian.of(fit.hessian(old.image)), lambda: state.hessian)
        damping = state.damping * (jnp.diag(hessian.matrix) + 1e-6).reshape(coef.shape)
        model = Quadratic(old.coef, old.correlation, hessian, damping)
        new = Point.at(fit, minimise(model, here, 16 * eps * null.gradient))
        proof = judge(null, here, new.coef, new.value, new.correlation, lambda s: (1 - s) * new.value, tol)
        if not cheap and hessian.single is None:
            hessian = hessian.updated(
                (new.coef - old.coef).ravel(), (old.correlation - new.correlation).ravel()
            )

        gain, noise = gain_of(here, null, old, new)
        taken = (gain >= -noise) & jnp.isfinite(gain) & ~jnp.isnan(proof.gap)
        slow = taken & (gain <= noise) & (proof.gap > effort.gap / 2)
        settled, drifting = taken & proof.settled, drifts(fit, old, new)
        point = jax.tree.map(partial(jnp.where, taken), new, old)
        effort = Effort(
            steps=effort.steps + 1,
            stalled=jnp.where(slow, effort.stalled + state.stale, 0),  # an old Hessian proves nothing
            drifting=jnp.where(settled & drifting, effort.drifting + 1, 0),
            gap=jnp.where(taken, proof.gap, effort.gap),
            converged=jnp.where(taken, proof.converged, effort.converged),
        )

        stalled, spent = effort.stalled >= PATIENCE, effort.steps >= jnp.minimum(max_iter, MOST_STEPS)
        endless = (effort.drifting >= PATIENCE) | (stalled & drifting)
        endless |= spent & here.vanishes() & overflows(fit, point)
        done = (settled & ~drifting) | endless | spent | stalled
        gap = jnp.where(endless, inf, jnp.minimum(effort.gap, jnp.finfo(coef.dtype).max))
        answer = Solution(point.coef, gap, effort.converged & ~endless & ~(spent & drifting), effort.steps)
        following = jnp.where(endless, L, jnp.maximum(jnp.sum(lambdas >= lambdas[state.row]), state.row + 1))
        due = effort.steps != 2 if cheap else effort.steps >= COSTLY_STEPS
        return State(
            row=jnp.where(done, following, state.row).astype(jnp.int32),
            point=point,
            hessian=hessian,
            stale=~done & (due | slow | ~taken),
            damping=jnp.where(
                taken, jnp.maximum(state.damping / 30, least), jnp.maximum(state.damping * 10, 0.01)
            ),
            effort=jax.tree.map(partial(jnp.where, done), fresh, effort),
            found=from_row_on(state.row, answer, state.found),
        )

    blank = Solution(
        jnp.zeros((L, *coef.shape), coef.dtype), jnp.full(L, inf), jnp.full(L, no), jnp.full(L, zero)
    )
    first = State(
        zero,
        Point.at(fit, coef),
        Hessian.of(jnp.zeros((coef.size,) * 2, coef.dtype)),
        ~no,
        least,
        fresh,
        blank,
    )
    return lax.while_loop(lambda state: state.row < L, advance, first).found
