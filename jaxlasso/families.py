"""What `family=` takes besides the names of the built-in families."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

__all__ = ["Custom"]


@dataclass(frozen=True)
class Custom:
    """Your own loss. `docs/families.md` has an example.

    `loss(y, eta)`, in `jax.numpy`, gives each row's loss at the linear predictor `eta`. It must be
    convex in `eta`, differentiable, and never negative.
    """

    loss: Callable[[Any, Any], Any]
    name: str = "custom"

    def __post_init__(self) -> None:
        if not callable(self.loss):
            raise TypeError("A family needs a function loss(y, eta).")

    def __str__(self) -> str:
        return self.name
