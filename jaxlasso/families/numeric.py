"""The families of a numeric response."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlasso import core
from jaxlasso.arrays import Bools, Floats, Ints, Tensor, Xp
from jaxlasso.families.base import LARGEST_LINK, Family, Losses, Response, Weighted, blended, exponential


class Gaussian(Family):
    """Least squares, for one response or several."""

    is_least_squares = True

    @staticmethod
    def deviance(xp: Xp, eta: Tensor, y: Tensor) -> Tensor:
        eta -= y
        eta *= eta
        return eta if eta.ndim == 3 else eta.sum(axis=3)


class Poisson(Family):
    """Counts, whose mean is `exp(eta)`."""

    is_on_log_scale = True
    outcome = "every positive count"
    loss = staticmethod(core.poisson)
    mean = staticmethod(exponential)

    @staticmethod
    def deviance(xp: Xp, eta: Tensor, y: Tensor) -> Tensor:
        mean = xp.exp(xp.clip(eta, -LARGEST_LINK, LARGEST_LINK))
        return 2 * (y * xp.log(xp.where(y > 0, y, 1) / mean) - y + mean)

    @staticmethod
    def faults(y: Floats) -> tuple[Bools, str]:
        return y < 0, "a negative count"

    def response(self, given: Any, shape: tuple[int, ...], rows: Ints) -> Response:
        response = super().response(given, shape, rows)
        if not response.y.any():
            raise ValueError(
                "All counts in y are zero, so no finite model fits. At least one must be positive."
            )
        return response

    def residual_size(self, y: Floats) -> float:
        return float(y.mean())

    def with_every_outcome(self, data: Weighted) -> tuple[Floats, Bools]:
        return blended(data, data.weights @ data.y == 0, data.y.mean())

    def null_intercepts(self, data: Weighted, mean: Floats) -> Floats:
        largest = data.offset.max()
        return np.log(mean / (data.weights @ np.exp(data.offset - largest))) - largest


@dataclass(frozen=True)
class Custom(Family):
    """Your own loss. `docs/families.md` has an example.

    `loss(y, eta)`, in `jax.numpy`, gives each row's loss at the linear predictor `eta`. It must be
    convex in `eta`, differentiable, and never negative.
    """

    loss: Callable[[Array, Array], Array]
    name: str = "custom"

    def __post_init__(self) -> None:
        if not callable(self.loss):
            raise TypeError("A family needs a function loss(y, eta).")

    def __str__(self) -> str:
        return self.name

    def losses(self, data: Weighted) -> Losses:
        y, offset = data.y, data.offset
        values = np.asarray(self.loss(jnp.asarray(y), jnp.asarray(offset)))
        if values.shape != y.shape:
            raise ValueError(
                f"The loss gave shape {values.shape}. It must give one value for each row: {y.shape}."
            )
        for i in np.flatnonzero(~((values >= 0) & (values < np.inf))):
            raise ValueError(
                f"The loss is {values[i]} for y = {y[i]:g} and eta = {offset[i]:g}, but must be finite and "
                "never negative. Subtract its least value for that y."
            )
        return super().losses(data)
