"""The size of the least-squares fit, which turns the bound t into the fraction s."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxlasso.arrays import RESOLUTION, Bools, Floats, is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.roots import exceeds, triangles
from jaxlasso.engine.path.solve import solve
from jaxlasso.runtime.devices import host, running_on
from jaxlasso.slabs import is_large


def unique_sizes(problems: Problems) -> Floats:
    """Each member's `t_OLS`, leaving constant columns out; NaN where least squares is not unique."""
    (R, z), empty = triangles(problems), problems.empty
    if not np.allclose((z[:, None] @ R)[:, 0], problems.design.xy, rtol=1e-9, atol=1e-9):
        raise changed_error()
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
        plain = replace(
            model,
            bounds=None,
            penalty_factor=np.ones_like(model.penalty_factor),
            settings=model.settings.exactly(),
        )
        least = solve(replace(problems, model=plain, adaptation=1.0), np.zeros(1), width)
        coef = np.zeros_like(problems.unit)
        coef[:, least.columns] = least.coef[:, 0]
        sizes = np.where(lost_rank, (np.abs(coef + problems.origin) * problems.scale).sum(axis=1), sizes)
    return sizes, lost_rank


class LeastSquaresSize:
    """`t_OLS` of a batch's first member, computed when first called. NaN if OLS is not unique.

    The caller's X may change before then. So it keeps a Gram matrix or a copy, or else checks for that.
    """

    def __init__(self, problems: Problems) -> None:
        self.size: float | None = np.nan
        self.problems: Problems | None = None
        model = problems.model
        plain = model.settings.family.is_least_squares and not model.outputs
        if plain and (~problems.empty[0]).sum() <= len(model.y) - model.settings.fit_intercept:
            self.size, self.problems = None, kept_for_later(problems)

    def __call__(self) -> float | None:
        """None only after pickling, if it was too costly then."""
        if problems := self.problems:
            with running_on("cpu"):
                problems = with_x_again(problems) if problems.design.reads_x else problems
                self.size, self.problems = float(unique_sizes(problems)[0]), None
        return self.size

    def saved_value(self) -> float | None:
        """None unless it is known, or quick to find."""
        if problems := self.problems:
            n, p = problems.model.X.shape
            has_gram = problems.design.is_gram and not is_sparse(problems.model.X)
            if p * p * (p if has_gram else n) > plan.QUICK_WORK:
                return None
        return self()

    def __getstate__(self) -> dict[str, Any]:
        return {"size": self.saved_value(), "problems": None}


def kept_for_later(problems: Problems) -> Problems:
    """The problems on the host, with X only if their Gram matrix may not be enough."""
    design, model, X = jax.tree.map(np.asarray, problems.design.over(None)), problems.model, problems.model.X
    is_checked = design.is_gram and X.shape[1] <= plan.GRAM_ALWAYS
    if is_checked and exceeds(design.xx, ~problems.empty).all():
        X = np.zeros((0, X.shape[1]))
        model = replace(model, y=X, offset=X, weights=X, rows=X)
    elif (is_checked or design.reads_x) and isinstance(X, np.ndarray) and not is_large(X):
        X = X.copy()
    return replace(problems, design=design, model=replace(model, X=X, y=model.y.copy()))


def with_x_again(problems: Problems) -> Problems:
    design = problems.design.over(DenseMatrix.of(np.asarray(problems.model.X), host()))
    if not np.allclose(design.with_responses(*design.loss).xy, design.xy, rtol=0, atol=1e-11):
        raise changed_error()
    return replace(problems, design=design)


def changed_error() -> ValueError:
    return ValueError(
        "s needs X, which was too large to copy and has changed since the fit. "
        "Ask for s, or save the result, before you change X."
    )
