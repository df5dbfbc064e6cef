"""Tune and time the contenders, each in a process of its own."""

import math
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from bench import ours
from bench.contenders import PEERS, Setting
from bench.job import ACCURATE, CHECKED, Job
from bench.process import CORES, deadline, isolated, peak_mib

LONG = 1.0  # seconds; a peer's run that takes longer is not repeated
MOST_RUNS = 25
MARGIN = 2  # one run proves a peer slower than another only beyond this factor, since single times vary
COLD = 0.1  # seconds that a peer's first run in a process may take in addition
FAR_OFF = 100 * ACCURATE  # from such an error, the next half decade of tolerance will not do


class Timing(NamedTuple):
    warm: float  # seconds, like first
    error: float = math.nan
    first: float = math.nan
    peak_mib: float = math.nan
    setting: Setting | None = None
    unfinished: str = ""  # why there is no answer that counts; `warm` is then a lower bound on its time


class Effort(NamedTuple):
    limit: float  # seconds for one run of a peer, or for jaxlasso's first call
    enough: float = 0.6  # seconds of repeated runs
    resamples: int | None = None  # that a peer runs of a bootstrap, to stand for the rest; by default all


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def typical(run: Callable[[], tuple[Any, float]], enough: float = 1.0) -> float:
    """The median of runs that take `enough` seconds together."""
    times: list[float] = []
    while sum(times) < enough and len(times) < MOST_RUNS:
        times.append(run()[1])
    return statistics.median(times)


def name_device() -> Iterator[str]:
    yield ours.device()


def machine() -> str:
    """Asked of a child, so that this process never holds a GPU."""
    [device] = isolated(name_device).items
    return f"{device}, {CORES} cores"


def time_ours(solver: str, job: Any, effort: Effort) -> Iterator[tuple[Timing, Any]]:
    os.environ["JAXLASSO_CACHE"] = "off"  # the first call is timed with its compilation
    import jaxlasso  # noqa: F401  and without imports

    ours.device()
    run = partial(timed, partial(ours.solve, job, solver=solver))
    with deadline(effort.limit):
        result, first = run()
    peak, warm = peak_mib(), typical(run, effort.enough)
    if job.optimum is None:  # here, where the programs are compiled already
        with deadline(3 * effort.limit):
            job = ours.with_reference(job)
    error = job.error(ours.answer(job, result))
    yield Timing(warm, error, first, peak, unfinished="" if error <= ACCURATE else "not accurate"), job


def measure_ours(solver: str, job: Any, effort: Effort, fresh: bool = True) -> tuple[Timing, Any]:
    """The timing, and the job with its reference unless the solver failed."""
    items, overran = isolated(time_ours, solver, job, effort, fresh=fresh)
    return items[0] if items else (Timing(math.inf, unfinished="out of time" if overran else "failed"), job)


def climb(name: str, job: Any, variant: Setting, effort: Effort) -> Iterator[Timing]:
    """Tighten a peer's tolerance until its answer counts, and yield what is known after each run.

    A tighter tolerance is no faster, so each run that falls short bounds the peer's time from below.
    If `variant` has a tolerance, the climb starts there.
    """
    peer = PEERS[name]
    run = peer.runner()
    if hasattr(run, "warm_up"):
        run.warm_up(job)
    handing_over = 0.5 + 1e-7 * (job.X.size + len(job.lambdas) * job.X.shape[1])  # untimed copies and files
    give_up = time.monotonic() + 2 * effort.limit + 10
    rungs = peer.rungs(job)
    if "tol" in variant:
        rungs = [rung for rung in rungs if rung.get("tol", 0) <= variant["tol"]] or rungs[-1:]
    while rungs:
        rung = rungs.pop(0)
        setting = variant | rung
        with deadline(effort.limit + handing_over):
            coef, seconds = run(job, setting)
        timing = Timing(
            seconds, job.error(coef), peak_mib=peak_mib(getattr(run, "pid", "self")), setting=setting
        )
        if timing.error <= ACCURATE or rung == peer.settles_for(job):
            warm = seconds if seconds > LONG else typical(partial(run, job, setting), effort.enough)
            yield timing._replace(warm=warm)
            return
        yield timing._replace(unfinished="dropped")
        if seconds > effort.limit or time.monotonic() > give_up:
            return
        if seconds > LONG and timing.error > FAR_OFF and len(rungs) > 1:
            del rungs[0]
    yield timing._replace(warm=math.inf, unfinished="never accurate")


def tune(name: str, job: Any, variant: Setting, effort: Effort) -> Timing:
    """One way to call a peer, at its loosest tolerance that counts."""
    runs, overran = isolated(climb, name, job, variant, effort)
    last = runs[-1] if runs else Timing(math.inf, setting=variant, unfinished="failed")
    return last._replace(warm=effort.limit, unfinished="dropped") if overran else last


def worth_trying(name: str, job: Any, earlier: dict[str, Timing]) -> list[Setting]:
    """The ways to call a peer: all, or only its best in an earlier race, or none if it was far behind."""
    if name not in earlier or earlier[name].unfinished == "failed":
        return PEERS[name].variants(job)
    accurate = [each.warm for each in earlier.values() if not each.unfinished]
    far_behind = earlier[name].warm > MARGIN * min(accurate, default=math.inf)
    return [] if far_behind else [earlier[name].setting]


def race(
    names: Iterable[str], job: Any, effort: Effort, earlier: dict[str, Timing] | None = None
) -> dict[str, Timing]:
    """Each peer that can do the job, at its best. One that is provably behind another is dropped.

    `earlier` is a race on the same job, whose settings spare the search. None of its times is reused.
    """
    results, best, able = {}, math.inf, [name for name in names if PEERS[name].takes(job)]
    earlier = {name: timing for name, timing in (earlier or {}).items() if name in able}
    for name in able:
        if not (variants := worth_trying(name, job, earlier)):
            results[name] = Timing(math.inf, setting=earlier[name].setting, unfinished="skipped")
        for variant in variants:
            limit = min(effort.limit, MARGIN * best + COLD)
            timing = tune(name, job.sample(), variant, effort._replace(limit=limit))
            results[name] = min(timing, results.get(name, timing), key=lambda each: each.warm)
            best = best if timing.unfinished else min(best, timing.warm)
    if not job.resampled:
        return results
    return {name: in_full(name, job, timing, best, effort.resamples) for name, timing in results.items()}


def in_full(name: str, job: Job, sampled: Timing, best: float, most_resamples: int | None) -> Timing:
    """A peer's time for a whole bootstrap. It loops on one core, and is credited with all of them."""
    share = len(job.indices) / CORES
    if sampled.unfinished or sampled.warm > MARGIN * best:
        return sampled._replace(
            warm=sampled.warm * share / CHECKED, unfinished=sampled.unfinished or "dropped"
        )
    part = job.sample(most_resamples)
    if len(part.indices) == CHECKED:
        return sampled._replace(warm=sampled.warm * share / CHECKED)
    [seconds] = isolated(time_peer, name, part, sampled.setting).items
    return sampled._replace(warm=seconds * share / len(part.indices))


def time_peer(name: str, job: Job, setting: Setting) -> Iterator[float]:
    yield typical(partial(PEERS[name].runner(), job, setting))
