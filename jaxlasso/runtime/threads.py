"""Use all cores, with one BLAS thread on each.

XLA runs a small loop on one core, so work is spread here instead. BLAS's own threads would compete
with it: they spin for a while after each product, which halves the speed of the kernel that follows.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import jax
from threadpoolctl import ThreadpoolController

from jaxlasso.runtime.forks import OWN_THREADS
from jaxlasso.runtime.lapack import start_lapack

MOST_THREADS = 8  # beyond this they only queue for the interpreter
CORE_FIELD = 36  # of a thread's stat file, after its name

_cap: ContextVar[int | None] = ContextVar("cap", default=None)  # the caller's `threads`
_in_worker = ContextVar("in_worker", default=False)


@cache
def blas() -> ThreadpoolController:
    start_lapack()  # SciPy's copy of BLAS must be loaded to be found
    return ThreadpoolController().select(user_api="blas")


_blas_is_limited = threading.RLock()


@contextmanager
def blas_threads(most: int) -> Iterator[None]:
    """One thread at a time holds the limit, and lifts it when it leaves; others just pass through.

    No other thread could lift it: in some libraries the limit is the thread's own, and in the others
    threadpoolctl ignores all threads but the one that set it.
    """
    if not _blas_is_limited.acquire(blocking=False):
        yield
        return
    try:
        with blas().limit(limits=most):
            yield
    finally:
        _blas_is_limited.release()


def one_blas_thread(wanted: bool = True) -> AbstractContextManager[None]:
    return blas_threads(1) if wanted else nullcontext()


@contextmanager
def at_most_threads(threads: int) -> Iterator[None]:
    """For our own threads, BLAS's and XLA's. A cap only ever lowers their number."""
    most = min(threads, _cap.get() or cores())
    in_use = min((library["num_threads"] for library in blas().info()), default=most)
    with _cap.set(most), blas_threads(min(most, in_use)), on_few_cores(most):
        yield


@contextmanager
def on_few_cores(most: int) -> Iterator[None]:
    """XLA has no setting for its threads. So where Linux allows, confine them and this one to some cores."""
    if not OWN_THREADS.exists() or most >= len(allowed := os.sched_getaffinity(0)):
        yield
        return
    jax.devices()  # starts XLA, which sizes its pools once and for all by the cores that it may use
    # Starting from this thread's present core spreads several processes over the machine.
    present = int(Path("/proc/thread-self/stat").read_text().rpartition(")")[2].split()[CORE_FIELD])
    chosen = set(sorted(allowed, key=lambda core: (core < present, core))[:most])
    move_threads(allowed, chosen)
    try:
        yield
    finally:
        move_threads(chosen, allowed)


def move_threads(old: set[int], new: set[int]) -> None:
    """Those that run on the `old` cores: this one, and all that libraries have started."""
    others = {thread.native_id for thread in threading.enumerate()} - {threading.get_native_id()}
    for thread in {int(entry.name) for entry in OWN_THREADS.iterdir()} - others:
        with suppress(OSError):  # it may have ended
            if os.sched_getaffinity(thread) == old:
                os.sched_setaffinity(thread, new)


def cores() -> int:
    return os.process_cpu_count() or 1


def available_threads() -> int:
    return 1 if _in_worker.get() else min(_cap.get() or cores(), MOST_THREADS)


def in_threads[S, T](work: Callable[[S], T], items: Sequence[S], most: int = MOST_THREADS) -> Iterator[T]:
    """Yield `work(item)` in order, running only a little ahead of the consumer."""
    if (threads := min(len(items), most)) <= 1 or (threads := min(threads, available_threads())) == 1:
        yield from map(work, items)
        return
    pool, running = ThreadPoolExecutor(threads, "jaxlasso", become_worker, (_cap.get(),)), deque[Future[T]]()
    with one_blas_thread():
        try:
            for item in items:
                running.append(pool.submit(work, item))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def become_worker(cap: int | None) -> None:
    _cap.set(cap)
    _in_worker.set(True)
