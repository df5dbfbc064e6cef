"""Where arrays live, and the JAX settings that the engine needs while it runs."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxlasso.compilation import bounded_jit
from jaxlasso.engine.forks import no_jax_after_fork

HOST_PLATFORM = "cpu"
SMALL_JOB = 500_000  # values in X; below this, a GPU spends longer on launches than a CPU on the work
AXIS = "devices"
LEVEL = "xla_backend_optimization_level"

# Programs that communicate must reach all of their devices in one order, whichever thread starts them.
LAUNCH = threading.RLock()


class Placement(NamedTuple):
    """This process's devices for a job, and what is split among them if there are several."""

    devices: tuple[Any, ...]
    on_host: bool  # their memory is NumPy's own, so only the solvers are compiled
    split: Literal["members", "rows", "columns"] = "members"

    @classmethod
    def of(cls, *devices: Any) -> Placement:
        return cls(devices, devices[0].platform == HOST_PLATFORM)

    @property
    def lanes(self) -> int:
        """How many devices take members of their own."""
        return len(self.devices) if self.split == "members" else 1

    def sharding(self, *axes: str | None) -> NamedSharding:
        return NamedSharding(Mesh(np.array(self.devices), (AXIS,)), PartitionSpec(*axes))

    def deal(self, field: Any) -> Any:
        """Send a NumPy array. If its first axis divides evenly, each lane gets its part."""
        if not isinstance(field, np.ndarray):
            return field
        if len(self.devices) == 1:
            return jax.device_put(field, self.devices[0])
        even = self.lanes > 1 and field.ndim > 1 and len(field) % self.lanes == 0
        return jax.device_put(field, self.sharding(AXIS) if even else self.sharding())


_placement: ContextVar[Placement | None] = ContextVar("placement", default=None)


def host() -> Placement:
    """For work in NumPy. If JAX has no CPU backend, its default device runs the compiled solvers."""
    return Placement(((cpu_devices() or jax.local_devices())[0],), on_host=True)


def cpu_devices() -> list[Any]:
    with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
        return jax.local_devices(backend="cpu")
    return []


@cache
def has_float64(device: Any) -> bool:
    """Some accelerators refuse it, and others imitate it with the range of float32."""
    if device.platform in ("cpu", "gpu"):
        return True
    value = np.array([1e300, 1 + 2**-52])
    with suppress(jax.errors.JaxRuntimeError), jax.enable_x64(True):
        return np.array_equal(jax.device_put(value, device), value)
    return False


def default_devices(values: int, members: int) -> list[Any]:
    """The device that the caller has made JAX's default; or else all, but the CPU for a small job.

    A device without float64 is passed over.
    """
    if (named := jax.default_device.value) is not None:
        devices = jax.local_devices(backend=named)[:1] if isinstance(named, str) else [named]
    elif values * max(members / 16, 1) < SMALL_JOB:
        devices = cpu_devices() or jax.local_devices()
    else:
        devices = jax.local_devices()
    if usable := list(filter(has_float64, devices)) or cpu_devices():
        return usable
    raise RuntimeError(
        f"jaxlasso computes in float64, which {devices[0].device_kind} lacks, and JAX has no CPU backend. "
        "Add cpu to JAX_PLATFORMS."
    )


def current_placement() -> Placement:
    return _placement.get() or Placement.of(default_devices(SMALL_JOB, 0)[0])


def on_host() -> bool:
    return current_placement().on_host


@contextmanager
def engine_settings(where: Placement | Literal["cpu"]) -> Iterator[None]:
    """Float64 on these devices, whatever the caller has set; for this thread only, and undone on exit."""
    placement = host() if where == "cpu" else where
    token = _placement.set(placement)
    try:
        with (
            no_jax_after_fork(),
            jax.enable_x64(True),
            jax.set_mesh(None) if len(placement.devices) > 1 else nullcontext(),
            jax.default_device(placement.devices[0]),
            jax.default_matmul_precision("highest"),
            jax.numpy_rank_promotion("allow"),
            jax.numpy_dtype_promotion("standard"),
        ):
            yield
    finally:
        _placement.reset(token)


def to_device(tree: Any) -> Any:
    placement = current_placement()
    return tree if placement.on_host else jax.tree.map(placement.deal, tree)


def to_host(tree: Any) -> Any:
    return tree if on_host() else jax.device_get(tree)


def launch(placement: Placement, program: Callable[..., Any], *arrays: Any, **static: Any) -> Any:
    """Start a compiled program, without waiting for it."""
    if len(placement.devices) == 1:
        return program(*arrays, **static)
    with LAUNCH:
        return program(*jax.tree.map(placement.deal, arrays), **static)


@cache
def quick_compilation(lightly: bool = False) -> dict[str, Any]:
    """XLA fuses the solvers' short sums better than its YNNPACK library, which keeps the products.

    To optimise `lightly` saves a tenth of the compilation, unless the user has chosen a level.
    """
    options: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
    if lightly and LEVEL not in os.environ.get("XLA_FLAGS", ""):
        options[LEVEL] = 2
    try:
        jax.jit(abs, compiler_options=options).lower(1).compile()
    except jax.errors.JaxRuntimeError:  # a later XLA may lack one
        return {}
    return options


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
        placement = current_placement()
        return self.host if placement.on_host else partial(launch, placement, self.compiled)

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        return self.bound()(*arrays, **static)


class where_stored(portable):
    """The same, but in NumPy whenever the first argument is on the host."""

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        return (self.bound() if is_on_device(arrays[0]) else self.host)(*arrays, **static)


def is_on_device(array: Any) -> bool:
    return isinstance(array, jax.Array)


def put(array: Any, index: Any, values: Any) -> Any:
    """`array[index] = values` for a portable function: in place, if that is possible."""
    if not isinstance(array, np.ndarray):
        return array.at[index].set(values)
    array[index] = values
    return array


def by_member(field: Any, like: Any) -> Any:
    """`field` (B, m), with axes between those two so that it broadcasts against `like` (B, ..., m)."""
    return field.reshape(len(field), *[1] * (like.ndim - 2), -1)
