"""Cross-validation of a path."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import as_floats
from jaxlasso.engine import Batch, Evidence, Job, Solved
from jaxlasso.files import File
from jaxlasso.inputs.model import check_model
from jaxlasso.inputs.options import SolverOptions, check_penalty, takes_threads
from jaxlasso.inputs.targets import Targets, check_targets
from jaxlasso.models.context import name_of
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.saturation import unsaturated, with_an_optimum
from jaxlasso.penalties import Relaxed
from jaxlasso.resampling.folds import Folds, average_over_folds, check_folds
from jaxlasso.resampling.scores import Measure, check_measure
from jaxlasso.results import CrossValidation
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.selection.grids import Grid, Over, Scores, deep_enough, scores_of

GAMMAS = (1, 0.75, 0.5, 0.25, 0)


@takes_threads
def cross_validate(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    folds: Any = 10,
    seed: int = 0,
    *,
    t: ArrayLike | None = None,
    s: ArrayLike | None = None,
    over: Over = None,
    measure: Measure = "deviance",
    l1_ratio: ArrayLike = 1.0,
    repeats: int = 1,
    groups: ArrayLike | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    checkpoint: File | None = None,
    **options: Unpack[SolverOptions],
) -> CrossValidation:
    """Estimate the prediction error along the path, and choose the penalty.

    `folds` is a number of random folds (drawn `repeats` times), "loo", a label for each row, or a
    scikit-learn splitter (which gets `groups`). Each fold is standardised on its own training rows.
    The folds share `lambdas`, or the bounds `t` or `s`; `over` picks one of these with an automatic
    grid. Unless `lambda_min_ratio` fixes its end, that grid goes on for as long as the error falls.
    With several `l1_ratio`, or several `gamma` of the relaxed lasso, the result is that of the
    best, and `curves` holds them all.

    `measure` is "deviance" (for least squares, the squared error), "misclassification", "auc" or
    "concordance". `checkpoint` names a file from which the same call resumes: see `docs/long-studies.md`.

    >>> from jaxlasso.datasets import prostate
    >>> cv = cross_validate(*prostate(), folds="loo")
    >>> round(cv.lam_min, 2), int(cv.fit_1se.df)
    (0.03, 3)
    """
    with Job("cross_validate", checkpoint, options.get("devices")) as job:
        ratios, penalty = as_floats("l1_ratio", l1_ratio), check_penalty(options.get("penalty"))
        if ratios.ndim > 1 or ratios.size == 0:
            raise ValueError(f"l1_ratio has shape {ratios.shape}. Give one number, or a flat list of them.")
        if isinstance(penalty, Relaxed):
            options["penalty"], penalty = Relaxed(), Relaxed(GAMMAS) if penalty.gamma is None else penalty
        model = check_model(X, y, {**options, "l1_ratio": float(ratios.min())})
        models = [model.with_settings(l1_ratio=ratio, penalty=penalty) for ratio in ratios.ravel().tolist()]
        targets = check_targets(lambdas=lambdas, t=t, s=s)
        check_measure(model, measure)
        split = check_folds(model, folds, (X, y) if groups is None else (X, y, groups), repeats, seed)
        job.begin(
            model=models[0],
            l1_ratio=ratios,
            lambdas=targets,
            n_lambdas=n_lambdas,
            lambda_min_ratio=lambda_min_ratio,
            over=over,
            measure=measure,
            folds=(split.tests, split.trains, split.repeats),
        )

        grid, curves = Grid(targets, over, n_lambdas, lambda_min_ratio), []
        for each in models:
            curves += validate(Batch(each, split.members()), split, grid, measure)
    warn_unless_converged(model.settings, *curves, *(c.path for c in curves))
    best = min(curves, key=lambda curve: curve.errors.min())
    return replace(best, curves=tuple(curves)) if ratios.ndim or len(curves) > 1 else best


def held_out[T](
    batch: Batch, score: Callable[[Solved, range], T], targets: Targets
) -> tuple[tuple[T, ...], Evidence]:
    """Solve the members, and keep what `score` gives each chunk."""
    chunks = batch.solve_members(targets, lambda solved, chunk: (score(solved, chunk), Evidence.of(solved)))
    scores, evidence = zip(*chunks, strict=True)
    return scores, Evidence.join(evidence)


def validate(batch: Batch, folds: Folds, grid: Grid, measure: Measure = "deviance") -> list[CrossValidation]:
    """One curve; for the relaxed lasso, one for each gamma."""
    if not grid.is_automatic:
        return validate_at(batch, folds, grid.targets(batch), measure)

    def attempt(depth: float) -> tuple[list[CrossValidation], list[Scores]]:
        whole = validate_at(batch, folds, grid.targets(batch, depth), measure)
        curves = [replace(curve._head(meaningful(batch, curve)), automatic=True) for curve in whole]
        return curves, [
            scores_of(batch, curve.path, curve.errors, len(curve.grid) == grid.size and curve.converged.all())
            for curve in curves
        ]

    return deep_enough(attempt, batch.model)


def meaningful(batch: Batch, curve: CrossValidation) -> int:
    """How many of the first fits to keep. A fit that looks saturated stays if the folds speak for it."""
    exist = with_an_optimum(np.r_[curve.gap, curve.path.gap[None]])
    size = unsaturated(batch.model, curve.path)
    return min(size, exist) if curve._head(exist).index_min < size - 1 else exist


def validate_at(batch: Batch, folds: Folds, targets: Targets, measure: Measure) -> list[CrossValidation]:
    settings, whole = batch.model.settings, fit_path(batch, targets)
    scores, evidence = held_out(batch, partial(folds.scores, measure=measure, X=batch.X), targets)
    errors, weights = map(np.concatenate, zip(*scores, strict=True))
    if np.count_nonzero(weights) < 2:
        raise ValueError(
            f"The {measure} compares test rows in pairs, and fewer than 2 folds have such a pair. "
            'Use fewer folds, or measure="deviance".'
        )
    mean, se = average_over_folds(errors, weights, folds.repeats)

    def curve(k: int, gamma: float | None) -> CrossValidation:
        own, path = slice(k * len(targets.values), (k + 1) * len(targets.values)), whole
        if gamma is not None:
            context = replace(whole.context, model=name_of(replace(settings, penalty=Relaxed(gamma))))
            path = replace(whole._part(own), context=context)
        return CrossValidation(
            path=path,
            over=targets.kind,
            grid=targets.values,
            mean=mean[own],
            se=se[own],
            fold_errors=errors[:, own],
            gap=evidence.gap[:, own],
            converged=evidence.converged[:, own],
            status_codes=evidence.status[:, own],
            lost=evidence.lost * ~batch.empty,
            lost_rank=evidence.lost_rank,
            l1_ratio=settings.l1_ratio,
            measure=measure,
            gamma=gamma,
            lost_outcome=evidence.lost_outcome,
        )

    return [curve(*pair) for pair in enumerate(getattr(settings.penalty, "gammas", [None]))]
