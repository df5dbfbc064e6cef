"""The result of the debiased lasso."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.results.convergence import describe_convergence
from jaxlasso.results.fit import Fit
from jaxlasso.results.table import Summarised, Table, count, listing
lazy from jaxlasso.results.drawing.intervals import plot_intervals

ADJUSTMENTS = {
    "holm": "Holm",
    "bonferroni": "Bonferroni",
    "bh": "Benjamini–Hochberg",
    "by": "Benjamini–Yekutieli",
    "multiplier": "Romano–Wolf",
}


@dataclass(frozen=True, repr=False, eq=False)
class Debiased(Summarised):
    """Estimates, confidence intervals and two-sided tests against zero. To predict, use `fit`.

    The arrays have an entry for each of `columns`, in that order.
    """

    fit: Fit  # the lasso that was corrected, or least squares; it has all p columns
    coef: Floats  # (m,), like the next five
    se: Floats  # inf where the data cannot tell
    lower: Floats
    upper: Floats
    p_value: Floats
    p_adjusted: Floats
    level: float
    sigma: float  # of `fit`, like residual_df
    residual_df: int
    robust: bool
    simultaneous: bool
    adjust: str
    gap: Floats  # (m,): the worst of the lassos behind each entry, like converged
    converged: Bools
    # The defaults describe a saved result that lacks these fields.
    columns: Ints = field(default_factory=lambda: np.zeros(0, int))  # (m,): positions in X
    df: Floats = field(default_factory=lambda: np.zeros(0))  # (m,): of each t distribution
    neighbours: tuple[tuple[int, ...], ...] | None = None  # the columns left unpenalised beside each
    allows_for_leverage: bool = False

    def __post_init__(self) -> None:
        if not len(self.columns):
            object.__setattr__(self, "columns", np.arange(len(self.coef)))
            object.__setattr__(self, "df", np.where(np.isinf(self.se), 0.0, self.residual_df))

    @property
    def feature_names(self) -> tuple[str, ...]:
        names = self.fit.feature_names
        return tuple(names[j] for j in self.columns)

    @property
    def sizes(self) -> Floats:
        """How much each column matters, for choosing which ones to show: -log10 of its p-value."""
        return -np.log10(np.maximum(self.p_value, np.finfo(float).tiny))

    @property
    def intervals(self) -> str:
        kind = " simultaneous" * self.simultaneous + " robust" * self.robust
        return f"{100 * self.level:g}%{kind} intervals"

    @property
    def adjustment(self) -> str:
        return f"{ADJUSTMENTS[self.adjust]} adjustment for {count(len(self.coef), 'test')}"

    def most_significant(self, most: int | None) -> Ints:
        """The places of the `most` entries with the smallest p-values, in their own order."""
        return np.sort(np.argsort(-self.sizes, kind="stable")[:most])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the most significant coefficients and their intervals, and mark which survive adjustment."""
        return plot_intervals(self, ax)

    def _tidy(self) -> dict[str, Any]:
        names = "coef", "se", "lower", "upper", "p_value", "p_adjusted", "df"
        return {"term": np.array(self.feature_names)} | {name: getattr(self, name) for name in names}

    def _assumptions(self) -> list[str]:
        noise = "equal noise variances"
        if self.robust:
            noise = "any noise variances" if self.allows_for_leverage else "no row of high leverage"
        notes = [f"The intervals assume a linear model and independent rows, with {noise}."]
        if self.fit.lam:
            confounders = "several" if self.neighbours is None else "many weak"
            notes.append(
                "They also assume that most coefficients are near zero, and can miss if a column has "
                f"{confounders} confounders."
            )
        return notes

    def _table(self, max_rows: int | None) -> Table:
        context, shown, names = self.fit.context, self.most_significant(max_rows), self.feature_names
        notes = []
        if len(shown) < len(names):
            notes.append(f"These are the {len(shown)} smallest p-values of {len(names)}; summary() has all.")
        first = f"the lasso at lam = {self.fit.lam:.3g}" if self.fit.lam else "least squares"
        notes.append(
            f"From {first}; σ {self.sigma:.4g} on {self.residual_df} degrees of freedom; {self.adjustment}."
        )
        notes += self._assumptions()
        if unknown := [names[i] for i in np.flatnonzero(np.isinf(self.se))]:
            notes.append(
                f"Constant, or determined by other columns, so without an interval: {listing(unknown)}."
            )
        gap, converged = np.r_[self.fit.gap, self.gap], np.r_[self.fit.converged, self.converged]
        evidence = describe_convergence(*((gap.max(), True) if converged.all() else (gap, converged)))
        return Table.of(
            f"Debiased lasso on {context.shape}, {self.intervals}: {evidence}",
            {name: values[shown] for name, values in self._tidy().items()},
            notes,
        )
