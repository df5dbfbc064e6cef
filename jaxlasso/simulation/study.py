"""A Monte Carlo study in one call."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats, check_level
from jaxlasso.engine.options import check_choice, check_count
from jaxlasso.engine.progress import progress_bar
from jaxlasso.engine.targets import check_one_target
from jaxlasso.inference.debiased import debiased_lasso
from jaxlasso.inference.resampling import Method
from jaxlasso.results import Simulation
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.results.simulation import Finding
from jaxlasso.simulation.designs import Design, Noise, check_design
from jaxlasso.simulation.estimators import ESTIMATORS, obstacle
from jaxlasso.simulation.metrics import accuracy, honesty
from jaxlasso.simulation.replications import Replications

BOOTSTRAPS = (*get_args(Method), "retuned")
HELD = 2**23  # values of X, or of resampled coefficients, at once


def simulate(
    example: int | None = None,
    estimators: Sequence[str] | None = None,
    se_methods: Sequence[str] = (),
    n_replications: int = 200,
    seed: int = 0,
    *,
    n: int | None = None,
    coef: ArrayLike | None = None,
    cov: ArrayLike | None = None,
    noise: float | Noise | None = None,
    lam: float | None = None,
    k: int | None = None,
    folds: int = 5,
    n_resamples: int = 200,
    level: float = 0.95,
    progress: bool | None = None,
) -> Simulation:
    """Draw data sets from a known model, and measure how estimators and their standard errors do.

    The design is Tibshirani's `example` 1 to 4, or your own: `n` rows, `coef`, `cov` (a matrix, or ρ
    for ρ^|i-j|) and `noise` (a standard deviation, or a function of a NumPy generator and X).

    `estimators` are among "ols", "ridge", "lasso", "elastic_net", "best_subset" and "debiased". Each
    data set tunes them in `folds`, unless `lam` fixes the penalties and `k` the subset's size.
    `se_methods` are those of `bootstrap`, "retuned" (pairs, tuned again in each resample), "formula"
    (for OLS and ridge) and "ridge_approximation".

    >>> study = simulate(3, ["ols", "lasso"], lam=0.5, n_replications=50)
    >>> study["model_error", "lasso"].value < study["model_error", "ols"].value
    True
    """
    from scipy.special import ndtri

    design = check_design(example, n=n, coef=coef, cov=cov, noise=noise)
    for name, value, least in (
        ("n_replications", n_replications, 2),
        ("n_resamples", n_resamples, 2),
        ("folds", folds, 2),
        ("seed", seed, 0),
    ):
        check_count(name, value, least)
    check_level(level)
    check_choice("progress", progress, [True, False, None])
    names = check_estimators(design, estimators)
    plan = check_methods(names, se_methods)
    grids = {name: choose_grid(design, name, lam, k, seed) for name in names if name in ESTIMATORS}

    found: defaultdict[tuple[str, ...], list[Floats]] = defaultdict(list)
    missed, step = 0, max(HELD // (len(design.coef) * max(design.n, n_resamples)), 1)
    with progress_bar(progress, n_replications * len(names), "studies") as report:
        for start in range(0, n_replications, step):
            X, y = design.draw(seed, range(start, min(start + step, n_replications)))
            for i, name in enumerate(names, start=1):
                if name == "debiased":
                    fits = [debiased_lasso(*data, level, progress=False) for data in zip(X, y, strict=True)]
                    found[name, "coef"].append(np.array([fit.coef for fit in fits]))
                    found[name, "se", "formula"].append(np.array([fit.se for fit in fits]))
                    found[name, "reach", "formula"].append(np.array([fit.upper - fit.coef for fit in fits]))
                else:
                    data = Replications(X, y, ESTIMATORS[name], grids[name], folds, seed * 2**32 + start)
                    settings = data.tune(data.members())
                    found[name, "settings"].append(settings)
                    found[name, "coef"].append(estimates := data.fit(data.members(), settings))
                    for method in plan[name]:
                        found[name, "se", method].append(
                            se := data.standard_errors(method, estimates, settings, n_resamples)
                        )
                        found[name, "reach", method].append(ndtri((1 + level) / 2) * se)
                    missed += data.missed
                report((start + len(X) * i / len(names)) / n_replications)
    warn_unless_converged(1e-6, "auto", more_missed=missed)
    return summarise(
        design, plan, {key: np.concatenate(parts) for key, parts in found.items()}, level, missed
    )


def as_list(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def check_estimators(design: Design, given: Sequence[str] | None) -> list[str]:
    shape = design.n, len(design.coef)
    if given is None:
        return [name for name in ("ols", "ridge", "lasso", "best_subset") if not obstacle(name, *shape)]
    for name in as_list(given) or [""]:
        check_choice("estimator", name, [*ESTIMATORS, "debiased"])
        if reason := obstacle(name, *shape):
            raise ValueError(f"{reason} Leave it out of estimators.")
    return as_list(given)


def check_methods(estimators: list[str], given: Sequence[str]) -> dict[str, list[str]]:
    """The standard errors to compute for each estimator."""
    plan = {name: ["formula"] if name == "debiased" else [] for name in estimators}
    for method in as_list(given):
        check_choice("se_method", method, [*BOOTSTRAPS, "formula", "ridge_approximation"])
        for name in plan.keys() & ESTIMATORS.keys():
            plan[name] += [method] * (method in BOOTSTRAPS or method in ESTIMATORS[name].formulas)
        if not any(method in methods for methods in plan.values()):
            raise ValueError(
                f"The standard errors {method!r} apply to none of {', '.join(estimators)}. Leave them out."
            )
    return plan


def choose_grid(design: Design, name: str, lam: float | None, k: int | None, seed: int) -> Floats:
    p = len(design.coef)
    if name == "best_subset" and k is not None:
        check_choice("k", k, range(p + 1))
        return np.array([float(k)])
    if name not in ("ols", "best_subset") and lam is not None:
        return check_one_target(lam=lam).values
    return ESTIMATORS[name].grid(design.n, p, float(design.draw(seed, range(1 + 200 // design.n))[1].std()))


def summarise(
    design: Design, plan: dict[str, list[str]], found: dict[Any, Floats], level: float, missed: int
) -> Simulation:
    findings = []
    for name, methods in plan.items():
        coef = found[name, "coef"]
        findings += [Finding(name, "", *measure) for measure in accuracy(design, coef)]
        for method in methods:
            errors = found[name, "se", method], found[name, "reach", method]
            findings += [Finding(name, method, *measure) for measure in honesty(design, coef, *errors)]
    return Simulation(
        findings=tuple(findings),
        n=design.n,
        coef=design.coef,
        level=float(level),
        estimates={name: found[name, "coef"] for name in plan},
        settings={name: found[name, "settings"] for name in plan if name in ESTIMATORS},
        se={name: {method: found[name, "se", method] for method in plan[name]} for name in plan},
        missed=missed,
    )
