"""Whether a path has more to find below its least penalty, though its scores have levelled off.

A path can rest for decades of λ: between a huge effect and the others under MCP or the adaptive lasso,
between columns in very different units, or before the difference of two nearly equal columns.
"""

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import engine_settings
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.factorised import Likelihood
from jaxlasso.engine.factors import exceeds, triangles
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.refinement import curve_enough
from jaxlasso.engine.storage import Moments
from jaxlasso.engine.threads import one_blas_thread
from jaxlasso.results import Fit

QUICK_WORK = 2**32  # n p², for which the columns are factorised to find out
NEARLY_DEPENDENT = 1e-3  # an eigenvalue of the columns' correlations
LEAST_GAIN = 1e-3  # of the loss
SPARE = 10  # noise variances, beyond the two for each coefficient that Cp charges


def unpenalised_fit_is_better(batch: Batch, fit: Fit) -> bool | None:
    """Whether it beats `fit` by more than its further coefficients would by chance. None if unknown."""
    model, whole, usable = batch.model, batch.whole, int((~batch.empty).sum())
    n, outputs = len(model.y), len(model.outputs or [None])
    if model.bounds is not None or not 0 < usable < n - SPARE:
        return None
    steps = fit.coef.T / whole.unit[0]  # the standardised coefficients
    with engine_settings(batch.device), one_blas_thread:
        gaussian = model.settings.family.is_least_squares
        found = least_squares_gain(whole, steps) if gaussian else likelihood_gain(whole, steps, fit)
    if found is None:
        return None
    loss, gain = found
    is_sparse_fit = model.settings.l1_ratio == 1 and fit.df < usable
    further = (usable - fit.df * is_sparse_fit) * outputs
    return bool(gain > (loss - gain) * max((2 * further + SPARE) / (n - usable), LEAST_GAIN))


def is_quick(whole: Problems) -> bool:
    n, p = whole.model.X.shape
    return n * p * p <= QUICK_WORK


def least_squares_gain(whole: Problems, steps: Floats) -> tuple[float, float] | None:
    """The standardised loss at `steps`, and how much of it least squares removes."""
    storage = whole.storage
    if whole.model.outputs or not isinstance(storage, Moments):
        return None
    if not (is_quick(whole) or exceeds(np.asarray(storage.xx), ~whole.empty).all()):
        return None
    R, z = (field[0] for field in triangles(whole))
    gain = float(np.sum((z - R @ steps) ** 2))
    return max(float(storage.yy[0] - z @ z), 0) + gain, gain


def likelihood_gain(whole: Problems, steps: Floats, fit: Fit) -> tuple[float, float] | None:
    """The same for one Newton step. That must be compiled, so only nearly dependent columns get it."""
    if not is_quick(whole) or curve_enough(whole, ~whole.empty, np.array([NEARLY_DEPENDENT])).all():
        return None
    chosen = np.flatnonzero(whole.with_intercept(~whole.empty, True))
    intercept = fit.intercept - whole.y_mean[0] + whole.x_mean[0] @ fit.coef
    coef = np.concatenate([steps, np.expand_dims(intercept, -1)], axis=-1)[..., chosen].ravel()
    with engine_settings("cpu"):
        likelihood = Likelihood.of(whole, 0, chosen)
        R, z = likelihood.model(coef)
        return likelihood.value(coef), float(np.sum((z - R @ coef) ** 2)) / 2
