"""Small problems, padded to a few shapes so that they share compiled programs."""

from dataclasses import replace
from typing import Any

import numpy as np

from jaxlasso.core import Dense, ElasticNet, Gram, RowLoss, Sparse

COLUMNS, ROWS, ENTRIES = (8, 16, 32), (256, 512, 768, 1024), (4096,)


def grow(field: Any, *shape: int) -> Any:
    """With zeros, on its last axes."""
    if field.shape[-len(shape) :] == shape:
        return field
    grown = np.zeros(field.shape[: -len(shape)] + shape, field.dtype)
    grown[tuple(map(slice, field.shape))] = field
    return grown


def extend(field: Any, size: int) -> Any:
    """With copies of the last value."""
    return field[..., np.minimum(np.arange(size), field.shape[-1] - 1)]


def round_up(size: int, sizes: tuple[int, ...]) -> int:
    return next((larger for larger in sizes if larger >= size), size)


def padded(fit: Any, penalty: Any, start: Any) -> tuple[Any, Any, Any]:
    """New columns are held at zero, and new rows have no weight."""
    if (
        not (isinstance(penalty, ElasticNet) and isinstance(fit, Gram | Dense | Sparse))
        or start.shape[-1] > COLUMNS[-1]
    ):
        return fit, penalty, start
    if isinstance(fit, Gram):
        p = round_up(start.shape[-1], COLUMNS)
        fit = Gram(grow(fit.xx, p, p), grow(fit.xy, p), fit.yy)
    elif isinstance(fit.loss, RowLoss) and (n := fit.loss.y.shape[-1]) <= ROWS[-1] and start[0, 0].size <= 64:
        n, p, loss = round_up(n, ROWS), round_up(start.shape[-1], COLUMNS[1:]), fit.loss
        loss = replace(loss, y=extend(loss.y, n), weights=grow(loss.weights, n), offset=grow(loss.offset, n))
        if isinstance(fit, Dense):
            fit = Dense(grow(fit.X, n, p), loss)
        else:
            size = round_up(fit.values.shape[-1], ENTRIES)
            entries = extend(fit.rows, size), grow(fit.columns, size), grow(fit.values, size)
            fit = Sparse(*entries, fit.longest, grow(fit.shift, p), grow(fit.factor, p), loss)
    else:
        return fit, penalty, start
    return fit, ElasticNet(*(grow(field, p) for field in penalty)), grow(start, p)
