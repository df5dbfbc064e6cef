"""A program for `test_forks.py`: it prints what each call does in forked workers, as JSON."""

import json
import multiprocessing
import pickle
import signal
from concurrent.futures import ProcessPoolExecutor

import jax
import numpy as np
from scipy import sparse

import jaxlasso as jl
from jaxlasso.sklearn import LassoCV
from tests.designs import correlated

X, y = jl.datasets.prostate()

NEED_JAX = {
    "compiled by the parent": lambda: jl.lasso(X, y, 0.1),
    "logistic": lambda: jl.lasso_path(X, y > 2.5, family="binomial"),
    "sparse": lambda: jl.lasso_path(sparse.csr_array(X), y, penalty="mcp"),
    "knots": lambda: jl.lasso_knots(X, y),
    "cross_validate": lambda: jl.cross_validate(X, y),
    "tune": lambda: jl.tune(X, y),
    "compare": lambda: jl.compare(X, y),
    "bootstrap": lambda: jl.bootstrap(X, y, devices=jax.devices()),
    "stability_selection": lambda: jl.stability_selection(X, y),
    "debiased_lasso": lambda: jl.debiased_lasso(*correlated(30, 60, np.random.default_rng(0))),
    "bayesian_lasso": lambda: jl.bayesian_lasso(X, y),
    "simulate": lambda: jl.simulate(1),
    "LassoCV": lambda: LassoCV().fit(X, y),
}
NEED_NUMPY = {
    "predict": lambda: fit.predict(X).tolist(),
    "pickle": lambda: pickle.loads(pickle.dumps(fit)).coef.tolist(),
    "ols": lambda: jl.ols(X, y).coef.tolist(),
    "ridge": lambda: jl.ridge(X, y, 1.0).coef.tolist(),
    "best_subset": lambda: jl.best_subset(X, y, 3).coef.tolist(),
}


def call(name):
    signal.alarm(60)  # a worker that hangs must not outlive the test
    return (NEED_JAX | NEED_NUMPY)[name]()


def outcome(get, name):
    try:
        return get(name)
    except RuntimeError as error:
        return str(error)


def outcomes(get):
    return {name: outcome(get, name) for name in NEED_JAX | NEED_NUMPY}


if __name__ == "__main__":
    fork = multiprocessing.get_context("fork")
    with fork.Pool(1) as pool:
        early = pool.apply(call, ["compiled by the parent"])
    fit = jl.lasso(X, y, 0.1)
    seen = {"early": early.coef.tolist()}
    with fork.Pool(1) as pool:
        seen["Pool"] = outcomes(lambda name: pool.apply_async(call, [name]).get(60))
    with ProcessPoolExecutor(1, fork) as executor:
        seen["ProcessPoolExecutor"] = outcomes(lambda name: executor.submit(call, name).result())
    seen["parent"] = {name: work() for name, work in NEED_NUMPY.items()}
    seen["late"] = jl.lasso(X, y, 0.1).coef.tolist()
    print(json.dumps(seen))
