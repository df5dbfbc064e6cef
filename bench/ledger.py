"""Send a CPU device down the path of a GPU, and note every program, transfer and array on the way."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest.mock import patch
from weakref import WeakValueDictionary

import jax
import jax.numpy as jnp
import numpy as np

from bench import card
from jaxlasso import slabs
from jaxlasso.runtime.compilation import bounded_jit

HOST_MEMORY = 2**37  # bytes, of the machine that the card is imagined in


class Call(NamedTuple):
    """One run of a compiled program."""

    lowered: Any  # for the card
    held: int  # bytes on the device, with the program's arguments and results


def size_of(array: Any) -> int:
    return math.prod(array.shape) * array.dtype.itemsize


class Ledger:
    """What a job on an X of this shape asks of the device. Its chunks take turns on one thread."""

    def __init__(self, x_shape: tuple[int, ...]) -> None:
        self.x_shape, self.x = x_shape, None
        self.calls: list[Call] = []
        self.sent = self.received = self.reads = 0
        self.passes = 0.0  # over X
        self.planned = 0  # bytes besides X, where a dry run has asked the plan
        self.device_seconds = 0.0  # in programs and transfers, and in noting them
        self.arrays: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self.real_call, self.real_put = bounded_jit.__call__, jax.device_put

    @property
    def held(self) -> int:
        return sum(map(size_of, self.arrays.values()))

    def execute(self, program: bounded_jit, *arrays: Any, **static: Any) -> Any:
        return jax.block_until_ready(self.real_call(program, *arrays, **static))

    def place(self, tree: Any, *where: Any) -> Any:
        return self.real_put(tree, *where)

    def call(self, program: bounded_jit, *arrays: Any, **static: Any) -> Any:
        began, leaves = time.perf_counter(), jax.tree.leaves(arrays)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):  # it is part of another program
            return self.real_call(program, *arrays, **static)
        self.passes += any(leaf is self.x for leaf in leaves)
        from_host = self.note_sent(self.hold(leaves))
        results = self.hold(self.execute(program, *arrays, **static))
        lowered = card.lower(program, *arrays, **static)
        self.calls.append(Call(lowered, self.held + from_host))
        self.device_seconds += time.perf_counter() - began
        return results

    def put(self, tree: Any, *where: Any) -> Any:
        self.note_sent(jax.tree.leaves(tree))
        placed = self.hold(self.place(tree, *where))
        if getattr(tree, "shape", None) == self.x_shape:
            self.x = placed
        return placed

    def pick(self, X: Any, rows: Any) -> Any:
        """A slab that is cut from X between programs counts as its share of a pass."""
        slab = slabs.pick(X, rows)
        self.passes += slab.size / X.size
        return slab

    def note_sent(self, leaves: list[Any]) -> int:
        sent = sum(size_of(leaf) for leaf in leaves if isinstance(leaf, np.ndarray))
        self.sent += sent
        return sent

    def hold(self, tree: Any) -> Any:
        self.arrays.update({id(leaf): leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array)})
        return tree

    def noting_reads(self, read: Callable[[Any], Any]) -> property:
        def value(array: Any) -> Any:
            if array._npy_value is None:
                began = time.perf_counter()
                self.reads += 1
                self.received += array.nbytes
                array._npy_value = np.array(read(array))  # a copy, as from a GPU
                self.device_seconds += time.perf_counter() - began
            return array._npy_value

        return property(value)

    @contextmanager
    def watching(self) -> Iterator[None]:
        def refuse_view(array: Any, flags: int) -> None:
            raise BufferError("NumPy cannot view a GPU's memory in place.")

        array = type(jnp.zeros(1))
        with (
            patch("jaxlasso.runtime.devices.HOST_PLATFORM", None),
            patch("jaxlasso.runtime.threads.available_threads", lambda: 1),
            patch("jaxlasso.runtime.memory.host_bytes", lambda: HOST_MEMORY),
            patch("jaxlasso.engine.chunks.host_bytes", lambda: HOST_MEMORY),
            patch("jaxlasso.runtime.memory.memory_stats", lambda device: self.memory_stats()),
            patch.object(bounded_jit, "__call__", lambda *args, **static: self.call(*args, **static)),
            patch("jaxlasso.engine.design.sums.pick", self.pick),
            patch.object(jax, "device_put", self.put),
            patch.object(array, "_value", self.noting_reads(array._value.fget)),
            patch.object(array, "__buffer__", refuse_view),
        ):
            yield

    def memory_stats(self) -> dict[str, float]:
        return {"bytes_limit": card.JAX_SHARE * card.MEMORY, "bytes_in_use": self.held}
