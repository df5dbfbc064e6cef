"""A Monte Carlo study in one call."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

import numpy as np
from jax import Device
from numpy.typing import ArrayLike
lazy from scipy.special import ndtri

from jaxlasso.arrays import Floats, check_level
from jaxlasso.engine import Batch, Job
from jaxlasso.files import File
from jaxlasso.inference.debiased import debiased_lasso
from jaxlasso.inputs.options import Settings, check_choice, check_count, check_devices, takes_threads
from jaxlasso.inputs.targets import check_one_target
from jaxlasso.resampling.schemes import KEEP_DESIGN, Method
from jaxlasso.results import Simulation
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.results.simulation import Finding
from jaxlasso.runtime.memory import require_room
from jaxlasso.runtime.progress import progress_bar
from jaxlasso.simulation.designs import Design, Noise, check_design
from jaxlasso.simulation.estimators import ESTIMATORS, obstacle
from jaxlasso.simulation.metrics import accuracy, honesty
from jaxlasso.simulation.replications import Replications

BOOTSTRAPS = (*get_args(Method), "retuned")
USUAL_FOLDS = 5
TINY = 64  # values in X; the intervals of such a data set are as quick to compute as to store
HELD = 2**23  # values of X, or of resampled coefficients, at once

Key = tuple[str, ...]


@takes_threads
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
    folds: int = USUAL_FOLDS,
    n_resamples: int = 200,
    level: float = 0.95,
    progress: bool | None = None,
    threads: int | None = None,
    devices: Sequence[Device] | None = None,
    checkpoint: File | None = None,
) -> Simulation:
    """Draw data sets from a known model, and measure how estimators and their standard errors do.

    The design is Tibshirani's `example` 1 to 4, or your own: `n` rows, `coef`, `cov` (a matrix, or ρ
    for ρ^|i-j|) and `noise` (a standard deviation, or a function of a NumPy generator and X).

    `estimators` are among "ols", "ridge", "lasso", "elastic_net", "best_subset" and "debiased". Each
    data set tunes them in `folds`, unless `lam` fixes the penalties and `k` the subset's size.
    `se_methods` are those of `bootstrap`, "retuned" (pairs, tuned again in each resample), "formula"
    (for OLS and ridge) and "ridge_approximation".

    The replications are spread over `devices`, and `checkpoint` names a file from which the same call
    resumes: see `docs/long-studies.md`.

    >>> study = simulate(3, ["ols", "lasso"], lam=0.5, n_replications=50)
    >>> study["model_error", "lasso"].value < study["model_error", "ols"].value
    True
    """
    with Job("simulate", checkpoint, devices) as job:
        design = check_design(example, n=n, coef=coef, cov=cov, noise=noise)
        check_count("n_replications", n_replications, least=2)
        check_count("n_resamples", n_resamples, least=2)
        check_count("folds", folds, least=2)
        check_count("seed", seed, least=0)
        check_level(level)
        check_choice("progress", progress, [True, False, None])
        names = check_estimators(design, estimators)
        plan = check_methods(names, se_methods)
        fits = max(n_replications, n_resamples * bool(se_methods))
        what = f"Keeping {fits} fits of {len(design.coef)} coefficients"
        require_room(16 * int(fits) * len(design.coef), what, "Ask for fewer replications or resamples.")
        if folds > max(design.n, USUAL_FOLDS):
            raise ValueError(f"folds is {folds}, but there are only {design.n} rows. Use fewer folds.")
        grids = {name: choose_grid(design, name, lam, k, seed) for name in names if name in ESTIMATORS}
        study = Study(
            design, plan, grids, n_replications, seed, folds, n_resamples, level, check_devices(devices)
        )
        job.begin(
            n=design.n,
            coef=design.coef,
            cov=design.cov,
            noise=study.responses() if callable(design.noise) else design.noise,
            estimators=names,
            se_methods=list(plan.values()),
            lam=lam,
            k=k,
            n_replications=n_replications,
            seed=seed,
            folds=folds,
            n_resamples=n_resamples,
            level=level,
        )
        found = study.run(progress)
    warn_unless_converged(Settings(), more_missed=study.missed)
    return summarise(design, plan, found, level, study.missed)


@dataclass
class Study:
    """The replications, a block at a time."""

    design: Design
    plan: dict[str, list[str]]  # each estimator's standard errors
    grids: dict[str, Floats]
    size: int
    seed: int
    folds: int
    n_resamples: int
    level: float
    devices: Sequence[Device] | None
    missed: int = 0  # fits that did not converge

    def blocks(self) -> Iterator[tuple[int, Floats, Floats]]:
        """The number of each block's first replication, and its X and y."""
        step = max(HELD // (len(self.design.coef) * max(self.design.n, self.n_resamples)), 1)
        for start in range(0, self.size, step):
            yield start, *self.design.draw(self.seed, range(start, min(start + step, self.size)))

    def responses(self) -> Iterator[Any]:
        """Every y, which identifies a function for the noise. Its last digits depend on the machine."""
        return (y.astype(np.float32) for _, _, y in self.blocks())

    def run(self, progress: bool | None) -> dict[Key, Floats]:
        found: defaultdict[Key, list[Floats]] = defaultdict(list)
        with progress_bar(progress, self.size * len(self.plan), "studies") as report:
            for start, X, y in self.blocks():
                for i, name in enumerate(self.plan, start=1):
                    measured = self.debiased(X, y) if name == "debiased" else self.fit(name, X, y, start)
                    for key, values in measured:
                        found[name, *key].append(values)
                    report((start + len(X) * i / len(self.plan)) / self.size)
        return {key: np.concatenate(parts) for key, parts in found.items()}

    def fit(self, name: str, X: Floats, y: Floats, start: int) -> Iterator[tuple[Key, Floats]]:
        seed = self.seed * 2**32 + start
        data = Replications(X, y, ESTIMATORS[name], self.grids[name], self.folds, seed, self.devices)
        settings, coef = data.estimates()
        yield ("settings",), settings
        yield ("coef",), coef
        tuned = coef
        if any(method in KEEP_DESIGN for method in self.plan[name]):
            Job.renumber_stages()
            yield ("twin",), self.estimates(replace(data, y=self.design.draw_again(self.seed, start, X)))
            if len(data.grid) == 1 and name != "ols":
                grid = choose_grid(self.design, name, None, None, self.seed)
                tuned = self.estimates(replace(data, grid=grid))
        for method in self.plan[name]:
            se = data.standard_errors(method, settings, coef, tuned, self.n_resamples)
            yield ("se", method), se
            yield ("reach", method), ndtri((1 + self.level) / 2) * se
        self.missed += data.missed

    def estimates(self, data: Replications) -> Floats:
        data.missed = 0
        coef = data.estimates()[1]
        self.missed += data.missed
        return coef

    def debiased(self, X: Floats, y: Floats) -> Iterator[tuple[Key, Floats]]:
        def one(r: int) -> Floats:
            fit = debiased_lasso(X[r], y[r], self.level, progress=False)
            return np.array([fit.coef, fit.se, fit.upper - fit.coef])

        if X[0].size <= TINY:
            Job.skip_stage()
            found = [one(r) for r in range(len(X))]
        else:
            Job.renumber_stages()
            found = Batch.each_member(len(X), one, self.devices)
        keys = ("coef",), ("se", "formula"), ("reach", "formula")
        return zip(keys, np.stack(found, axis=1), strict=True)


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
    design: Design, plan: dict[str, list[str]], found: dict[Key, Floats], level: float, missed: int
) -> Simulation:
    findings = []
    for name, methods in plan.items():
        coef = found[name, "coef"]
        findings += [Finding(name, "", *measure) for measure in accuracy(design, coef)]
        for method in methods:
            errors = found[name, "se", method], found[name, "reach", method]
            twin = found[name, "twin"] if method in KEEP_DESIGN else None
            findings += [Finding(name, method, *measure) for measure in honesty(design, coef, *errors, twin)]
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
