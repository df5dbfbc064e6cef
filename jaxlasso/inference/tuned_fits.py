"""What a bootstrap tunes on the data themselves: their cross-validation, and the pilot."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso.arrays import as_number
from jaxlasso.engine import Batch, Job
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import check_count
from jaxlasso.resampling.folds import check_folds, from_labels
from jaxlasso.resampling.pilot import Pilot, leaves_residuals
from jaxlasso.resampling.schemes import Method, Scheme
from jaxlasso.results import CrossValidation, Fit
from jaxlasso.results.tuning import choose
from jaxlasso.selection.cross_validation import validate
from jaxlasso.selection.grids import Grid, Scores


def check_pilot(scheme: Scheme, pilot: Any, threshold: Any) -> None:
    given = ("pilot", pilot, scheme.keeps_design), ("threshold", threshold, scheme.method == "thresholded")
    for name, value, applies in given:
        if value is not None and not applies:
            raise ValueError(f"{name} has no meaning for method={scheme.method!r}. Leave it out.")
        if value is not None and not 0 <= as_number(name, value) < np.inf:
            raise ValueError(f"{name} is {value}, but must be finite, and zero or positive.")


def validate_by_units(batch: Batch, scheme: Scheme, grid: Grid, K: int | None) -> CrossValidation:
    """Cross-validation on the data themselves, in folds that keep each cluster or block whole."""
    model, units = batch.model, scheme.units
    K = min(10, units.size) if K is None else K
    check_count("folds", K, least=2)
    if units.size < K:
        raise ValueError(f"folds is {K}, but there are only {units.size} {units.noun}s. Use fewer folds.")
    if units.noun == "row":
        split = check_folds(model, K, (), seed=scheme.seed)
    else:
        fold = np.random.default_rng(scheme.seed).permutation(units.size) % K
        split = from_labels(model, fold[units.of_row])
    return validate(batch.with_members(split.members()), split, grid)[0]


def tuned_pilot(batch: Batch, scheme: Scheme, grid: Grid, K: int | None, cv: CrossValidation | None) -> Fit:
    """The fit that predicts best, so that its residuals hold noise alone, whatever penalty is being studied.

    A cross-validation that `retune` has made serves, unless its grid stops too soon.
    """
    model = batch.model
    if cv and not cv.automatic:
        order = np.argsort(-cv.lambdas)
        if Scores(cv.lambdas[order], cv.errors[order]).still_improve():
            cv = None
    if cv is None:
        if not (grid.is_automatic and grid.size > 1):
            Job.renumber_stages()
            grid = Grid()
        cv = validate_by_units(batch, scheme, grid, K)
    best = int(choose(np.where(leaves_residuals(model, cv.path.df), cv.errors, np.inf), cv.lambdas))
    if best != cv.index_min:
        Job.renumber_stages()
    return cv.path[best]


def make_pilot(batch: Batch, fit: Fit, method: Method, threshold: float | None) -> tuple[Fit, Pilot]:
    model: Model = batch.model
    if fit.df + model.settings.fit_intercept >= len(model.y):
        raise ValueError(
            f"At lam = {fit.lam:.3g} the fit has {fit.df} nonzero coefficients for {len(model.y)} rows, so "
            'its residuals say nothing of the noise. Pass a larger penalty as pilot, or use method="pairs".'
        )
    data = model, [model.X], model.y[None]
    pilot = Pilot.of(*data, fit.coef[None])
    if method == "thresholded":
        pilot = Pilot.of(*data, pilot.thresholded(batch.whole.x_length, threshold))
        coef = pilot.coef[0]
        intercept = fit.intercept + float(batch.whole.x_mean[0] @ (fit.coef - coef))
        fit = replace(fit, coef=coef, intercept=intercept, t=float(np.abs(coef) @ batch.scale))
    return fit, pilot
