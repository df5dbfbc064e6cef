"""Tune and time a contender, always in a process of its own."""

import contextlib
import multiprocessing
import os
import signal
import statistics
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.contenders import CONTENDERS, CV_PEERS, Setting, peak_mib
from bench.family_job import FamilyJob, table_of
from bench.job import ACCURATE, CHECKED, Job
from bench.workloads import FAMILIES, Workload, load

LONG = 60  # seconds; a first call that takes longer is not repeated
STARTUP = 120  # seconds allowed for imports and for reading the job


class Timing(NamedTuple):
    warm: float  # seconds, like first
    first: float
    error: float
    peak_mib: float
    setting: Setting


def counts(name: str, error: float) -> bool:
    return error <= ACCURATE or name in CV_PEERS


def isolated(work: Callable[..., Iterator[Any]], *args: Any, limit: float, fresh: bool = True) -> list[Any]:
    """What `work(*args)` yields in a child process, which is ended if it takes `limit` for one item.

    The first item only says that the child is ready.
    """
    context = multiprocessing.get_context("spawn" if fresh else "forkserver")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=relay, args=(sender, work, args))
    child.start()
    sender.close()
    items: list[Any] = []
    try:
        with contextlib.suppress(EOFError):
            while receiver.poll(limit if items else STARTUP):
                items.append(receiver.recv())
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # with the R process that it may have started
        child.join()
    return items[1:]


def relay(sender: Connection, work: Callable[..., Iterator[Any]], args: tuple[Any, ...]) -> None:
    os.setsid()
    for item in work(*args):
        sender.send(item)


def prepare(workload: Workload, folder: Path | None, seed: int) -> Iterator[Any]:
    """Yield the job and the device's name. The optimum is a dual bound, so it takes nothing on trust."""
    import jax

    import jaxlasso as jl

    yield
    X, y = load(workload.data, folder, seed)
    labels = np.random.default_rng(seed).permutation(len(y))
    if workload.kind == "family":
        options = {"grouped": False} | FAMILIES[workload.data]
        path = jl.lasso_path(X, y, tol=1e-9, **options)
        job, coef = FamilyJob(X, y, path.lambdas, **options), table_of(path)
    elif workload.resamples:
        indices = np.random.default_rng(seed).integers(len(y), size=(workload.resamples, len(y)))
        exact = jl.bootstrap(
            X, y, indices=indices[:CHECKED], method="residual" if workload.kind == "residual" else "pairs"
        )
        job, coef = Job(X, y, exact.lambdas, indices), np.asarray(exact.samples)
        if exact.pilot is not None:
            fitted, inflation = exact.pilot.predict(X), np.sqrt(len(y) / (len(y) - exact.pilot.df - 1))
            job = job._replace(responses=fitted + inflation * (y - fitted)[indices])
    else:
        path = jl.lasso_path(X, y)
        job, coef = Job(X, y, path.lambdas, None), path.coef[None]
    if workload.kind in ("cv", "loo", "retuned"):
        job = job._replace(folds=labels if workload.kind == "loo" else labels % 10)
    primal, dual = job.bounds(coef)
    assert (primal / dual - 1).max() < ACCURATE / 100, "the reference is not sharp enough to judge by"
    yield job._replace(optimum=dual), f"JAX {jax.__version__} on {jax.devices()[0].device_kind}"


def climb(name: str, job: Job, variant: Setting) -> Iterator[Any]:
    """Tighten a peer's tolerance until it is accurate. Yield (error, seconds, setting) for each run."""
    peer, job = CONTENDERS[name], job.sample()
    run = peer.runner()
    if hasattr(run, "warm_up"):
        run.warm_up(job)
    yield
    for setting in [variant | {"tol": tol} for tol in peer.tolerances] or [variant]:
        coef, seconds = run(job, setting)
        error = job.error(coef)
        yield error, seconds, setting
        if counts(name, error):
            for _ in range(4 if seconds < 0.2 else 0):
                yield error, run(job, setting)[1], setting
            return


def time_runs(name: str, job: Job, setting: Setting) -> Iterator[Any]:
    """Yield the timing so far after each run: the first call, then the median of those after it."""
    run = CONTENDERS[name].runner()
    yield
    coef, first = run(job, setting)
    error, warm = job.error(coef), []
    del coef
    peak = peak_mib(getattr(run, "pid", "self"))
    while first < LONG and (not warm or (sum(warm) < 1.5 and len(warm) < 25)):
        yield Timing(statistics.median(warm or [first]), first, error, peak, setting)
        warm.append(run(job, setting)[1])
    yield Timing(statistics.median(warm or [first]), first, error, peak, setting)


def measure_ours(name: str, job: Job, limit: float) -> Timing | str:
    timings = isolated(time_runs, name, job, {}, limit=limit)
    return timings[-1] if timings else f"over {limit:g} s"


def measure_peer(name: str, job: Job, limit: float, cores: int) -> Timing | str:
    """The peer at its fastest accurate setting, or why it has none. `limit` is for one checked run."""
    variants = CONTENDERS[name].variants(*job.X.shape)
    runs = [run for v in variants for run in isolated(climb, name, job, v, limit=limit, fresh=False)]
    accurate = [run for run in runs if counts(name, run[0])]
    if not accurate:
        best = f"best error {min(run[0] for run in runs):.0e}" if runs else "no answer"
        return f"{best} within {limit:.0f} s"
    setting = min(accurate, key=lambda run: run[1])[2]
    timing = isolated(time_runs, name, job, setting, limit=3600)[-1]
    if not job.resampled:
        return timing
    return timing._replace(warm=timing.warm / cores, first=timing.first / cores)
