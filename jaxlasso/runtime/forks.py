"""Stop with an error in a process that was forked after JAX had started.

A fork copies XLA's thread pools without their threads, so whatever is handed to them waits for ever.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import jax
from jax._src import xla_bridge

OWN_THREADS = Path("/proc/self/task")  # Linux lists them here
REFUSALS = "'no_tracing' is set", "Disallowed host-to-device transfer"  # in the errors of JAX's two guards

_jax_process: int | None = None  # the id of the process that has XLA's threads, once a fork needs to know


def note_jax_process() -> None:
    global _jax_process
    if _jax_process is None and xla_bridge.backends_are_initialized():
        _jax_process = os.getpid()


def no_jax_after_fork() -> AbstractContextManager[None]:
    """In such a process, refuse the first use of JAX. What needs only NumPy, such as `ols`, goes ahead."""
    return nullcontext() if _jax_process is None or _jax_process == os.getpid() else refusing_jax()


@contextmanager
def refusing_jax() -> Iterator[None]:
    """A new program must be traced, and a compiled one must be sent its arrays. JAX can forbid both."""
    try:
        with jax.no_tracing(True), jax.transfer_guard_host_to_device("disallow_explicit"):
            yield
    except RuntimeError as error:
        if not any(refusal in str(error) for refusal in REFUSALS):
            raise
        raise RuntimeError(
            "This process was forked from one in which JAX had started, and JAX would hang here. Start the "
            'workers with spawn: multiprocessing.get_context("spawn").Pool(), or '
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")). Threads work too.'
        ) from None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=note_jax_process)
# A fork from before this import shows in that JAX has started, and yet the process has only one thread.
if len(list(OWN_THREADS.glob("*"))) == 1 and xla_bridge.backends_are_initialized():
    _jax_process = os.getppid()
