"""The numbers of a frame's columns, put together as one dense or sparse matrix."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy import narwhals.stable.v2 as nw
lazy import pandas as pd
lazy from scipy.sparse import csr_array

from jaxlasso.arrays import Floats, Ints
from jaxlasso.columns import ColumnError

SMALL = 2**21  # values; a matrix of up to this many is dense, whatever it holds
SPARSITY = 16  # a larger one is sparse if it has more than this many values for each that is stored
POLARS_NUMBERS = {"Boolean", "Float32", "Float64"} | {
    f"{kind}{bits}" for kind in ("Int", "UInt") for bits in (8, 16, 32, 64)
}


class Block(NamedTuple):
    """The columns that are plain numbers."""

    columns: Ints  # their places in the matrix
    values: NDArray[Any]


class Entries(NamedTuple):
    """What any other column of the frame puts into the matrix. One number serves for all of `rows`."""

    rows: Ints
    columns: Ints | int  # counted from the first that encodes it
    values: NDArray[Any] | float


def assemble(p: int, block: Block, entries: Mapping[int, Entries]) -> Any:
    """A matrix of p columns. Each of `entries` is filed under its first column."""
    n, stored = len(block.values), block.values.size + sum(len(own.rows) for own in entries.values())
    if n * p <= max(SMALL, SPARSITY * stored):
        X = np.zeros((n, p), order="F")
        X[:, block.columns] = block.values
        for start, own in entries.items():
            X[own.rows, start + own.columns] = own.values
        return X
    rows, columns = np.nonzero(block.values)
    parts: list[Any] = [(rows, block.columns[columns], block.values[rows, columns])]
    for start, own in entries.items():
        parts.append(np.broadcast_arrays(own.rows, start + own.columns, own.values))
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    return csr_array((values.astype(np.float64), (rows, columns)), shape=(n, p))


def sparse_entries(name: str, array: Any, rows: Ints) -> Entries:
    """Of a pandas sparse array, whose fill value need not be zero. No cell in `rows` may be a missing one."""
    stored = array.sp_index.to_int_index().indices
    if pd.isna(array.fill_value):
        for row in np.setdiff1d(rows, stored, assume_unique=True).tolist():
            raise ColumnError(name, row, "is missing, since the sparse column's fill value is NaN", "gaps")
    elif array.fill_value != 0:
        return Entries(rows, 0, np.asarray(array)[rows])
    return Entries(stored, 0, array.sp_values)


def floats(frame: Any) -> Floats:
    """A narwhals frame of numbers, converted by its own library: a view where it can, and no objects.

    Columns that share one of NumPy's dtypes keep it.
    """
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
