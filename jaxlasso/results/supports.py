"""Results that are about which columns are in the model: best subsets, and the lasso's knots."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.results.fit import Fit, Path
from jaxlasso.results.table import listing


@dataclass(frozen=True, repr=False, eq=False)
class SubsetFit(Fit):
    """Least squares on the chosen columns. It has no standard errors: the formula would ignore the choice."""

    support: tuple[int, ...]
    rss: float


@dataclass(frozen=True, repr=False, eq=False)
class Subsets(Path):
    """The best subset of each size: `subsets[k]` has k columns."""

    chosen: Bools  # (p + 1, p)
    rss: Floats

    @property
    def sizes(self) -> Ints:
        return self.chosen.sum(axis=1)

    def __getitem__(self, index: int) -> SubsetFit:
        support = tuple(np.flatnonzero(self.chosen[index]).tolist())
        return SubsetFit(**vars(super().__getitem__(index)), support=support, rss=float(self.rss[index]))

    def plot(self, ax: Axes | None = None, against: str = "size") -> Axes:
        """Draw the coefficients against the size, or against t or s."""
        return super().plot(ax, against)

    def _tidy(self) -> dict[str, Any]:
        columns = self.context.tidy(self.sizes, coef=(self.intercept, self.coef))
        return {"size": columns.pop("lam")} | columns

    def _columns(self) -> dict[str, Any]:
        names = np.array(self.feature_names, object)
        return {"rss": self.rss, "columns": np.array([listing(list(names[row]), 8) for row in self.chosen])}


class Event(NamedTuple):
    knot: int
    column: int
    enters: bool  # or else it leaves


@dataclass(frozen=True, repr=False, eq=False)
class Knots(Path):
    """The lasso's path at its knots. Between them it is linear in λ."""

    @property
    def events(self) -> tuple[Event, ...]:
        """Each column that enters or leaves the model, in order."""
        nonzero = self.coef != 0
        active = np.r_[np.zeros_like(nonzero[:1]), nonzero[:-1] | nonzero[1:]]  # above and between knots
        changes = np.argwhere(active[1:] != active[:-1]).tolist()
        return tuple(Event(k, j, bool(active[k + 1, j])) for k, j in changes)

    @property
    def entry_order(self) -> tuple[int, ...]:
        """The columns in the order in which they first enter."""
        return tuple(dict.fromkeys(event.column for event in self.events))

    def _columns(self) -> dict[str, Any]:
        names, labels = self.feature_names, [list[str]() for _ in self.lambdas]
        for knot, column, enters in self.events:
            labels[knot].append(f"{'+' if enters else '-'}{names[column]}")
        events = np.array(list(map(listing, labels)))
        return {"lam": self.lambdas, "t": self.t, "df": self.df, "event": events}
