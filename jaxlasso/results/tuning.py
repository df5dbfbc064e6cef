"""The results of choosing a penalty."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.prediction import Scale
from jaxlasso.results.convergence import WithMembers, describe_convergence
from jaxlasso.results.fit import Fit, Path, spread_over
from jaxlasso.results.table import Summarised, Table, rank_notes
lazy from jaxlasso.results.drawing.tuning import plot_curve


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
    automatic: bool = field(default=False, kw_only=True)  # it went on for as long as the error fell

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

    @property
    def _stops_too_soon(self) -> bool:
        """Whether the best score is at the end of a grid that the caller fixed."""
        return not self.automatic and len(self.grid) > 1 and 0 < self.lam_min == self.lambdas.min()

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None, scale: Scale = "link") -> Any:
        """The predictions of `fit_min`."""
        return self.fit_min.predict(X, offset, scale)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the curve, with the choices marked."""
        return plot_curve(self, ax)

    def _scores(self) -> dict[str, Floats]:
        raise NotImplementedError

    def _tidy(self) -> dict[str, Any]:
        return {self.over: self.grid, "lam": self.lambdas, "df": self.path.df} | self._scores()

    def _curve_table(self, title: str, notes: list[str], most: int | None) -> Table:
        rows = np.union1d(spread_over(len(self.grid), most and most // 2), list(self.choices.values()))
        columns = Curve._tidy(self)
        marks = [", ".join(name for name, i in self.choices.items() if i == row) for row in rows]
        cells = {"": rows} | {name: values[rows] for name, values in columns.items()} | {"choice": marks}
        context = self.path.context
        if self._stops_too_soon:
            notes = [*notes, "The least error is at the grid's end; a smaller penalty may do better."]
        return Table.of(f"{context.model} on {context.shape}, {title}", cells, notes + context.notes())


@dataclass(frozen=True, repr=False, eq=False)
class CrossValidation(Curve, WithMembers):
    """Held-out scores of K folds at L penalties or bounds."""

    mean: Floats  # (L,), like se
    se: Floats
    fold_errors: Floats  # (K, L), like gap and converged
    gap: Floats
    converged: Bools
    lost: Ints  # (p,): folds in whose training rows the column was constant
    lost_rank: int  # with `s`: folds whose least-squares fit is not unique
    l1_ratio: float
    curves: tuple[CrossValidation, ...] = ()  # one for each l1_ratio and gamma; this one is the best
    measure: str = "deviance"
    gamma: float | None = None  # of the relaxed lasso
    lost_outcome: int = 0  # folds whose training rows lack a class, a positive count or an event
    status_codes: Ints | None = None  # (K, L), for `status`

    @property
    def errors(self) -> Floats:
        """Less is better, so for the AUC and the concordance these are one less the `mean`."""
        return 1 - self.mean if self.measure in ("auc", "concordance") else self.mean

    @property
    def label(self) -> str:
        """What sets this curve apart from the other `curves`."""
        ratio = f"l1_ratio {self.l1_ratio:g}"
        if self.gamma is None:
            return ratio
        return f"gamma {self.gamma:g}" + f", {ratio}" * (self.l1_ratio < 1)

    @property
    def measure_name(self) -> str:
        squares = self.measure == "deviance" and self.path.context.kind.is_least_squares
        return "mean squared error" if squares else self.measure.replace("auc", "AUC")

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

    def _head(self, size: int) -> CrossValidation:
        by_penalty = ("grid", "mean", "se", "fold_errors", "gap", "converged", "status_codes")
        fields = {name: getattr(self, name)[..., :size] for name in by_penalty}
        return replace(self, path=self.path._ended_at(size), **fields)

    def _table(self, max_rows: int | None) -> Table:
        notes = self.path.context.lost_notes(self.lost, "Folds", self.lost_outcome)
        notes += rank_notes(self.lost_rank, "fold") + self._reasons()
        if self.curves:
            best = "; ".join(f"{curve.mean[curve.index_min]:.4g} at {curve.label}" for curve in self.curves)
            notes.append(f"The best of each curve: {best}.")
        if unscored := int(np.isnan(self.fold_errors[:, 0]).sum()):
            notes.append(f"Folds with no pair of test rows to order, which do not count: {unscored}.")
        title = f"{self.measure_name} in {len(self.fold_errors)} folds: "
        title += describe_convergence(self.gap, self.converged)
        return self._curve_table(title, notes, max_rows)

    def _scores(self) -> dict[str, Floats]:
        return {"mean": self.mean, "se": self.se}

    def _tidy(self) -> dict[str, Any]:
        if not self.curves:
            return super()._tidy()
        parts = [{"l1_ratio": each.l1_ratio, "gamma": each.gamma, **each._tidy()} for each in self.curves]
        names = [name for name, values in parts[0].items() if values is not None]
        return {
            name: np.concatenate([np.broadcast_to(part[name], len(part["lam"])) for part in parts])
            for name in names
        }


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

    def _scores(self) -> dict[str, Floats]:
        return ({"p(t)": self.df} if self.name == "GCV" else {}) | {"rss": self.rss, self.name: self.values}

    def _table(self, max_rows: int | None) -> Table:
        title = f"by {self.name}: {describe_convergence(self.path.gap, self.path.converged)}"
        return self._curve_table(title, [], max_rows)
