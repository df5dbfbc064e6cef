"""The means and lengths by which columns and responses are standardised."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Tensor, Xp
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.portable import to_host, where_stored
from jaxlasso.slabs import times

CONSTANT = 8 * np.finfo(float).eps  # a spread below this share of the mean is rounding error


class Scaling(NamedTuple):
    """Numbers rather than flags, so that one compiled program serves all."""

    intercept: float
    to_sd: float  # divide by the standard deviation; with neither of these, bring to length one
    to_one: float  # leave as it is

    @classmethod
    def of_columns(cls, model: Model) -> Scaling:
        settings = model.settings
        natural, centred = settings.natural_units, settings.fit_intercept or settings.family.is_survival
        to_sd, to_one = natural and settings.standardize, natural and not settings.standardize
        return cls(float(centred), float(to_sd), float(to_one))

    @classmethod
    def of_responses(cls, model: Model) -> Scaling:
        return cls(float(model.settings.fit_intercept), 0.0, float(model.settings.natural_units))


class Statistics(NamedTuple):
    """The columns' means, standard deviations and divisors. A divisor of zero is given as 1."""

    mean: Tensor
    sd: Tensor
    length: Tensor
    empty: Tensor

    @classmethod
    def about(cls, xp: Xp, centre: Tensor, error: Tensor, squares: Tensor, scaling: Scaling) -> Statistics:
        """From the mean (`error`) and the mean square of the values less `centre`."""
        return statistics(xp, centre + error, squares - error**2, scaling)


def statistics(xp: Xp, mean: Tensor, variance: Tensor, scaling: Scaling) -> Statistics:
    variance = xp.where(variance > (CONSTANT * mean) ** 2, variance, 0)
    length, sd = xp.sqrt(variance + (1 - scaling.intercept) * mean**2), xp.sqrt(variance)
    empty = length == 0
    divisor = xp.where(scaling.to_sd * sd > 0, sd, length)
    return Statistics(mean, sd, xp.where(empty | (scaling.to_one > 0), 1, divisor), empty)


def scale_response(model: Model, y: Floats | None, weights: Floats) -> tuple[Floats, Statistics]:
    """Each member's responses (B, C, n), less the fit at the model's origin, centred and scaled."""
    y = model.y.T.reshape(1, -1, len(model.y)) if y is None else y[:, None]
    y = y - times(model.X, model.origin) if model.origin.any() else y
    y, found = _scaled(weights, y, scaling=Scaling.of_responses(model))
    return y, to_host(found)


@where_stored
def _scaled(xp: Xp, weights: Tensor, y: Tensor, *, scaling: Scaling) -> tuple[Tensor, Statistics]:
    weights = weights[:, None]
    # Measured from one of its own values, a constant response is exactly zero.
    anchor = y[xp.arange(len(y)), :, weights[:, 0].argmax(axis=1)][:, :, None]
    y = y - anchor
    # Not through BLAS, whose threads would go on spinning during the pass over X.
    shift = (weights * y).sum(axis=2, keepdims=True)
    y -= shift
    found = statistics(xp, anchor + shift, (weights * y * y).sum(axis=2, keepdims=True), scaling)
    if not scaling.intercept:
        y += found.mean
    y *= ~found.empty / found.length
    return y, found
