"""ISTA and FISTA: proximal gradient steps for any data fit and any penalty."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Certificate, Solution, provisional
from jaxlasso.core.designs import DataFit
from jaxlasso.core.entry import check_problem, numbered
from jaxlasso.core.linalg import in_float32
from jaxlasso.core.penalties import Penalty
from jaxlasso.core.proof import confirm, until_proven
from jaxlasso.core.shapes import check_numbers

STEPS_PER_CHECK = 10  # a fixed run of steps, so that a GPU waits for the host once per run
STEP_GROWTH = 1.05  # sparse moves meet less curvature than the worst case, so try longer steps
MOST_SHRINKAGE = 256  # of a refused step; a curvature that overflows would make it zero
EXTRA_STEPS = 100  # for an answer that is not yet proven, besides as many again as it has had
LARGE_DESIGN = 2**16  # values; from here on the product is most of a step


class State(NamedTuple):
    coef: Array
    image: Array
    velocity: Array  # the last change of coef
    velocity_image: Array
    t: Array  # Nesterov's sequence; 1 means no momentum
    step: Array
    n_iter: Array


class History(NamedTuple):
    """Entry k of the first three describes the iterate after k steps, counting refused ones."""

    objective: Array
    gap: Array
    support_size: Array
    coef: Array  # the last iterate


def at_rest(fit: DataFit, coef: Array, step: ArrayLike, momentum: bool, adaptive: bool) -> State:
    """Beck and Teboulle's t is 1 after the first step, so their second has no momentum either."""
    image, one = fit.image(coef), jnp.ones((), coef.dtype)
    t = 0 * one if momentum and not adaptive else one
    return State(coef, image, 0 * coef, 0 * image, t, one * step, jnp.int32(0))


def next_t(t: Array) -> Array:
    """The next term of Nesterov's sequence."""
    return (1 + jnp.sqrt(1 + 4 * t**2)) / 2


def advance(
    fit: DataFit,
    penalty: Penalty,
    image_of: Callable[[Array], Array],
    max_iter: ArrayLike,
    momentum: bool,
    adaptive: bool,
    state: State,
) -> State:
    """Try one step. If the curvature along it is too high for its length, stay and shorten it."""
    t = next_t(state.t) if momentum else state.t
    carry = (state.t - 1) / t
    image = state.image + carry * state.velocity_image
    point = state.coef + carry * state.velocity
    coef = penalty.prox(point + state.step * fit.correlation(image), state.step)

    # The image of the change, unlike a difference of images, stays accurate as the change vanishes.
    velocity = coef - state.coef
    velocity_image = image_of(velocity)
    move = velocity - carry * state.velocity
    length = jnp.sum(move**2)
    curvature = 2 * fit.excess(image, move, velocity_image - carry * state.velocity_image)
    safe = state.step * curvature <= length * (1 + jnp.sqrt(jnp.finfo(coef.dtype).eps))
    safe = (safe & jnp.isfinite(curvature)) | (length == 0)

    step = state.step
    if adaptive:
        t = jnp.where(jnp.sum(move * velocity) < 0, 1, t)  # momentum points uphill: restart
        step = jnp.where(curvature > 0, jnp.minimum(step * STEP_GROWTH, length / curvature), step)
    running = state.n_iter < max_iter
    taken = State(coef, state.image + velocity_image, velocity, velocity_image, t, step, state.n_iter + 1)
    shorter = jnp.maximum(jnp.fmin(state.step / 2, length / curvature), state.step / MOST_SHRINKAGE)
    refused = state._replace(step=shorter, n_iter=state.n_iter + running)
    return jax.tree.map(partial(jnp.where, safe & running), taken, refused)


def cheap_image(fit: DataFit) -> Callable[[Array], Array]:
    """`fit.image` for the change that one step makes; in float32 if the design is large.

    The error is then small beside the change itself, and every check starts again from an exact image.
    """
    if max(jnp.size(field) for field in jax.tree.leaves(fit)) < LARGE_DESIGN:
        return fit.image
    single = in_float32(fit)
    return lambda change: single.image(change.astype(jnp.float32)).astype(change.dtype)


def checked(fit: DataFit, penalty: Penalty, tol: ArrayLike, state: State) -> tuple[State, Certificate]:
    """The state with an exact image, and its certificate."""
    image = fit.image(state.coef)
    return state._replace(image=image), provisional(fit, penalty, state.coef, image, tol)


def descend(
    fit: DataFit,
    penalty: Penalty,
    start: Array,
    *,
    tol: ArrayLike,
    max_iter: ArrayLike,
    step: ArrayLike = 1.0,
    momentum: bool = True,
    adaptive: bool = True,
    tireless: Array | bool = False,
) -> Solution:
    """Run steps until the provisional certificate holds; if `tireless`, all `max_iter` of them."""

    def unfinished(loop: tuple[State, Certificate]) -> Array:
        state, proof = loop
        return (~proof.settled | tireless) & ~jnp.isnan(proof.gap) & (state.n_iter < max_iter)

    try_step = partial(advance, fit, penalty, cheap_image(fit), max_iter, momentum, adaptive)

    def run(loop: tuple[State, Certificate]) -> tuple[State, Certificate]:
        state = lax.fori_loop(0, STEPS_PER_CHECK, lambda _, state: try_step(state), loop[0])
        return checked(fit, penalty, tol, state)

    state, no = at_rest(fit, start, step, momentum, adaptive), jnp.bool(False)
    state, proof = lax.while_loop(unfinished, run, (state, Certificate(jnp.ones_like(state.t), no, no)))
    return Solution(state.coef, proof.gap, proof.converged, state.n_iter)


@partial(jax.jit, static_argnames=("momentum", "adaptive"))
def proven_descent(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None,
    tol: ArrayLike,
    max_iter: ArrayLike,
    step: ArrayLike,
    momentum: bool,
    adaptive: bool,
) -> Solution:
    coef = check_problem(fit, penalty, start)
    check_numbers(tol=tol, max_iter=max_iter, step=step)
    run = partial(descend, fit, penalty, tol=tol, step=step, momentum=momentum, adaptive=adaptive)

    def solve(last: Solution, again: Array) -> Solution:
        most = jnp.where(again, jnp.minimum(max_iter - last.n_iter, last.n_iter + EXTRA_STEPS), max_iter)
        found = run(last.coef, max_iter=most, tireless=again)
        return found._replace(n_iter=last.n_iter + found.n_iter)

    first = Solution(coef, jnp.array(jnp.inf, coef.dtype), jnp.bool(False), jnp.int32(0))
    return until_proven(solve, partial(confirm, fit, penalty, tol=tol), first)


@partial(jax.jit, static_argnames=("n_steps", "momentum", "adaptive"))
def record(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None,
    n_steps: int,
    step: ArrayLike,
    momentum: bool,
    adaptive: bool,
) -> History:
    """Run `n_steps` steps, with a check before each and after the last."""
    coef = check_problem(fit, penalty, start)
    check_numbers(step=step)
    try_step = partial(advance, fit, penalty, cheap_image(fit), n_steps, momentum, adaptive)

    def note(state: State, _: None) -> tuple[State, tuple[Array, Array, Array]]:
        state, proof = checked(fit, penalty, 0.0, state)
        objective = fit.value(state.coef, state.image) + penalty.value(state.coef)
        return try_step(state), (objective, proof.gap, jnp.count_nonzero(state.coef))

    state, notes = lax.scan(note, at_rest(fit, coef, step, momentum, adaptive), length=n_steps + 1)
    return History(*notes, state.coef)


def ista(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None = None,
    *,
    tol: ArrayLike = 1e-6,
    max_iter: ArrayLike = 10_000,
    step: ArrayLike = 1.0,
) -> Solution:
    """Minimise `fit + penalty` by proximal gradient steps.

    `step` is a first guess, which backtracking shortens until it is safe. With `step = 1 / L`, the
    objective after k steps is within `L ||start - optimum||² / (2 k)` of its minimum.
    """
    return proven_descent(fit, numbered(penalty), start, tol, max_iter, step, momentum=False, adaptive=False)


def fista(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None = None,
    *,
    tol: ArrayLike = 1e-6,
    max_iter: ArrayLike = 10_000,
    step: ArrayLike = 1.0,
    restart: bool = True,
) -> Solution:
    """Minimise `fit + penalty` by accelerated proximal gradient steps.

    Every step is checked against the curvature that it meets, so each problem of a vmapped batch
    finds its own safe length. With `restart`, momentum is dropped when it points uphill, and the
    step may grow again. Without, this is Beck and Teboulle's method: with `step = 1 / L`, the
    objective after k steps is within `2 L ||start - optimum||² / (k + 1)²` of its minimum.

    >>> from jaxlasso.core import ElasticNet, Gram
    >>> fit = Gram(xx=jnp.eye(2), xy=jnp.array([3.0, 0.5]), yy=jnp.array(10.0))
    >>> jax.vmap(lambda lam: fista(fit, ElasticNet(lam)).coef)(jnp.array([1.0, 0.25])).tolist()
    [[2.0, 0.0], [2.75, 0.25]]
    """
    return proven_descent(fit, numbered(penalty), start, tol, max_iter, step, momentum=True, adaptive=restart)


def ista_history(
    fit: DataFit, penalty: Penalty, start: Array | None = None, *, n_steps: int, step: ArrayLike = 1.0
) -> History:
    """The first `n_steps` steps of `ista`, whether or not it would have stopped.

    >>> from jaxlasso.core import ElasticNet, Gram
    >>> fit = Gram(xx=jnp.eye(2), xy=jnp.array([3.0, 0.5]), yy=jnp.array(10.0))
    >>> ista_history(fit, ElasticNet(1.0), n_steps=2, step=0.5).objective.tolist()
    [5.0, 3.5, 3.125]
    """
    return record(fit, numbered(penalty), start, n_steps, step, momentum=False, adaptive=False)


def fista_history(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None = None,
    *,
    n_steps: int,
    step: ArrayLike = 1.0,
    restart: bool = True,
) -> History:
    """The first `n_steps` steps of `fista`, whether or not it would have stopped."""
    return record(fit, numbered(penalty), start, n_steps, step, momentum=True, adaptive=restart)
