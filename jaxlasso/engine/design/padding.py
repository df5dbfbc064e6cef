"""Pad problems to a few shapes, so that similar ones share compiled programs.

New rows have no weight. New columns are empty, so their coefficients stay at zero.
"""

import math
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxlasso.arrays import Floats, Tensor, grow
from jaxlasso.core import DataFit, Elementwise, Groups, Loss, Penalty, RowLoss, Squared
from jaxlasso.core.designs import loss_of
from jaxlasso.core.packed import Strips
from jaxlasso.engine import plan
from jaxlasso.penalties import Custom
from jaxlasso.runtime.devices import on_host

AXES = {"X": "np", "xx": "pp", "xy": "p", "shift": "p", "factor": "p"}  # of the data fits' dense arrays


def padded(fit: DataFit, penalty: Penalty, start: Floats, in_turn: bool) -> tuple[DataFit, Penalty, Floats]:
    """`in_turn` says that the members are not vmapped, so that spare values cost little."""
    n, p = rows(fit), start.shape[-1]
    values = max(map(math.prod, shapes_at(fit, n, p).values()))
    n, wider = plan.padded_shape(n, p, start[0, 0].size // p, values, in_turn)
    wider = wider if takes_more_columns(penalty) else p
    return with_shape(fit, n, wider), with_columns(penalty, wider), grow(start, wider)


def padded_penalty(penalty: Penalty, correlation: Tensor) -> tuple[Penalty, Tensor]:
    """With the columns' correlations (..., p), if those are on the host."""
    if not (on_host() and takes_more_columns(penalty)):
        return penalty, correlation
    p = plan.rung(correlation.shape[-1])
    return with_columns(penalty, p), grow(correlation, p)


def padded_loss(loss: Loss, eta: Floats) -> tuple[Loss, Floats]:
    """With its linear predictors (..., n)."""
    n, _ = plan.padded_shape(eta.shape[-1], 1, 1, eta.size, in_turn=True)
    return with_rows(loss, n), grow(eta, n)


def takes_more_columns(penalty: Penalty) -> bool:
    """A user's own rule may count them, or tie them together."""
    return not (isinstance(penalty, Elementwise) and isinstance(penalty.rule, Custom))


def with_columns(penalty: Any, p: int) -> Penalty:
    """The new ones have no penalty, and each is a group of its own."""
    wider = jax.tree.map(lambda field: grow(field, p), penalty)
    if not isinstance(penalty, Groups):
        return wider
    is_new = np.arange(p) >= penalty.labels.shape[-1]
    return wider._replace(labels=np.where(is_new, np.arange(p), wider.labels))


def rows(fit: DataFit) -> int:
    """None are left in a Gram matrix."""
    loss: Any = loss_of(fit)
    return 0 if loss is None else getattr(loss, "y", loss.weights).shape[-1]


def shapes_at(fit: Any, n: int, p: int) -> dict[str, list[int]]:
    """The last axes of the fit's arrays, if it had n rows and p columns."""
    sizes = {"n": n, "p": p}
    return {name: [sizes[axis] for axis in AXES[name]] for name in fit._fields if name in AXES}


def with_shape(fit: Any, n: int, p: int) -> DataFit:
    fit = fit._replace(
        **{name: grow(getattr(fit, name), *shape) for name, shape in shapes_at(fit, n, p).items()}
    )
    if hasattr(fit, "by_row"):
        fit = fit._replace(
            by_row=with_empty_rows(fit.by_row, n), by_column=with_empty_rows(fit.by_column, p + 1)
        )
    return fit if loss_of(fit) is None else fit._replace(loss=with_rows(fit.loss, n))


def with_empty_rows(matrix: Strips, n: int) -> Strips:
    if matrix.row is not None:  # a row needs no strip
        return matrix
    length = matrix.columns.shape[-1]
    return Strips(None, grow(matrix.columns, n, length), grow(matrix.values, n, length))


def with_rows(loss: Any, n: int) -> Any:
    if isinstance(loss, Squared):  # if its weights are folded into the rows, it has one for each member
        return Squared(grow(loss.y, n), grow(loss.weights, n) if np.ndim(loss.weights) > 1 else loss.weights)
    longer = replace(loss, weights=grow(loss.weights, n), offset=grow(loss.offset, n))
    if isinstance(loss, RowLoss):  # y must stay a possible value
        return replace(longer, y=loss.y[..., np.minimum(np.arange(n), loss.y.shape[-1] - 1)])

    # For Cox, the new rows are censored before any event, and the new terms have no mass.
    before = loss.weights.shape[-1]
    new, terms = np.arange(before, n)[None], loss.mass.shape[-1] // before * n
    return replace(
        longer,
        status=grow(loss.status, n),
        order=np.c_[loss.order, new],
        last_tied=np.c_[loss.last_tied, new],
        place=grow(loss.place, terms),
        mass=grow(loss.mass, terms),
        fraction=None if loss.fraction is None else grow(loss.fraction, terms),
    )
