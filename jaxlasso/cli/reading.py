"""From a file to a checked data frame, with errors in the file's own terms."""

import csv
import glob
import re
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
lazy import duckdb
lazy import pandas as pd

from jaxlasso.arrays import Bools, Floats
from jaxlasso.cli.delimited import Delimited
from jaxlasso.cli.notation import Notation
from jaxlasso.cli.output import note
from jaxlasso.cli.request import Request, choose
from jaxlasso.cli.totals import find_totals
from jaxlasso.columns import ColumnError, composed
from jaxlasso.frames import Encoding, apply
from jaxlasso.results.table import count, listing
from jaxlasso.values import CONVERSIONS, label, to_number

# DuckDB may not fetch or load extensions, nor leave files behind.
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
COUNTING = "Rows count from 1 below the header."


class Parquet:
    """A Parquet file, with `Delimited`'s interface."""

    last_label = ""

    def __init__(self, database: Any, request: Request, arguments: Namespace) -> None:
        self.table = database.read_parquet(
            glob.escape(str(arguments.data.absolute())), hive_partitioning=False
        )
        self.names: list[str] = self.table.columns
        self.request, self.notation = request, Notation(missing=arguments.missing or request.earlier.missing)

    def columns(self, chosen: dict[int, str]) -> list[Any]:
        frame = self.table.project(", ".join(f"#{j + 1}" for j in chosen)).df()
        columns = []
        for k, name in enumerate(chosen.values()):
            column = frame.iloc[:, k]
            if name in self.request.as_text:
                column = column.astype(object).map(label, na_action="ignore")
            columns.append(column.array)
        return columns


def read(arguments: Namespace, request: Request) -> tuple[Any, Notation]:
    """The columns as a pandas frame, indexed by row from 1, and how the file is written."""
    path = arguments.data
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Give the path of a file on this machine.")
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        with duckdb.connect(config=OFFLINE) as database:
            database.execute("SET enable_progress_bar = false")
            source = (Parquet if is_parquet else Delimited)(database, request, arguments)
            chosen = choose(path, source.names, request)
            columns = source.columns(chosen)
    except (duckdb.Error, csv.Error) as error:
        remedy = "Look for an unclosed quote, save it as CSV, or give --encoding or --delimiter."
        cause = " ".join(str(error).split("\n\n")[0].splitlines()[:2]).rstrip(".")
        cause = re.sub(r'file ".*?"', "the file", cause)  # DuckDB may have read a copy
        raise ValueError(
            f"Cannot read {path}: {cause}. {'Write it again.' if is_parquet else remedy}"
        ) from error

    frame = pd.DataFrame(
        {
            name: column if name in request.verbatim else tidied(column, source.notation.missing or [])
            for name, column in zip(chosen.values(), columns, strict=True)
        }
    )
    frame.index += 1
    for name in (name for j, name in chosen.items() if not source.names[j] and name not in request.wanted):
        if frame[name].notna().any():  # such as the row numbers that pandas and R write
            raise ValueError(f"{path} has a column with values but no name. Name it, or give --drop {name}.")
        del frame[name]
    if not len(frame):
        raise ValueError(f"{path} has no rows below its header.")
    if not arguments.no_totals:
        check_totals(frame, source.last_label, request, arguments)
    return frame, source.notation


def tidied(column: Any, markers: list[str]) -> Any:
    """With one Unicode spelling of each text, and without the `markers` of missing values, such as -999.0."""
    if column.dtype.kind in "iuf":
        values = [number for number in map(to_number, markers) if number is not None]
        return pd.Series(column).mask(lambda series: series.isin(values)) if values else column
    series = pd.Series(column, dtype=column.dtype)
    if pd.api.types.infer_dtype(series) == "string":
        texts, markers = series.dropna().unique(), [marker.lower() for marker in markers]
        return series.map({text: None if text.lower() in markers else composed(text) for text in texts})
    return series


def weighs_nothing(frame: Any, weights: str | None) -> Bools:
    if weights is None:
        return np.zeros(len(frame), bool)
    return pd.to_numeric(frame[weights], errors="coerce").to_numpy(float, na_value=np.nan) == 0


def check_totals(frame: Any, last_label: str, request: Request, arguments: Namespace) -> None:
    """Refuse a row of totals, unless it will be left out for its weight or its missing values."""
    left_out = weighs_nothing(frame, request.weights)
    if arguments.drop_missing:
        left_out = left_out | frame.drop(columns=request.verbatim).isna().to_numpy().any(axis=1)
    for row, sign in find_totals(frame.select_dtypes("number"), last_label):
        if not left_out[row]:
            raise ValueError(
                f"{arguments.data}, row {frame.index[row]} looks like a row of totals: {sign}. "
                f"Delete it, or give --no-totals if it is data. {COUNTING}"
            )


def complete_rows(frame: Any, arguments: Namespace) -> Any:
    """Refuse infinite values, and missing ones too unless their rows are to be dropped."""
    floats = frame.select_dtypes("floating")
    for i, j in np.argwhere(np.isinf(floats.to_numpy(float)))[:1]:
        place = f"{arguments.data}, row {frame.index[i]}, column {floats.columns[j]!r}"
        raise ValueError(f"{place} is infinite. Correct the value, or leave the cell empty. {COUNTING}")
    missing = frame.isna().to_numpy()
    if not (lacking := missing.any(axis=1)).any():
        return frame
    where = []
    for j in np.flatnonzero(missing.any(axis=0)):
        rows = list(map(str, frame.index[missing[:, j]]))
        where.append(f"column {frame.columns[j]!r} (row{'s' * (len(rows) > 1)} {listing(rows)})")
    found = f"{lacking.sum()} of {count(len(frame), 'row')} with missing values: {listing(where)}"
    if lacking.all():
        raise ValueError(f"{arguments.data} has {found}. No row is complete: fill in or drop those columns.")
    if not arguments.drop_missing:
        raise ValueError(
            f"{arguments.data} has {found}. Fill them in, or give --drop-missing to leave those rows out. "
            + COUNTING
        )
    note(f"Left out {found}.")
    return frame[~lacking]


def numbers(frame: Any, name: str) -> Floats:
    """A column that must be numeric."""
    return apply(Encoding((name,)), frame[[name]])[:, 0]


@contextmanager
def file_terms(frame: Any, arguments: Namespace) -> Iterator[None]:
    """Give the errors about `frame`'s columns the file's name and rows, and the command's remedies."""
    try:
        yield
    except ColumnError as error:
        name = error.column if error.column.isidentifier() else repr(error.column)
        declare = f"If its values are categories, give --categorical {name}."
        remedies = {
            "word": f"Correct the value, or give --missing if it marks a missing one. {declare}",
            "number": "Correct the value, or give --missing if it marks a missing one.",
            "code": f"Give --categorical {name} for codes, or --numeric {name} for amounts.",
            "unit": f"Write the numbers without their unit. {declare}",
            "spelling": f"Spell them alike, or give --distinct {name} if they are different.",
            "levels": f"Give --drop {name}. {declare}",
            "limit": f"Merge its rare levels, or give --drop {name}.",
        } | {kind: f"Convert it to {target}, or give --drop {name}." for kind, target in CONVERSIONS.items()}
        remedy = remedies.get(error.kind, "Correct the value, or remove the row.")
        if error.kind == "number" and error.column in vars(arguments).get("response", ()):
            remedy += " For classes, give --family binomial or multinomial."
        row = None if error.row is None else frame.index[error.row]
        raise ValueError(error.describe(arguments.data, row, remedy + f" {COUNTING}" * bool(row))) from error
