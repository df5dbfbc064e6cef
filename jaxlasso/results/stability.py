"""The result of stability selection."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.results.convergence import describe_convergence
from jaxlasso.results.fit import Path
from jaxlasso.results.table import Summarised, Table, count
lazy from jaxlasso.results.drawing.stability import plot_stability


@dataclass(frozen=True, repr=False, eq=False)
class Stability(Summarised):
    """How often 2B half-samples select each column."""

    path: Path  # on all the data
    frequency: Floats  # (p,): the share of halves in which the column is among the first q to enter
    path_frequency: Floats  # (L, p): the share in which it is nonzero
    threshold: float
    q: int
    bound: float  # on the expected number of false selections
    assumption: str
    gap: Floats  # (2B, L), like converged
    converged: Bools
    lost: Ints  # (p,): halves in which the column was constant
    lost_outcome: int  # halves without a class, a positive count or an event
    # (L, p): `frequency`, were the path to end at each penalty. Files of version 0.3.0 have none.
    running_frequency: Floats | None = None

    @property
    def support(self) -> Bools:
        return self.frequency >= self.threshold - 1e-12

    @property
    def selected(self) -> Ints:
        return np.flatnonzero(self.support)

    @property
    def lambdas(self) -> Floats:
        return self.path.lambdas

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.path.feature_names

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw how each column's `frequency` builds up along the path, with the selected ones named."""
        return plot_stability(self, ax)

    def _tidy(self) -> dict[str, Any]:
        return {"term": np.array(self.feature_names), "frequency": self.frequency, "selected": self.support}

    def _table(self, max_rows: int | None) -> Table:
        context, shown = self.path.context, np.argsort(-self.frequency, kind="stable")[:max_rows]
        notes = [
            f"{count(len(self.selected), 'column')} reached {self.threshold:g}, with at most {self.q} "
            "in each "
            f"half. Expected false selections: at most {self.bound:.3g} (assumption: {self.assumption})."
        ]
        return Table.of(
            f"Stability selection on {context.shape}, {len(self.gap)} halves: "
            + describe_convergence(self.gap, self.converged),
            {name: values[shown] for name, values in self._tidy().items()},
            context.hidden_notes(len(self.frequency) - len(shown))
            + notes
            + context.lost_notes(self.lost, "Halves", self.lost_outcome),
        )
