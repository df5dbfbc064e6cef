"""What a result remembers of the model that it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, Ints, as_floats, as_vector, check_finite, column_names
from jaxlasso.results.table import count, listing


@dataclass(frozen=True)
class Context:
    model: str  # such as "Lasso"
    n: int
    names: tuple[str, ...] | None  # None if the columns came without names
    scale: Floats  # s_j of the objective
    has_offset: bool
    copies: tuple[tuple[int, ...], ...]
    t_ols: Callable[[], float]

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.names or tuple(f"x{j}" for j in range(len(self.scale)))

    @property
    def shape(self) -> str:
        return f"{self.n} × {len(self.scale)}"

    def fraction(self, t: Any) -> Any:
        """`s = t / t_OLS`."""
        return t / (self.t_ols() or np.nan)

    def notes(self) -> list[str]:
        if not self.copies:
            return []
        names = self.feature_names
        groups = [" = ".join(names[j] for j in group) for group in self.copies]
        return [f"Copies that share a coefficient equally: {listing(groups)}."]

    def leading(self, size: Floats, most: int | None) -> Ints:
        """The `most` columns of largest standardised `size`, in their own order; all if they are few."""
        if most is None or len(size) <= most:
            return np.arange(len(size))
        best = np.argsort(-size * self.scale, kind="stable")[:most]
        return np.sort(best[size[best] > 0])

    def rows(self, size: Floats, most: int | None) -> tuple[list[str], Ints, list[str]]:
        """A table's row labels with the intercept first, its columns of X, and a note on the rest."""
        shown, names = self.leading(size, most), self.feature_names
        return ["(intercept)", *(names[j] for j in shown)], shown, self.hidden_notes(len(shown))

    def hidden_notes(self, shown: int) -> list[str]:
        hidden = len(self.scale) - shown
        return [f"summary() has the other {count(hidden, 'column')}."] if hidden else []

    def lost_notes(self, lost: Ints, members: str) -> list[str]:
        names = self.feature_names
        counts = [f"{names[j]} in {lost[j]}" for j in np.argsort(-lost, kind="stable") if lost[j]]
        return [f"{members} that lost a column (it was constant there): {listing(counts)}."] if counts else []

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

    def check_rows(self, given: Any) -> Floats:
        """New rows to predict."""
        p, names = len(self.scale), column_names(given)
        X = as_floats("X", given, names)
        if X.ndim != 2 or X.shape[1] != p:
            raise ValueError(
                f"X has shape {X.shape}, but the model needs rows of {p} columns. "
                "For one row, pass X.reshape(1, -1)."
            )
        check_finite("X", X, names)
        if names and self.names and names != self.names:
            j = next(j for j in range(p) if names[j] != self.names[j])
            raise ValueError(
                f"X, column {j} is {names[j]!r}, but the model has {self.names[j]!r} there. "
                "Pass the columns in the order of `feature_names`."
            )
        return X

    def predict(self, given: Any, offset: Any, coef: Floats, intercept: Any) -> Floats:
        X = self.check_rows(given)
        if offset is None and self.has_offset:
            raise ValueError(
                "The model was fitted with an offset. Pass the new rows' offset, or offset=0 to leave it out."
            )
        offset = as_vector("offset", 0 if offset is None else offset, len(X), broadcast=True)
        check_finite("offset", offset)
        return ((X @ coef.T + intercept).T + offset).T
