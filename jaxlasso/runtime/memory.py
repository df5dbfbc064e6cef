"""How much memory there is, and what to say when it is not enough."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import jax

from jaxlasso.runtime.devices import current_runtime

SLAB_SHARE = 1 / 16  # of a device's memory


@cache
def host_bytes() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else math.inf


def memory_stats(device: jax.Device) -> dict[str, int]:
    """A CPU device has none."""
    return device.memory_stats() or {}


def total_bytes(device: jax.Device) -> float:
    return memory_stats(device).get("bytes_limit", host_bytes())


def free_bytes(device: jax.Device) -> float:
    return total_bytes(device) - memory_stats(device).get("bytes_in_use", 0)


def device_slab() -> int:
    """The float64 values to work on at once. It follows the card, not its free memory, so shapes recur."""
    return int(min(*map(total_bytes, current_runtime().devices), 2**36) * SLAB_SHARE / 8)


def in_words(count: float) -> str:
    unit = min(int(math.log2(max(count, 1)) / 10), 4)
    return f"{count / 1024**unit:,.1f} {['bytes', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}"


def require_room(needed: float, what: str, remedy: str) -> None:
    if needed > host_bytes():
        raise MemoryError(
            f"{what} needs at least {in_words(needed)}, but this machine has {in_words(host_bytes())}. "
            + remedy
        )


@contextmanager
def explaining_memory() -> Iterator[None]:
    """For work on the data themselves, which cannot be made narrower."""
    try:
        yield
    except jax.errors.JaxRuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise MemoryError(
            f"The device ran out of memory for the fit on all rows ({error!r}). End the path at a larger "
            'penalty, free memory on the device, or pass devices=jax.devices("cpu").'
        ) from error


def is_out_of_memory(error: Exception) -> bool:
    """XLA's CPU runtime reports a failed allocation as an internal error."""
    text = str(error)
    from_cpu = isinstance(error, jax.errors.JaxRuntimeError) and "Out of memory" in text
    return isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in text or from_cpu
