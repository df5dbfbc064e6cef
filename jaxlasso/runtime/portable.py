"""Write a pass over the data once, for NumPy on the host and for JAX on an accelerator."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import Runtime, current_runtime, on_host

# Programs that communicate must reach all of their devices in one order, whichever thread starts them.
LAUNCH = threading.RLock()


def to_device(tree: Any) -> Any:
    runtime = current_runtime()
    return tree if runtime.on_host else jax.tree.map(runtime.deal, tree)


def to_host(tree: Any) -> Any:
    return tree if on_host() else jax.device_get(tree)


def launch(runtime: Runtime, program: Callable[..., Any], *arrays: Any, **static: Any) -> Any:
    """Start a compiled program, without waiting for it."""
    if len(runtime.devices) == 1:
        return program(*arrays, **static)
    with LAUNCH:
        return program(*jax.tree.map(runtime.deal, arrays), **static)


class portable:
    """A decorator: run `function(xp, *arrays, **static)` in NumPy on the host, and compiled elsewhere.

    This is for passes over X. In NumPy they need no compilation for each new shape of the data, and
    a Gram matrix costs half as much. Augmented assignment then works in place.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.host = partial(function, np)
        self.compiled = bounded_jit(partial(function, jnp))

    def bound(self) -> Callable[..., Any]:
        """The form for this thread's devices, which another thread may then call."""
        runtime = current_runtime()
        return self.host if runtime.on_host else partial(launch, runtime, self.compiled)

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        return self.bound()(*arrays, **static)


class where_stored(portable):
    """The same, but in NumPy whenever the first argument is on the host."""

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        return (self.bound() if is_on_device(arrays[0]) else self.host)(*arrays, **static)


def is_on_device(array: Any) -> bool:
    return not isinstance(array, np.ndarray) and isinstance(array, jax.Array)  # the second test is slow


def put(array: Any, index: Any, values: Any) -> Any:
    """`array[index] = values` for a portable function: in place, if that is possible."""
    if not isinstance(array, np.ndarray):
        return array.at[index].set(values)
    array[index] = values
    return array


def over_slabs(xp: Any, add: Callable[[Any, Any], Any], total: Any, length: int, step: int) -> Any:
    """`total = add(total, part)` in a portable function, for each `part` of `step` among `length` places.

    A device needs a loop of its own. Given the slabs one by one, XLA would hold them all at once.
    """
    in_loop = 0 if xp is np else length // step
    if in_loop:
        total = jax.lax.fori_loop(0, in_loop, lambda i, total: add(total, jax.ds(i * step, step)), total)
    for start in range(in_loop * step, length, step):
        total = add(total, slice(start, start + step))
    return total


def by_member(field: Any, like: Any) -> Any:
    """`field` (B, m), with axes between those two so that it broadcasts against `like` (B, ..., m)."""
    return field.reshape(len(field), *[1] * (like.ndim - 2), -1)


def over_members(function: Callable[..., Any], *batch: Any) -> Any:
    """`function` of each member's part of `batch`, under `jit`."""
    axes = jax.tree.map(lambda field: None if len(field) == 1 else 0, batch)
    unstacked = jax.tree.map(lambda field: field[0] if len(field) == 1 else field, batch)
    if jax.tree.leaves(axes):
        return jax.vmap(function, axes)(*unstacked)
    # A vmapped loop masks all of its state on every turn, which a batch of one can do without.
    return jax.tree.map(lambda field: field[None], function(*unstacked))
