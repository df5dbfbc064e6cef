"""One column of a data frame, read as numbers or as categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals.stable.v2 as nw

from jaxlasso.arrays import Floats, Ints
from jaxlasso.slabs import slabs
from jaxlasso.values import CONVERSIONS, awkward_kind, brief, is_number, label, to_number

MOST_LEVELS = 60  # of a text column that is not declared categorical
MOST_DECLARED_LEVELS = 10_000  # that occur in a categorical one
CELLS_AT_ONCE = 2**14  # that become Python objects
NUMBER_LIKE = re.compile(r"[-+−(<>$€£\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£)\s]*")

DECLARE = "If its values are categories, give the column a categorical dtype."
REMEDIES = {
    "missing": "Drop or fill in the missing values.",
    "word": f"Correct the value. {DECLARE}",
    "number": "Correct the value.",
    "code": "If the column holds codes, give it a categorical dtype; if amounts, a numeric one.",
    "levels": f"Drop the column. {DECLARE}",
    "limit": "Drop the column, merge its rare levels, or encode it with pandas.get_dummies(X, sparse=True).",
    "unseen": "Drop those rows, or fit again with a pandas category or Polars Enum that declares the level.",
    "gaps": "If those cells are zeros, pass X.fillna(0).",
} | {kind: f"Convert the column to {target}, or drop it." for kind, target in CONVERSIONS.items()}


class ColumnError(ValueError):
    """What is wrong with a column, in parts, so that the command can give its own place and remedy."""

    def __init__(self, column: str, row: int | None, fault: str, kind: str) -> None:
        super().__init__(column, row, fault, kind)
        self.column, self.row, self.fault, self.kind = column, row, fault, kind

    def describe(self, source: str, row: int | None, remedy: str) -> str:
        where = source if row is None else f"{source}, row {row}"
        return f"{where}, column {self.column!r} {self.fault}. {remedy}"

    def __str__(self) -> str:
        return self.describe("X", self.row, REMEDIES[self.kind])


class Cells(NamedTuple):
    """Some rows of a column, as their distinct values in order of appearance, and each one's position."""

    name: str
    values: list[Any]
    codes: Ints
    rows: Ints
    dtype: Any = object

    @classmethod
    def of(cls, name: str, series: Any, rows: Ints) -> Cells:
        """Of a narwhals series, which must have no missing or blank cell in `rows`."""
        dtype = series.dtype
        if dtype.is_nested() or dtype.is_temporal():
            kind = "container" if dtype.is_nested() else "duration" if dtype == nw.Duration else "date"
            raise ColumnError(name, None, f"has dtype {dtype}", kind)
        series = series if len(rows) == len(series) else series[rows]
        seen, codes = dict[Any, int](), np.empty(len(rows), np.intp)
        try:
            for part in slabs(len(rows), 1, CELLS_AT_ONCE):
                codes[part] = [seen.setdefault(cell, len(seen)) for cell in series[part].to_list()]
        except TypeError as error:
            raise ColumnError(name, None, "holds lists or other containers", "container") from error
        blank = np.array([isinstance(value, str) and not value.strip() for value in seen], bool)
        if len(missing := rows[series.is_null().to_numpy() | blank[codes]]):
            more = f" ({len(missing)} of its values are)" if len(missing) > 1 else ""
            raise ColumnError(name, int(missing[0]), f"is missing{more}", "missing")
        return cls(name, list(seen), codes, rows, series.to_native().dtype)

    @property
    def labels(self) -> list[str]:
        return list(map(label, self.values))

    def error(self, code: int, fault: str, kind: str) -> ColumnError:
        """At the first row that holds `values[code]`."""
        return ColumnError(self.name, int(self.rows[np.argmax(self.codes == code)]), fault, kind)

    def check_plain(self) -> None:
        """Refuse what is neither a number nor a word, such as a date."""
        for k, value in enumerate(self.values):
            if kind := awkward_kind(value):
                raise self.error(k, f"has dtype {self.dtype}, and the value {brief(value)}", kind)

    def numbers(self, kind: str = "number") -> Floats:
        numbers = list(map(to_number, self.values))
        if bad := [k for k, number in enumerate(numbers) if number is None]:
            self.check_plain()
            k = next((k for k in bad if not NUMBER_LIKE.fullmatch(str(self.values[k]))), bad[0])
            raise self.error(k, f"is {brief(self.values[k])}, not a number", kind)
        return np.array(numbers)[self.codes]

    def positions(self, levels: Sequence[str], absent: Collection[str] = ()) -> Ints:
        """Each row's position in `levels`, or -1 for one of the `absent` levels."""
        exact = dict.fromkeys(absent, -1) | {level: k for k, level in enumerate(levels)}
        known = {composed(level): k for level, k in exact.items()} | exact
        labels = [each if each in known else composed(each) for each in self.labels]
        if unseen := [each for each in labels if each not in known]:
            more = f"; also unseen: {brief(unseen[1:])}" if unseen[1:] else ""
            fault = f"is {brief(unseen[0])}, a level that the fit has not seen (it has {brief(list(levels))}"
            raise self.error(labels.index(unseen[0]), f"{fault}{more})", "unseen")
        return np.array([known[each] for each in labels], np.intp)[self.codes]

    def guessed_levels(self) -> tuple[str, ...] | None:
        """The sorted levels of a column whose dtype does not declare it categorical; None for numbers."""
        self.check_plain()
        if self.are_numbers():
            if are_codes(self.values):
                fault = f"is {brief(code := min(self.values))}, with a leading zero as in a code"
                raise self.error(self.values.index(code), fault, "code")
            return None
        levels = sorted({composed(each): each for each in sorted(self.labels)}.values())
        size, n = len(levels), len(self.codes)
        if size > min(MOST_LEVELS, max(n / 2, 3)):
            fault = f"has {size} different values in {n} rows, such as {brief(self.values[0])}"
            raise ColumnError(self.name, None, f"{fault}: too many to take for categories", "levels")
        return tuple(levels)

    def are_numbers(self) -> bool:
        """Whether the column is meant to be numeric: at least half of its distinct values look so."""
        alike = [value for value in self.values if is_number(value) or NUMBER_LIKE.fullmatch(str(value))]
        if len(alike) == len(self.values):
            return True
        only_words = all(isinstance(value, str) and value.isalpha() for value in alike)  # "inf" and "sup"
        return 2 * len(alike) >= len(self.values) and not only_words

    def declared_levels(self, order: Any) -> tuple[str, ...]:
        """The levels of a categorical column that occur, in the `order` that it declares, or else sorted."""
        if len(self.values) > MOST_DECLARED_LEVELS:
            fault = f"has {len(self.values):,} levels, and the limit is {MOST_DECLARED_LEVELS:,}"
            raise ColumnError(self.name, None, fault, "limit")
        present = set(self.labels)
        ordered = sorted(present) if order is None else dict.fromkeys(map(label, order))
        return tuple(level for level in ordered if level in present)


def declared_order(given: Any) -> Any:
    """The levels of a pandas categorical, a Polars `Enum` or an ordered Arrow dictionary; otherwise None.

    `given` is a series, or a frame with one column.
    """
    if hasattr(type(given), "columns") and hasattr(given, "dtypes") and given.shape[1] == 1:
        given = given[given.columns[0]]
    dtype = getattr(given, "dtype", None)
    if type(dtype).__name__ in ("CategoricalDtype", "Enum"):
        return getattr(dtype, "categories", None)
    is_ordered = getattr(getattr(dtype, "pyarrow_dtype", None), "ordered", False)
    return dictionary_levels(given) if is_ordered else None


def dictionary_levels(series: Any) -> Any:
    """Of a pandas series that is backed by an Arrow dictionary."""
    return getattr(series, "array", series).__arrow_array__().to_pandas().cat.categories


def are_codes(values: Collection[Any]) -> bool:
    """Whether all are digits of one length, some padded with zeros, as postal codes are."""
    if not all(isinstance(value, str) and value.isdigit() for value in values):
        return False
    return len(set(map(len, values))) == 1 and len(least := min(values)) > 1 and least.startswith("0")


def composed(text: str) -> str:
    """One spelling for the texts that Unicode holds to be the same, such as é and e with an accent."""
    return unicodedata.normalize("NFC", text)
