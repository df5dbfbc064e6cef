"""The results of choosing a penalty."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.results.convergence import describe_convergence
from jaxlasso.results.fit import Fit, Path, spread_over
from jaxlasso.results.table import Summarised, Table, rank_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def choose(errors: Floats, simplicity: Floats, se: Floats | None = None) -> Ints:
    """Along the last axis, the simplest setting with the least error, or within one `se` of that."""
    least = errors.min(axis=-1, keepdims=True)
    best = np.where(errors <= least + 1e-12 * np.abs(least), simplicity, -np.inf).argmax(axis=-1)
    if se is None:
        return best
    limit = np.take_along_axis(errors + se, best[..., None], -1)
    return np.where(errors <= limit, simplicity, -np.inf).argmax(axis=-1)


@dataclass(frozen=True, repr=False, eq=False)
class Curve(Summarised):
    """A measure of error at each fit of a path, with the least marked."""

    path: Path  # on all the data
    over: str  # what was held at the values of `grid`: "lam", "t" or "s"
    grid: Floats

    @property
    def errors(self) -> Floats:
        raise NotImplementedError

    @property
    def lambdas(self) -> Floats:
        return self.path.lambdas

    def _choose(self, se: Floats | None = None) -> int:
        return int(choose(self.errors, self.grid if self.over == "lam" else -self.grid, se))

    @property
    def index_min(self) -> int:
        return self._choose()

    @property
    def fit_min(self) -> Fit:
        return self.path[self.index_min]

    @property
    def lam_min(self) -> float:
        return float(self.lambdas[self.index_min])

    @property
    def choices(self) -> dict[str, int]:
        return {"min": self.index_min}

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
        """The predictions of `fit_min`."""
        return self.fit_min.predict(X, offset)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the curve, with the choices marked."""
        from jaxlasso.plot.tuning import plot_curve

        return plot_curve(self, ax)

    def _curve_table(
        self, title: str, columns: dict[str, Floats], notes: list[str], most: int | None
    ) -> Table:
        rows = np.union1d(spread_over(len(self.grid), most and most // 2), list(self.choices.values()))
        columns = {self.over: self.grid, "lam": self.lambdas, "df": self.path.df} | columns
        marks = [", ".join(name for name, i in self.choices.items() if i == row) for row in rows]
        cells = {"": rows} | {name: values[rows] for name, values in columns.items()} | {"choice": marks}
        context = self.path.context
        if len(self.grid) > 1 and 0 < self.lam_min == self.lambdas.min():
            notes = [*notes, "The least error is at the grid's end; a smaller penalty may do better."]
        return Table.of(f"{context.model} on {context.shape}, {title}", cells, notes + context.notes())


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Curve):
    """Held-out mean squared errors of K folds at L penalties or bounds."""

    mean: Floats  # (L,), like se
    se: Floats
    fold_errors: Floats  # (K, L), like gap and converged
    gap: Floats
    converged: Bools
    lost: Ints  # (p,): folds in whose training rows the column was constant
    lost_rank: int  # with `s`: folds whose least-squares fit is not unique
    l1_ratio: float
    curves: tuple["CrossValidation", ...] = ()  # with several l1_ratio, one for each; this one is the best

    @property
    def errors(self) -> Floats:
        return self.mean

    @property
    def index_1se(self) -> int:
        """The simplest fit whose error is within one standard error of the least."""
        return self._choose(self.se)

    @property
    def fit_1se(self) -> Fit:
        return self.path[self.index_1se]

    @property
    def lam_1se(self) -> float:
        return float(self.lambdas[self.index_1se])

    @property
    def choices(self) -> dict[str, int]:
        return {"min": self.index_min, "1se": self.index_1se}

    def _table(self, max_rows: int | None) -> Table:
        notes = self.path.context.lost_notes(self.lost, "Folds") + rank_notes(self.lost_rank, "fold")
        if self.curves:
            errors = ", ".join(f"{curve.mean.min():.4g} at {curve.l1_ratio:g}" for curve in self.curves)
            notes.append(f"Least error by l1_ratio: {errors}.")
        title = f"{len(self.fold_errors)} folds: {describe_convergence(self.gap, self.converged)}"
        return self._curve_table(title, {"mean": self.mean, "se": self.se}, notes, max_rows)


@dataclass(frozen=True, repr=False, eq=False)
class Criterion(Curve):
    """GCV, AIC, BIC or Cp at L penalties or bounds."""

    name: str
    values: Floats  # (L,), like the next two
    df: Floats  # p(t) for GCV, and otherwise the number of nonzero coefficients
    rss: Floats
    sigma2: float  # NaN for GCV, which needs none

    @property
    def errors(self) -> Floats:
        return self.values

    def _table(self, max_rows: int | None) -> Table:
        columns = {"p(t)": self.df} if self.name == "GCV" else {}
        title = f"by {self.name}: {describe_convergence(self.path.gap, self.path.converged)}"
        return self._curve_table(title, columns | {"rss": self.rss, self.name: self.values}, [], max_rows)
