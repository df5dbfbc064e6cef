"""Time one problem's scripts, in turns."""

import math
import os
import shutil
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench import ours
from bench.contenders import Setting
from bench.family_job import AnyJob
from bench.job import ACCURATE
from bench.measure import Timing, timed
from bench.process import deadline, isolated
from bench.scripts.dataset import Dataset
from bench.scripts.launch import STORE, whole, whole_jaxlasso
from bench.scripts.search import Search
from bench.synthetic import Synthetic

OURS = "jaxlasso"
OUR_LIMIT = 300  # seconds
REFERENCE_TOL = ACCURATE / 300  # sharp enough to judge by
CLOSE = 1.3  # a peer is run again only while its best run is within this factor of the leader's median

type Timings = dict[str, Timing]  # by contender; `warm` is the median of its whole processes


class Result(NamedTuple):
    shapes: dict[str, list[int]]  # of the "same" data and of the "other"
    first_fit: float  # seconds in one process with an empty store, like second_fit
    second_fit: float
    empty: Timing  # jaxlasso's script with an empty store
    same: Timings
    other: Timings


def fit_twice(jobs: dict[str, AnyJob], options: Setting, store: Path) -> Iterator[Any]:
    """The seconds of a first fit and of a second. Then the references, as the programs are compiled now."""
    os.environ[STORE] = str(store)
    import jaxlasso  # noqa: F401  the fits are timed without this import

    with deadline(OUR_LIMIT):
        yield [timed(partial(ours.solve, jobs["same"], **options))[1] for _ in range(2)]
        for job in jobs.values():
            job = ours.with_reference(job, tol=REFERENCE_TOL, **options)
            yield {"lambdas": job.lambdas, "optimum": job.optimum}


def judged(seconds: float, data: Dataset) -> Timing:
    error = data.judge()
    fault = "out of time" if math.isinf(seconds) else "" if error <= ACCURATE else "not accurate"
    return Timing(math.inf if fault else seconds, error, unfinished=fault)


def run_ours(data: Dataset, options: Setting, store: Path) -> Timing:
    return judged(whole_jaxlasso(["with_jaxlasso.py", *data.arguments(options)], store, OUR_LIMIT), data)


def median(runs: list[Timing]) -> Timing:
    """With the worst error. One run that does not count spoils them all."""
    if spoiled := [run for run in runs if run.unfinished]:
        return spoiled[0]
    seconds = statistics.median(run.warm for run in runs)
    return runs[0]._replace(warm=seconds, error=max(run.error for run in runs))


class Heat:
    """The peers' runs on one data set, with the settings that a search chose."""

    def __init__(self, data: Dataset, chosen: Timings, search: Search) -> None:
        self.data, self.chosen, self.search = data, chosen, search
        self.runs: dict[str, list[Timing]] = {name: [] for name in chosen if not chosen[name].unfinished}

    def leaders(self) -> list[str]:
        """The peers that may be the fastest. Before any run, that is all of them."""
        medians = {name: median(runs).warm for name, runs in self.runs.items() if runs}
        bar = CLOSE * min(medians.values(), default=math.inf)
        alive = [name for name in self.runs if math.isfinite(medians.get(name, 0))]
        return [name for name in alive if min((run.warm for run in self.runs[name]), default=0) <= bar]

    def turn(self) -> None:
        for name in self.leaders():
            peer, setting = self.search.peers[name], self.chosen[name].setting
            command = [peer.interpreter, peer.script, *self.data.arguments(setting)]
            try:
                run = judged(whole(command, 2 * self.search.limit + 10), self.data)
            except ChildProcessError as failure:
                print(failure, file=sys.stderr)
                run = Timing(math.inf, unfinished="failed")
            self.runs[name].append(run._replace(setting=setting))

    def timings(self) -> Timings:
        return self.chosen | {name: median(runs) for name, runs in self.runs.items()}


def race(
    jobs: dict[str, AnyJob],
    options: Setting,
    search: Search,
    saved: Result | None,
    repeats: int,
    folder: Path,
) -> Result:
    """`options` set jaxlasso's grid. `saved` is an earlier result, whose settings spare the search."""
    found = isolated(fit_twice, jobs, options, folder / "twice", fresh=True).items
    if len(found) < 3:
        raise ChildProcessError("jaxlasso gave no reference to judge the scripts by.")
    fits, *references = found
    same, other = (
        Dataset(job._replace(**reference), folder / name)
        for (name, job), reference in zip(jobs.items(), references, strict=True)
    )
    names = list(search.peers)
    chosen = {name: saved.same[name] for name in names if saved and name in saved.same}
    on_same = Heat(same, chosen | search.everyone([n for n in names if n not in chosen], same), search)

    filled = folder / "filled"
    filled.mkdir(mode=0o700)
    empty = run_ours(same, options, filled)

    def our_turn(data: Dataset) -> Timing:
        """With a copy of what the first script stored, so that no run gains from another."""
        store = shutil.copytree(filled, folder / "store")
        run = run_ours(data, options, store)
        shutil.rmtree(store)
        return run

    again, nearby, on_other = [], [], None
    for _ in range(repeats):
        again.append(our_turn(same))
        on_same.turn()
        on_other = on_other or Heat(other, settings_nearby(on_same, other, saved), search)
        nearby.append(our_turn(other))
        on_other.turn()
    shapes = {name: list(job.X.shape) for name, job in jobs.items()}
    timings = {OURS: median(again)} | on_same.timings(), {OURS: median(nearby)} | on_other.timings()
    return Result(shapes, *fits, empty, *timings)


def settings_nearby(heat: Heat, other: Dataset, saved: Result | None) -> Timings:
    """For the other data, the settings of the peers that lead the heat."""
    known = saved.other if saved else {}
    return {
        name: known.get(name) or heat.search.nearby(name, other, heat.chosen[name].setting)
        for name in heat.leaders()
    }


def time_command(repeats: int, folder: Path) -> dict[str, float]:
    """The seconds of `jaxlasso fit` on a small CSV file, with an empty store and again."""
    X, y = Synthetic(100, 8, 4).draw(0)
    file, names = folder / "small.csv", [f"x{j}" for j in range(X.shape[1])]
    np.savetxt(file, np.c_[X, y], "%.6f", ",", header=",".join([*names, "y"]), comments="")
    arguments = ["-m", "jaxlasso", "fit", str(file), "--response", "y"]
    empty, *again = (whole_jaxlasso(arguments, folder / "store", OUR_LIMIT) for _ in range(1 + repeats))
    return {"empty": empty, "again": statistics.median(again)}
