"""Newton's method with no matrix, at several λ side by side: for many coefficients in use.

Each lane works on one λ. In a round it fixes the signs of its coefficients, which makes the elastic net
a quadratic within a box, takes some projected conjugate-gradient steps on that in float32, and then judges
the result exactly. A lane that is done takes the next λ, from where the foremost lane stands. All lanes
share each pass over the design.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Null, Solution
from jaxlasso.core.designs import Gram
from jaxlasso.core.linalg import in_float32
from jaxlasso.core.losses import curvature_of
from jaxlasso.core.penalties import ElasticNet
from jaxlasso.core.points import Point, gain_of, is_likelihood, prepared

LANES = 16
LEAST_STEPS, MOST_STEPS = 4, 16  # in a round
DAMPING = 1e-6  # of the Hessian's diagonal: the rounding error of float32
TRUST = 1.5  # at first, how far one coefficient may move a likelihood's linear predictor in a round


class Place(NamedTuple):
    """Where a round's steps have got to, within their box."""

    change: Array
    pull: Array  # the quadratic's negative gradient
    down: Array  # the moves that would reach the walls
    up: Array


class Heading(NamedTuple):
    """What one step hands to the next, also from round to round."""

    move: Array
    bent: Array  # the Hessian times the move
    curvature: Array  # along the move
    length: Array  # a guess at the next step's


class Lane(NamedTuple):
    row: Array
    point: Point
    heading: Heading
    radius: Array  # how far each coefficient may move in a round
    gap: Array
    converged: Array
    steps: Array


class Job(NamedTuple):
    """What all lanes share."""

    fit: Any
    rough: Any  # the fit in float32
    null: Null
    tol: ArrayLike

    def curvature(self, image: Array) -> tuple[Callable[[Array], Array], Array]:
        """The product with the fit's Hessian, and about its diagonal; both in float32."""
        rough = self.rough
        if isinstance(rough, Gram):
            return rough.image, jnp.diag(rough.xx)
        loss = self.fit.loss
        curve, diagonal = curvature_of(loss, image, jnp.float32), in_float32(loss.diagonal(image))
        return lambda move: rough.transposed(curve(rough.image(move))), rough.squares(diagonal)


def ratio(above: Array, below: Array) -> Array:
    return jnp.where(below > 0, above / below, 0)


def step(times: Callable[[Array], Array], diagonal: Array, at: Place, last: Heading) -> tuple[Place, Heading]:
    """One product for one step: the move is cut to the box first, and its best length is found after."""
    steepest = at.pull / diagonal * jnp.where(at.pull > 0, at.up > 0, at.down < 0)
    conjugate = steepest - ratio(jnp.vdot(steepest, last.bent), last.curvature) * last.move
    move = jnp.clip(last.length * conjugate, at.down, at.up)
    bent = times(move)
    curvature = jnp.vdot(move, bent)
    best = ratio(jnp.vdot(at.pull, move), curvature)

    # From half the best length on, the whole move still descends, and it lands on the walls that cut it.
    room = jnp.min(jnp.where(move == 0, jnp.inf, jnp.where(move > 0, at.up, at.down) / move))
    length = jnp.where((room <= 1) & (best > 1 / 2), 1, jnp.clip(best, 0, room))
    taken, guess = length * move, last.length * jnp.where(best > 0, jnp.clip(best, 1 / 4, 2), 1)
    after = Place(at.change + taken, at.pull - length * bent, at.down - taken, at.up - taken)
    return after, Heading(move, bent, curvature * (best > 0), guess)


def propose(job: Job, penalty: ElasticNet, lane: Lane, steps: Array) -> tuple[Array, Heading]:
    """Coefficients that lower the damped quadratic model, and in which no penalised one changes sign."""
    coef = lane.point.coef
    pull = lane.point.correlation - penalty.l2 * coef
    sign = jnp.sign(jnp.where(coef == 0, pull, coef))
    kinked = jnp.greater(penalty.l1, 0)
    lower = jnp.maximum(jnp.where(kinked & (sign >= 0), 0, penalty.lower), coef - lane.radius)
    upper = jnp.minimum(jnp.where(kinked & (sign <= 0), 0, penalty.upper), coef + lane.radius)

    times, diagonal = job.curvature(lane.point.image)
    diagonal = jnp.abs(diagonal) + DAMPING
    ridge = in_float32(penalty.l2 + DAMPING * diagonal)
    damped = partial(step, lambda move: times(move) + ridge * move, diagonal + ridge)
    first = in_float32(Place(0 * coef, pull - penalty.l1 * sign, lower - coef, upper - coef))
    end, heading = lax.fori_loop(0, steps, lambda _, state: damped(*state), (first, lane.heading))
    moved = jnp.where(end.down >= 0, lower, jnp.where(end.up <= 0, upper, coef + end.change))
    return jnp.clip(moved, lower, upper), heading


def improve(job: Job, steps: Array, penalty: ElasticNet, lane: Lane) -> tuple[Lane, Array]:
    """The lane after a round of `steps`, and whether its certificate is settled."""
    coef, heading = propose(job, penalty, lane, steps)
    old, new = lane.point, Point.at(job.fit, coef)
    proof, (gain, noise) = (
        new.judged(job.fit, job.null, penalty, job.tol),
        gain_of(penalty, job.null, old, new),
    )
    taken = (gain >= -noise) & jnp.isfinite(gain) & ~jnp.isnan(proof.gap)

    used = jnp.abs(coef - old.coef) / lane.radius
    held_back = (used > 0.99) & (penalty.violation(coef, new.correlation) * (coef - old.coef) > 0)
    wider, narrower = jnp.where(held_back, 4, 1) * lane.radius, jnp.fmax(used.max() / 4, 1e-3) * lane.radius
    moved = Lane(lane.row, new, heading, wider, proof.gap, proof.converged, lane.steps)
    lane = jax.tree.map(
        partial(jnp.where, taken), moved, lane._replace(heading=at_rest(coef), radius=narrower)
    )
    return lane._replace(steps=lane.steps + steps), taken & proof.settled


def at_rest(coef: Array) -> Heading:
    return in_float32(Heading(0 * coef, 0 * coef, jnp.zeros(()), jnp.ones(())))


def enter(radius: Array, point: Point, row: Array) -> Lane:
    gap = jnp.full_like(point.value, jnp.inf)
    return Lane(row, point, at_rest(point.coef), radius, gap, jnp.bool(False), jnp.int32(0))


def hand_on(radius: Array, lanes: Lane, done: Array) -> Lane:
    """The lanes that are `done` take the next rows, and start where the foremost lane stands."""
    foremost = jax.tree.map(lambda field: field[jnp.argmax(lanes.row)], lanes)

    def one(lane: Lane, done: Array, place: Array) -> Lane:
        return jax.tree.map(
            partial(jnp.where, done), enter(radius, foremost.point, foremost.row + place), lane
        )

    return jax.vmap(one)(lanes, done, jnp.cumsum(done, dtype=jnp.int32))


def conjugate_gradients(
    fit: Any, penalty: ElasticNet, lambdas: Array, start: Array, *, tol: ArrayLike, max_iter: ArrayLike
) -> Solution:
    """Minimise `fit + penalty.times(λ)` for each of the falling `lambdas`.

    `fit` is a `Gram`, `Dense` or `Packed`. Smaller λ are harder, so once `max_iter` steps have not
    sufficed for one, those after it are given up.
    """
    fit, L = prepared(fit), len(lambdas)
    job = Job(fit, in_float32(fit), Null.of(fit), tol)
    # A column whose few rows have little curvature would overshoot, and spoil the round for all others.
    radius = jnp.zeros_like(start) + (TRUST / fit.extent() if is_likelihood(fit) else jnp.inf)

    def one_round(state: tuple[Lane, Array, Solution]) -> tuple[Lane, Array, Solution]:
        lanes, last, found = state
        in_use = jnp.count_nonzero(lanes.point.coef) // len(lanes.row)  # few need few steps
        steps = jnp.minimum(LEAST_STEPS + in_use // 8, jnp.minimum(max_iter, MOST_STEPS)).astype(jnp.int32)
        lanes, settled = jax.vmap(lambda lam, lane: improve(job, steps, penalty.times(lam), lane))(
            lambdas[jnp.minimum(lanes.row, last)], lanes
        )
        done = (settled | (lanes.steps >= max_iter)) & (lanes.row <= last)
        answers = Solution(lanes.point.coef, lanes.gap, lanes.converged, lanes.steps)
        rows = jnp.where(done, lanes.row, L)
        found = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), found, answers)
        last = jnp.min(lanes.row, initial=last, where=done & ~lanes.converged)
        return hand_on(radius, lanes, done), last, found

    last = jnp.sum(
        lambdas > lambdas[-1], dtype=jnp.int32
    )  # repeats of the last λ, as in padding, need no work
    lanes = jax.vmap(partial(enter, radius, Point.at(fit, start)))(jnp.arange(min(LANES, L), dtype=jnp.int32))
    first = lanes, last, Solution.blank(L, start)
    *_, found = lax.while_loop(lambda state: state[0].row.min() <= state[1], one_round, first)
    return jax.tree.map(lambda field: field[jnp.minimum(jnp.arange(L), last)], found)
