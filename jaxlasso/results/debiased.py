"""The result of the debiased lasso."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.results.convergence import describe_convergence
from jaxlasso.results.fit import Fit
from jaxlasso.results.table import Summarised, Table, listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Debiased(Summarised):
    """Estimates, confidence intervals and two-sided tests against zero. To predict, use `fit`."""

    fit: Fit  # the lasso that was corrected
    coef: Floats  # (p,), like the next five
    se: Floats  # inf where the data cannot tell
    lower: Floats
    upper: Floats
    p_value: Floats
    p_adjusted: Floats
    level: float
    sigma: float
    residual_df: int
    robust: bool
    simultaneous: bool
    adjust: str
    gap: Floats  # (p,): of the nodewise regressions, like converged
    converged: Bools

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.fit.feature_names

    @property
    def sizes(self) -> Floats:
        """How much each column matters, for choosing which ones to show."""
        scale = self.fit.context.scale
        return np.abs(self.coef) / np.maximum(self.se, 1e-200) / np.where(scale > 0, scale, 1)

    @property
    def intervals(self) -> str:
        return (
            f"{100 * self.level:g}%{' simultaneous' * self.simultaneous}{' robust' * self.robust} intervals"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the most significant coefficients, with their intervals."""
        from jaxlasso.plot.coefficients import plot_intervals

        return plot_intervals(self, ax)

    def _tidy(self) -> dict[str, Any]:
        names = "coef", "se", "lower", "upper", "p_value", "p_adjusted"
        return {"term": np.array(self.feature_names)} | {name: getattr(self, name) for name in names}

    def _table(self, max_rows: int | None) -> Table:
        context = self.fit.context
        shown = context.leading(self.sizes, max_rows)
        notes = context.hidden_notes(len(self.coef) - len(shown))
        first = f"the lasso at lam = {self.fit.lam:.3g}" if self.fit.lam else "least squares"
        notes.append(
            f"From {first}; σ {self.sigma:.4g} on {self.residual_df} degrees of freedom; "
            f"adjusted by {self.adjust}."
        )
        if unknown := [self.feature_names[j] for j in np.flatnonzero(np.isinf(self.se))]:
            notes.append(
                f"Constant, or determined by other columns, so without an interval: {listing(unknown)}."
            )
        evidence = describe_convergence(
            np.r_[self.fit.gap, self.gap], np.r_[self.fit.converged, self.converged]
        )
        return Table.of(
            f"Debiased lasso on {context.shape}, {self.intervals}: {evidence}",
            {name: values[shown] for name, values in self._tidy().items()},
            notes,
        )
