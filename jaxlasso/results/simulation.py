"""The result of a Monte Carlo study."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Floats
from jaxlasso.results.table import Summarised, Table, count
lazy from jaxlasso.results.drawing.simulation import plot_simulation


class Finding(NamedTuple):
    """One row of the tidy table."""

    estimator: str
    se_method: str  # empty for what concerns the estimates alone
    metric: str
    coefficients: str  # "all", or those that are truly "nonzero" or "zero"
    value: float
    mc_error: float


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Summarised):
    """`study["coverage", "lasso", "pairs", "nonzero"]` is the one finding with all of these labels."""

    findings: tuple[Finding, ...]
    n: int
    coef: Floats  # (p,): the truth
    level: float
    estimates: dict[str, Floats]  # (R, p), by estimator
    settings: dict[str, Floats]  # (R,): the penalty or the size used
    se: dict[str, dict[str, Floats]]  # (R, p), by estimator and method
    missed: int  # fits that did not converge

    def __getitem__(self, labels: str | tuple[str, ...]) -> Finding:
        wanted = {labels} if isinstance(labels, str) else set(labels)
        found = [row for row in self.findings if wanted <= set(row[:4])]
        if len(found) != 1:
            known = sorted({label for row in found or self.findings for label in row[:4] if label})
            raise KeyError(
                f"{count(len(found), 'finding')} match {labels!r}. Choose among: {', '.join(known)}."
            )
        return found[0]

    def plot(self, ax: Axes | None = None, metric: str | None = None) -> Axes:
        """Draw one metric, ± two Monte Carlo errors: "se_ratio" if there is one, or else "model_error"."""
        return plot_simulation(self, ax, metric)

    def _tidy(self) -> dict[str, Any]:
        return dict(zip(Finding._fields, map(np.array, zip(*self.findings, strict=True)), strict=True))

    def _table(self, max_rows: int | None) -> Table:
        """A row for each metric, and a column for each estimator."""
        cells = {}
        for row in self.findings:
            label = " ".join([row.se_method, row.metric, row.coefficients]).removesuffix(" all").strip()
            cells[row.estimator, label] = f"{row.value:.3g} ({row.mc_error:.2g})"
        labels = list(dict.fromkeys(label for _, label in cells))
        columns = {name: [cells.get((name, label), "") for label in labels] for name in self.estimates}
        coverage = f" Coverage is of {100 * self.level:g}% intervals." if any(self.se.values()) else ""
        notes = [f"Value (Monte Carlo error).{coverage}"]
        notes += [f"{count(self.missed, 'fit')} did not converge."] * (self.missed > 0)
        R = len(next(iter(self.estimates.values())))
        title = f"{R} replications of {self.n} × {len(self.coef)}, with {np.count_nonzero(self.coef)} nonzero"
        return Table.of(title, {"": labels} | columns, notes)
