"""Work in a child process, which ends when it overruns a deadline."""

import contextlib
import math
import multiprocessing
import os
import signal
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


class Outcome(NamedTuple):
    items: list[Any]
    overran: bool


def isolated(work: Callable[..., Iterator[Any]], *args: Any, fresh: bool = False) -> Outcome:
    """What `work(*args)` yields in a child process. A `fresh` one starts with nothing imported."""
    context = multiprocessing.get_context("spawn" if fresh else None)
    receiver, sender = context.Pipe(duplex=False)
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # a child that is ended cannot tidy up
    child = context.Process(target=relay, args=(sender, scratch.name, work, args))
    child.start()
    sender.close()
    items = []
    try:
        with contextlib.suppress(EOFError, OSError):  # the latter if it ended within an item
            while True:
                items.append(receiver.recv())
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # with the peer's process that it may have started
        child.join()
        scratch.cleanup()
    return Outcome(items, child.exitcode == -signal.SIGALRM)


def relay(
    sender: Connection, scratch: str, work: Callable[..., Iterator[Any]], args: tuple[Any, ...]
) -> None:
    os.setsid()
    tempfile.tempdir = scratch
    for item in work(*args):
        sender.send(item)


@contextlib.contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """End this process if the block takes longer. An unhandled alarm does that even inside compiled code."""
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 1e-3))
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


def left(until: float) -> float:
    """The seconds up to a moment on the clock that all processes share."""
    return until - time.monotonic()


def free_blas() -> None:
    """Let children take the BLAS kernel that suits the processor."""
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)


def fork_with(*modules: str) -> None:
    """Start children as copies of a process that has imported these modules, where they are installed."""
    multiprocessing.set_start_method("forkserver", force=True)
    multiprocessing.set_forkserver_preload(["sklearn.linear_model", "celer", "bench.measure", *modules])


def peak_mib(pid: int | str = "self") -> float:
    return status_mib("VmHWM:", pid)


def status_mib(field: str, pid: int | str = "self") -> float:
    status = Path(f"/proc/{pid}/status")
    _, found, rest = status.read_text().partition(field) if status.exists() else ("", "", "")
    return float(rest.split()[0]) / 1024 if found else math.nan
