"""Use all cores, with one BLAS thread on each.

XLA runs a small loop on one core, so work is spread here instead. BLAS's own threads would compete
with it: they spin for a while after each product, which halves the speed of the kernel that follows.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

MOST_THREADS = 8  # beyond this they only queue for the interpreter
WORKER = "jaxlasso-worker"


@cache
def blas() -> Any:
    import scipy.linalg  # noqa: F401  JAX factorises with SciPy's copy, which must be loaded to be found

    return ThreadpoolController().select(user_api="blas")


class OneBlasThread(threading.local):
    """A context. One thread at a time holds the limit, and lifts it when it leaves; others just pass through.

    No other thread could lift it: in some libraries the limit is the thread's own, and in the others
    threadpoolctl ignores all threads but the one that set it.
    """

    held = threading.Lock()  # shared, while each thread has its own `exits`

    def __init__(self) -> None:
        self.exits: list[ExitStack] = []

    def __enter__(self) -> None:
        with ExitStack() as undo:
            if self.held.acquire(blocking=False):
                undo.callback(self.held.release)
                undo.enter_context(blas().limit(limits=1))
            self.exits.append(undo.pop_all())

    def __exit__(self, *error: object) -> None:
        self.exits.pop().close()


one_blas_thread = OneBlasThread()


def available_threads() -> int:
    if threading.current_thread().name.startswith(WORKER):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MOST_THREADS)


def in_threads[S, T](work: Callable[[S], T], items: Sequence[S], most: int = MOST_THREADS) -> Iterator[T]:
    """Yield `work(item)` in order, running only a little ahead of the consumer."""
    if (threads := min(len(items), most)) <= 1 or (threads := min(threads, available_threads())) == 1:
        yield from map(work, items)
        return
    pool, running = ThreadPoolExecutor(threads, WORKER), deque[Future[T]]()
    with one_blas_thread:
        try:
            for item in items:
                running.append(pool.submit(work, item))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
