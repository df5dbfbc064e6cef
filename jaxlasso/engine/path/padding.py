"""Pad problems to a few shapes, so that similar ones share compiled programs."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso.arrays import grow
from jaxlasso.core import Dense, ElasticNet, Gram, RowLoss, Sparse, Squared
from jaxlasso.core.packed import Packed
from jaxlasso.engine import plan


def extend(field: Any, size: int) -> Any:
    """With copies of the last value."""
    return field[..., np.minimum(np.arange(size), field.shape[-1] - 1)]


def round_up(size: int, sizes: tuple[int, ...]) -> int:
    return next((larger for larger in sizes if larger >= size), size)


def padded(fit: Any, penalty: Any, start: Any, freely: bool) -> tuple[Any, Any, Any]:
    """New columns are held at zero, and new rows have no weight. Only small problems grow `freely`."""
    p, by_row = start.shape[-1], isinstance(getattr(fit, "loss", None), RowLoss)
    small = freely and isinstance(penalty, ElasticNet) and p <= plan.PADDED_COLUMNS[-1]
    if small and isinstance(fit, Gram):
        p = round_up(p, plan.PADDED_COLUMNS)
        fit = Gram(grow(fit.xx, p, p), grow(fit.xy, p), fit.yy)
    elif (
        small
        and by_row
        and not isinstance(fit, Packed)
        and start[0, 0].size <= plan.PADDED_COEFFICIENTS
        and rows(fit) <= plan.PADDED_ROWS[-1]
    ):
        p = round_up(p, plan.PADDED_COLUMNS[1:])
        fit = with_shape(fit, round_up(rows(fit), plan.PADDED_ROWS), p)
    elif isinstance(fit, Dense) and (by_row or isinstance(fit.loss, Squared)):
        step = max(1 << rows(fit).bit_length() >> 5, 16)  # from 256 rows on, this adds at most a sixteenth
        return with_shape(fit, -(-rows(fit) // step) * step, p), penalty, start
    else:
        return fit, penalty, start
    return fit, ElasticNet(*(grow(field, p) for field in penalty)), grow(start, p)


def rows(fit: Any) -> int:
    return fit.loss.y.shape[-1]


def with_shape(fit: Any, n: int, p: int) -> Any:
    loss = fit.loss
    if isinstance(loss, Squared):  # the weights are folded into the rows
        loss = loss._replace(y=grow(loss.y, n))
    else:
        loss = replace(loss, y=extend(loss.y, n), weights=grow(loss.weights, n), offset=grow(loss.offset, n))
    if isinstance(fit, Dense):
        return Dense(grow(fit.X, n, p), loss)
    size = round_up(fit.values.shape[-1], plan.PADDED_ENTRIES)
    entries = extend(fit.rows, size), grow(fit.columns, size), grow(fit.values, size)
    return Sparse(*entries, fit.longest, grow(fit.shift, p), grow(fit.factor, p), loss)
