"""Tables that read well in a terminal and in a notebook."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.files import File
from jaxlasso.frames import to_frame
from jaxlasso.results.saving import save


class Table(str):
    """A summary: aligned text, which a notebook shows as HTML."""

    html: str

    @classmethod
    def of(cls, title: str, columns: Mapping[str, Any], notes: Sequence[str] = ()) -> Table:
        """The first column is set flush left, and the others flush right."""
        cells = [[heading, *map(format_cell, values)] for heading, values in columns.items()]
        widths = [max(map(len, column)) for column in cells]
        rows = list(zip(*cells, strict=True))
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]).rstrip()
            for row in rows
        ]
        table = cls("\n".join([title, *lines, *notes]))
        body = "".join(
            "<tr>" + "".join(element("td" if i else "th", cell) for cell in row) + "</tr>"
            for i, row in enumerate(rows)
        )
        paragraphs = "".join(element("p", note) for note in notes)
        table.html = f"<div>{element('p', title)}<table>{body}</table>{paragraphs}</div>"
        return table

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


class Summarised:
    """A result whose `repr` is its summary, cut to a few rows."""

    def _table(self, max_rows: int | None) -> Table:
        raise NotImplementedError

    def summary(self) -> Table:
        """The whole table, of which `repr` shows a few rows."""
        return self._table(max_rows=None)

    def _tidy(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_frame(self, library: str = "pandas") -> Any:
        """The result as a tidy "pandas" or "polars" data frame: a variable in each column."""
        return to_frame(self._tidy(), library)

    def save(self, file: File) -> None:
        """Write the result to `file`, whole or not at all. `jaxlasso.load` reads it."""
        save(self, file)

    def __repr__(self) -> str:
        return str(self._table(max_rows=12))

    def _repr_html_(self) -> str:
        return self._table(max_rows=12).html


def element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text)}</{tag}>"


def format_cell(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float) and np.isnan(value):
        return ""
    return f"{value + 0.0:.4g}" if isinstance(value, float) else str(value)


def with_errors(estimates: Floats, errors: Floats) -> list[str]:
    return list(map("{:.3g} ({:.2g})".format, estimates + 0.0, errors, strict=True))


def percentages(shares: Floats) -> list[str]:
    return ["" if np.isnan(share) else f"{share:.0%}" for share in shares]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listing(items: Sequence[str], most: int = 5) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def rank_notes(lost_rank: int, member: str) -> list[str]:
    note = f"{count(lost_rank, member)} lost rank; there, s refers to the least-squares fit of least L1 norm."
    return [note] if lost_rank else []
