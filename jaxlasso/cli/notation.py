"""How a file writes its numbers and its missing values."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

MISSING = "NA", "N/A", "#N/A", "NaN", "null"
MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one between thousands
NUMBER = r"[-+]?(\d*|[1-9]\d{{0,2}}([{1} \x{{a0}}\x{{202f}}]\d{{3}})+)([{0}]\d*)?([eE][-+]?\d+)?"
PATTERNS = {name: NUMBER.format(*marks) for name, marks in MARKS.items()}


class Notation(NamedTuple):
    """`fit --save` keeps it with the model, since a few new rows may not show it. None is unknown."""

    delimiter: str | None = None
    decimal: str | None = None  # a key of `MARKS`
    missing: list[str] | None = None  # as --missing gave them


def decimal_mark(
    file: Path, example: Callable[..., str | None], delimiter: str | None, earlier: Notation
) -> str | None:
    """A key of `MARKS`, or None if no number has a mark.

    `example(marks, *styles)` describes a cell that has one of `marks`, and is a number in just those styles.
    `earlier` is the notation of the file that the model was fitted to.
    """
    point, comma = example(".,", "point"), example(".,", "comma")
    if point and comma:
        raise ValueError(
            f"{file} has both decimal points ({point}) and decimal commas ({comma}). "
            "Use one of them throughout, or give --categorical for a column that is not of numbers."
        )
    if point or comma:
        return "point" if point else "comma"
    unclear_comma, unclear_point = example(",", *MARKS), example(".", *MARKS)
    if not (unclear_comma or unclear_point):
        return None
    if earlier.decimal in MARKS and delimiter in (earlier.delimiter, None):
        return earlier.decimal
    if delimiter == "," and not unclear_comma and earlier.decimal != "comma":
        return "point"  # where points part the thousands, commas do not part the cells
    mark = "comma" if unclear_comma else "point"
    raise ValueError(
        f"{file}: {unclear_comma or unclear_point} may have a decimal {mark}, or a {mark} between thousands. "
        "Give --decimal point or --decimal comma."
    )
