"""What `penalty=` takes. Each applies to the standardised coefficients `s_j * b_j`.

`penalty_factor` multiplies a column's `lam`, and `l1_ratio` below 1 mixes in a ridge term.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxlasso.arrays import as_floats, as_number
from jaxlasso.core import rules

__all__ = ["MCP", "SCAD", "Adaptive", "Custom", "Group", "Lr", "Relaxed", "SparseGroup"]


def check_above(name: str, value: Any, least: float) -> None:
    if not least < as_number(name, value) < np.inf:
        raise ValueError(f"{name} is {value}, but must be finite and above {least}.")


@dataclass(frozen=True)
class Lr(rules.Lr):
    """`lam * sum(|b|**r)`, for any r > 0. Below 1 it is not convex, and fits are stationary points."""

    def __post_init__(self) -> None:
        check_above("r", self.r, 0)

    def __str__(self) -> str:
        return f"L_{self.r:g} penalty"


@dataclass(frozen=True)
class MCP(rules.MCP):
    """The minimax concave penalty: the lasso's slope at zero, fading to none at `gamma * lam`."""

    def __post_init__(self) -> None:
        check_above("MCP's gamma", self.gamma, 1)

    def __str__(self) -> str:
        return f"MCP (gamma {self.gamma:g})"


@dataclass(frozen=True)
class SCAD(rules.SCAD):
    """The lasso's slope up to `lam`, fading to none at `gamma * lam`."""

    def __post_init__(self) -> None:
        check_above("SCAD's gamma", self.gamma, 2)

    def __str__(self) -> str:
        return f"SCAD (gamma {self.gamma:g})"


@dataclass(frozen=True, eq=False)
class Group:
    """`lam * sum(weight_g * ||b_g||)`, given a label for each column.

    `weights` go with the sorted labels. By default each is the root of its group's size.
    """

    groups: ArrayLike
    weights: ArrayLike | None = None
    l1_share = 0.0

    def __str__(self) -> str:
        return "Group lasso"


@dataclass(frozen=True, eq=False)
class SparseGroup(Group):
    """`l1_share` of the lasso's penalty, and the rest of the group lasso's."""

    l1_share: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= as_number("l1_share", self.l1_share) < 1:
            raise ValueError(
                f"l1_share is {self.l1_share}, but must be from 0 to below 1, which is the lasso."
            )

    def __str__(self) -> str:
        return "Sparse-group lasso"


@dataclass(frozen=True)
class Adaptive:
    """The lasso with each column's penalty divided by `|first estimate|**power` (Zou 2006).

    The first estimate is a ridge fit at the penalty `ridge`, made anew in each fold and resample. By
    default that is p/n if p + 1 >= n; otherwise 0 for least squares, and 1/n for other families.
    """

    power: float = 1.0
    ridge: float | None = None

    def __post_init__(self) -> None:
        check_above("power", self.power, 0)
        if self.ridge is not None and self.ridge != 0:
            check_above("ridge", self.ridge, 0)

    def __str__(self) -> str:
        return "Adaptive lasso"


@dataclass(frozen=True)
class Relaxed:
    """`gamma` times the lasso, plus `1 - gamma` times the unpenalised fit on its columns (Meinshausen 2007).

    By default `gamma` is 0, and `cross_validate` chooses among 0, 0.25, 0.5, 0.75 and 1.
    """

    gamma: float | Sequence[float] | None = None

    def __post_init__(self) -> None:
        if np.ndim(self.gammas) != 1 or not self.gammas or not all(0 <= gamma <= 1 for gamma in self.gammas):
            raise ValueError(f"gamma is {self.gamma!r}. Give numbers from 0 (the refit) to 1 (the lasso).")

    @property
    def gammas(self) -> list[float]:
        return np.atleast_1d(as_floats("gamma", 0 if self.gamma is None else self.gamma)).tolist()

    def __str__(self) -> str:
        return f"Relaxed lasso (gamma {self.gammas[0]:g})"


@dataclass(frozen=True)
class Custom:
    """Your own penalty, from two functions in `jax.numpy`. `docs/penalties.md` has an example.

    `value(b, lam)` is the penalty, or its terms. `prox(z, lam, step)` is the b that minimises
    `||b - z||**2 / 2 + step * value(b, lam)`. `lam` has a value for each column. If the penalty treats
    each coefficient alone, `entry(pull)` may give the `lam` below which `prox(pull, lam, 1)` is not
    zero, which allows working sets and Newton steps.
    """

    value: Callable[..., Array]
    prox: Callable[..., Array]
    convex: bool = True
    entry: Callable[..., Array] | None = None
    name: str = "Custom penalty"

    def __post_init__(self) -> None:
        if not (callable(self.value) and callable(self.prox)):
            raise TypeError("A penalty needs two functions: value(b, lam) and prox(z, lam, step).")

    def __str__(self) -> str:
        return self.name


Choice = Lr | MCP | SCAD | Group | Adaptive | Relaxed | Custom
NAMED: dict[str, Choice | None] = {
    "lasso": None,
    "mcp": MCP(),
    "scad": SCAD(),
    "adaptive": Adaptive(),
    "relaxed": Relaxed(),
}
