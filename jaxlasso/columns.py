"""One column of a data frame, read as numbers or as categories."""

import datetime
import re
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, is_number

MOST_LEVELS = 60  # of a text column that is not declared categorical
NUMBER_LIKE = re.compile(r"[-+−(<>$€£\s]*[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?[-%$€£)\s]*")

DECLARE = "If its values are categories, give the column a categorical dtype."
REMEDIES = {
    "missing": "Drop or fill in the missing values.",
    "word": f"Correct the value. {DECLARE}",
    "number": "Correct the value.",
    "levels": f"Drop the column. {DECLARE}",
    "unseen": "Drop those rows, or fit again with them.",
    "dtype": "Convert the column to numbers, or drop it.",
}


class ColumnError(ValueError):
    """What is wrong with a column, in parts, so that the command can give its own place and remedy."""

    def __init__(self, column: str, row: int | None, fault: str, kind: str) -> None:
        super().__init__(column, row, fault, kind)
        self.column, self.row, self.fault, self.kind = column, row, fault, kind

    def describe(self, source: str, row: int | None, remedy: str) -> str:
        return (
            f"{source}{'' if row is None else f', row {row}'}, column {self.column!r} {self.fault}. {remedy}"
        )

    def __str__(self) -> str:
        return self.describe("X", self.row, REMEDIES[self.kind])


class Cells(NamedTuple):
    """A column as its distinct values, in order of appearance, and each row's position among them."""

    name: str
    values: list[Any]
    codes: Ints

    @classmethod
    def of(cls, name: str, series: Any) -> "Cells":
        """Of a narwhals series, which must have no missing or blank cell."""
        dtype, seen = series.dtype, dict[Any, int]()
        if dtype.is_temporal() or dtype.is_nested():
            raise ColumnError(name, None, f"has dtype {dtype}", "dtype")
        try:
            codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in series.to_list()), np.intp)
        except TypeError as error:
            raise ColumnError(name, None, "holds lists or other containers", "dtype") from error
        if isinstance(next(iter(seen), None), datetime.date | datetime.time):  # pandas keeps these as objects
            raise ColumnError(name, None, "has dtype object, with dates or times", "dtype")
        blank = np.array([isinstance(value, str) and not value.strip() for value in seen], bool)
        if len(rows := np.flatnonzero(series.is_null().to_numpy() | blank[codes])):
            more = f" ({len(rows)} of its values are)" if len(rows) > 1 else ""
            raise ColumnError(name, int(rows[0]), f"is missing{more}", "missing")
        return cls(name, list(seen), codes)

    @property
    def labels(self) -> list[str]:
        return list(map(label, self.values))

    def error(self, code: int, fault: str, kind: str) -> ColumnError:
        """At the first row that holds `values[code]`."""
        return ColumnError(self.name, int(np.argmax(self.codes == code)), fault, kind)

    def numbers(self, kind: str = "number") -> Floats:
        if bad := [k for k, value in enumerate(self.values) if not is_number(value)]:
            k = next((k for k in bad if not NUMBER_LIKE.fullmatch(str(self.values[k]))), bad[0])
            raise self.error(k, f"is {brief(self.values[k])}, not a number", kind)
        return np.array(list(map(float, self.values)))[self.codes]

    def positions(self, levels: Sequence[str]) -> Ints:
        """Each row's position in `levels`."""
        known, labels = {level: k for k, level in enumerate(levels)}, self.labels
        if unseen := [each for each in labels if each not in known]:
            more = f"; also unseen: {brief(unseen[1:])}" if unseen[1:] else ""
            fault = f"is {brief(unseen[0])}, a level that the fit has not seen (it has {brief(list(levels))}"
            raise self.error(labels.index(unseen[0]), f"{fault}{more})", "unseen")
        return np.array([known[each] for each in labels], np.intp)[self.codes]

    def are_numbers(self) -> bool:
        """Whether the column is meant to be numeric: at least half of its distinct values look so."""
        alike = sum(is_number(value) or bool(NUMBER_LIKE.fullmatch(str(value))) for value in self.values)
        return 2 * alike >= len(self.values)

    def guessed_levels(self) -> tuple[str, ...]:
        """The sorted levels of a text column, unless it looks like names."""
        size, n = len(self.values), len(self.codes)
        if size > min(MOST_LEVELS, max(n / 2, 3)):
            fault = f"has {size} different values in {n} rows, such as {brief(self.values[0])}"
            raise ColumnError(self.name, None, f"{fault}: too many to take for categories", "levels")
        return tuple(sorted(set(self.labels)))


def label(value: Any) -> str:
    """A level's name, which is the same for 2 and 2.0."""
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def brief(value: Any) -> str:
    """A `repr` that is cut short if the text or the list is long."""
    short = reprlib.Repr()
    short.maxstring, short.maxother, short.maxlist = 80, 80, 10
    return short.repr(value)
