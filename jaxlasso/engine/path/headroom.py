"""How much of a fit's loss the fit without a penalty would remove."""

from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine import plan
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.roots import exceeds, triangles
from jaxlasso.engine.path.factorised import Likelihood
from jaxlasso.engine.path.refinement import curve_enough
from jaxlasso.runtime.devices import running_on

NEARLY_DEPENDENT = 1e-3  # an eigenvalue of the columns' correlations


def unpenalised_gain(whole: Problems, coef: Floats, intercept: Any) -> tuple[float, float] | None:
    """The standardised loss of a fit in the user's units, and that part of it. None if that is costly."""
    steps = coef.T / whole.unit[0]
    if whole.model.settings.family.is_least_squares:
        return least_squares_gain(whole, steps)
    return likelihood_gain(whole, steps, intercept + whole.x_mean[0] @ coef)


def is_quick(whole: Problems) -> bool:
    n, p = whole.model.X.shape
    return n * p * p <= plan.QUICK_WORK


def least_squares_gain(whole: Problems, steps: Floats) -> tuple[float, float] | None:
    """The standardised loss at `steps`, and how much of it least squares removes."""
    if whole.model.outputs or not whole.design.is_gram:
        return None
    design = whole.design.restrict(None, gram=True)
    if not (is_quick(whole) or exceeds(np.asarray(design.xx), ~whole.empty).all()):
        return None
    R, z = (field[0] for field in triangles(whole))
    gain = float(np.sum((z - R @ steps) ** 2))
    return max(float(design.yy[0] - z @ z), 0) + gain, gain


def likelihood_gain(whole: Problems, steps: Floats, level: Any) -> tuple[float, float] | None:
    """The same for one Newton step. That must be compiled, so only nearly dependent columns get it."""
    if not is_quick(whole) or curve_enough(whole, ~whole.empty, np.array([NEARLY_DEPENDENT])).all():
        return None
    chosen = np.flatnonzero(whole.with_intercept(~whole.empty, True))
    intercept = level - whole.y_mean[0]
    coef = np.concatenate([steps, np.expand_dims(intercept, -1)], axis=-1)[..., chosen].ravel()
    with running_on("cpu"):
        likelihood = Likelihood.of(whole, 0, chosen)
        R, z = likelihood.model(coef)
        return likelihood.value(coef), float(np.sum((z - R @ coef) ** 2)) / 2
