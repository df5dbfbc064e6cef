"""Time and memory on large data: `python -m bench.scaling`. It needs Linux, and 3.2 GB of temporary disk.

Each job runs in a process of its own, on a memory-mapped float64 file.
"""

import argparse
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxlasso as jl
from jaxlasso.slabs import slabs

NONZEROS = 10


class Job(NamedTuple):
    kind: str  # "path", "cv", "pairs" or "residual"
    n: int
    p: int
    resamples: int = 0

    @property
    def work(self) -> int:
        """Multiplications in the passes over X."""
        later = {"pairs": self.p / 2, "residual": 1}.get(self.kind, 0)
        return int(self.n * self.p * (self.p / 2 + self.resamples * later))

    def run(self, X: np.ndarray, y: np.ndarray) -> None:
        if self.kind == "path":
            jl.lasso_path(X, y, progress=False)
        elif self.kind == "cv":
            jl.cross_validate(X, y, folds=10, progress=False)
        elif self.kind == "pairs":
            jl.bootstrap(X, y, n_resamples=self.resamples, progress=False)
        else:
            jl.bootstrap(X, y, n_resamples=self.resamples, method="residual", pilot=0.01, progress=False)


class Cost(NamedTuple):
    seconds: float  # of a second call
    peak: float  # MiB of anonymous memory, with the imports and the compilation


def write_data(folder: Path, n: int, p: int) -> None:
    rng, y = np.random.default_rng(0), np.empty(n)
    X, coef = np.lib.format.open_memmap(folder / "X.npy", "w+", float, (n, p)), rng.standard_normal(NONZEROS)
    for part in slabs(n, p):
        X[part] = slab = rng.standard_normal(X[part].shape)
        y[part] = slab[:, :NONZEROS] @ coef + rng.standard_normal(len(slab))
    X.flush()
    np.save(folder / "y.npy", y)


def anonymous_memory() -> float:
    """MiB that the process holds, apart from the pages of files."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


def watch(call: Callable[[], None]) -> tuple[float, float]:
    """The seconds that `call` takes, and the peak of anonymous memory, sampled every 2 ms."""
    samples, done = [anonymous_memory()], threading.Event()

    def sample() -> None:
        while not done.wait(0.002):
            samples.append(anonymous_memory())

    sampler, start = threading.Thread(target=sample, daemon=True), time.perf_counter()
    sampler.start()
    call()
    seconds = time.perf_counter() - start
    done.set()
    sampler.join()
    return seconds, max(samples)


def measure(job: Job, folder: Path) -> Cost:
    X, y = np.load(folder / "X.npy", mmap_mode="r"), np.load(folder / "y.npy")
    _, first = watch(lambda: job.run(X, y))
    seconds, second = watch(lambda: job.run(X, y))
    return Cost(seconds, max(first, second))


def costs(jobs: set[Job]) -> dict[Job, Cost]:
    found, context = {}, multiprocessing.get_context("spawn")
    for shape in sorted({(job.n, job.p) for job in jobs}):
        with tempfile.TemporaryDirectory() as folder:
            write_data(Path(folder), *shape)
            for job in sorted(job for job in jobs if (job.n, job.p) == shape):
                with ProcessPoolExecutor(1, context) as process:
                    found[job] = process.submit(measure, job, Path(folder)).result()
    return found


def steps(n: int) -> list[tuple[Job, Job]]:
    """Pairs of jobs, of which the second has ten times the rows, the columns or the resamples."""
    return [
        *((Job(kind, n // 10, 200), Job(kind, n, 200)) for kind in ("path", "cv")),
        *((Job(kind, n // 10, 20), Job(kind, n // 10, 200)) for kind in ("path", "cv")),
        *((Job(kind, n // 100, 200, 20), Job(kind, n // 100, 200, 200)) for kind in ("pairs", "residual")),
    ]


def row(small: Job, large: Job, before: Cost, after: Cost) -> str:
    sizes = (f"{a:,}" if a == b else f"{a:,} → {b:,}" for a, b in zip(small[1:], large[1:], strict=True))
    seconds, peaks = f"{before.seconds:.3f} → {after.seconds:.3f}", f"{before.peak:.0f} → {after.peak:.0f}"
    growth = large.work / small.work, after.seconds / before.seconds, after.peak / before.peak
    return "| " + " | ".join([small.kind, *sizes, seconds, peaks, *(f"{g:.1f}x" for g in growth)]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the largest file")
    pairs = steps(parser.parse_args().rows)
    found = costs({job for pair in pairs for job in pair})
    print("| Job | n | p | B | Seconds | Peak MiB | Work | Time | Memory |\n" + "|---" * 9 + "|")
    for small, large in pairs:
        print(row(small, large, found[small], found[large]))


if __name__ == "__main__":
    main()
