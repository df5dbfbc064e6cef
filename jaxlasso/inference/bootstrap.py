"""The bootstrap of a fit, or of a whole path."""

from dataclasses import replace
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine import Batch, Evidence, Job, Solved, solve_at
from jaxlasso.files import File
from jaxlasso.inference.leverage import leverage_factor
from jaxlasso.inference.moments import ChunkMoments, RunningMoments
from jaxlasso.inference.out_of_bag import out_of_bag
from jaxlasso.inference.tuned_fits import check_pilot, make_pilot, tuned_pilot, validate_by_units
from jaxlasso.inputs.model import check_labels, check_model
from jaxlasso.inputs.options import ModelOptions, check_choice, takes_threads
from jaxlasso.inputs.targets import Targets, check_size, check_targets
from jaxlasso.models.lasso import automatic_path, fit_path
from jaxlasso.models.saturation import with_an_optimum
from jaxlasso.resampling.schemes import Method, Scheme, check_scheme
from jaxlasso.resampling.units import check_units
from jaxlasso.results import Bootstrap, CrossValidation, Fit, Path, Samples
from jaxlasso.results.bootstrap import Retuning
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.results.samples import Piece
from jaxlasso.results.tuning import choose
from jaxlasso.selection.grids import Grid
from jaxlasso.selection.retuning import InnerFolds


@takes_threads
def bootstrap(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    n_resamples: int = 1000,
    method: Method = "pairs",
    seed: int = 0,
    *,
    lam: float | None = None,
    t: ArrayLike | None = None,
    s: ArrayLike | None = None,
    retune: bool | Literal["min", "1se"] = False,
    folds: int | None = None,
    clusters: ArrayLike | None = None,
    strata: ArrayLike | None = None,
    block_length: int | None = None,
    indices: ArrayLike | None = None,
    subsample_size: int | None = None,
    replace: bool | None = None,
    pilot: float | None = None,
    threshold: float | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    keep_samples: bool = True,
    checkpoint: File | None = None,
    **options: Unpack[ModelOptions],
) -> Bootstrap:
    """Standard errors along the path of `lasso_path`, or at one penalty `lam`, or at bounds `t` or `s`.

    Each resample is standardised and solved exactly as a data set of its own would be. Resample b
    depends on `seed` and b alone. `docs/standard-errors.md` says which method answers which question.

    - `method` is "pairs", "bayesian" or "subsample" (with `subsample_size` and `replace`), which
      reweight the rows; or "residual", "thresholded" (with `threshold`) or "wild", which keep X and
      make new responses around the cross-validated fit, or the one at the penalty `pilot`.
    - `clusters` and `strata` give each row a label, and `block_length` draws moving blocks.
    - With `retune`, each resample chooses among the penalties by its own cross-validation in `folds`.
    - `indices`, a (B, n) array of row numbers, takes the place of `n_resamples` and `seed`.
    - `keep_samples=False` keeps only the means, standard errors and selection frequencies of the
      coefficients, which saves memory and time. Quantiles and covariances need the samples.
    - `checkpoint` names a file from which the same call resumes: see `docs/long-studies.md`.

    >>> from jaxlasso.datasets import prostate
    >>> X, y = prostate()
    >>> boot = bootstrap(X, y, n_resamples=200)
    >>> boot.se.shape, boot.samples.shape, bool(boot.converged.all())
    ((100, 8), (200, 100, 8), True)
    """
    with Job("bootstrap", checkpoint, options.get("devices")) as job:
        targets = check_targets(lambdas=lambdas, lam=lam, t=t, s=s)
        model = check_model(X, y, options)
        check_labels(X, {"clusters": clusters, "strata": strata})
        units = check_units(model, clusters, strata, block_length)
        scheme = check_scheme(
            model, method, n_resamples, seed, units, subsample_size, replace, indices, keep_samples
        )
        check_size(model, scheme.size, len(targets.values) if targets else n_lambdas)
        check_choice("retune", retune, [False, True, "min", "1se"])
        check_pilot(scheme, pilot, threshold)
        if scheme.keeps_design:
            model.require_least_squares(f"The {method} bootstrap", sparse=True, penalty=True)
        if retune and targets and len(targets.values) == 1:
            raise ValueError(
                "retune chooses among several penalties. Pass lambdas, or none for the usual grid."
            )
        job.begin(
            model=model,
            lambdas=targets,
            n_lambdas=n_lambdas,
            lambda_min_ratio=lambda_min_ratio,
            retune=retune,
            folds=folds,
            pilot=pilot,
            threshold=threshold,
            **scheme.arguments(),
        )

        needs_pilot_folds = scheme.keeps_design and pilot is None
        if folds is not None and not (retune or needs_pilot_folds):
            raise ValueError("folds is for choosing the penalty in each resample. Pass retune=True with it.")

        batch, grid = Batch(model, scheme.members()), Grid(targets, None, n_lambdas, lambda_min_ratio)
        cv = source = None
        if retune:
            cv = validate_by_units(batch, scheme, grid, folds)
        if scheme.keeps_design:
            if pilot is None:
                fit = tuned_pilot(batch, scheme, grid, folds, cv)
            else:
                fit = fit_path(batch, Targets("lam", np.array([float(pilot)])))[0]
            source, noise = make_pilot(batch, fit, method, threshold)
            batch = batch.with_members(scheme.members(noise))

        if cv:
            if grid.is_automatic and len(cv.grid) < n_lambdas:
                Job.renumber_stages()
            boot = retuned(batch, scheme, cv, "1se" if retune == "1se" else "min", source)
        elif grid.is_automatic:
            boot = resample_automatic_path(batch, n_lambdas, scheme, source)
        else:
            boot = resample(batch, grid.targets(batch), scheme, source)
    evidence = [result for result in (boot, boot.estimate, cv, source) if result is not None]
    missed = boot.retuning.missed if boot.retuning else 0
    warn_unless_converged(model.settings, *evidence, more_missed=missed)
    return boot


def retuned(batch: Batch, scheme: Scheme, cv: CrossValidation, rule: str, pilot: Fit | None) -> Bootstrap:
    targets = Targets(cv.over, cv.grid)
    folds = InnerFolds(batch.model, batch.members, scheme.units.of_row, len(cv.fold_errors), scheme.seed)
    mean, se, missed = folds.curves(
        lambda problems, width: solve_at(problems, targets, width, fetch=False), len(cv.grid)
    )
    chosen = choose(mean, targets.simplicity, se if rule == "1se" else None)
    boot, lambdas = collect(batch, targets, scheme, cv.path[cv.choices[rule]], chosen)
    return replace(boot, pilot=pilot, retuning=Retuning(folds.K, rule, lambdas[:, 0], missed))


def resample(batch: Batch, targets: Targets, scheme: Scheme, pilot: Fit | None = None) -> Bootstrap:
    path = fit_path(batch, targets)
    return replace(collect(batch, targets, scheme, path[0] if targets.single else path)[0], pilot=pilot)


def resample_automatic_path(batch: Batch, n_lambdas: int, scheme: Scheme, pilot: Fit | None) -> Bootstrap:
    """It ends with the data's own path, or before the first penalty at which a resample has no optimum."""
    path = automatic_path(batch, n_lambdas, None)
    while True:
        if len(path) < n_lambdas:
            Job.renumber_stages()
        boot = collect(batch, Targets("lam", path.lambdas), scheme, path)[0]
        if (size := with_an_optimum(boot.gap)) == len(path):
            return replace(boot, pilot=pilot)
        path = path._ended_at(size)


def collect(
    batch: Batch, targets: Targets, scheme: Scheme, estimate: Fit | Path, chosen: Ints | None = None
) -> tuple[Bootstrap, Floats]:
    """Solve the resamples, and keep all settings or the `chosen` one of each. Also gives their penalties."""

    def digest(solved: Solved, chunk: range) -> tuple[Any, ...]:
        solved = solved if chosen is None else solved.pick(chosen[chunk, None])
        coef = solved.columns, solved.coef
        piece = Piece.of(*coef) if scheme.keeps_samples else ()
        return ChunkMoments.of(*coef), piece, solved.intercept, solved.lambdas, Evidence.of(solved)

    at: int | slice = 0 if isinstance(estimate, Fit) else slice(None)
    coef = estimate.coef[None] if isinstance(estimate, Fit) else estimate.coef
    moments, records = RunningMoments(coef.shape), []
    for chunk, *fields in batch.solve_members(targets, digest):
        moments.add(ChunkMoments(*chunk))
        records.append(fields)

    mean, sd, frequency = (field[at] for field in moments.finish())
    pieces, intercept, lambdas, evidence = zip(*records, strict=True)
    total, intercepts = Evidence.join(evidence), np.concatenate(intercept)
    samples = Samples([Piece(*piece) for piece in pieces if piece], (scheme.size, *sd.shape))
    leverage = leverage_factor(batch.model, scheme, coef)
    if np.ndim(leverage):  # with axes that let it multiply the standard errors
        leverage = float(leverage[0]) if at == 0 else leverage.reshape(-1, *[1] * (sd.ndim - 1))
    boot = Bootstrap(
        estimate=estimate,
        method=scheme.method,
        se=scheme.rescaling * leverage * sd,
        mean=mean,
        selection_frequency=frequency,
        samples=samples,
        intercept_samples=intercepts[:, at],
        gap=total.gap[:, at],
        converged=total.converged[:, at],
        status_codes=total.status[:, at],
        lost=total.lost * ~batch.empty,
        lost_rank=total.lost_rank,
        lost_outcome=total.lost_outcome,
        units=scheme.units.description,
        rescaling=scheme.rescaling * leverage,
        leverage=leverage,
        oob=out_of_bag(batch.model, scheme, samples, intercepts),
    )
    return boot, np.concatenate(lambdas)
