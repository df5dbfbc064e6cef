"""The processes of `jax.distributed` that share a study, and what they tell each other.

All that they do together is `exchange`. A process that fails sends its error in place of its next
message, so the others meet it wherever they are, and none is left waiting.
"""

import threading
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
lazy from jax.experimental.multihost_utils import process_allgather

from jaxlasso.arrays import Tensor
from jaxlasso.engine.study.records import from_bytes, to_bytes

# The others raise the same kind of error, so that all take the same branch of a caller's `except`.
KINDS = {kind.__name__: kind for kind in (ValueError, TypeError, MemoryError, OSError)}
SHORT = 2**16  # bytes; messages are padded to this or a larger power of two, for few compiled programs


def find_processes(devices: Sequence[jax.Device] | None) -> Processes | None:
    """The owners of `devices`, or None if this process is on its own."""
    # Threads reach their calls in no fixed order, so their messages could not be matched.
    if not jax.distributed.is_initialized() or threading.current_thread() is not threading.main_thread():
        return None
    owners = sorted({device.process_index for device in devices or jax.devices()})
    if jax.process_index() not in owners:
        raise ValueError(
            f"devices has none of process {jax.process_index()}, which made this call. Make it only on the "
            f"processes that own them, {owners}, or pass devices=jax.local_devices()."
        )
    return Processes(owners) if len(owners) > 1 else None


class Processes:
    def __init__(self, processes: list[int]) -> None:
        self.ids, self.rank = processes, processes.index(jax.process_index())
        self.mesh = Mesh(np.array([jax.local_devices(process)[0] for process in processes]), "processes")
        self.broken = False  # all know of a failure, or cannot be reached

    def exchange(self, value: Any) -> list[Any]:
        """Each process's `value`, in order."""
        messages = self._send(None, value)
        for process, (failure, _) in zip(self.ids, messages, strict=True):
            if failure:
                self.broken, (kind, text) = True, failure
                raise KINDS.get(kind, RuntimeError)(f"Process {process} failed, so all stop. {text}")
        return [value for _, value in messages]

    def leave(self, error: BaseException | None) -> None:
        """End the study: it succeeds on all processes, or on none."""
        if error is None:
            self.exchange(None)
        elif not self.broken:
            kind = next((name for name, kind in KINDS.items() if isinstance(error, kind)), "")
            self._send((kind, f"{type(error).__name__}: {error}"), None)

    def share(self, members: range) -> range:
        """This process's part of `members`."""
        start, stop = (len(members) * rank // len(self.ids) for rank in (self.rank, self.rank + 1))
        return members[start:stop]

    def _send(self, failure: tuple[str, str] | None, value: Any) -> list[Any]:
        message = to_bytes((failure, value))
        self.broken = True  # if this is cut short, the processes are out of step
        lengths = [int.from_bytes(length) for length in self._gather(len(message).to_bytes(8))]
        padded = self._gather(message.ljust(max(1 << (max(lengths) - 1).bit_length(), SHORT)))
        self.broken = False
        return [from_bytes(row[:length].tobytes()) for row, length in zip(padded, lengths, strict=True)]

    def _gather(self, content: bytes) -> Tensor:
        """A row of bytes from each process. All must be of one length."""
        sharding = NamedSharding(self.mesh, PartitionSpec("processes"))
        rows = jax.make_array_from_process_local_data(sharding, np.frombuffer(content, np.uint8)[None])
        return process_allgather(rows, tiled=True)
