"""Each test row's error, given its prediction."""

from collections.abc import Callable
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import running_on
from jaxlasso.runtime.portable import where_stored


@where_stored
def weighted_errors(xp: Any, eta: Any, y: Any, weights: Any, *, row_errors: Callable[..., Any]) -> Any:
    """(B, L), for `eta` (B, m, L) or (B, m, L, C), which it may overwrite. `y` has length one along L."""
    return (weights[:, None] @ row_errors(xp, eta, y))[:, 0]


def misclassified(xp: Any, eta: Any, y: Any) -> Any:
    return 1.0 * ((eta > 0) != y if eta.ndim == 3 else eta.argmax(axis=3) != y.argmax(axis=3))


def own_deviances(eta: Floats, y: Floats, loss: Callable[..., Any]) -> Floats:
    """Under a user's loss. It gets flat arrays, as it was written for, and padded ones, to compile once."""
    spare = (1 << (eta.size - 1).bit_length()) - eta.size
    flat = [np.pad(values.ravel(), (0, spare), "edge") for values in (y + 0 * eta, eta)]
    with running_on("cpu"):
        return 2 * np.asarray(_row_losses(*flat, loss=loss))[: eta.size].reshape(eta.shape)


@bounded_jit
def _row_losses(y: Any, eta: Any, *, loss: Any) -> Any:
    return loss(y, eta)
