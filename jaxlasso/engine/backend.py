"""Where arrays live, and the JAX settings that the engine needs while it runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

HOST_PLATFORM = "cpu"
SMALL_JOB = 500_000  # values in X; below this, a GPU spends longer on launches than a CPU on the work


def current_device() -> Any:
    """JAX's default device, which `jax.default_device` changes."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def choose_device(values: int, members: int) -> Any:
    """JAX's default device, but the CPU for a small job, unless the caller has named a device."""
    if jax.default_device.value is None and values * max(members / 16, 1) < SMALL_JOB:
        with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
            return jax.local_devices(backend="cpu")[0]
    return current_device()


def on_host() -> bool:
    """Whether the device's memory is NumPy's own."""
    return current_device().platform == HOST_PLATFORM


@contextmanager
def engine_settings(device: Any) -> Iterator[None]:
    """Float64 on `device`, whatever the caller has set; for this thread only, and undone on exit."""
    with (
        jax.enable_x64(True),
        jax.default_device(device),
        jax.default_matmul_precision("highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


def to_device(array: Any) -> Any:
    return array if on_host() else jax.device_put(array)


@cache
def quick_compilation() -> dict[str, bool]:
    """XLA's older CPU emitters, where it still has them, compile the solvers in 60% of the time."""
    options = {"xla_cpu_use_fusion_emitters": False}
    try:
        jax.jit(abs, compiler_options=options).lower(1).compile()
    except jax.errors.JaxRuntimeError:
        return {}
    return options


class portable:
    """A decorator: run `function(xp, *arrays)` in NumPy on the host, and jit-compiled on an accelerator.

    This is for passes over X. In NumPy they need no compilation for each new shape of the data, and
    a Gram matrix costs half as much. Augmented assignment then works in place.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.host, self.compiled = partial(function, np), jax.jit(partial(function, jnp))

    def bound(self) -> Callable[..., Any]:
        """The form for this thread's device, which another thread may then call."""
        return self.host if on_host() else self.compiled

    def __call__(self, *arrays: Any) -> Any:
        return self.bound()(*arrays)
