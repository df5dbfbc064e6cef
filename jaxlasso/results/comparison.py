"""Several estimators side by side."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Floats
from jaxlasso.results.context import Context
from jaxlasso.results.fit import Fit
from jaxlasso.results.table import Summarised, Table, with_errors
lazy from jaxlasso.results.drawing.coefficients import plot_comparison


class Entry(NamedTuple):
    """One tuned estimator."""

    fit: Fit
    tuning: str  # such as "k = 3"
    se: Floats
    intercept_se: float
    se_method: str
    cv_error: float  # of tuning and fitting together
    cv_se: float


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Summarised):
    """`comparison["lasso"]` is an `Entry`; the others are "ols", "ridge" and "best_subset"."""

    entries: dict[str, Entry]
    skipped: dict[str, str]  # the estimators that do not apply to these data, and why
    n_folds: int

    def __getitem__(self, name: str) -> Entry:
        if name in self.skipped:
            raise KeyError(f"{name} was skipped. {self.skipped[name]}")
        return self.entries[name]

    @property
    def context(self) -> Context:
        return self["lasso"].fit.context

    @property
    def sizes(self) -> Floats:
        """How much each column matters, for choosing which ones to show."""
        return np.sum([np.abs(entry.fit.coef) for entry in self.entries.values()], axis=0)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each method's estimates, plus and minus one standard error."""
        return plot_comparison(self, ax)

    def _tidy(self) -> dict[str, Any]:
        parts = [
            self.context.tidy(
                None, coef=(entry.fit.intercept, entry.fit.coef), se=(entry.intercept_se, entry.se)
            )
            for entry in self.entries.values()
        ]
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return {"estimator": np.repeat(list(self.entries), len(parts[0]["term"]))} | columns

    def _table(self, max_rows: int | None) -> Table:
        labels, shown, notes = self.context.rows(self.sizes, max_rows)
        columns: dict[str, Any] = {"": [*labels, "tuning", "se from", "CV error"]}
        for name, entry in self.entries.items():
            coef, se = np.r_[entry.fit.intercept, entry.fit.coef], np.r_[entry.intercept_se, entry.se]
            cv_error = f"{entry.cv_error:.4g} ({entry.cv_se:.2g})"
            columns[name] = [*with_errors(coef[shown], se[shown]), entry.tuning, entry.se_method, cv_error]
        notes.append(
            f"The CV error is that of {self.n_folds} outer folds, each tuned on its own training rows."
        )
        notes += [f"No {name}: {reason}" for name, reason in self.skipped.items()]
        title = f"Estimates (standard errors) on {self.context.shape}"
        return Table.of(title, columns, notes + self.context.notes())
