"""What a user of scikit-learn or adelie writes around the solver: standardising, and loops over resamples."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from exchange import Exchange, tables

# Takes standardised columns, y and the grid. Gives intercepts (..., L) and coefficients (..., L, p).
Solver = Callable[[Any, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

_inherited: list[Callable[[Any], np.ndarray]] = []  # how forked workers get a closure


def standardize(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """In place. Gives what was subtracted, which is zero for a sparse X, and the divisors."""
    n, p = X.shape
    if isinstance(X, np.ndarray):
        mean = X.mean(axis=0)
        X -= mean
        sd = np.sqrt(np.einsum("ij,ij->j", X, X) / n)
        X *= 1 / sd
        return mean, sd
    mean, square = (np.add.reduceat(values, X.indptr[:-1]) / n for values in (X.data, X.data**2))
    sd = np.sqrt(square - mean**2)
    X.data /= np.repeat(sd, np.diff(X.indptr))
    return np.zeros(p), sd


def call_inherited(item: Any) -> np.ndarray:
    return _inherited[-1](item)


def each(work: Callable[[Any], np.ndarray], items: Sequence[Any], workers: int) -> list[np.ndarray]:
    if workers == 1:
        return [work(item) for item in items]
    from multiprocessing import get_context

    from threadpoolctl import threadpool_limits

    if hasattr(os, "sched_setaffinity"):  # importing adelie binds the process to one core
        os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))
    _inherited[:] = [work]
    with threadpool_limits(1), get_context("fork").Pool(workers) as pool:
        return pool.map(call_inherited, items)


def run(files: Exchange, solve: Solver, order: str) -> None:
    X, y, lambdas = files.design(order), files.read("y"), files.read("lambdas")
    workers = int(files.given.get("workers", 1))

    def fit(X: Any, y: np.ndarray) -> np.ndarray:
        mean, sd = standardize(X)
        intercept, coef = solve(X, y, lambdas)
        coef = coef / sd
        return tables(intercept - coef @ mean, coef)

    def fit_rows(rows: np.ndarray) -> np.ndarray:
        return fit(X[rows] if order == "C" else X.T.take(rows, axis=1).T, y[rows])

    def held_out_error(test: np.ndarray) -> np.ndarray:
        table = fit_rows(np.flatnonzero(~test))
        return ((table[:, :1] + table[:, 1:] @ X[test].T - y[test]) ** 2).mean(axis=1)

    if files.task == "bootstrap":
        paths = np.array(each(fit_rows, files.read("indices"), workers))
        files.write("summary", paths.std(axis=0, ddof=1))
        files.write("answer", paths[: files.kept])
        return
    if files.task == "cv":
        folds = files.read("folds")
        errors = each(held_out_error, [folds == k for k in np.unique(folds)], workers)
        files.write("summary", np.mean(errors, axis=0))
    files.write("answer", fit(X, y))
