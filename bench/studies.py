"""Check the error bars by simulation, and certify the other families on real data: python -m bench.studies"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import jaxlasso as jl
from bench.coverage import coverage, sparse_truth
from bench.process import isolated, peak_mib, status_mib
from bench.report import header, row
from bench.workloads import FAMILIES, load

ERRORS = {
    "example 1": {"example": 1, "lam": 0.3},
    "example 2": {"example": 2, "lam": 0.3},
    "example 3": {"example": 3, "lam": 0.3},
    "200 columns, 0.5^d": {"coef": sparse_truth(200), "cov": 0.5, "lam": 0.2},
}


STRONG = {  # each design, with a small and a large penalty
    "200 × 10, noise 0.3": ({"n": 200, "coef": np.r_[np.ones(5), np.zeros(5)], "noise": 0.3}, (0.01, 0.5)),
    "100 × 30, 0.5^d": (
        {"n": 100, "coef": np.r_[2, 0, 0, 2, 0, 0, -2, np.zeros(23)], "cov": 0.5},
        (0.02, 0.6),
    ),
    "100 × 200, 0.5^d": (
        {"n": 100, "coef": np.r_[2, 0, 0, 2, 0, 0, -2, np.zeros(193)], "cov": 0.5},
        (0.1, 0.6),
    ),
}
METHODS = ("pairs", "bayesian", "subsample", "residual", "thresholded", "wild")
SHAPES = 1000


def findings(study: Any, metric: str) -> list[str]:
    found = {
        f.coefficients: f"{f.value:.3f} ± {f.mc_error:.3f}" for f in study.findings if f.metric == metric
    }
    return [found.get(name, "") for name in ("nonzero", "zero")]


def errors(replications: int, folder: Path | None) -> None:
    print(header("Design, n = 100", "λ", "Estimated over true, nonzero", "Estimated over true, zero"))
    for name, design in ERRORS.items():
        study = jl.simulate(
            n=100,
            estimators="lasso",
            se_methods="pairs",
            n_replications=replications,
            n_resamples=100,
            **design,
        )
        print(row([name, str(design["lam"]), *findings(study, "se_ratio")]), flush=True)


def methods(replications: int, folder: Path | None) -> None:
    """Each bootstrap's default standard error over the true one, for strong coefficients."""
    print(header("Design", "λ", *METHODS))
    for name, (design, penalties) in STRONG.items():
        for lam in penalties:
            study = jl.simulate(None, "lasso", METHODS, replications, lam=lam, n_resamples=50, **design)
            ratios = [
                f.value for f in study.findings if (f.metric, f.coefficients) == ("se_ratio", "nonzero")
            ]
            print(row([name, str(lam), *(f"{ratio:.2f}" for ratio in ratios)]), flush=True)


def shapes(replications: int, folder: Path | None) -> None:
    """Fit data of many shapes in this process, as feature elimination does. It needs Linux."""
    print(header("Shapes", "Memory maps", "Resident MiB"))
    rng = np.random.default_rng(0)
    for k in range(1, SHAPES + 1):
        X = rng.normal(size=(300 + k, 33 + k % 401))
        y = X[:, 0] + rng.normal(size=len(X))
        if k % 4:
            jl.lasso(X, y, 0.1)
        else:
            jl.lasso(X[:, : 33 + k % 97], y > 0, 0.05, family="binomial")
        if k % 100 == 0:
            maps = Path("/proc/self/maps").read_text().count("\n")
            print(row([str(k), str(maps), f"{status_mib('VmRSS:'):.0f}"]), flush=True)


def one_call(function: str, data: str, folder: Path, options: dict[str, Any]) -> Iterator[Any]:
    X, y = load(data, folder)
    start = time.perf_counter()
    result = getattr(jl, function)(X, y, **options)
    converged = np.r_[
        np.ravel(result.converged),
        np.ravel(getattr(result, "path", result).converged) if function == "cross_validate" else [],
    ]
    yield (
        f"{time.perf_counter() - start:.1f}",
        f"{peak_mib():.0f}",
        f"{converged.sum():.0f} of {converged.size}",
    )


def calls(replications: int, folder: Path | None) -> None:
    """Each in a fresh process, so the time includes compilation."""
    if folder is None:
        return print("The calls on real data need --data.")
    jobs = [("debiased_lasso", "riboflavin", {}), ("bootstrap", "riboflavin", {})]
    jobs += [
        (f, data, options) for data, options in FAMILIES.items() for f in ("lasso_path", "cross_validate")
    ]
    print(header("Call", "Data", "Seconds", "Peak MiB", "Certified"))
    for function, data, options in jobs:
        [figures] = isolated(one_call, function, data, folder, options, fresh=True).items
        print(row([f"`{function}`", data, *figures]), flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (coverage, errors, methods, calls, shapes)}
    parser = argparse.ArgumentParser(prog="python -m bench.studies", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--data", type=Path, help="the folder of NAME.npz files")
    parser.add_argument("--replications", type=int, default=500)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.replications, arguments.data)
        print()


if __name__ == "__main__":
    main()
