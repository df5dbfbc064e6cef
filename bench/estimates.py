"""Lower bounds on scikit-learn's time for a path too large to run in full, from a timed fraction of it.

Every choice favours scikit-learn. It is handed standardised columns in the memory order that suits it.
It solves every tenth λ, from jaxlasso's solution at the λ before, at the loosest tolerance that comes
within 1e-6 of jaxlasso's objective. Smaller penalties cost more, yet each untimed one is charged as the
last timed one before it. LARS is charged the cost of its first steps, once for each final nonzero.
The logistic solvers run on one core, and their folds are taken to spread perfectly over all cores.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import sklearn
from sklearn.linear_model import LogisticRegression, lars_path, lasso_path

from bench.contenders import ladder
from bench.family_job import half_deviance
from bench.job import ACCURATE
from bench.measure import Timing, timed
from bench.process import deadline, isolated, left

STRIDE = 10
SETUP = -1  # in place of a λ's number, for the work that all of them share
LARS_STEPS = 24
PAUSE = 0.15  # seconds for NumPy's BLAS threads to stop spinning, which would slow SciPy's

# Takes a λ's number and a tolerance; gives the intercept and the coefficients.
Solver = Callable[[int, float], tuple[float, np.ndarray]]


class SolvedPath(NamedTuple):
    """A standardised problem, with jaxlasso's solutions in its units."""

    Z: np.ndarray
    y: np.ndarray
    family: str
    lambdas: np.ndarray
    intercept: np.ndarray
    coef: np.ndarray

    def objective(self, i: int, intercept: float, coef: np.ndarray) -> float:
        loss, _ = half_deviance(self.family, (intercept + self.Z @ coef)[:, None], self.y)
        return loss / len(self.y) + self.lambdas[i] * np.abs(coef).sum()


class Run(NamedTuple):
    number: int  # of the λ
    seconds: float
    done: bool  # if not, the λ takes at least that long


def coordinate_descent(path: SolvedPath) -> Solver:
    n, p = path.Z.shape
    y = path.y - path.y.mean()
    moments = {"precompute": path.Z.T @ path.Z, "Xy": y @ path.Z} if p <= n else {"precompute": False}
    options = {"max_iter": 10**6, "copy_X": False, "check_input": False, **moments}

    def solve(i: int, tol: float) -> tuple[float, np.ndarray]:
        start = path.coef[i - 1].copy()
        fit = lasso_path(path.Z, y, alphas=path.lambdas[i : i + 1], coef_init=start, tol=tol, **options)
        return path.y.mean(), fit[1][:, 0]

    return solve


def logistic(solver: str, path: SolvedPath) -> Solver:
    """liblinear takes no warm start, and its penalty on the intercept is scaled away."""
    options = {
        "l1_ratio": 1,
        "solver": solver,
        "max_iter": 10**6,
        "warm_start": True,
        "intercept_scaling": 1000,
    }

    def solve(i: int, tol: float) -> tuple[float, np.ndarray]:
        model = LogisticRegression(C=1 / (len(path.y) * path.lambdas[i]), tol=tol, random_state=0, **options)
        model.coef_, model.intercept_ = path.coef[i - 1 : i].copy(), path.intercept[i - 1 : i].copy()
        model.fit(path.Z, path.y)
        return model.intercept_[0], model.coef_[0]

    return solve


def walk(prepare: Callable[[SolvedPath], Solver], path: SolvedPath, until: float) -> Iterator[Run]:
    """Each run is announced with the time that it will have taken if the deadline ends it."""
    warnings.simplefilter("ignore")
    tolerances = list(ladder(2, 14))
    with deadline(left(until)), sklearn.config_context(assume_finite=True):
        yield Run(SETUP, left(until), False)
        solve, seconds = timed(partial(prepare, path))
        yield Run(SETUP, seconds, True)
        for i in range(STRIDE // 2, len(path.lambdas), STRIDE):
            target, seconds = (1 + ACCURATE) * path.objective(i, path.intercept[i], path.coef[i]), 0.0
            while True:
                time.sleep(PAUSE)
                yield Run(i, max(seconds, left(until)), False)
                fit, seconds = timed(partial(solve, i, tolerances[0]))
                yield Run(i, seconds, False)
                if path.objective(i, *fit) <= target or len(tolerances) == 1:
                    break
                tolerances.pop(0)
            yield Run(i, seconds, True)


def whole_path(runs: list[Run], count: int) -> float:
    """The seconds for `count` penalties. Those before the first run are free."""
    last = {run.number: run for run in runs}
    total, each = last[SETUP].seconds, 0.0
    for i in range(count):
        if i in last:
            each = last[i].seconds if last[i].done else max(each, last[i].seconds)
        total += each
    return total


def by_penalties(prepare: Callable[[SolvedPath], Solver], path: SolvedPath, until: float) -> Timing:
    runs, overran = isolated(walk, prepare, path, until)
    if not runs or not (overran or runs[-1].done):
        return Timing(math.inf, unfinished="failed")
    done, count = sum(run.done and run.number != SETUP for run in runs), len(path.lambdas)
    return Timing(whole_path(runs, count), unfinished=f"{done} of {count} λ" + ", then cut off" * overran)


def lars_step(path: SolvedPath, until: float) -> Iterator[float]:
    """The seconds for one step, as a difference, so that its setting up is free."""
    run = partial(lars_path, path.Z, path.y - path.y.mean(), method="lasso", copy_X=False)
    with deadline(left(until)):
        _cold, short, long = (timed(partial(run, max_iter=steps))[1] for steps in (1, 1, 1 + LARS_STEPS))
    yield max(long - short, 0) / LARS_STEPS


def by_steps(path: SolvedPath, until: float) -> Timing:
    seconds, steps = isolated(lars_step, path, until).items, np.count_nonzero(path.coef[-1])
    if not seconds:
        return Timing(math.inf, unfinished=f"{LARS_STEPS} steps were not done in time")
    return Timing(seconds[0] * steps, unfinished=f"{LARS_STEPS} of at least {steps} steps")
