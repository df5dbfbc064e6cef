"""What a result remembers of the model that it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlasso import frames
from jaxlasso.arrays import Floats, Ints, as_design, as_offset, check_finite, column_names
from jaxlasso.families.base import Family, named
from jaxlasso.prediction import Scale, linear_predictor, on_scale
from jaxlasso.results.table import count, listing

ENDS_EARLY = (
    "The path ends early: at smaller penalties the model separates the outcomes, in the data or in a fold or "
    "resample. A ridge term, by l1_ratio below 1, holds it back."
)


@dataclass(frozen=True)
class Context:
    """A term is one coefficient: a column's, or with several outputs, a column's for one of them."""

    model: str  # such as "Lasso"
    n: int
    names: tuple[str, ...] | None  # None if the columns came without names
    scale: Floats  # s_j of the objective
    has_offset: bool
    copies: tuple[tuple[int, ...], ...]
    t_ols: Callable[[], float | None]  # None if it was too costly to save
    encoding: frames.Encoding | None = None  # if X came as a data frame
    family: str = "gaussian"
    outputs: tuple[str, ...] | None = None  # the names of several responses or classes
    classes: Any = None
    convex: bool = True
    mean_row: Floats | None = None  # of the training rows, for Cox; like the next
    mean_offset: float = 0.0
    ends_early: bool = False  # the automatic grid was cut short
    device: str = ""  # such as "cpu"; empty in a file of version 0.3.0

    @property
    def kind(self) -> type[Family]:
        return named(self.family)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{j}" for j in range(len(self.scale)))

    @property
    def term_names(self) -> tuple[str, ...]:
        return self._for_each_output(self.feature_names)

    @property
    def term_scale(self) -> Floats:
        return self.scale.repeat(len(self.outputs)) if self.outputs else self.scale

    @property
    def shape(self) -> str:
        return f"{self.n} × {len(self.scale)}"

    def _for_each_output(self, names: tuple[str, ...]) -> tuple[str, ...]:
        if not self.outputs:
            return names
        return tuple(f"{name} [{output}]" for name in names for output in self.outputs)

    def terms(self, values: Floats) -> Floats:
        """Values (..., p) or (..., p, C), with one last axis for the terms."""
        if not self.outputs:
            return values
        return values.reshape(*values.shape[:-2], values.shape[-2] * values.shape[-1])

    def with_intercepts(self, intercept: Any, values: Floats) -> Floats:
        """The terms, after those of the intercept."""
        first = intercept if self.outputs else np.expand_dims(intercept, -1)
        return np.concatenate([first, self.terms(values)], -1)

    def fraction(self, t: Any) -> Any:
        """`s = t / t_OLS`."""
        if (t_ols := self.t_ols()) is None:
            raise ValueError(
                f"s needs least squares on all of {self.shape}, which was too costly to compute when this "
                "result was saved. Use t instead, or ask for s before you save."
            )
        return t / (t_ols or np.nan)

    def notes(self) -> list[str]:
        notes = []
        if not self.convex:
            notes.append("The penalty is not convex: this is a stationary point, not an optimum.")
        if self.kind.has_one_odds:
            first, second = self.classes
            notes.append(f"The coefficients are for the log-odds of {second} against {first}.")
        if self.ends_early:
            notes.append(ENDS_EARLY)
        if self.copies:
            names = self.feature_names
            groups = [" = ".join(names[j] for j in group) for group in self.copies]
            notes.append(f"Copies that share a coefficient equally: {listing(groups)}.")
        return notes

    def leading(self, size: Floats, most: int | None) -> Ints:
        """The `most` terms of largest standardised `size`, in their own order; all if they are few."""
        if most is None or len(size) <= most:
            return np.arange(len(size))
        best = np.argsort(-size * self.term_scale, kind="stable")[:most]
        return np.sort(best[size[best] > 0])

    def rows(self, size: Floats, most: int | None) -> tuple[list[str], Ints, list[str]]:
        """A table's row labels, their places in `with_intercepts`, and a note on the terms left out."""
        shown, first = self.leading(size, most), self._for_each_output(("(intercept)",))
        names = first + self.term_names
        places = np.r_[np.arange(len(first) * (not self.kind.is_survival)), shown + len(first)]
        return [names[j] for j in places], places, self.hidden_notes(len(size) - len(shown))

    def hidden_notes(self, hidden: int) -> list[str]:
        noun = "term" if self.outputs else "column"
        return [f"summary() has the other {count(hidden, noun)}."] if hidden else []

    def lost_notes(self, lost: Ints, members: str, lost_outcome: int = 0) -> list[str]:
        names = self.feature_names
        counts = [f"{names[j]} in {lost[j]}" for j in np.argsort(-lost, kind="stable") if lost[j]]
        columns = [f"{members} that lost a column (it was constant there): {listing(counts)}."]
        outcomes = [f"{members} that lost {self.kind.outcome}: {lost_outcome}."]
        return (columns if counts else []) + (outcomes if lost_outcome else [])

    def tidy(self, lambdas: Floats | Ints | None, **fields: tuple[Any, Floats]) -> dict[str, Any]:
        """A row for each term, at each of `lambdas` if given.

        Each field is its intercept and its coefficients.
        """
        names, first = ("(intercept)", *self.feature_names), int(self.kind.is_survival)
        axes = {"lam": lambdas, "term": names[first:], "output": self.outputs}
        present = {name: np.array(values) for name, values in axes.items() if values is not None}
        grids = np.meshgrid(*present.values(), indexing="ij")
        columns = {name: grid.ravel() for name, grid in zip(present, grids, strict=True)}
        for name, pair in fields.items():
            columns[name] = self.with_intercepts(*pair)[..., first:].ravel()
        return columns

    def find(self, columns: Any) -> Ints:
        """The numbers of columns that are given by number or by name; of all for None."""
        names, p = self.feature_names, len(self.scale)
        if columns is None or isinstance(columns, slice) or np.asarray(columns).dtype == bool:
            return np.arange(p)[slice(None) if columns is None else columns]
        found = [columns] if np.ndim(columns) == 0 else list(columns)
        for column in found:
            if not (column in names if isinstance(column, str) else column in range(-p, p)):
                raise ValueError(f"There is no column {column!r}. Give 0 to {p - 1}, or {listing(names)}.")
        return np.array([names.index(c) if isinstance(c, str) else c % p for c in found], int)

    def check_rows(self, given: Any) -> Any:
        """New rows to predict. The columns of a data frame are matched by name."""
        p, by_name = len(self.scale), self.names and frames.is_frame(given)
        X = as_design(frames.match(given, self.encoding, self.feature_names) if by_name else given)
        if X.ndim != 2 or X.shape[1] != p:
            raise ValueError(
                f"X has shape {X.shape}, but the model needs rows of {p} columns. "
                "For one row, pass X.reshape(1, -1)."
            )
        if self.names and not by_name and column_names(given) not in (None, self.names):
            raise ValueError(
                f"X's columns cannot be matched by name. Pass them in this order: {listing(self.names)}."
            )
        check_finite("X", X, self.names)
        return X

    def reference(self, coef: Floats, scale: Scale, columns: Any = slice(None)) -> Any:
        """The linear predictor that a relative risk is relative to: that of the mean training row."""
        if scale != "response" or self.mean_row is None:
            return 0.0
        return coef @ self.mean_row[columns] + self.mean_offset

    def predict(self, given: Any, offset: Any, coef: Floats, intercept: Any, scale: Scale = "link") -> Any:
        X = self.check_rows(given)
        if offset is None and self.has_offset:
            raise ValueError(
                "The model was fitted with an offset. Pass the new rows' offset, or offset=0 to leave it out."
            )
        offset = as_offset(offset, X.shape[0], self.outputs, self.kind.ignores_shifts)
        eta = linear_predictor(X, coef, intercept - self.reference(coef, scale), bool(self.outputs))
        eta += offset[:, None] if eta.ndim > offset.ndim else offset
        return on_scale(eta, scale, self.family, self.classes)
