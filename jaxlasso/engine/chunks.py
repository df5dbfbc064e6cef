"""Run a long batch in chunks that fit a memory budget, on several threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from jaxlasso.engine.backend import on_host
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.solvers import choose_solvers
from jaxlasso.engine.standardize import holds_moments

T = TypeVar("T")

HOST_CHUNK = 2**24  # bytes; more members than fit in the cache only slow a CPU down
DEVICE_CHUNK = 2**31
MEMORY_BUDGET = 2**32  # for all chunks in flight, unless a single member needs more
MOST_THREADS = 8  # beyond this they only queue for the interpreter


def member_bytes(model: Model, n_lambdas: int) -> int:
    """Roughly the memory that one member needs while it is solved."""
    n, p = model.X.shape
    solver = choose_solvers(model.settings, p)[0]
    matrices = 3 * (solver.block if solver.exact and not solver.follows_path else 1)
    if holds_moments(n, p):
        return 8 * (6 * n + min(n, 4096) * p + matrices * p * p + 4 * n_lambdas * p)
    return 8 * (6 * n + n * p + matrices * min(p, 2 * n) ** 2 + 2 * n_lambdas * p)


def chunk_width(model: Model, n_lambdas: int, members: int) -> int:
    """Members per chunk: a power of two, so that similar jobs share compiled programs."""
    budget, most = (HOST_CHUNK, 128) if on_host() else (DEVICE_CHUNK, 1024)
    fitting = max(budget // member_bytes(model, n_lambdas), 1)
    return min(1 << (fitting.bit_length() - 1), most, max(1 << (members - 1).bit_length(), 16))


@cache
def blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def map_chunks(work: Callable[[range], T], members: int, width: int, bytes_each: int) -> Iterator[T]:
    """Yield `work` of each range of at most `width` members, in order.

    XLA runs a small loop on one core, so the cores get a chunk each, and BLAS one thread per chunk.
    """
    chunks = [range(start, min(start + width, members)) for start in range(0, members, width)]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    threads = min(cores, MOST_THREADS, len(chunks), MEMORY_BUDGET // (width * bytes_each))
    if threads <= 1:
        yield from map(work, chunks)
        return

    pool, running = ThreadPoolExecutor(threads), deque[Future[T]]()
    with blas().limit(limits=1):
        try:
            for chunk in chunks:
                running.append(pool.submit(work, chunk))
                if len(running) > 2 * threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
