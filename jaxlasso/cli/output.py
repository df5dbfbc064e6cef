"""Standard output has the result alone; notes go to standard error."""

import csv
import json
import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxlasso.values import to_number

Columns = Mapping[str, Any]


def note(text: str) -> None:
    print(f"jaxlasso: {text}", file=sys.stderr)


def rows(columns: Columns) -> Any:
    """As plain Python values, with None for NaN."""
    lists = (values.tolist() if isinstance(values, np.ndarray) else values for values in columns.values())
    return ([plain(cell) for cell in row] for row in zip(*lists, strict=True))


def plain(value: Any) -> Any:
    return (value + 0.0 if math.isfinite(value) else None) if isinstance(value, float) else value


def inert(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    if not isinstance(cell, str) or not cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell
    number = to_number(cell)
    return cell if number is not None and math.isfinite(number) else f"'{cell}"


def print_csv(columns: Columns) -> None:
    """Text is always quoted, so that no spreadsheet splits it at a semicolon or a tab."""
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(inert, columns))
    writer.writerows(map(inert, row) for row in rows(columns))


def records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in rows(columns)]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=1, allow_nan=False))
