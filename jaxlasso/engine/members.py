"""The members of a batch, such as folds and resamples."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp, is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.design.explicit import GramDesign
from jaxlasso.engine.design.fold_sums import FoldSums
from jaxlasso.engine.design.problems import Draw, Problems
from jaxlasso.engine.design.scaling import Statistics
from jaxlasso.engine.design.sums import Sample, sums_of
from jaxlasso.runtime.portable import portable


class Members(NamedTuple):
    """`draw` and `left_out` take a range of members, and are called from several threads."""

    size: int
    draw: Callable[[range], Draw]
    # For members that only leave rows out: those rows (B, m), and their weights, zero for padding.
    left_out: Callable[[range], tuple[Ints, Floats]] | None = None
    own_rows: Floats | None = None  # for members that are data sets of their own: all of their rows
    fold_sums: Callable[[], FoldSums] | None = None  # for folds that divide the rows; computed once
    # The counts of `draw(chunk).take(order)`, if they are all that it has and a device can make them.
    counts_on_device: Callable[[range, Ints | slice], Tensor] | None = None


NO_MEMBERS = Members(0, lambda chunk: Draw())


def leave_out(whole: Problems, X: Any, rows: Ints, weights: Floats) -> Problems | None:
    """The problems without `rows`, by subtracting those from the moments of the whole.

    K folds then cost one pass over X. None where that is not possible, or not accurate.
    """
    model = whole.model
    if not (whole.design.is_gram and model.settings.fit_intercept) or whole.origin.any():
        return None
    if model.outputs or model.settings.natural_units or is_sparse(model.X):
        return None
    design = whole.design.gram()
    weights = weights / model.weights.sum()
    rest = 1 - weights.sum(axis=1, keepdims=True)
    if rest.min() < plan.LEAST_LEFT or design.yy[0] == 0:
        return None
    # A mean far from zero is known only to rounding, and the moments are about the exact one.
    distances = np.append((whole.x_mean / whole.x_length)[~whole.empty], whole.y_mean / whole.y_length)
    if np.abs(distances).max() > plan.TOO_FAR:
        return None

    factor, y = ~whole.empty / whole.x_length, (model.y[rows] - whole.y_mean) / whole.y_length
    left, sums = sums_of(X, y[:, None], Sample(rows, weights, whole.x_mean.repeat(len(rows), axis=0)))
    sums = np.asarray(sums) * factor
    x_shift, y_shift = -sums[:, 0] / rest, -(weights * y).sum(axis=1, keepdims=True) / rest
    xx, variance = _rest_of_gram(design.xx, left, factor, rest, x_shift, whole.empty)
    xy = (design.xy - sums[:, 1]) / rest - x_shift * y_shift
    yy = (1 - (weights * y * y).sum(axis=1, keepdims=True)) / rest - y_shift**2
    variance = np.asarray(variance)
    if min(variance.min(), yy.min()) < plan.LEAST_LEFT:
        return None

    sd, y_sd = np.sqrt(variance), np.sqrt(yy)
    rest_design = GramDesign(xx, xy / (sd * y_sd), np.ones(len(rows)))
    length, empty = whole.x_length * sd, whole.empty.repeat(len(rows), axis=0)
    x = Statistics(whole.x_mean + x_shift * whole.x_length, whole.scale * sd, length, empty)
    y_mean = whole.y_mean + y_shift[:, 0] * whole.y_length
    return Problems.of(model, rest_design, x, y_mean, whole.y_length * y_sd[:, 0])


@portable
def _rest_of_gram(
    xp: Xp, xx: Tensor, left: Tensor, factor: Tensor, rest: Tensor, shift: Tensor, empty: Tensor
) -> Tensor:
    """The standardised Gram matrices of the remaining rows, and their variances in the whole's units."""
    xx = (xx - left * (factor.T * factor)) / rest[:, None] - shift[:, :, None] * shift[:, None]
    variance = xx.diagonal(axis1=1, axis2=2) + empty
    sd = xp.sqrt(xp.maximum(variance, plan.LEAST_LEFT))
    return xx / (sd[:, :, None] * sd[:, None]), variance
