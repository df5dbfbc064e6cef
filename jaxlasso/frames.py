"""pandas and Polars frames: to a design matrix and back, through narwhals."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import narwhals.stable.v2 as nw

from jaxlasso.arrays import Ints, column_names
from jaxlasso.assembly import Block, Entries, assemble, floats, sparse_entries
from jaxlasso.columns import Cells, declared_order, dictionary_levels
from jaxlasso.values import brief, label

NUMBERS, SPARSE_NUMBERS, OTHER = range(3)  # what a column's dtype says that it holds


@dataclass(frozen=True)
class Encoding:
    """How the columns of a frame become those of X.

    A numeric column stays one column. A categorical one gives a 0/1 column for each level but the first.

    >>> Encoding(("Hits", "League"), {"League": ("A", "N")}).feature_names
    ('Hits', 'League=N')
    """

    columns: tuple[str, ...]
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of the categorical columns
    complete: tuple[str, ...] = ()  # those whose first level has a column too
    absent: dict[str, tuple[str, ...]] = field(default_factory=dict)  # known levels that no fitted row has

    def coded(self, column: str) -> tuple[str, ...]:
        """The levels of a categorical column that have a 0/1 column."""
        return self.levels[column][column not in self.complete :]

    def features(self, column: str) -> list[str]:
        return [f"{column}={level}" for level in self.coded(column)] if column in self.levels else [column]

    @property
    def feature_names(self) -> tuple[str, ...]:
        if not self.levels:
            return self.columns
        return tuple(name for column in self.columns for name in self.features(column))

    def column_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The model options that have a value for each column, as they apply to the encoded columns."""
        names, bounds = options.get("feature_names"), options.get("bounds")
        return {
            "feature_names": self.feature_names if names is None else names,
            "penalty_factor": self.spread(options.get("penalty_factor")),
            "bounds": tuple(map(self.spread, bounds)) if np.iterable(bounds) else bounds,
        }

    def spread(self, values: Any) -> Any:
        """Repeat one value per column of the frame over its encoded columns. Anything else is left alone."""
        if not self.levels or np.asarray(values, object).shape != (len(self.columns),):
            return values
        pairs = zip(values, self.columns, strict=True)
        return [value for value, column in pairs for _ in self.features(column)]


def is_frame(value: Any) -> bool:
    """Whether `value` is a pandas, Polars or Arrow frame whose columns can be told apart by name."""
    if not hasattr(type(value), "columns"):
        return False
    if nw.dependencies.is_polars_lazyframe(value):
        raise TypeError("X is a lazy frame. Compute it first, with X.collect().")
    if nw.dependencies.is_pandas_dataframe(value):
        return value.columns.is_unique and len(set(column_names(value) or ())) == value.shape[1]
    return nw.dependencies.is_polars_dataframe(value) or nw.dependencies.is_pyarrow_table(value)


def wrapped(given: Any) -> Any:
    """A narwhals frame, over pandas or Polars."""
    native = given.to_pandas() if nw.dependencies.is_pyarrow_table(given) else given
    return nw.from_native(native, eager_only=True)


def encode(given: Any, intercept: bool = True, rows: Ints | None = None) -> tuple[Any, Encoding]:
    """A frame as a matrix, which may be sparse, or the frame's own memory.

    A missing number is NaN, for `check_finite`. Only `rows` decide the encoding; the others mean nothing.
    Without an `intercept` to stand for them, the first categorical column keeps all of its levels.

    >>> import pandas as pd
    >>> X, encoding = encode(pd.DataFrame({"Hits": [81, 130], "League": ["N", "A"]}))
    >>> X.tolist(), encoding.feature_names
    ([[81.0, 1.0], [130.0, 0.0]], ('Hits', 'League=N'))
    """
    frame = wrapped(given)
    rows = np.arange(len(frame)) if rows is None else rows
    columns, levels, absent, cells = tuple(map(str, frame.columns)), {}, {}, {}
    contents = column_contents(frame)
    for j in np.flatnonzero(contents == OTHER).tolist():
        series, name = frame[:, j], columns[j]
        cells[j] = own = Cells.of(name, series, rows)
        if series.dtype in (nw.Categorical, nw.Enum):
            levels[name] = own.declared_levels(declared_order(series.to_native()))
        elif guessed := own.guessed_levels():
            levels[name] = guessed
        if name in levels and (others := known_levels(series, rows) - set(levels[name])):
            absent[name] = tuple(sorted(others))
    complete = (name for k, name in enumerate(levels) if len(levels[name]) == 1 or not (k or intercept))
    encoding = Encoding(columns, levels, tuple(complete), absent)
    return matrix(frame, encoding, contents, cells, rows, "word"), encoding


def apply(encoding: Encoding, given: Any) -> Any:
    """Encode a new frame as `encode` did the first. Columns are found by name, and others are ignored."""
    frame = wrapped(given)
    rows = np.arange(len(frame))
    places = {str(name): j for j, name in enumerate(frame.columns)}
    if absent := [name for name in encoding.columns if name not in places]:
        raise ValueError(
            f"X lacks {len(absent)} of the model's columns: {brief(absent)}. It has {brief(list(places))}. "
            "Add or rename them; their order does not matter."
        )
    if tuple(places) != encoding.columns:
        frame = frame[:, [places[name] for name in encoding.columns]]
    contents = column_contents(frame)
    cells = {
        j: Cells.of(name, frame[:, j], rows)
        for j, (name, content) in enumerate(zip(encoding.columns, contents.tolist(), strict=True))
        if name in encoding.levels or content == OTHER
    }
    return matrix(frame, encoding, contents, cells, rows, "number")


def match(given: Any, encoding: Encoding | None, feature_names: tuple[str, ...]) -> Any:
    """`apply` for a model: by its encoding, or by its `feature_names` if it has none or those are given."""
    if encoding is None or column_names(given) == feature_names != encoding.columns:
        encoding = Encoding(feature_names)
    return apply(encoding, given)


def column_contents(frame: Any) -> Ints:
    """Asks once for each dtype, since a frame may have many thousands of columns."""
    dtypes = list(frame.to_native().dtypes)
    examples = {dtype: j for j, dtype in enumerate(dtypes)}
    contents = {dtype: content_of(frame[:, j]) for dtype, j in examples.items()}
    return np.array([contents[dtype] for dtype in dtypes], int)


def content_of(series: Any) -> int:
    native = series.to_native().dtype
    if type(native).__name__ == "SparseDtype":
        return SPARSE_NUMBERS if native.subtype.kind in "biuf" else OTHER
    return NUMBERS if series.dtype.is_numeric() or series.dtype.is_boolean() else OTHER


def known_levels(series: Any, rows: Ints) -> set[str]:
    """Those that a column's dtype declares, and the words outside of `rows`."""
    native = series.to_native()
    if (declared := declared_order(native)) is not None:
        return set(map(label, declared))
    if series.dtype == nw.Categorical and series.implementation.is_pandas():
        return set(map(label, dictionary_levels(native)))
    if len(rows) == len(series):
        return set()
    others = series[np.delete(np.arange(len(series)), rows)].to_list()
    return {value for value in others if isinstance(value, str)}


def matrix(
    frame: Any, encoding: Encoding, contents: Ints, cells: Mapping[int, Cells], rows: Ints, kind: str
) -> Any:
    """`cells` has the columns that are not plain numbers; `kind` is that of the error for a stray word."""
    native = frame.to_native()
    sparse = [j for j in np.flatnonzero(contents == SPARSE_NUMBERS).tolist() if j not in cells]
    if not cells and not sparse:
        return floats(frame)
    entries = {j: sparse_entries(encoding.columns[j], native.iloc[:, j].array, rows) for j in sparse}
    entries |= {j: cell_entries(own, encoding, kind) for j, own in cells.items()}
    starts = np.cumsum([0, *(len(encoding.features(name)) for name in encoding.columns)])
    plain = [j for j in range(len(encoding.columns)) if j not in entries]
    block = Block(starts[plain], floats(frame[:, plain]) if plain else np.zeros((len(frame), 0)))
    return assemble(int(starts[-1]), block, {int(starts[j]): own for j, own in entries.items()})


def cell_entries(cells: Cells, encoding: Encoding, kind: str) -> Entries:
    name = cells.name
    if name not in encoding.levels:
        return Entries(cells.rows, 0, cells.numbers(kind))
    positions = cells.positions(encoding.levels[name], encoding.absent.get(name, ()))
    positions -= name not in encoding.complete
    return Entries(cells.rows[positions >= 0], positions[positions >= 0], 1.0)


def to_frame(columns: Mapping[str, Any], library: str = "pandas") -> Any:
    """A "pandas" or "polars" frame with a copy of `columns`, which have one length.

    >>> to_frame({"term": ("a", "b"), "coef": np.array([1.5, 0.0])}).shape
    (2, 2)
    """
    if library not in ("pandas", "polars"):
        raise ValueError(f"library is {library!r}. Choose from: 'pandas', 'polars'.")
    try:
        module = importlib.import_module(library)
    except ImportError as error:
        raise ImportError(f"{library} is not installed. Run: pip install {library}") from error
    arrays = {name: np.array(values) for name, values in columns.items()}
    return module.DataFrame({name: a.tolist() if a.dtype == object else a for name, a in arrays.items()})
