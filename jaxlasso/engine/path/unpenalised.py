"""The fit without a penalty: its size, which turns the bound t into the fraction s, and what it gains."""

from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from jaxlasso.arrays import RESOLUTION, Bools, Floats, is_sparse
from jaxlasso.core import Squared
from jaxlasso.engine import plan
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.roots import exceeds, triangles
from jaxlasso.engine.path.factorised import Likelihood
from jaxlasso.engine.path.refinement import curve_enough
from jaxlasso.engine.path.solve import solve
from jaxlasso.lazy import Lazy
from jaxlasso.runtime.devices import host, running_on
from jaxlasso.runtime.portable import to_host
from jaxlasso.slabs import is_large

CHANGED = (
    "s needs X, which was too large to copy and has changed since the fit. "
    "Ask for s, or save the result, before you change X."
)


def unique_sizes(problems: Problems) -> Floats:
    """Each member's `t_OLS`, leaving constant columns out; NaN where least squares is not unique."""
    (R, z), empty = triangles(problems), problems.empty
    if not np.allclose((z[:, None] @ R)[:, 0], problems.design.xy, rtol=1e-9, atol=1e-9):
        raise ValueError(CHANGED)
    pivots = np.abs(R.diagonal(axis1=1, axis2=2))
    lost = pivots <= RESOLUTION * np.linalg.norm(R, axis=1)
    coef = np.linalg.solve(R + lost[:, None] * np.eye(R.shape[1]), z[:, :, None])[:, :, 0]
    sizes = (np.abs(problems.origin + problems.unit * coef) * problems.scale).sum(axis=1)
    return np.where((lost & ~empty).any(axis=1), np.nan, sizes)


def least_sizes(problems: Problems, width: int) -> tuple[Floats, Bools]:
    """Each member's `t_OLS`, and whether it lost rank, in which case that is the least L1 norm of any fit."""
    sizes = unique_sizes(problems)
    lost_rank = np.isnan(sizes)
    if lost_rank.any():  # the lasso's path ends at that fit
        model = problems.model
        ones = np.ones_like(model.penalty_factor)
        plain = replace(model, bounds=None, penalty_factor=ones, settings=model.settings.exactly())
        least = solve(replace(problems, model=plain, adaptation=1.0), np.zeros(1), width)
        coef = np.zeros_like(problems.unit)
        coef[:, least.columns] = least.coef[:, 0]
        sizes = np.where(lost_rank, (np.abs(coef + problems.origin) * problems.scale).sum(axis=1), sizes)
    return sizes, lost_rank


class LeastSquaresSize(Lazy[float]):
    """`t_OLS` of a batch's first member, computed when first called. NaN if OLS is not unique.

    The caller's X may change before then. So it keeps a Gram matrix or a copy, or else checks for that.
    """

    def __init__(self, problems: Problems) -> None:
        model = problems.model
        self.compute, self.value = None, np.nan
        plain = model.settings.family.is_least_squares and not model.outputs
        if plain and (~problems.empty[0]).sum() <= len(model.y) - model.settings.fit_intercept:
            kept = kept_for_later(problems)
            (n, p), has_gram = kept.model.X.shape, kept.design.is_gram and not is_sparse(kept.model.X)
            self.compute, self.work = partial(first_size, kept), p * p * (p if has_gram else n)

    def saved_value(self) -> float | None:
        """None unless it is known, or quick to find."""
        return self() if self.known or self.work <= plan.QUICK_WORK else None


def kept_for_later(problems: Problems) -> Problems:
    """The problems on the host, with X only if it is small, or their Gram matrix may not be enough."""
    design, model, X = to_host(problems.design.over(None)), problems.model, problems.model.X
    is_checked = design.is_gram and X.shape[1] <= plan.GRAM_ALWAYS
    if is_checked and X.size > plan.WORTH_DROPPING and exceeds(design.xx, ~problems.empty).all():
        X = np.zeros((0, X.shape[1]))
        model = replace(model, y=X, offset=X, weights=X, rows=X, is_resident=False)
    elif (is_checked or design.reads_x) and not (model.is_resident or is_sparse(X) or is_large(X)):
        X = np.array(X)
    return replace(problems, design=design, model=replace(model, X=X, y=model.y.copy()))


def first_size(problems: Problems) -> float:
    with running_on("cpu"):
        if problems.design.reads_x:
            design = problems.design.over(DenseMatrix.of(np.asarray(problems.model.X), host()))
            y, weights = map(np.asarray, cast(Squared, design.loss))
            if not np.allclose(design.with_responses(y, weights).xy, design.xy, rtol=0, atol=1e-11):
                raise ValueError(CHANGED)
            problems = replace(problems, design=design)
        return float(unique_sizes(problems)[0])


def unpenalised_gain(whole: Problems, coef: Floats, intercept: Floats | float) -> tuple[float, float] | None:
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
    design = whole.design.gram()
    if not (is_quick(whole) or exceeds(np.asarray(design.xx), ~whole.empty).all()):
        return None
    R, z = (field[0] for field in triangles(whole))
    gain = float(np.sum((z - R @ steps) ** 2))
    return max(float(design.yy[0] - z @ z), 0) + gain, gain


def likelihood_gain(whole: Problems, steps: Floats, level: Floats | float) -> tuple[float, float] | None:
    """The same for one Newton step. That must be compiled, so only nearly dependent columns get it."""
    if not is_quick(whole) or curve_enough(whole, ~whole.empty, np.array([plan.NEARLY_DEPENDENT])).all():
        return None
    chosen = np.flatnonzero(whole.with_intercept(~whole.empty, True))
    intercept = level - whole.y_mean[0]
    coef = np.concatenate([steps, np.expand_dims(intercept, -1)], axis=-1)[..., chosen].ravel()
    with running_on("cpu"):
        likelihood = Likelihood.of(whole, 0, chosen)
        R, z = likelihood.model(coef)
        return likelihood.value(coef), float(np.sum((z - R @ coef) ** 2)) / 2
