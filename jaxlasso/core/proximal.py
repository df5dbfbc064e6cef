"""ISTA and FISTA: proximal gradient steps for any data fit and any penalty."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Certificate, Solution, certify
from jaxlasso.core.designs import DataFit
from jaxlasso.core.penalties import Penalty

STEPS_PER_CHECK = 10  # a fixed run of steps, so that a GPU waits for the host once per run
STEP_GROWTH = 1.05  # sparse moves meet less curvature than the worst case, so try longer steps
LARGE_DESIGN = 2**16  # values; from here on the product is most of a step


class State(NamedTuple):
    coef: Array
    image: Array
    velocity: Array  # the last change of coef
    velocity_image: Array
    t: Array  # Nesterov's sequence; 1 means no momentum
    step: Array
    n_iter: Array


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
    t = (1 + jnp.sqrt(1 + 4 * state.t**2)) / 2 if momentum else state.t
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
    safe |= length == 0

    step = state.step
    if adaptive:
        t = jnp.where(jnp.sum(move * velocity) < 0, 1, t)  # momentum points uphill: restart
        step = jnp.where(curvature > 0, jnp.minimum(step * STEP_GROWTH, length / curvature), step)
    running = state.n_iter < max_iter
    taken = State(coef, state.image + velocity_image, velocity, velocity_image, t, step, state.n_iter + 1)
    refused = state._replace(step=jnp.fmin(state.step / 2, length / curvature), n_iter=state.n_iter + running)
    return jax.tree.map(partial(jnp.where, safe & running), taken, refused)


def cheap_image(fit: DataFit) -> Callable[[Array], Array]:
    """`fit.image` for the change that one step makes; in float32 if the design is large.

    The error is then small beside the change itself, and every check starts again from an exact image.
    """
    if max(jnp.size(field) for field in jax.tree.leaves(fit)) < LARGE_DESIGN:
        return fit.image
    single = jax.tree.map(lambda field: jnp.asarray(field, jnp.float32), fit)
    return lambda change: single.image(change.astype(jnp.float32)).astype(change.dtype)


def descend(
    fit: DataFit,
    penalty: Penalty,
    start: Array | None,
    tol: ArrayLike,
    max_iter: ArrayLike,
    step: ArrayLike,
    momentum: bool,
    adaptive: bool,
) -> Solution:
    """Run steps until the certificate holds."""
    coef = fit.zeros() if start is None else start

    def checked(state: State) -> tuple[State, Certificate]:
        image = fit.image(state.coef)
        return state._replace(image=image), certify(fit, penalty, state.coef, image, tol)

    def unfinished(loop: tuple[State, Certificate]) -> Array:
        state, proof = loop
        return ~proof.settled & ~jnp.isnan(proof.gap) & (state.n_iter < max_iter)

    try_step = partial(advance, fit, penalty, cheap_image(fit), max_iter, momentum, adaptive)

    def run(loop: tuple[State, Certificate]) -> tuple[State, Certificate]:
        return checked(lax.fori_loop(0, STEPS_PER_CHECK, lambda _, state: try_step(state), loop[0]))

    image, one, no = fit.image(coef), jnp.ones((), coef.dtype), jnp.bool(False)
    state = State(coef, image, 0 * coef, 0 * image, one, one * step, jnp.int32(0))
    state, proof = lax.while_loop(unfinished, run, (state, Certificate(one, no, no)))
    return Solution(state.coef, proof.gap, proof.converged, state.n_iter)


@jax.jit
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
    return descend(fit, penalty, start, tol, max_iter, step, momentum=False, adaptive=False)


@partial(jax.jit, static_argnames="restart")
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
    return descend(fit, penalty, start, tol, max_iter, step, momentum=True, adaptive=restart)
