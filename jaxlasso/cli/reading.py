"""From a file to a checked data frame, with errors in the file's own terms."""

import csv
import difflib
import glob
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.cli.delimited import Delimited
from jaxlasso.cli.output import note
from jaxlasso.columns import ColumnError, brief, label
from jaxlasso.frames import Encoding, apply
from jaxlasso.results.table import count, listing

# DuckDB may not fetch or load extensions, nor leave files behind.
OFFLINE: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
}
COUNTING = "Rows count from 1 below the header."


class Parquet:
    """A Parquet file, with `Delimited`'s interface."""

    def __init__(self, database: Any, file: str, wanted: Collection[str], arguments: Namespace) -> None:
        self.table = database.read_parquet(file, hive_partitioning=False)
        self.names: list[str] = self.table.columns

    def columns(self, places: list[int], as_text: Collection[int]) -> list[Any]:
        frame = self.table.project(", ".join(f"#{j + 1}" for j in places)).df()
        columns = [frame.iloc[:, k] for k in range(len(places))]
        return [
            (column.astype(object).map(label, na_action="ignore") if j in as_text else column).array
            for j, column in zip(places, columns, strict=True)
        ]


def read(
    arguments: Namespace,
    wanted: Sequence[str],
    as_text: Collection[str] = (),
    drop: Collection[str] | None = None,
) -> Any:
    """The columns `wanted` as a pandas frame, indexed by row from 1. With `drop`, all but those."""
    import duckdb
    import pandas as pd

    path = arguments.data
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Give the path of a file on this machine.")
    is_parquet = path.suffix.lower() in (".parquet", ".pq")
    try:
        with duckdb.connect(config=OFFLINE) as database:
            database.execute("SET enable_progress_bar = false")
            file = glob.escape(str(path.absolute()))
            source = (Parquet if is_parquet else Delimited)(database, file, wanted, arguments)
            names = [name or f"column{j + 1}" for j, name in enumerate(source.names)]
            places = choose(path, names, wanted, drop)
            columns = source.columns(places, [j for j in places if names[j] in as_text])
    except (duckdb.Error, csv.Error) as error:
        remedy = "Save it as CSV in UTF-8 with one kind of line ending, or give --encoding or --delimiter."
        cause = " ".join(str(error).split("\n\n")[0].splitlines()[:2]).rstrip(".")
        raise ValueError(
            f"Cannot read {path}: {cause}. {'Write it again.' if is_parquet else remedy}"
        ) from error

    frame = pd.DataFrame({names[j]: column for j, column in zip(places, columns, strict=True)})
    frame.index += 1
    for name in (names[j] for j in places if not source.names[j] and names[j] not in wanted):
        if frame[name].notna().any():  # such as the row numbers that pandas and R write
            raise ValueError(f"{path} has a column with values but no name. Name it, or give --drop {name}.")
        del frame[name]
    if not len(frame):
        raise ValueError(f"{path} has no rows below its header.")
    return frame


def choose(path: Any, names: list[str], wanted: Sequence[str], drop: Collection[str] | None) -> list[int]:
    """The positions of the columns to read."""
    if not names:
        raise ValueError(f"{path} is empty. It needs a header with the columns' names, and rows below it.")
    counts = Counter(names)
    if absent := [name for name in dict.fromkeys([*wanted, *(drop or ())]) if name not in counts]:
        lower = {name.lower(): name for name in names}
        close = difflib.get_close_matches(absent[0].lower(), lower, n=1)
        remedy = f"Did you mean {lower[close[0]]!r}?" if close else "Its first line must name the columns."
        if len(names) == 1:
            remedy = "If that should be several columns, give --delimiter, and look for an unclosed quote."
        raise ValueError(
            f"{path} has no column {listing(list(map(repr, absent)))}. Its header is {brief(names)}. {remedy}"
        )
    used = set(wanted)
    if drop is not None:  # pandas writes its row labels to Parquet under such a name
        used |= {name for name in names if name not in drop and not name.startswith("__index_level_")}
    for name in (name for name in names if name in used and counts[name] > 1):
        raise ValueError(f"{path} has {counts[name]} columns named {name!r}. Give each a name of its own.")
    return [j for j, name in enumerate(names) if name in used]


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
        remedy = {
            "word": f"Correct the value, or give --missing if it marks a missing one. {declare}",
            "number": "Correct the value, or give --missing if it marks a missing one.",
            "levels": f"Give --drop {name}. {declare}",
            "dtype": f"Convert it to numbers, or give --drop {name}.",
        }.get(error.kind, "Correct the value, or remove the row.")
        if error.kind == "number" and error.column in vars(arguments).get("response", ()):
            remedy += " For classes, give --family binomial or multinomial."
        row = None if error.row is None else frame.index[error.row]
        raise ValueError(error.describe(arguments.data, row, remedy + f" {COUNTING}" * bool(row))) from error
