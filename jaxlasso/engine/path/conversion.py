"""From the solvers' coefficients to the user's, on the device if they are still there."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.core.penalties import Penalty, box
from jaxlasso.engine import plan
from jaxlasso.engine.design.problems import Estimates, Problems, UserUnits
from jaxlasso.runtime.portable import by_member, is_on_device, where_stored


class Bound(NamedTuple):
    """The lower or the upper bound of some columns."""

    given: Floats  # (u,)
    standardised: Floats  # (B, u)


def convert(problems: Problems, penalty: Penalty, coef: Tensor) -> tuple[Estimates, Floats]:
    """The estimates, whose `coef` stays where it is, and their L1 norms t (B, L)."""
    model, columns, bounds = problems.model, columns_to_keep(problems, coef), None
    if model.bounds is not None:
        sides = zip(model.bounds, map(np.asarray, box(penalty)), strict=True)
        bounds = [Bound(given[columns], own[:, columns]) for given, own in sides]
    coef, intercept, t = _converted(
        coef,
        columns,
        problems.user_units(columns),
        problems.scale[:, columns],
        problems.origin[columns],
        bounds,
        last_is_intercept=not model.settings.family.is_least_squares and model.has_intercept,
        ignores_shifts=model.settings.family.ignores_shifts,
    )
    return Estimates(columns, coef, np.asarray(intercept)), np.asarray(t)


def columns_to_keep(problems: Problems, coef: Tensor) -> Ints:
    """Those in use. A device keeps some spare ones too, since each number of columns needs its programs."""
    p = len(problems.origin)
    if p <= plan.FEW_COLUMNS:
        return np.arange(p)
    used = np.asarray(_ever_used(coef))[:p] | (problems.origin != 0)
    if not is_on_device(coef):
        return np.flatnonzero(used)
    size = max(1 << int(used.sum()).bit_length(), plan.FEW_COLUMNS)
    return np.sort(np.argsort(~used, kind="stable")[:size])


@where_stored
def _ever_used(xp: Xp, coef: Tensor) -> Tensor:
    return (coef != 0).any(axis=tuple(range(coef.ndim - 1)))


@where_stored
def _converted(
    xp: Xp,
    solved: Tensor,
    columns: Tensor,
    units: UserUnits,
    scale: Tensor,
    origin: Tensor,
    bounds: list[Bound] | None,
    *,
    last_is_intercept: bool,
    ignores_shifts: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    standardised = solved if len(columns) == solved.shape[-1] else solved.take(columns, axis=-1)
    coef, intercept = units.of(xp, standardised, solved[..., -1] if last_is_intercept else 0.0)
    if ignores_shifts:
        intercept -= intercept.mean(axis=2, keepdims=True)
    if bounds is not None:  # a coefficient at its bound equals it, to the last digit
        coef = xp.clip(coef.swapaxes(2, -1) + origin, bounds[0].given, bounds[1].given)
        for bound in bounds:
            is_there = (standardised == by_member(bound.standardised, coef)) & (standardised != 0)
            coef = xp.where(is_there, bound.given, coef)
        coef = coef.swapaxes(2, -1)
    sizes = xp.abs(coef) if coef.ndim == 3 else xp.abs(coef).sum(axis=3)
    return coef, intercept, xp.vecdot(sizes, scale[:, None])
