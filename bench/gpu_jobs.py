"""The jobs of `make check-gpu`: each family, penalty and study on small data, and large jobs as dry runs."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxlasso as jl
from bench import gpu
from bench.synthetic import Synthetic
from bench.workloads import SYNTHETIC
from jaxlasso import core
from jaxlasso.penalties import Group, Lr, SparseGroup
from jaxlasso.runtime.compilation import bounded_jit


class Job(NamedTuple):
    function: Callable[..., Any]  # of X and y
    X: np.ndarray
    y: np.ndarray
    is_dry: bool = False


def response(family: str, signal: np.ndarray) -> np.ndarray:
    ranks = np.argsort(np.argsort(signal)) / len(signal)
    return {
        "gaussian": signal,
        "binomial": ranks > 0.6,
        "poisson": np.floor(5 * ranks),
        "multinomial": np.floor(3 * ranks).astype(int),
        "cox": np.c_[2 - ranks, np.arange(len(ranks)) % 4 > 0],
    }[family]


def small(function: Callable[..., Any], shape: tuple[int, int] = (240, 12), **options: Any) -> Job:
    X, signal = Synthetic(*shape, 4).draw(0)
    return Job(partial(function, **options), X, response(options.get("family", "gaussian"), signal))


def large(function: Callable[..., Any], n: int, p: int, dtype: Any = float, **options: Any) -> Job:
    """X is a view of one column, so it takes no memory."""
    column, signal = np.random.default_rng(0).integers(0, 100, (2, n))
    X = np.broadcast_to(column.astype(dtype)[:, None], (n, p))
    return Job(partial(function, **options), X, response(options.get("family", "gaussian"), signal), True)


def fista_loop(xx: np.ndarray, xy: np.ndarray) -> Any:
    fit = core.Gram(jax.device_put(xx), xy.astype(xx.dtype), np.ones((), xx.dtype))
    return bounded_jit(gpu.fista_loop)(fit, np.ones(gpu.PENALTIES, xx.dtype))


def two_responses(X: np.ndarray, y: np.ndarray) -> Any:
    return jl.lasso_path(X, np.c_[y, np.abs(y)], grouped=True)


def jobs() -> dict[str, Job]:
    path, folds = jl.lasso_path, jl.cross_validate
    resamples, wide = partial(jl.bootstrap, n_resamples=20), (60, 600)
    many = partial(jl.bootstrap, n_resamples=10_000)
    summaries, groups = partial(jl.bootstrap, keep_samples=False), np.arange(12) // 3
    return {
        "path": small(path),
        "wide path": small(path, wide),
        "FISTA": small(path, solver="fista"),
        "knots": small(jl.lasso_knots),
        **{family: small(path, family=family) for family in ("binomial", "poisson", "multinomial", "cox")},
        "two responses": small(two_responses),
        "elastic net": small(path, l1_ratio=0.5),
        "wide elastic net": small(path, wide, l1_ratio=0.5),
        **{penalty: small(path, penalty=penalty) for penalty in ("mcp", "scad", "adaptive", "relaxed")},
        "Lr": small(path, penalty=Lr(0.5)),
        "group": small(path, penalty=Group(groups)),
        "sparse group": small(path, penalty=SparseGroup(groups)),
        "wide group": small(path, wide, penalty=Group(np.arange(600) // 6)),
        "folds": small(folds),
        "wide folds": small(folds, wide),
        "binomial folds": small(folds, family="binomial"),
        "leave-one-out": small(folds, folds="loo"),
        **{f"{method} resamples": small(resamples, method=method) for method in ("pairs", "wild")},
        "retuned resamples": small(resamples, retune=True),
        "stability selection": small(jl.stability_selection),
        "debiased": small(jl.debiased_lasso, wide),
        "Bayesian": small(jl.bayesian_lasso),
        "simulation": small(lambda X, y: jl.simulate(1, ["lasso"], n_replications=20)),
        "10,000 resamples": Job(many, *SYNTHETIC["mid"].draw(0)),
        "10,000 resamples, no samples": Job(partial(many, keep_samples=False), *SYNTHETIC["mid"].draw(0)),
        "FISTA loop, 20,000²": large(fista_loop, 20_000, 20_000, np.float32),
        "path, 20,000²": large(path, 20_000, 20_000),
        "path, 5000 × 200,000": large(path, 5000, 200_000),
        "binomial folds, 200,000 × 2000": large(folds, 200_000, 2000, family="binomial"),
        "int8 binomial, 2,000,000 × 2000": large(path, 2_000_000, 2000, np.int8, family="binomial"),
        "int8 folds, 5000 × 200,000": large(folds, 5000, 200_000, np.int8),
        "folds, 2,000,000 × 1000": large(folds, 2_000_000, 1000),
        "resamples, 20,000 × 400": large(summaries, 20_000, 400),
        "resamples, 1,000,000 × 20": large(summaries, 1_000_000, 20),
        "resamples, 1000 × 50,000": large(summaries, 1000, 50_000, n_resamples=200),
    }
