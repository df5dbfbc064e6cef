"""The size of the least-squares fit, which turns the bound t into the fraction s."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.engine.backend import engine_settings, host
from jaxlasso.engine.factors import resolved
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.shared import SharedColumns
from jaxlasso.engine.solve import solve
from jaxlasso.engine.table import Table
from jaxlasso.slabs import is_large


def unique_sizes(storage: Any, empty: Bools, origin: Floats, unit: Floats, scale: Floats) -> Floats:
    """Each member's `t_OLS`, leaving constant columns out; NaN where least squares is not unique."""
    xx = np.asarray(storage.restrict(None, gram=True).xx)
    values, vectors = np.linalg.eigh(xx + empty[:, None] * np.eye(xx.shape[1]))
    unique = resolved(values)[:, :1]
    coef = vectors @ ((storage.xy[:, None] @ vectors)[:, 0] / np.where(unique, values, np.nan))[:, :, None]
    return (np.abs(origin + unit * coef[:, :, 0]) * scale).sum(axis=1)


def least_sizes(problems: Problems, width: int) -> tuple[Floats, Bools]:
    """Each member's `t_OLS`, and whether it lost rank, in which case that is the least L1 norm of any fit."""
    sizes = unique_sizes(problems.storage, problems.empty, problems.origin, problems.unit, problems.scale)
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
        model, self.parts = problems.model, None
        plain = model.settings.family == "gaussian" and not model.outputs
        if plain and (~problems.empty[0]).sum() <= len(model.y) - model.settings.fit_intercept:
            storage = problems.storage
            if isinstance(storage, SharedColumns):
                X = np.asarray(model.X) if is_large(model.X) else model.X.copy()
                storage = storage._replace(table=Table.of(X, host()))
            storage = jax.tree.map(np.asarray, storage)
            self.parts = storage, problems.empty, problems.origin, problems.unit, problems.scale

    def __call__(self) -> float:
        return self.size

    @cached_property
    def size(self) -> float:
        if self.parts is None:
            return np.nan
        with engine_settings("cpu"):
            if isinstance(storage := self.parts[0], SharedColumns):
                check_unchanged(storage)
            return float(unique_sizes(*self.parts)[0])


def check_unchanged(storage: SharedColumns) -> None:
    y, weights = storage.loss
    if not np.allclose(storage.with_loss(storage.loss, y * weights).xy, storage.xy, rtol=0, atol=1e-11):
        raise ValueError(
            "s needs X, which was too large to copy and has changed since the fit. "
            "Ask for s, or save the result, before you change X."
        )
