"""What a user of scikit-learn or adelie writes around the solver: standardising, and loops over resamples."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from exchange import Exchange, tables

Fit = tuple[np.ndarray, Any]  # intercepts (..., L) and coefficients (..., L, p), which may be in CSR form
Solver = Callable[[Any, np.ndarray, np.ndarray], Fit]  # takes standardised columns, y and the grid

_inherited: list[Callable[[Any], Any]] = []  # how forked workers get a closure


def standardize(X: Any, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """In place. Gives what was subtracted, which is zero for a sparse X, and the divisors."""
    n, p = X.shape
    if isinstance(X, np.ndarray):
        mean = X.mean(axis=0) if weights is None else weights @ X
        X -= mean
        variance = (
            np.einsum("ij,ij->j", X, X) / n if weights is None else np.einsum("ij,ij,i->j", X, X, weights)
        )
        sd = np.sqrt(variance)
        sd[sd == 0] = 1  # a column may be constant in a resample
        X *= 1 / sd
        return mean, sd
    mean, square = (np.add.reduceat(values, X.indptr[:-1]) / n for values in (X.data, X.data**2))
    sd = np.sqrt(square - mean**2)
    X.data /= np.repeat(sd, np.diff(X.indptr))
    return np.zeros(p), sd


def call_inherited(item: Any) -> Any:
    return _inherited[-1](item)


def each(work: Callable[[Any], Any], items: Sequence[Any], workers: int) -> list[Any]:
    if workers == 1:
        return [work(item) for item in items]
    from multiprocessing import get_context

    from threadpoolctl import threadpool_limits

    if hasattr(os, "sched_setaffinity"):  # importing adelie binds the process to one core
        os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))
    _inherited[:] = [work]
    with threadpool_limits(1), get_context("fork").Pool(workers) as pool:
        return pool.map(call_inherited, items)


def in_users_units(fit: Fit, mean: np.ndarray, sd: np.ndarray) -> Fit:
    intercept, coef = fit
    if isinstance(coef, np.ndarray):
        coef = coef / sd
    else:
        coef.data /= sd[coef.indices]
    return intercept - coef @ mean, coef


def table(fit: Fit) -> np.ndarray:
    intercept, coef = fit
    return tables(intercept, coef if isinstance(coef, np.ndarray) else coef.toarray())


class Task:
    """It reads its files when it is made, so that `fits` can be timed alone. That overwrites X."""

    def __init__(self, files: Exchange, solve: Solver, order: str) -> None:
        self.files, self.solve, self.order = files, solve, order
        self.X, self.y, self.lambdas = files.design(order), files.read("y"), files.read("lambdas")
        self.workers = int(files.given.get("workers", 1))
        self.folds = files.read("folds") if files.task in ("cv", "retuned") else None
        self.indices = files.read("indices") if files.task in ("bootstrap", "retuned") else None
        self.responses = files.read("responses") if files.task == "residual" else None
        self.errors = None  # of a cross-validation, once it is done

    def fit(self, X: Any, responses: Sequence[np.ndarray]) -> list[Fit]:
        mean, sd = standardize(X, self.files.weights)
        return [in_users_units(self.solve(X, y, self.lambdas), mean, sd) for y in responses]

    def fit_rows(self, rows: np.ndarray) -> Fit:
        picked = self.X[rows] if self.order == "C" else self.X.T.take(rows, axis=1).T
        return self.fit(picked, [self.y[rows]])[0]

    def cross_validate(self, rows: np.ndarray) -> None:
        labels = self.folds[rows]

        def held_out_error(label: int) -> np.ndarray:
            intercept, coef = self.fit_rows(rows[labels != label])
            test = rows[labels == label]
            return ((intercept[:, None] + coef @ self.X[test].T - self.y[test]) ** 2).mean(axis=1)

        self.errors = np.mean(each(held_out_error, np.unique(labels), self.workers), axis=0)

    def retuned(self, rows: np.ndarray) -> Fit:
        self.cross_validate(rows)
        return self.fit_rows(rows)

    def fits(self) -> list[Fit]:
        """One for each resample, or one on all the data."""
        if self.files.task == "bootstrap":
            return each(self.fit_rows, self.indices, self.workers)
        if self.files.task == "retuned":
            return [self.retuned(rows) for rows in self.indices]
        if self.files.task == "cv":
            self.cross_validate(np.arange(len(self.y)))
        return self.fit(self.X, [self.y] if self.responses is None else self.responses)


def run(files: Exchange, solve: Solver, order: str) -> None:
    task = Task(files, solve, order)
    paths = [table(fit) for fit in task.fits()]
    if files.task != "path":
        files.write("summary", task.errors if files.task == "cv" else np.std(paths, axis=0, ddof=1))
    write_answer(files, paths)


def write_answer(files: Exchange, paths: list[np.ndarray]) -> None:
    files.write("answer", np.array(paths[: files.kept]))
