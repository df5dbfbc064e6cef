"""Check the error bars by simulation, and certify the other families on real data: python -m bench.studies"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import jaxlasso as jl
from bench.process import isolated, peak_mib
from bench.report import header, row
from bench.workloads import FAMILIES, load


def sparse_truth(p: int) -> np.ndarray:
    return np.r_[1.5, 1, 0, 0, -1, 0, 0.5, 0, 0, 0.25, np.zeros(p - 10)]


COVERAGE = {
    "100 × 40, 0.5^d": {"n": 100, "coef": sparse_truth(40), "cov": 0.5},
    "100 × 70, 0.8^d": {"n": 100, "coef": sparse_truth(70), "cov": 0.8},
    "100 × 200, 0.5^d": {"n": 100, "coef": sparse_truth(200), "cov": 0.5},
}
ERRORS = {
    "example 1": {"example": 1, "lam": 0.3},
    "example 2": {"example": 2, "lam": 0.3},
    "example 3": {"example": 3, "lam": 0.3},
    "200 columns, 0.5^d": {"coef": sparse_truth(200), "cov": 0.5, "lam": 0.2},
}


def findings(study: Any, metric: str) -> list[str]:
    found = {
        f.coefficients: f"{f.value:.3f} ± {f.mc_error:.3f}" for f in study.findings if f.metric == metric
    }
    return [found.get(name, "") for name in ("nonzero", "zero")]


def coverage(replications: int, folder: Path | None) -> None:
    print(header("Design", "Coverage, nonzero", "Coverage, zero"))
    for name, design in COVERAGE.items():
        study = jl.simulate(estimators="debiased", n_replications=replications, **design)
        print(row([name, *findings(study, "coverage")]), flush=True)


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
    parts = {part.__name__: part for part in (coverage, errors, calls)}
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
