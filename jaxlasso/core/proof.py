"""The last word on convergence in the public kernels: what the precision at hand can prove.

A solver stops when its certificate holds, or when the gap has sunk to rounding error. Neither need be near
the optimum. Rounding error may exceed the whole objective, and where no threshold holds a column, a small
gradient says little if the columns are nearly dependent. So the answer is judged once more, by how much a
Newton step could still gain. That is of second order in the gradient, and so resolves far smaller gaps.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import ROUNDING, Certificate, Null, Solution, provisional
from jaxlasso.core.designs import DataFit, loss_of
from jaxlasso.core.entry import check_problem, numbered
from jaxlasso.core.losses import Convex, Loss, Squared, diagonal_of
from jaxlasso.core.penalties import Penalty, box
from jaxlasso.core.points import Point, moves_far
from jaxlasso.core.shapes import check_numbers, check_shape

MOST_STEPS = 1000  # of conjugate gradients
LOST = 8  # epsilons of the null model's objective; a smaller objective cannot be told from zero
PERFECT = 1e-12  # of that objective; what is lost must also be known to be this small for a perfect fit


class Model(NamedTuple):
    """The objective to second order, in the coefficients that may move."""

    fit: DataFit
    penalty: Penalty
    point: Point
    moving: Array
    watched: Array  # others, which a move must not push past their thresholds
    diagonal: Array  # of the fit's Hessian

    @property
    def least(self) -> Array:
        """The curvature that any direction is taken to have. Less is lost in the columns' rounding."""
        return jnp.finfo(self.diagonal.dtype).eps * self.diagonal

    def fit_times(self, move: Array) -> Array:
        return -jax.jvp(self.fit.correlation, (self.point.image,), (self.fit.image(move),))[1]

    def penalty_times(self, move: Array) -> Array:
        if not getattr(self.penalty, "convex", True):
            return getattr(self.penalty, "l2", 0) * move
        bent = jax.jvp(jax.grad(self.penalty.value), (self.point.coef,), (move,))[1]
        return jnp.where(jnp.isfinite(bent), bent, 0)

    def most_gain(self, violation: Array) -> Array:
        """From these violations, however the columns depend on each other."""
        return jnp.sum(violation**2 / (self.least + getattr(self.penalty, "l2", 0))) / 2


class Descent(NamedTuple):
    """Newton's step, as far as conjugate gradients have found it."""

    move: Array
    pull: Array  # the model's negative gradient after the move
    correlation: Array  # the fit's
    direction: Array
    gained: Array
    n_iter: Array


def descend_model(model: Model, violation: Array, allowed: Array) -> tuple[Descent, Array]:
    """Go on until the gain is known to be more or less than `allowed`. Also gives the most that it can be."""
    scale = model.diagonal + getattr(model.penalty, "l2", 0)

    def undecided(at: Descent) -> Array:
        # Half of what is allowed is kept for the watched coefficients.
        unsure = 2 * model.most_gain(at.pull) > allowed - at.gained
        return unsure & (at.gained < allowed) & (at.n_iter < MOST_STEPS)

    def step(at: Descent) -> Descent:
        by_fit = model.fit_times(at.direction)
        bent = model.moving * (by_fit + model.penalty_times(at.direction) + model.least * at.direction)
        slope = jnp.sum(at.pull**2 / scale)
        curvature = jnp.maximum(jnp.sum(at.direction * bent), jnp.sum(model.least * at.direction**2))
        length = slope / curvature
        pull = at.pull - length * bent
        return Descent(
            move=at.move + length * at.direction,
            pull=pull,
            correlation=at.correlation - length * by_fit,
            direction=pull / scale + jnp.sum(pull**2 / scale) / slope * at.direction,
            gained=at.gained + length * slope / 2,
            n_iter=at.n_iter + 1,
        )

    pull = violation * model.moving
    first = Descent(0 * pull, pull, model.point.correlation, pull / scale, 0 * pull.sum(), jnp.int32(0))
    last = lax.while_loop(undecided, step, first)
    pushed = model.watched * model.penalty.violation(model.point.coef, last.correlation)
    return last, last.gained + model.most_gain(last.pull + pushed)


def unheld(penalty: Penalty, coef: Array, null: Null) -> Array:
    """Where the threshold is zero or lost in rounding, so that the duality gap is only a guess."""
    slight = jnp.sqrt(jnp.finfo(coef.dtype).eps) * null.unit + jnp.zeros_like(coef)
    return (penalty.violation(0 * coef, slight) != 0) | (penalty.violation(0 * coef, -slight) != 0)


def hessian_diagonal(fit: DataFit, point: Point) -> Array:
    """Ones for a user's own design, and for columns that have no effect."""
    diagonal = jnp.ones_like(point.coef) * (fit.diagonal(point.image) if hasattr(fit, "diagonal") else 1)
    return jnp.where(diagonal > 0, diagonal, 1).astype(point.coef.dtype)


def runs_off(fit: DataFit, loss: Loss, point: Point, move: Array, lost: Array) -> Array:
    """Where classes are separated, the objective vanishes but Newton's step stays long.

    Once the objective is `lost` in rounding, each row must be at an optimum of its own.
    """
    by_row = loss.residual(point.image) / diagonal_of(loss, point.image)
    change = jnp.where(lost, jnp.where(jnp.isfinite(by_row), by_row, 1), fit.image(move))
    return moves_far(fit, change, point.image)


def confirm(fit: DataFit, penalty: Penalty, found: Solution, tol: ArrayLike) -> Solution:
    """The same answer, which stays `converged` only if it is within `tol` of the least objective."""
    coef, eps = found.coef, jnp.finfo(found.coef.dtype).eps
    null, point, no_dual = Null.of(fit), Point.at(fit, coef), penalty.vanishes()
    violation, charged = penalty.violation(coef, point.correlation), penalty.value(coef)
    objective, least = point.value + charged, LOST * eps * null.value
    lost = objective <= least
    if not isinstance(loss := loss_of(fit), Squared):  # only a sum of squares keeps its digits there
        objective = jnp.maximum(objective, least)
    allowed, rounding = (tol - eps) * objective, ROUNDING * eps * null.value

    # Where a gap is clear of rounding error, it speaks for all coefficients that a threshold holds.
    # Without a dual, violations do, if they are slight beside the objective.
    slight = jnp.sum(jnp.abs(violation * coef)) + rounding <= jnp.sqrt(tol) * objective
    clear = jnp.where(no_dual, slight, found.gap + rounding <= allowed)
    in_doubt, (lower, upper) = unheld(penalty, coef, null) | ~clear, box(penalty)
    free = ((coef != 0) & (lower < coef) & (coef < upper)) | (violation != 0)
    model = Model(fit, penalty, point, in_doubt & free, in_doubt & ~free, hessian_diagonal(fit, point))
    perfect = lost & (objective <= PERFECT * null.value)
    newton, most = descend_model(model, violation, jnp.where(found.converged & ~perfect, allowed, 0))

    resolved = (tol >= eps) & jnp.where(lost, charged == 0, charged >= 0)
    proven = found.converged & resolved & (perfect | (most <= allowed))
    if isinstance(loss, Convex):
        proven &= ~runs_off(fit, loss, point, newton.move, lost)

    at_most = jnp.where(no_dual | perfect, found.gap, jnp.maximum(clear * found.gap, most + eps * objective))
    at_least = jnp.fmin(newton.gained, objective) / jnp.where(no_dual & (objective > 0), objective, 1)
    gap = jnp.where(proven, at_most, jnp.maximum(found.gap, at_least))
    return found._replace(gap=gap.astype(found.gap.dtype), converged=proven)


def confirm_path(fit: DataFit, penalty: Penalty, lambdas: Array, found: Solution, tol: ArrayLike) -> Solution:
    return jax.vmap(lambda lam, one: confirm(fit, penalty.times(lam), one, tol))(lambdas, found)


def until_proven(
    solve: Callable[[Solution, Array], Solution], check: Callable[[Solution], Solution], blank: Solution
) -> Solution:
    """`solve(last, again)`, and once more if it stopped short of a proof. `blank` is the first `last`."""

    def attempt(loop: tuple[Solution, Array, Array]) -> tuple[Solution, Array, Array]:
        last, again, _ = loop
        found = solve(last, again)
        confirmed = check(found)
        best = jax.tree.map(lambda old, new: jnp.where(last.converged.T, old.T, new.T).T, last, confirmed)
        return best, jnp.bool(True), ~again & jnp.any(found.converged & ~confirmed.converged)

    return lax.while_loop(lambda loop: loop[2], attempt, (blank, jnp.bool(False), jnp.bool(True)))[0]


def certify(fit: DataFit, penalty: Penalty, coef: Array, image: Array, tol: ArrayLike) -> Certificate:
    """Judge `coef`, given its image under `fit`."""
    return _certify(fit, numbered(penalty), coef, image, tol)


@jax.jit
def _certify(fit: DataFit, penalty: Penalty, coef: Array, image: Array, tol: ArrayLike) -> Certificate:
    coef = check_problem(fit, penalty, coef, "coef")
    check_shape("image", image, jax.eval_shape(fit.image, coef).shape, "Pass fit.image(coef).")
    check_numbers(tol=tol)
    first = provisional(fit, penalty, coef, image, tol)
    found = confirm(fit, penalty, Solution(coef, first.gap, first.converged, jnp.int32(0)), tol)
    return Certificate(found.gap, found.converged, found.converged & first.settled)


def duality_gap(fit: DataFit, penalty: Penalty, coef: Array) -> Array:
    """An upper bound on `objective(coef) - objective(optimum)`; see `Certificate`.

    >>> from jaxlasso.core import ElasticNet, Gram
    >>> fit = Gram(xx=jnp.eye(2), xy=jnp.array([3.0, 0.5]), yy=jnp.array(10.0))
    >>> float(duality_gap(fit, ElasticNet(1.0), jnp.array([2.0, 0.0])))
    0.0
    """
    return _duality_gap(fit, numbered(penalty), coef)


@jax.jit
def _duality_gap(fit: DataFit, penalty: Penalty, coef: Array) -> Array:
    coef = check_problem(fit, penalty, coef, "coef")
    return provisional(fit, penalty, coef, fit.image(coef), 0.0).gap
