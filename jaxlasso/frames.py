"""pandas and Polars frames: to a design matrix and back, through narwhals."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxlasso.arrays import Bools, Floats, column_names
from jaxlasso.columns import Cells, brief, label

POLARS_NUMBERS = {"Boolean", "Float32", "Float64"} | {
    f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
}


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
        return [
            value for value, column in zip(values, self.columns, strict=True) for _ in self.features(column)
        ]


def is_frame(value: Any) -> bool:
    """Whether `value` is a pandas or Polars frame whose columns can be told apart by name."""
    if not hasattr(type(value), "columns"):
        return False
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_polars_lazyframe(value):
        raise TypeError("X is a lazy frame. Compute it first, with X.collect().")
    if nw.dependencies.is_pandas_dataframe(value):
        return value.columns.is_unique and len(set(column_names(value) or ())) == value.shape[1]
    return nw.dependencies.is_polars_dataframe(value)


def encode(given: Any, intercept: bool = True) -> tuple[Floats, Encoding]:
    """A frame as an array, which may be its own memory. A missing number is NaN, for `check_finite`.

    Without an `intercept` to stand for them, the first categorical column keeps all of its levels.

    >>> import pandas as pd
    >>> X, encoding = encode(pd.DataFrame({"Hits": [81, 130], "League": ["N", "A"]}))
    >>> X.tolist(), encoding.feature_names
    ([[81.0, 1.0], [130.0, 0.0]], ('Hits', 'League=N'))
    """
    import narwhals.stable.v2 as nw

    frame = nw.from_native(given, eager_only=True)
    columns, levels, cells = tuple(map(str, frame.columns)), {}, {}
    for j in np.flatnonzero(~numeric_columns(frame)).tolist():
        series = frame[:, j]
        cells[j] = own = Cells.of(columns[j], series)
        if series.dtype in (nw.Categorical, nw.Enum):
            levels[own.name] = declared_levels(series, own)
        elif not own.are_numbers():
            levels[own.name] = own.guessed_levels()
    complete = (name for k, name in enumerate(levels) if len(levels[name]) == 1 or not (k or intercept))
    encoding = Encoding(columns, levels, tuple(complete))
    return assemble(frame, encoding, cells, "word"), encoding


def apply(encoding: Encoding, given: Any) -> Floats:
    """Encode a new frame as `encode` did the first. Columns are found by name, and others are ignored."""
    import narwhals.stable.v2 as nw

    frame = nw.from_native(given, eager_only=True)
    places = {str(name): j for j, name in enumerate(frame.columns)}
    if absent := [name for name in encoding.columns if name not in places]:
        raise ValueError(
            f"X lacks {len(absent)} of the model's columns: {brief(absent)}. It has {brief(list(places))}. "
            "Add or rename them; their order does not matter."
        )
    if tuple(places) != encoding.columns:
        frame = frame[:, [places[name] for name in encoding.columns]]
    cells = {
        j: Cells.of(name, frame[:, j])
        for j, (name, numeric) in enumerate(zip(encoding.columns, numeric_columns(frame), strict=True))
        if name in encoding.levels or not numeric
    }
    return assemble(frame, encoding, cells, "number")


def match(given: Any, encoding: Encoding | None, feature_names: tuple[str, ...]) -> Floats:
    """`apply` for a model: by its encoding, or by its `feature_names` if it has none or those are given."""
    if encoding is None or column_names(given) == feature_names != encoding.columns:
        encoding = Encoding(feature_names)
    return apply(encoding, given)


def numeric_columns(frame: Any) -> Bools:
    """Asks once for each dtype, since a frame may have many thousands of columns."""
    dtypes = list(frame.to_native().dtypes)
    examples = {dtype: j for j, dtype in enumerate(dtypes)}
    kinds = {dtype: frame[:, j].dtype for dtype, j in examples.items()}
    numeric = {dtype: kind.is_numeric() or kind.is_boolean() for dtype, kind in kinds.items()}
    return np.array([numeric[dtype] for dtype in dtypes], bool)


def declared_levels(series: Any, cells: Cells) -> tuple[str, ...]:
    """The levels that occur, in the dtype's order. A Polars `Categorical` has none, so they are sorted."""
    import narwhals.stable.v2 as nw

    present = set(cells.labels)
    if series.implementation.is_pandas():
        order = series.to_native().cat.categories
    else:
        order = series.dtype.categories if series.dtype == nw.Enum else sorted(present)
    return tuple(level for level in dict.fromkeys(map(label, order)) if level in present)


def assemble(frame: Any, encoding: Encoding, cells: Mapping[int, Cells], kind: str) -> Floats:
    """`cells` has the columns that are not plain numbers; `kind` is that of the error for a stray word."""
    if not cells:
        return floats(frame)
    starts = np.cumsum([0, *(len(encoding.features(name)) for name in encoding.columns)])
    X = np.zeros((len(frame), starts[-1]), order="F")
    if plain := [j for j in range(len(encoding.columns)) if j not in cells]:
        X[:, starts[plain]] = floats(frame[:, plain])
    for j, own in cells.items():
        if own.name in encoding.levels:
            positions = own.positions(encoding.levels[own.name]) - (own.name not in encoding.complete)
            rows = np.flatnonzero(positions >= 0)
            X[rows, starts[j] + positions[rows]] = 1
        else:
            X[:, starts[j]] = own.numbers(kind)
    return X


def floats(frame: Any) -> Floats:
    """A frame of numbers, converted by its own library: a view where it can, and no array of objects.

    Columns that share one of NumPy's dtypes keep it.
    """
    import narwhals.stable.v2 as nw

    if not frame.columns:
        return np.zeros(frame.shape)
    native = frame.to_native()
    dtype, *others = set(native.dtypes)
    if frame.implementation.is_pandas():
        plain = not others and isinstance(dtype, np.dtype) and dtype.kind in "biuf"
        return (native if plain else native.astype(np.float64)).to_numpy()
    if not others and str(dtype) in POLARS_NUMBERS and not any(native.null_count().row(0)):
        return native.to_numpy()
    return native.cast(nw.get_native_namespace(frame).Float64).to_numpy()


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
