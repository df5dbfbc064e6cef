"""The result of a bootstrap."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.results.convergence import describe_convergence
from jaxlasso.results.fit import Fit, Path, spread_over
from jaxlasso.results.samples import Samples
from jaxlasso.results.table import Summarised, Table, rank_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Summarised):
    """B resamples at L penalties. With `lam=`, `t=` or `s=`, the L axis is absent from every field."""

    estimate: Fit | Path  # on the data themselves
    method: str
    se: Floats  # (L, p): the standard deviation over resamples, with divisor B - 1
    mean: Floats  # (L, p)
    selection_frequency: Floats  # (L, p)
    samples: Samples  # (B, L, p)
    intercept_samples: Floats  # (B, L)
    gap: Floats  # (B, L)
    converged: Bools  # (B, L)
    lost: Ints  # (p,): resamples in which the column was constant, though it is not in the data
    lost_rank: int  # with `s=`: resamples whose least-squares fit is not unique

    @property
    def n_resamples(self) -> int:
        return len(self.samples)

    @property
    def lambdas(self) -> Floats:
        return self.estimate.lambdas if isinstance(self.estimate, Path) else np.array([self.estimate.lam])

    @property
    def coef(self) -> Floats:
        return self.estimate.coef

    @property
    def intercept(self) -> Any:
        return self.estimate.intercept

    @property
    def intercept_se(self) -> Any:
        return self.intercept_samples.std(axis=0, ddof=1)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.estimate.feature_names

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
        """The predictions of `estimate`."""
        return self.estimate.predict(X, offset)

    def summary(self, lam: float | None = None) -> Table:
        """Estimates and standard errors: at the penalty nearest to `lam`, or at five along the path."""
        return self._table(max_rows=None, lam=lam)

    def plot(self, ax: "Axes | None" = None, level: float = 0.95) -> "Axes":
        """Draw the coefficients, with bands that hold the central `level` of the resamples.

        The bands show how much the estimate varies. They are not confidence intervals, since the
        lasso is biased.
        """
        from jaxlasso.plot.coefficients import plot_bootstrap

        return plot_bootstrap(self, ax, level)

    def _table(self, max_rows: int | None, lam: float | None = None) -> Table:
        context, lambdas = self.estimate.context, self.lambdas
        at = spread_over(len(lambdas), 6)[len(lambdas) > 5 :]  # at λ_max there is nothing to see
        if lam is not None:
            at = np.abs(lambdas - lam).argmin(axis=0, keepdims=True)
        coef, se, frequency = (np.atleast_2d(x)[at] for x in (self.coef, self.se, self.selection_frequency))
        labels, shown, hidden = context.rows((np.abs(coef) + se).max(axis=0), max_rows)
        coef = np.c_[np.atleast_1d(self.intercept)[at], coef[:, shown]]
        se = np.c_[np.atleast_1d(self.intercept_se)[at], se[:, shown]]

        columns: dict[str, Any] = {"": labels}
        if len(at) == 1:
            where, notes = f" at lam = {lambdas[at[0]]:.4g}", []
            columns |= {
                "coef": coef[0],
                "se": se[0],
                "selected": ["", *(f"{f:.0%}" for f in frequency[0, shown])],
            }
        else:
            where, notes = "", [f"Estimate (standard error), at {len(at)} of {len(lambdas)} penalties."]
            for i, estimates, errors in zip(at, coef + 0.0, se, strict=True):
                columns[f"[{i}] lam {lambdas[i]:.3g}"] = map("{:.3g} ({:.2g})".format, estimates, errors)
        notes += hidden + context.lost_notes(self.lost, "Resamples") + rank_notes(self.lost_rank, "resample")
        return Table.of(
            f"{context.model} on {context.shape}{where}, {self.n_resamples} {self.method} resamples: "
            + describe_convergence(self.gap, self.converged),
            columns,
            notes + context.notes(),
        )
