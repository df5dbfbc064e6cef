"""Where arrays live, and the JAX settings that the engine needs while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from itertools import filterfalse
from typing import Literal, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxlasso.arrays import Tensor
from jaxlasso.runtime.forks import no_jax_after_fork

HOST_PLATFORM = "cpu"
AXIS = "devices"


class Runtime(NamedTuple):
    """This process's devices for a job, and what is split among them if there are several."""

    devices: tuple[jax.Device, ...]
    on_host: bool  # their memory is NumPy's own, so only the solvers are compiled
    split: Literal["members", "rows", "columns"] = "members"

    @classmethod
    def of(cls, *devices: jax.Device) -> Runtime:
        return cls(devices, devices[0].platform == HOST_PLATFORM)

    @property
    def lanes(self) -> int:
        """How many devices take members of their own."""
        return len(self.devices) if self.split == "members" else 1

    @property
    def name(self) -> str:
        """Such as "cpu", or "NVIDIA H100 × 2"."""
        return self.devices[0].device_kind + f" × {len(self.devices)}" * (len(self.devices) > 1)

    def sharding(self, *axes: str | None) -> NamedSharding:
        return NamedSharding(Mesh(np.array(self.devices), (AXIS,)), PartitionSpec(*axes))

    def deal(self, field: Tensor) -> Tensor:
        """Send a NumPy array. If its first axis divides evenly, each lane gets its part."""
        if not isinstance(field, np.ndarray):
            return field
        if len(self.devices) == 1:
            return jax.device_put(field, self.devices[0])
        even = self.lanes > 1 and field.ndim > 1 and len(field) % self.lanes == 0
        return jax.device_put(field, self.sharding(AXIS) if even else self.sharding())


_runtime: ContextVar[Runtime | None] = ContextVar("runtime", default=None)


def host() -> Runtime:
    """For work in NumPy. If JAX has no CPU backend, its default device runs the compiled solvers."""
    return Runtime(((cpu_devices() or jax.local_devices())[0],), on_host=True)


def cpu_devices() -> list[jax.Device]:
    with suppress(RuntimeError):  # JAX_PLATFORMS may leave the CPU out
        return jax.local_devices(backend="cpu")
    return []


@cache
def has_float64(device: jax.Device) -> bool:
    """Some accelerators refuse it, and others imitate it with the range of float32."""
    if device.platform in ("cpu", "gpu"):
        return True
    value = np.array([1e300, 1 + 2**-52])
    with suppress(jax.errors.JaxRuntimeError), jax.enable_x64(True):
        return np.array_equal(jax.device_put(value, device), value)
    return False


def default_devices(is_small_job: bool) -> list[jax.Device]:
    """The device that the caller has made JAX's default; or else all, but the CPU for a small job.

    A device without float64 is passed over.
    """
    if (named := jax.default_device.value) is not None:
        devices = jax.local_devices(backend=named)[:1] if isinstance(named, str) else [named]
    elif is_small_job:
        devices = cpu_devices() or jax.local_devices()
    else:
        devices = jax.local_devices()
    if usable := list(filter(has_float64, devices)) or cpu_devices():
        return usable
    raise RuntimeError(
        f"jaxlasso computes in float64, which {devices[0].device_kind} lacks, and JAX has no CPU backend. "
        "Add cpu to JAX_PLATFORMS."
    )


def own_devices(named: tuple[jax.Device, ...]) -> list[jax.Device]:
    own = [device for device in named if device.process_index == jax.process_index()]
    if not own:
        raise ValueError(
            f"devices names none of process {jax.process_index()}'s own. Add one of jax.local_devices(), or "
            "make this call only in the processes that are named."
        )
    for device in filterfalse(has_float64, own):
        raise ValueError(
            f"devices names a {device.device_kind}, which lacks the float64 that jaxlasso computes in. "
            'Leave it out, or pass devices=jax.devices("cpu").'
        )
    return own


def current_runtime() -> Runtime:
    return _runtime.get() or Runtime.of(default_devices(is_small_job=False)[0])


def on_host() -> bool:
    return current_runtime().on_host


@contextmanager
def running_on(where: Runtime | Literal["cpu"]) -> Iterator[None]:
    """Float64 on these devices, whatever the caller has set; for this thread only, and undone on exit."""
    runtime = host() if where == "cpu" else where
    with (
        _runtime.set(runtime),
        no_jax_after_fork(),
        jax.enable_x64(True),
        jax.set_mesh(None) if len(runtime.devices) > 1 else nullcontext(),
        jax.default_device(runtime.devices[0]),
        jax.default_matmul_precision("default" if runtime.devices[0].platform == "cpu" else "highest"),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield
