"""Each test row's error, given its prediction. As in glmnet, no probability counts as less than 1e-5."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import engine_settings, where_stored
from jaxlasso.engine.compilation import bounded_jit
from jaxlasso.engine.likelihoods import UNSEEN

LARGEST_LINK = 300  # its exponential can still be squared


@where_stored
def weighted_errors(xp: Any, eta: Any, y: Any, weights: Any, *, family: str, measure: str) -> Any:
    """(B, L), for `eta` (B, m, L) or (B, m, L, C), which it may overwrite. `y` has length one along L."""
    errors = misclassified(eta, y) if measure == "misclassification" else DEVIANCES[family](xp, eta, y)
    return (weights[:, None] @ errors)[:, 0]


def misclassified(eta: Any, y: Any) -> Any:
    return 1.0 * ((eta > 0) != y if eta.ndim == 3 else eta.argmax(axis=3) != y.argmax(axis=3))


def squared(xp: Any, eta: Any, y: Any) -> Any:
    eta -= y
    eta *= eta
    return eta if eta.ndim == 3 else eta.sum(axis=3)


def poisson(xp: Any, eta: Any, y: Any) -> Any:
    mean = xp.exp(xp.clip(eta, -LARGEST_LINK, LARGEST_LINK))
    return 2 * (y * xp.log(xp.where(y > 0, y, 1) / mean) - y + mean)


def binomial(xp: Any, eta: Any, y: Any) -> Any:
    odds_against = xp.exp(xp.minimum(eta * (1 - 2 * y), LARGEST_LINK))
    return surprise(xp, xp.log1p(odds_against))


def multinomial(xp: Any, eta: Any, y: Any) -> Any:
    eta -= eta.max(axis=3, keepdims=True)
    return surprise(xp, xp.log(xp.exp(eta).sum(axis=3)) - (eta * y).sum(axis=3))


def surprise(xp: Any, minus_log_chance: Any) -> Any:
    return 2 * xp.clip(minus_log_chance, -math.log1p(-UNSEEN), -math.log(UNSEEN))


DEVIANCES = {"gaussian": squared, "poisson": poisson, "binomial": binomial, "multinomial": multinomial}


def own_deviances(eta: Floats, y: Floats, loss: Callable[..., Any]) -> Floats:
    """Under a user's loss. It gets flat arrays, as it was written for, and padded ones, to compile once."""
    spare = (1 << (eta.size - 1).bit_length()) - eta.size
    flat = [np.pad(values.ravel(), (0, spare), "edge") for values in (y + 0 * eta, eta)]
    with engine_settings("cpu"):
        return 2 * np.asarray(_row_losses(*flat, loss=loss))[: eta.size].reshape(eta.shape)


@bounded_jit
def _row_losses(y: Any, eta: Any, *, loss: Any) -> Any:
    return loss(y, eta)
