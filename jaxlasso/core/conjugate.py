"""Newton's method with no matrix, at several λ side by side: for many coefficients in use.

Each lane works on one λ. In a round it fixes a face of the penalty, on which that is a quadratic within a
box, takes some projected conjugate-gradient steps there in float32, and then judges the result exactly.
A lane that is done takes the next λ, from where the foremost lane stands. All lanes share each pass over
the design.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Null, Solution
from jaxlasso.core.designs import loss_of
from jaxlasso.core.faces import Place, Rays, Signs, ratio
from jaxlasso.core.groups import Groups
from jaxlasso.core.linalg import in_float32
from jaxlasso.core.losses import is_diagonal
from jaxlasso.core.penalties import ElasticNet
from jaxlasso.core.points import Point, gain_of, is_likelihood, prepared
from jaxlasso.core.products import Products, side_by_side, stacked

LANES = 16
LEAST_STEPS, MOST_STEPS = 4, 16  # in a round
DAMPING = 1e-6  # of the Hessian's diagonal: the rounding error of float32
TINY = 1e-30  # stands for no distance to a wall
TRUST = 1.5  # at first, how far one coefficient may move a likelihood's linear predictor in a round
FAR = 1e3  # times the response's size: how far any coefficient may move at first


class Heading(NamedTuple):
    """What one step hands to the next, also from round to round."""

    move: Array
    bent: Array  # the Hessian times the move
    curvature: Array  # along the move
    length: Array  # a guess at the next step's

    @classmethod
    def at_rest(cls, like: Array) -> Heading:
        return in_float32(cls(jnp.zeros_like(like), jnp.zeros_like(like), jnp.zeros(()), jnp.ones(())))


class Lane(NamedTuple):
    row: Array
    point: Point  # its image serves only the curvature, and is in float32
    heading: Heading
    radius: Array  # how far each coefficient may move in a round
    gap: Array
    converged: Array
    steps: Array


class Job(NamedTuple):
    """What all lanes share."""

    fit: Any
    penalty: ElasticNet | Groups
    rough: Any  # in float32: the fit's `Products`, or a `Gram` itself
    null: Null
    tol: ArrayLike

    def face(self, lambdas: Array, lanes: Lane) -> Signs | Rays:
        penalty = self.penalty.times(lambdas[:, None, None])
        place = map(by_output, (lanes.point.coef, lanes.point.correlation, lanes.radius))
        return Rays(penalty, *place) if isinstance(penalty, Groups) else Signs(penalty, *place)

    def curvature(self, images: Array) -> tuple[Callable[[Array], Array], Array]:
        """The product of each lane's Hessian with its move, and about its diagonal; both in float32."""
        rough, loss = self.rough, getattr(self.fit, "loss", None)
        if loss is None:
            return rough.image, rough.diagonal(images)
        weights = side_by_side(jax.vmap(in_float32(loss).diagonal)(images))
        curve = partial(jnp.multiply, weights) if is_diagonal(loss, images[0]) else coupled(loss, images)

        def times(moves: Array) -> Array:
            return stacked(rough.backward(curve(rough.forward(side_by_side(moves)))), moves)

        return times, stacked(rough.squares(weights), by_output(images))


def coupled(loss: Any, images: Array) -> Callable[[Array], Array]:
    """The Hessians' product with changes side by side, for a loss that ties rows or classes together."""
    exact = loss.weights.dtype
    slope = jax.linearize(jax.vmap(loss.residual), images.astype(exact))[1]
    return lambda changes: side_by_side(in_float32(-slope(stacked(changes, images).astype(exact))))


def by_output(lanes: Array) -> Array:
    """With an axis for the outputs, even if there is only one."""
    return lanes.reshape(len(lanes), -1, lanes.shape[-1])


def aim(diagonal: Array, at: Place, last: Heading) -> Array:
    """One product serves a step: the move is cut to the box first, and its best length is found after."""
    steepest = at.pull / diagonal * jnp.where(at.pull > 0, at.up > 0, at.down < 0)
    conjugate = steepest - ratio(jnp.sum(steepest * last.bent), last.curvature) * last.move
    return jnp.clip(last.length * conjugate, at.down, at.up)


def go(at: Place, last: Heading, move: Array, bent: Array) -> tuple[Place, Heading]:
    curvature = jnp.sum(move * bent)
    best = ratio(jnp.sum(at.pull * move), curvature)

    # From half the best length on, the whole move still descends, and it lands on the walls that cut it.
    room = 1 / jnp.max(jnp.maximum(move / jnp.maximum(at.up, TINY), move / jnp.minimum(at.down, -TINY)))
    length = jnp.where((room <= 1) & (best > 1 / 2), 1, jnp.clip(best, 0, jnp.abs(room)))
    taken, guess = length * move, last.length * jnp.where(best > 0, jnp.clip(best, 1 / 4, 2), 1)
    after = Place(at.change + taken, at.pull - length * bent, at.down - taken, at.up - taken)
    return after, Heading(move, bent, curvature * (best > 0), guess)


def propose(job: Job, lambdas: Array, lanes: Lane, steps: Array) -> tuple[Array, Heading]:
    """For all lanes, coefficients that lower the damped quadratic model on their faces."""
    face, (times, diagonal) = job.face(lambdas, lanes), job.curvature(lanes.point.image)
    diagonal = jnp.abs(diagonal) + DAMPING
    ridge = in_float32(lambdas[:, None, None] * job.penalty.l2 + DAMPING * diagonal)
    scales = face.diagonal(diagonal + ridge)

    def step(_: Array, state: tuple[Place, Heading]) -> tuple[Place, Heading]:
        moves = jax.vmap(aim)(scales, *state)
        changes = face.change_of(moves)
        return jax.vmap(go)(*state, moves, face.bent(moves, times(changes) + ridge * changes))

    end, heading = lax.fori_loop(0, steps, step, (face.start, lanes.heading))
    return face.arrive(end).reshape(lanes.radius.shape), heading


def kept(point: Point) -> Point:
    return point._replace(image=in_float32(point.image))


def judge(
    job: Job, steps: Array, lam: Array, lane: Lane, coef: Array, heading: Heading
) -> tuple[Lane, Array]:
    """The lane after a round of `steps` that led to `coef`, and whether its certificate is settled."""
    penalty, old, new = job.penalty.times(lam), lane.point, Point.at(job.fit, coef)
    proof = new.judged(job.fit, job.null, penalty, job.tol)
    gain, noise = gain_of(penalty, job.null, old, new)
    taken = (gain >= -noise) & jnp.isfinite(gain) & ~jnp.isnan(proof.gap)

    used = jnp.abs(coef - old.coef) / lane.radius
    held_back = (used > 0.99) & (penalty.violation(coef, new.correlation) * (coef - old.coef) > 0)
    wider, narrower = jnp.where(held_back, 4, 1) * lane.radius, jnp.fmax(used.max() / 4, 1e-3) * lane.radius
    moved = Lane(lane.row, kept(new), heading, wider, proof.gap, proof.converged, lane.steps)
    stayed = lane._replace(heading=Heading.at_rest(heading.move), radius=narrower)
    lane = jax.tree.map(partial(jnp.where, taken), moved, stayed)
    return lane._replace(steps=lane.steps + steps), taken & proof.settled


def set_out(job: Job, start: Array, count: int) -> Lane:
    """So many lanes, at the first rows."""
    # A column whose few rows have little curvature would overshoot, and spoil the round for all others.
    trusted = TRUST / job.fit.extent() if is_likelihood(job.fit) else jnp.inf
    radius = jnp.zeros_like(start) + jnp.minimum(trusted, FAR * job.null.unit)
    outputs, p = jnp.atleast_2d(start).shape
    heading = Heading.at_rest(jnp.zeros((outputs + isinstance(job.penalty, Groups), p)))
    point, gap = kept(Point.at(job.fit, start)), jnp.array(jnp.inf, start.dtype)

    def lane(row: Array) -> Lane:
        return Lane(row, point, heading, radius, gap, jnp.bool(False), jnp.int32(0))

    return jax.vmap(lane)(jnp.arange(count, dtype=jnp.int32))


def hand_on(fresh: Lane, lanes: Lane, done: Array) -> Lane:
    """The lanes that are `done` take the next rows, and start where the foremost lane stands."""
    foremost = jax.tree.map(lambda field: field[jnp.argmax(lanes.row)], lanes)

    def one(fresh: Lane, lane: Lane, done: Array, place: Array) -> Lane:
        entering = fresh._replace(row=foremost.row + place, point=foremost.point)
        return jax.tree.map(partial(jnp.where, done), entering, lane)

    return jax.vmap(one)(fresh, lanes, done, jnp.cumsum(done, dtype=jnp.int32))


def conjugate_gradients(
    fit: Any,
    penalty: ElasticNet | Groups,
    lambdas: Array,
    start: Array,
    *,
    tol: ArrayLike,
    max_iter: ArrayLike,
) -> Solution:
    """Minimise `fit + penalty.times(λ)` for each of the falling `lambdas`.

    `fit` is a `Gram`, `Dense`, `Shifted` or `Packed`. Smaller λ are harder, so once `max_iter` steps have
    not sufficed for one, those after it are given up.
    """
    fit, L = prepared(fit), len(lambdas)
    rough = in_float32(fit) if loss_of(fit) is None else Products.of(in_float32(fit))
    job = Job(fit, penalty, rough, Null.of(fit), tol)
    fresh = set_out(job, start, min(LANES, L))

    def one_round(state: tuple[Lane, Array, Solution]) -> tuple[Lane, Array, Solution]:
        lanes, last, found = state
        in_use = jnp.count_nonzero(lanes.point.coef) // len(lanes.row)  # few need few steps
        steps = jnp.minimum(LEAST_STEPS + in_use // 8, jnp.minimum(max_iter, MOST_STEPS)).astype(jnp.int32)
        own = lambdas[jnp.minimum(lanes.row, last)]
        lanes, settled = jax.vmap(partial(judge, job, steps))(own, lanes, *propose(job, own, lanes, steps))
        done = (settled | (lanes.steps >= max_iter)) & (lanes.row <= last)
        answers = Solution(lanes.point.coef, lanes.gap, lanes.converged, lanes.steps)
        rows = jnp.where(done, lanes.row, L)
        found = jax.tree.map(lambda old, new: old.at[rows].set(new, mode="drop"), found, answers)
        last = jnp.min(lanes.row, initial=last, where=done & ~lanes.converged)
        return hand_on(fresh, lanes, done), last, found

    last = jnp.sum(lambdas > lambdas[-1], dtype=jnp.int32)  # repeats of the last λ need no work
    first = fresh, last, Solution.blank(L, start)
    *_, found = lax.while_loop(lambda state: state[0].row.min() <= state[1], one_round, first)
    return jax.tree.map(lambda field: field[jnp.minimum(jnp.arange(L), last)], found)
