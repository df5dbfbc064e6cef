"""Each door's time beside the direct call's, on a small and a large input: python -m bench.doors"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
import pandas as pd
import polars as pl

import jaxlasso as jl
from bench.measure import timed, typical
from bench.report import header, ms, row
from bench.synthetic import Synthetic
from bench.workloads import load
from jaxlasso import optax as proximal
from jaxlasso.sklearn import Lasso, LassoCV, LogisticLasso

STEPS = 100  # of optax's FISTA, which has no stopping rule


def seconds(call: Callable[[], Any]) -> tuple[float, float]:
    """The first call, and the median of those after it."""
    run = partial(timed, lambda: jax.block_until_ready(call()))
    return run()[1], typical(run)


@jax.jit
def by_optax(X: Any, y: Any, lam: float, rate: float) -> Any:
    fit, optimizer = jl.core.Gram.of(X, y), proximal.fista(rate, jl.core.ElasticNet(lam))

    def step(_: int, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        coef, state = carry
        updates, state = optimizer.update(-fit.correlation(fit.image(coef)), state, coef)
        return optax.apply_updates(coef, updates), state

    return jax.lax.fori_loop(0, STEPS, step, (fit.zeros(), optimizer.init(fit.zeros())))[0]


def doors(
    X: np.ndarray, y: np.ndarray, folder: Path
) -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    """For each door, its call and the direct one that does the same work."""
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    names, file, high = [f"x{j}" for j in range(X.shape[1])], folder / "data.csv", y > 0
    frames = pd.DataFrame(X, columns=names), pl.DataFrame(X, schema=names)
    frames[1].with_columns(y=y).write_csv(file)
    rate, raw = 1 / np.linalg.eigvalsh(X.T @ X / len(y))[-1], {"standardize": False}

    def path() -> Any:
        return jl.lasso_path(X, y)

    def fit() -> Any:
        return jl.lasso(X, y, 0.05, **raw)

    def study() -> Any:
        return jl.bootstrap(X, y, lam=jl.cross_validate(X, y).lam_min, n_resamples=100)

    def command() -> None:
        arguments = [sys.executable, "-m", "jaxlasso", "fit", file, "--response", "y", "--resamples", "100"]
        subprocess.run(
            arguments,
            check=True,
            capture_output=True,
            env=os.environ | {"JAXLASSO_CACHE": str(folder / "store")},
        )

    def round_trip() -> Any:
        path().save(folder / "path.jaxlasso")
        return jl.load(folder / "path.jaxlasso")

    return {
        "path from pandas": (lambda: jl.lasso_path(frames[0], y), path),
        "path from Polars": (lambda: jl.lasso_path(frames[1], y), path),
        "path, saved and loaded": (round_trip, path),
        "`sklearn.Lasso`": (lambda: Lasso(0.05).fit(X, y), fit),
        "`sklearn.LassoCV`": (lambda: LassoCV().fit(X, y), lambda: jl.cross_validate(X, y, folds=5, **raw)),
        "`sklearn.LogisticLasso`": (
            lambda: LogisticLasso(C=100 / len(y)).fit(X, high),
            lambda: jl.lasso(X, high, 0.01, family="binomial", **raw),
        ),
        "`core.lasso`": (lambda: jl.core.lasso(X, y, 0.05), fit),
        f"`optax.fista`, {STEPS} steps": (lambda: by_optax(X, y, 0.05, rate), fit),
        "`jaxlasso fit`, a whole process": (command, study),
    }


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    os.environ["JAXLASSO_CACHE"] = "off"  # so that first calls include their compilation
    print(header("Input", "Door", "Door, ms", "Direct, ms", "Door's first call, ms"))
    for X, y in (load("prostate", None), Synthetic(20_000, 200, 40).draw(0)):
        with tempfile.TemporaryDirectory() as folder:
            for name, (door, direct) in doors(X, y, Path(folder)).items():
                first, warm = seconds(door)
                print(
                    row([f"{X.shape[0]} × {X.shape[1]}", name, ms(warm), ms(seconds(direct)[1]), ms(first)]),
                    flush=True,
                )


if __name__ == "__main__":
    main()
