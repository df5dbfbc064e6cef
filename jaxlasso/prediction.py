"""From coefficients to predictions, on the scale of the link, the response or the classes."""

from typing import Any, Literal, get_args

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.families.base import named
from jaxlasso.slabs import times

Scale = Literal["link", "response", "class"]


def linear_predictor(X: Any, coef: Floats, intercept: Floats | float, several_outputs: bool) -> Floats:
    """(rows, ...) for `coef` (..., p), or (rows, ..., C) for `coef` (..., p, C). X may be sparse."""
    by_column = np.moveaxis(coef, -2 if several_outputs else -1, 0)
    flat = by_column.reshape(len(by_column), np.prod(by_column.shape[1:], dtype=int))
    return times(X, flat).reshape(X.shape[0], *by_column.shape[1:]) + intercept


def on_scale(eta: Floats, scale: Scale, family: str, classes: Any = None) -> Any:
    if scale not in get_args(Scale):
        raise ValueError(f"scale is {scale!r}. Choose from: 'link', 'response', 'class'.")
    if scale == "class":
        if classes is None:
            raise ValueError(f"The {family} family has no classes. Choose the scale 'link' or 'response'.")
        return classes[(eta > 0) * 1 if named(family).has_one_odds else eta.argmax(axis=-1)]
    return eta if scale == "link" else named(family).mean(eta)
