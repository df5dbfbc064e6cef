"""Large workloads for one GPU, against scikit-learn on all cores, within eight minutes.

jaxlasso is timed from NumPy arrays to NumPy arrays, so transfers are included. The data are synthetic.
"""

import argparse
import math
import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench import estimates, ours, report
from bench.contenders import standardized
from bench.family_job import FamilyJob
from bench.job import Job
from bench.measure import Effort, Timing, machine, measure_ours, race, timed, typical
from bench.process import CORES, deadline, isolated, left
from bench.synthetic import autoregressive, classes, respond
from bench.workloads import SYNTHETIC, Workload

PIECES = 64  # of a design, which threads draw and standardise
PENALTIES = 100
FOLDS = 10
PEER_RESAMPLES = 400
FISTA_STEPS = 200
HARD_STOP = 470  # seconds, should the parts' own limits not hold


class Finding(NamedTuple):
    work: str
    results: report.Results
    notes: str


def by_pieces(work: Callable[[int, slice], None], length: int) -> None:
    edges = np.linspace(0, length, PIECES + 1).astype(int)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(work, range(PIECES), map(slice, edges[:-1], edges[1:], strict=True)))


def draw(n: int, p: int, nonzeros: int) -> tuple[np.ndarray, np.ndarray]:
    X, rng = np.empty((n, p)), np.random.default_rng(0)
    streams = rng.spawn(PIECES)

    def fill(piece: int, rows: slice) -> None:
        X[rows] = autoregressive(streams[piece], len(X[rows]), p, 0.5)

    by_pieces(fill, n)
    return X, respond(rng, X, nonzeros)


def in_standard_units(
    job: Any, lambdas: np.ndarray, intercept: np.ndarray, coef: np.ndarray
) -> estimates.SolvedPath:
    family = job.options.get("family", "gaussian")
    Z, sd = np.empty(job.X.shape, order="F" if family == "gaussian" else "C"), np.empty(job.X.shape[1])

    def fill(piece: int, columns: slice) -> None:
        Z[:, columns], sd[columns] = standardized(job.X[:, columns])

    by_pieces(fill, len(sd))
    return estimates.SolvedPath(Z, job.y, family, lambdas, intercept + coef @ job.X.mean(axis=0), coef * sd)


def share(until: float, part: float) -> float:
    """The moment when this part of the time left will have passed."""
    return time.monotonic() + part * left(until)


def time_large(job: Any, until: float) -> Iterator[tuple[Timing, tuple[np.ndarray, ...]]]:
    """Yield what is known after each stage, with the path. The error is a duality gap, found in NumPy."""
    import jaxlasso  # noqa: F401  the first call is timed without imports

    with deadline(left(until)):
        ours.device()
        run = partial(timed, partial(ours.solve, job))
        result, first = run()
        path = result if job.folds is None else result.path
        certified = np.all(result.converged) and np.all(path.converged)
        timing = Timing(first, first=first, unfinished="" if certified else "not certified")
        solution = path.lambdas, path.intercept, path.coef
        yield timing, solution
        timing = timing._replace(warm=typical(run))
        yield timing, solution
        primal, dual = job._replace(lambdas=path.lambdas).bounds(job.answer(path))
        yield timing._replace(error=(primal / dual - 1).max()), solution


def large(work: str, job: Any, peers: Callable[..., report.Results], until: float) -> Finding:
    stages, overran = isolated(time_large, job, share(until, 0.55))
    if not stages:
        return Finding(
            work, {"auto": Timing(math.inf, unfinished="out of time" if overran else "failed")}, ""
        )
    timing, solution = stages[-1]
    results = peers(in_standard_units(job, *solution), until)
    notes = [f"`{name}` {report.warm(each)} ms, from {each.unfinished}" for name, each in results.items()]
    notes += ["jaxlasso's first call stands for its warm one"] * (len(stages) == 1)
    return Finding(work, {"auto": timing} | results, "; ".join(notes))


def least_squares_peers(path: estimates.SolvedPath, until: float) -> report.Results:
    return {
        "lars_path": estimates.by_steps(path, share(until, 0.4)),
        "lasso_path": estimates.by_penalties(estimates.coordinate_descent, path, until),
    }


def logistic_peers(path: estimates.SolvedPath, until: float) -> report.Results:
    """Each runs on one core. The path and its folds are FOLDS times that work, spread over all cores."""
    results = {}
    for solver, part in ("saga", 0.5), ("liblinear", 1):
        timing = estimates.by_penalties(partial(estimates.logistic, solver), path, share(until, part))
        results[solver] = timing._replace(warm=timing.warm * FOLDS / CORES)
    return results


def gaussian_path(n: int, p: int, size: Callable[[int], int], until: float) -> Finding:
    X, y = draw(size(n), size(p), size(500))
    return large(f"path, {size(n):,} × {size(p):,}", Job(X, y), least_squares_peers, until)


def logistic_cv(size: Callable[[int], int], until: float) -> Finding:
    X, y = draw(size(200_000), size(2000), size(100))
    job = FamilyJob(X, classes(y), None, "binomial", folds=np.arange(len(y)) % FOLDS)
    return large(f"logistic {FOLDS}-fold CV, {len(X):,} × {X.shape[1]:,}", job, logistic_peers, until)


def pairs_bootstrap(size: Callable[[int], int], until: float) -> Finding:
    count, timed_count = size(10_000), size(PEER_RESAMPLES)
    job = Workload("mid", "bootstrap", count).job(*SYNTHETIC["mid"].draw(0), seed=0)
    timing, job = measure_ours("auto", job, Effort(left(until) / 2), fresh=False)
    peers = (
        {} if timing.unfinished else race(["lars_path", "lasso_path"], job, Effort(2, resamples=timed_count))
    )
    notes = f"{timed_count} resamples on one core, scaled up and divided by {CORES}; default tolerances count"
    return Finding(f"{count:,} pairs resamples, 1000 × 100", {"auto": timing} | peers, notes)


def fista_loop(fit: Any, lambdas: Any) -> Any:
    import jax

    from jaxlasso import core

    return jax.vmap(lambda lam: core.fista(fit, core.ElasticNet(lam), tol=0, max_iter=FISTA_STEPS))(lambdas)


def time_fista(p: int, until: float) -> Iterator[Any]:
    """Yield `core.fista` beside one bare product for each step that it took."""
    import jax
    import jax.numpy as jnp

    from jaxlasso import core

    def run(call: Callable[[], Any]) -> tuple[Any, float]:
        return timed(lambda: jax.block_until_ready(call()))

    solve = jax.jit(fista_loop)
    with deadline(left(until)):
        values = jax.random.normal(jax.random.key(0), (p, p + 1), jnp.float32)
        fit = jax.jit(lambda values: core.Gram.of(values[:, 1:], values[:, 0]))(values)
        loop = partial(run, partial(solve, fit, jnp.abs(fit.xy).max() * jnp.geomspace(1, 1e-3, PENALTIES)))
        solution, first = loop()
        steps, product = int(solution.n_iter.max()), jax.jit(partial(jnp.matmul, precision="highest"))
        bare = partial(run, lambda: [product(solution.coef, fit.xx) for _ in range(steps)])
        bare()
        yield steps, {"auto": Timing(typical(loop), first=first), "matmul": Timing(typical(bare))}


def fista_rate(size: Callable[[int], int], until: float) -> Finding:
    p = size(20_000)
    work, (items, _) = (
        f"`core.fista`, {PENALTIES} λ by a {p:,} × {p:,} Gram matrix",
        isolated(time_fista, p, until),
    )
    if not items:
        return Finding(work, {"auto": Timing(math.inf, unfinished="no answer")}, "")
    [(steps, results)] = items
    rate = 2 * PENALTIES * p**2 * steps / results["auto"].warm / 1e12
    return Finding(work, results, f"{steps} steps and their checks, in full float32: {rate:.3g} TFLOP/s")


# With each one's target and seconds. Time that a part does not use goes to the next, and an overrun
# comes out of the next, so the whole ends after at most the sum.
PARTS = {
    "fista": (fista_rate, 0.6, 40),
    "bootstrap": (pairs_bootstrap, 100, 50),
    "square": (partial(gaussian_path, 20_000, 20_000), 20, 110),
    "wide": (partial(gaussian_path, 5000, 200_000), 20, 130),
    "logistic": (logistic_cv, 20, 130),
}


def main() -> None:
    until = time.monotonic()
    parser = argparse.ArgumentParser(prog="python -m bench.gpu", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of each size; 0.02 suits a CPU")
    parser.add_argument("--only", nargs="+", choices=list(PARTS), default=list(PARTS))
    arguments = parser.parse_args()
    if not 0.005 <= arguments.scale <= 1:
        parser.error(f"--scale is {arguments.scale:g}, but must be from 0.005 to 1.")

    # Children share the data without a copy. That is safe because this process never starts JAX.
    multiprocessing.set_start_method("fork")
    print(
        f"{machine()}\n\n{report.header('Work', *report.COMPARISON, 'Target', 'What was timed')}", flush=True
    )
    with deadline(HARD_STOP):
        for name in arguments.only:
            part, target, seconds = PARTS[name]
            until += seconds
            work, results, notes = part(lambda full: max(8, round(full * arguments.scale)), until)
            print(report.row([work, *report.comparison(results), report.times(target), notes]), flush=True)
    print(f"\n{estimates.__doc__}")


if __name__ == "__main__":
    main()
