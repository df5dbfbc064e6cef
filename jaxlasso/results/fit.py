"""The fit at one penalty, and the path over many."""

import operator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.engine import Status
from jaxlasso.prediction import Scale
from jaxlasso.results.context import Context
from jaxlasso.results.convergence import describe_convergence, reason_notes
from jaxlasso.results.table import Summarised, Table
lazy from jaxlasso.results.drawing.coefficients import plot_coefficients, plot_path


class Estimate(Summarised):
    """What a fit and a path have in common."""

    coef: Floats
    intercept: Any
    t: Any
    gap: Any
    converged: Any
    context: Context
    solver: Any
    status: Any

    def __post_init__(self) -> None:
        """For fits that no solver made, and for files that do not say."""
        if self.status is None:
            status = Status.in_words(Status.unrecorded(self.gap, self.converged))
            solver = np.full(status.shape, "factorisation" if self.context.device else "")
            for name, words in (("status", status), ("solver", solver)):
                object.__setattr__(self, name, words if words.ndim else words.item())

    @property
    def device(self) -> str:
        """The kind of device that it was solved on, and their number if there were several."""
        return self.context.device

    @property
    def s(self) -> Any:
        """`t / t_OLS`, computed on request. NaN where least squares is not unique, or is zero."""
        return self.context.fraction(self.t)

    @property
    def df(self) -> Any:
        """The number of columns with a nonzero coefficient."""
        return np.count_nonzero(self.coef.any(axis=-1) if self.context.outputs else self.coef, axis=-1)

    @property
    def classes(self) -> Any:
        """The labels in order, for the binomial and multinomial families; otherwise None."""
        return self.context.classes

    @property
    def optimal(self) -> Any:
        """Whether the certificate shows an optimum. With a penalty that is not convex, it never does."""
        return self.converged & self.context.convex

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.context.feature_names

    @property
    def copies(self) -> tuple[tuple[int, ...], ...]:
        """Groups of columns that are exact copies, and so share one coefficient equally."""
        return self.context.copies

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None, scale: Scale = "link") -> Any:
        """`intercept + X @ coef + offset`: shape (rows,) for a fit, and (rows, L) for a path.

        The `scale` "response" gives means, probabilities or relative risks, and "class" gives labels.
        """
        return self.context.predict(X, offset, self.coef, self.intercept, scale)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Estimate):
    """The solution at one penalty, in the user's units, with its certificate.

    Several responses or classes add a last axis to `coef` and `intercept`.
    """

    lam: float
    coef: Floats  # (p,)
    intercept: Any
    t: float  # the L1 norm of the standardised coefficients
    gap: float
    converged: bool
    n_iter: int
    context: Context
    solver: Any = field(default=None, kw_only=True)  # the name of the one that found it
    status: Any = field(default=None, kw_only=True)  # "converged", or why not

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the largest coefficients."""
        return plot_coefficients(self, ax)

    def _headline(self) -> str:
        where = f"{self.context.model} on {self.context.shape}" + f" at lam = {self.lam:.4g}" * (self.lam > 0)
        return f"{where}: {self.df} nonzero, {describe_convergence(self.gap, self.converged)}"

    def _columns(self) -> dict[str, Floats]:
        """Each has the intercept's entry first."""
        return {"coef": self.context.with_intercepts(self.intercept, self.coef)}

    def _tidy(self) -> dict[str, Any]:
        columns = self.context.tidy(None, coef=(self.intercept, self.coef))
        return columns | {name: values for name, values in self._columns().items() if name != "coef"}

    def _notes(self) -> list[str]:
        return reason_notes(self.status) + self.context.notes()

    def _table(self, max_rows: int | None) -> Table:
        labels, shown, notes = self.context.rows(np.abs(self.context.terms(self.coef)), max_rows)
        columns = {heading: values[shown] for heading, values in self._columns().items()}
        return Table.of(self._headline(), {"": labels} | columns, notes + self._notes())


@dataclass(frozen=True, repr=False, eq=False)
class Path(Estimate):
    """The solutions at L penalties, in the order given. `path[i]` is a `Fit`."""

    lambdas: Floats  # (L,), like the fields after coef
    coef: Floats  # (L, p)
    intercept: Floats
    t: Floats
    gap: Floats
    converged: Bools
    n_iter: Ints
    context: Context
    solver: Any = field(default=None, kw_only=True)
    status: Any = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.lambdas)

    def __getitem__(self, index: int) -> Fit:
        if isinstance(index, slice):
            raise TypeError("A path gives one fit at a time. Slice its fields instead, as in path.coef[2:5].")
        i = operator.index(index)
        return Fit(
            lam=float(self.lambdas[i]),
            coef=self.coef[i].copy(),
            intercept=self.intercept[i].copy() if self.context.outputs else float(self.intercept[i]),
            t=float(self.t[i]),
            gap=float(self.gap[i]),
            converged=bool(self.converged[i]),
            n_iter=int(self.n_iter[i]),
            solver=str(self.solver[i]),
            status=str(self.status[i]),
            context=self.context,
        )

    def _part(self, fits: slice) -> Path:
        fields = {name: value[fits] for name, value in vars(self).items() if name != "context"}
        return Path(**fields, context=self.context)

    def _ended_at(self, size: int) -> Path:
        """Its first fits, where the others mean nothing."""
        if size == len(self):
            return self
        return replace(self._part(slice(size)), context=replace(self.context, ends_early=True))

    def plot(self, ax: Axes | None = None, against: str = "lam") -> Axes:
        """Draw the coefficients against "lam", the bound "t" or the fraction "s"."""
        return plot_path(self, ax, against)

    def _tidy(self) -> dict[str, Any]:
        return self.context.tidy(self.lambdas, coef=(self.intercept, self.coef))

    def _columns(self) -> dict[str, Any]:
        return {"lam": self.lambdas, "df": self.df, "t": self.t, "gap": self.gap, "converged": self.converged}

    def _table(self, max_rows: int | None) -> Table:
        shown = spread_over(len(self), max_rows)
        return Table.of(
            f"{self.context.model} path on {self.context.shape}: "
            + describe_convergence(self.gap, self.converged),
            {"": shown} | {heading: values[shown] for heading, values in self._columns().items()},
            reason_notes(self.status) + self.context.notes(),
        )


def spread_over(size: int, most: int | None) -> Ints:
    """At most `most` evenly spaced indices, with the first and the last."""
    return np.linspace(0, size - 1, min(size, most or size)).round().astype(int)
