"""Proximal Newton along a path: for any loss and penalty, where first-order steps crawl."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Null, Solution
from jaxlasso.core.designs import Dense
from jaxlasso.core.entry import check_lambdas, check_problem, numbered
from jaxlasso.core.extrapolation import Trend, lagrange_weights, on_face
from jaxlasso.core.native import native, put
from jaxlasso.core.penalties import ElasticNet, Penalty
from jaxlasso.core.points import Point, gain_of, is_likelihood, moves_far, prepared
from jaxlasso.core.proof import confirm_path, until_proven
from jaxlasso.core.quadratic import Hessian, Quadratic, minimise
from jaxlasso.core.shapes import check_numbers
from jaxlasso.core.slots import Slots
from jaxlasso.core.survival import Cox

MOST_STEPS = 100  # for one λ
LEAST_DAMPING = 2**14  # epsilons of the Hessian's diagonal, for dependent columns
# Adding one number to a column's coefficients in all classes changes no loss. With less damping than this,
# the penalty's pull sends the steps far off in those directions.
CLASS_DAMPING = 2e-7
FULL_PULL = 1e-3  # of the null gradient; at a smaller λ, so much would hide nearly dependent columns
PATIENCE = 3  # steps without progress, or of drifting although the certificate holds
COSTLY, COSTLY_STEPS = 2**20, 6  # multiplications for a Hessian; steps at one λ before it is made anew
FAIR_PART = 0.01  # of a step's largest change in a coefficient
OVERFLOW = 500  # the range of the linear predictor


class Effort(NamedTuple):
    """What has happened at the present λ."""

    steps: Array
    stalled: Array
    drifting: Array
    gap: Array
    converged: Array


class Curvature(NamedTuple):
    """The Hessian of the coefficients that may move."""

    slots: Slots
    hessian: Hessian

    @classmethod
    def at(cls, fit: Any, penalty: Any, point: Point, size: int | None) -> Curvature:
        if size is None:
            return cls(Slots(None), Hessian.of(fit.hessian(point.image)))
        slots = Slots.most_needed(penalty, point, size)
        return cls(slots, Hessian.of(fit.hessian_among(point.image, slots.chosen)))

    def updated(self, old: Point, new: Point) -> Curvature:
        move, change = self.slots.take((new.coef - old.coef, old.correlation - new.correlation), old.coef)
        return self._replace(hessian=self.hessian.updated(move.ravel(), change.ravel()))


class State(NamedTuple):
    row: Array
    point: Point
    trend: Trend
    stale: Array  # the next step takes a new Hessian
    damping: Array
    effort: Effort
    found: Solution


def propose(
    state: State, curvature: Curvature, penalty: Any, weights: Array, noise: Array, natively: bool
) -> Array:
    """The minimiser of the damped quadratic model, which is anchored where the trend points."""
    (slots, hessian), old = curvature, state.point.coef
    blend, slope = state.trend.blend(weights, state.point)
    penalty, blend, slope, anchor = slots.take((penalty, blend, slope, on_face(penalty, old, blend)), old)
    damping = state.damping * (jnp.diag(hessian.matrix) + 1e-6).reshape(anchor.shape)
    model = Quadratic(blend, slope, hessian, damping, natively)
    return slots.put(minimise(model._replace(anchor=anchor, slope=model.pull(anchor)), penalty, noise), old)


def least_damping(fit: Any, coef: Array, pulls: Array) -> Array:
    """For each λ, given as a share of the null model's gradient."""
    has_classes = is_likelihood(fit) and coef.ndim > 1
    for_classes = has_classes * CLASS_DAMPING * jnp.minimum(pulls / FULL_PULL, 1) ** 2
    return jnp.fmax(for_classes, LEAST_DAMPING * jnp.finfo(coef.dtype).eps).astype(coef.dtype)


def drifts(fit: Any, before: Point, after: Point, possible: Array) -> Array:
    """Where classes are separated, the gradient vanishes but Newton's steps keep their length."""
    if not is_likelihood(fit):
        return jnp.bool(False)
    return lax.cond(
        possible, lambda: moves_far(fit, after.image - before.image, after.image), lambda: jnp.bool(False)
    )


def moves_freely(penalty: Any, before: Point, after: Point) -> Array:
    """Whether a fair part of a step lies where the penalty is flat. Elsewhere a drift must end."""
    move, flat = jnp.abs(after.coef - before.coef), jax.grad(penalty.value)(after.coef) == 0
    return jnp.max(move * flat) > FAIR_PART * jnp.max(move)


def overflows(fit: Any, point: Point) -> Array:
    """Where events are separated, Cox's risks overflow before the gradient vanishes."""
    if not isinstance(getattr(fit, "loss", None), Cox):
        return jnp.bool(False)
    return jnp.ptp(point.image * (fit.loss.weights > 0)) > OVERFLOW


def filled_in(found: Solution, end: Array) -> Solution:
    """Rows that were skipped, as repeats of a λ are, take the answer before them. From `end` on is none."""
    rows = jnp.arange(len(found.gap))
    source = lax.cummax(jnp.where(found.n_iter > 0, rows, 0))
    coef, gap, converged, n_iter = (field[source] for field in found)
    return Solution(
        coef, jnp.where(rows < end, gap, jnp.inf), converged & (rows < end), n_iter * (rows < end)
    )


def newton(
    fit: Any,
    penalty: Penalty,
    lambdas: Array,
    start: Array | None = None,
    *,
    tol: ArrayLike = 1e-6,
    max_iter: ArrayLike = MOST_STEPS,
    slots: int | None = None,
) -> Solution:
    """Minimise `fit + penalty.times(λ)` for each of `lambdas`, each from those before; best if they fall.

    `fit` needs a `hessian`. Every step minimises a damped quadratic model plus the penalty, and the
    damping grows until the objective falls. The gap is inf from the λ on at which no minimiser exists.

    For a `Dense` fit and an `ElasticNet`, `slots` limits the Hessian to that many coefficients. If the
    nonzero ones fill them, the path ends there, and the later `n_iter` are zero.

    >>> from jaxlasso.core import Dense, ElasticNet, RowLoss, logistic
    >>> fit = Dense(jnp.array([[-1.0], [1.0]]), RowLoss(logistic, jnp.array([0.0, 1.0]), 1 / 2))
    >>> round(float(jnp.exp(newton(fit, ElasticNet(), jnp.array([0.1])).coef[0, 0])), 2)
    9.0
    """
    return proven_path(fit, numbered(penalty), lambdas, start, tol, max_iter, slots)


@partial(jax.jit, static_argnames="slots")
def proven_path(
    fit: Any,
    penalty: Penalty,
    lambdas: Array,
    start: Array | None,
    tol: ArrayLike,
    max_iter: ArrayLike,
    slots: int | None,
) -> Solution:
    coef = check_problem(fit, penalty, start)
    lambdas = check_lambdas(lambdas, coef)
    check_numbers(tol=tol, max_iter=max_iter)
    if slots is not None and not (
        isinstance(fit, Dense) and isinstance(penalty, ElasticNet) and 0 < slots <= coef.size
    ):
        raise ValueError(f"slots needs a Dense fit, an ElasticNet, and a number from 1 to {coef.size}.")
    path = partial(newton_path, fit, penalty, lambdas, coef, tol=tol, max_iter=max_iter, slots=slots)
    check = partial(confirm_path, fit, penalty, lambdas, tol=tol)
    return until_proven(lambda last, again: path(tireless=again), check, Solution.blank(len(lambdas), coef))


def newton_path(
    fit: Any,
    penalty: Penalty,
    lambdas: Array,
    coef: Array,
    *,
    tol: ArrayLike,
    max_iter: ArrayLike,
    slots: int | None = None,
    tireless: Array | bool = False,
    natively: bool = False,
) -> Solution:
    """From `coef` down the falling `lambdas`. If `tireless`, steps go on for as long as they gain.

    With `natively`, all but the passes over the data are compiled as in `core/native.py`.
    """
    fit = prepared(fit)
    null, L, eps = Null.of(fit), len(lambdas), jnp.finfo(coef.dtype).eps
    zero, no, inf = jnp.int32(0), jnp.bool(False), jnp.array(jnp.inf, coef.dtype)
    fresh, least = Effort(zero, zero, zero, inf, no), least_damping(fit, coef, lambdas / null.gradient)
    convex = getattr(penalty, "convex", True)
    rows = jnp.arange(L)
    trends = lagrange_weights(lambdas).astype(coef.dtype) * convex

    # A cheap Hessian is made anew at each λ that one step does not settle. A costly one is updated until
    # steps slow down.
    cheap = (slots or coef.size) ** 2 * jax.eval_shape(fit.image, coef).shape[-1] < COSTLY

    def trend_weights(state: State) -> Array:
        return trends[state.row] * (state.effort.steps == 0)

    def proposal(state: State, curvature: Curvature) -> Array:
        here = penalty.times(lambdas[state.row])
        return propose(state, curvature, here, trend_weights(state), 16 * eps * null.gradient, natively)

    def verdict(state: State, curvature: Curvature, new: Point) -> tuple[State, Curvature]:
        old, effort, lam = state.point, state.effort, lambdas[state.row]
        here = penalty.times(lam)
        proof = new.judged(fit, null, here, tol)
        if not cheap and curvature.hessian.single is None:
            curvature = curvature.updated(old, new)

        gain, noise = gain_of(here, null, old, new)
        taken = (gain >= -noise) & jnp.isfinite(gain) & ~jnp.isnan(proof.gap)
        slow = taken & (gain <= noise) & (proof.gap > effort.gap / 2)
        # A convex penalty that holds the coefficients at one λ holds them at every positive one.
        drifting = drifts(
            fit, old, new, (state.row == 0) | (lam == 0) if convex else moves_freely(here, old, new)
        )
        settled, point = taken & proof.settled, jax.tree.map(partial(jnp.where, taken), new, old)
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
        done = (settled & ~(drifting | tireless)) | endless | spent | stalled
        gap = jnp.where(endless, inf, jnp.minimum(effort.gap, jnp.finfo(coef.dtype).max))
        answer = Solution(point.coef, gap, effort.converged & ~endless & ~(spent & drifting), effort.steps)
        following = jnp.min(rows, where=(rows > state.row) & (lambdas != lam), initial=L)
        due = effort.steps != 2 if cheap else effort.steps >= COSTLY_STEPS
        after = State(
            row=jnp.where(done, jnp.where(endless, L, following), state.row).astype(jnp.int32),
            point=point,
            trend=jax.tree.map(partial(jnp.where, done), state.trend.then(point), state.trend),
            stale=~done & (due | slow | ~taken | curvature.slots.leave_out(here, point)),
            damping=jnp.where(
                taken | (trend_weights(state)[0] != 0),  # what a trend gets wrong is no fault of the model
                jnp.maximum(state.damping / 30, least[state.row]),
                jnp.maximum(state.damping * 10, 0.01),
            ),
            effort=jax.tree.map(partial(jnp.where, done), fresh, effort),
            found=jax.tree.map(lambda rows, one: put(rows, state.row, one), state.found, answer),
        )
        return after, curvature

    # As one function, these two would be no faster, and could not be compiled side by side.
    proposed, judged = (native(proposal), native(verdict)) if natively else (proposal, verdict)

    def unfinished(state: State) -> Array:
        return (state.row < L) & (slots is None or jnp.count_nonzero(state.point.coef) < slots)

    def advance(loop: tuple[State, Curvature, Array]) -> tuple[State, Curvature, Array]:
        state, curvature = judged(*loop[:2], Point.at(fit, proposed(*loop[:2])))
        return state, curvature, unfinished(state) & ~state.stale

    def with_new_curvature(state: State) -> State:
        curvature = Curvature.at(fit, penalty.times(lambdas[state.row]), state.point, slots)
        return lax.while_loop(lambda loop: loop[2], advance, (state, curvature, ~no))[0]

    point = Point.at(fit, coef)
    first = State(zero, point, Trend.of(point), ~no, least[0], fresh, Solution.blank(L, coef))
    last = lax.while_loop(unfinished, with_new_curvature, first)
    return filled_in(last.found, last.row)


def ran_off(path: Any) -> Any:
    """Where, in `newton`'s answers, no minimiser exists. What has none at one λ has none at a smaller one."""
    return ((path.gap == jnp.inf) & (path.n_iter > 0)).cumsum(axis=-1) > 0


def met_rounding_error(path: Any, max_iter: int) -> Any:
    """Where its steps stopped by themselves without a certificate, so that no solver would do better."""
    return ~path.converged & (path.n_iter > 0) & (path.n_iter < MOST_STEPS) & (max_iter >= MOST_STEPS)


def ran_out_of_slots(path: Any) -> Any:
    return path.n_iter[..., -1] == 0
