"""Proximal methods as optax gradient transformations, for parameters in any pytree.

Differentiate the smooth loss alone: the penalty acts through its `prox`. A `penalty` argument is one
penalty for every leaf, or a prefix of the parameters' tree with a penalty or None at each end.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxlasso.core.proximal import next_t
from jaxlasso.core.shapes import check_numbers, check_shape, shape_of

__all__ = ["Constraint", "FistaState", "ProxState", "fista", "prox", "proximal_gradient"]


class Constraint(NamedTuple):
    """A projection as a penalty: it holds each leaf, by itself, within a set.

    >>> ball = Constraint(optax.projections.projection_l1_ball)
    >>> ball.prox(jnp.array([3.0, 1.0]), step=0.1).tolist()
    [1.0, 0.0]
    """

    project: Callable[[Array], Array]

    def prox(self, z: Array, step: ArrayLike) -> Array:
        return self.project(z)


class ProxState(NamedTuple):
    n_iter: Array


class FistaState(NamedTuple):
    iterate: optax.Params  # the last output of the prox
    t: Array  # Nesterov's sequence; 0 before the first step, and 1 means no momentum
    inner: optax.OptState


def _required(params: optax.Params | None) -> optax.Params:
    if params is None:
        raise ValueError("A proximal step needs the parameters: call update(grads, state, params).")
    return params


def _check_update(path: Any, param: Array, update: Array) -> None:
    name = f"The update of params{jax.tree_util.keystr(path)}"
    check_shape(name, update, shape_of(param), "Pass the gradient with respect to these parameters.")


def _shrink(penalty: Any, tree: optax.Params, step: ArrayLike) -> optax.Params:
    def shrink(penalty: Any, z: Array) -> Array:
        found = penalty.prox(z, step)
        check_shape("What the penalty's prox returns", found, z.shape, "It must keep each parameter's shape.")
        return found.astype(z.dtype)

    def branch(penalty: Any, leaves: optax.Params) -> optax.Params:
        if penalty is None:
            return leaves
        if not hasattr(penalty, "prox"):
            raise TypeError(f"A penalty needs a prox method, but got {penalty!r}. Use core.ElasticNet(lam).")
        return jax.tree.map(partial(shrink, penalty), leaves)

    return jax.tree.map(branch, penalty, tree, is_leaf=lambda node: node is None or hasattr(node, "prox"))


def prox(learning_rate: optax.ScalarOrSchedule, penalty: Any) -> optax.GradientTransformation:
    """Change updates so that they lead to `penalty.prox(params + updates, learning_rate)`.

    It goes last in a chain, with the learning rate of the optimiser before it. Zeros are exact after
    `optax.apply_updates`, since `x + (0 - x)` is.

    >>> from jaxlasso.core import ElasticNet
    >>> optimiser = optax.chain(optax.adam(0.1), prox(0.1, {"w": ElasticNet(0.5), "b": None}))
    >>> params = {"w": jnp.array([1.0, 0.125]), "b": jnp.array(0.125)}
    >>> updates, _ = optimiser.update(params, optimiser.init(params), params)
    >>> jax.tree.map(lambda leaf: (leaf == 0).tolist(), optax.apply_updates(params, updates))
    {'b': False, 'w': [False, True]}
    """

    def init(params: optax.Params) -> ProxState:
        return ProxState(jnp.zeros((), jnp.int32))

    def update(
        updates: optax.Updates, state: ProxState, params: optax.Params | None = None
    ) -> tuple[optax.Updates, ProxState]:
        step = learning_rate(state.n_iter) if callable(learning_rate) else learning_rate
        check_numbers(learning_rate=step)
        jax.tree.map_with_path(_check_update, _required(params), updates)
        target = _shrink(penalty, optax.apply_updates(params, updates), step)
        return optax.tree.sub(target, params), ProxState(optax.safe_increment(state.n_iter))

    return optax.GradientTransformation(init, update)


def proximal_gradient(learning_rate: optax.ScalarOrSchedule, penalty: Any) -> optax.GradientTransformation:
    """ISTA: go to `penalty.prox(params - learning_rate * grads, learning_rate)`.

    On a convex loss whose gradient has Lipschitz constant L, it converges if `learning_rate < 2 / L`.

    >>> from jaxlasso.core import ElasticNet
    >>> optimiser, params = proximal_gradient(1.0, ElasticNet(1.0)), jnp.ones(2)
    >>> updates, _ = optimiser.update(params - jnp.array([3.0, 0.5]), optimiser.init(params), params)
    >>> optax.apply_updates(params, updates).tolist()
    [2.0, 0.0]
    """
    return optax.chain(optax.scale_by_learning_rate(learning_rate), prox(learning_rate, penalty))


def fista(
    learning_rate: optax.ScalarOrSchedule, penalty: Any, *, restart: bool = True
) -> optax.GradientTransformation:
    """`proximal_gradient` with Nesterov's momentum, for exact gradients and `learning_rate <= 1 / L`.

    optax takes gradients at the parameters, so these are FISTA's extrapolated point. One is exactly zero
    once the prox has made it so twice running, but it may overshoot a bound on the way. The prox's own
    output is `optax.tree.get(state, "iterate")`. With `restart`, momentum is dropped when it points uphill.

    >>> from jaxlasso.core import ElasticNet
    >>> optimiser, params = fista(1.0, ElasticNet(1.0)), jnp.zeros(2)
    >>> updates, state = optimiser.update(params - jnp.array([3.0, 0.5]), optimiser.init(params), params)
    >>> optax.tree.get(state, "iterate").tolist()
    [2.0, 0.0]
    """
    plain = proximal_gradient(learning_rate, penalty)

    def init(params: optax.Params) -> FistaState:
        return FistaState(jax.tree.map(jnp.array, params), jnp.zeros((), float), plain.init(params))

    def update(
        updates: optax.Updates, state: FistaState, params: optax.Params | None = None
    ) -> tuple[optax.Updates, FistaState]:
        move, inner = plain.update(updates, state.inner, params)
        iterate = optax.apply_updates(params, move)
        velocity = optax.tree.sub(iterate, state.iterate)
        slope = optax.tree.sum(optax.tree.mul(move, velocity))
        t = jnp.where(restart & (slope < 0), 1, next_t(state.t))
        carry = (t - 1) / next_t(t)
        point = jax.tree.map(lambda x, v: x + carry.astype(v.dtype) * v, iterate, velocity)
        return optax.tree.sub(point, params), FistaState(iterate, t, inner)

    return optax.GradientTransformation(init, update)
