"""Turn what users pass into arrays of numbers, or say what is wrong, where, and what to do.

Where a function takes `rows`, those are the rows of positive weight. The others may hold anything.
"""

from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array

from jaxlasso.slabs import read, slabs
from jaxlasso.values import CONVERSIONS, awkward_kind, brief, is_missing, is_number, to_number

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
type Tensor = Any  # an array that may be NumPy's or JAX's; their stubs have no type in common
type Xp = ModuleType  # numpy or jax.numpy, for a portable function
LARGEST = 1e140  # sums of squares must stay inside float64's range
RESOLUTION = 1e-10  # a singular value below this share of the largest is rounding error
AWKWARD_DTYPES = {"M": "date", "m": "duration", "c": "complex"}
WORD_REMEDIES = {
    "X": "Correct the value. If the column holds categories, pass X as a data frame, which encodes them.",
    "y": 'Correct the value. If y holds classes, pass family="binomial" or "multinomial".',
}


class Root(NamedTuple):
    """Least squares as `||z - R @ coef||² / 2`. A batch has a leading axis for the members."""

    R: Floats
    z: Floats


def column_names(X: Any) -> tuple[str, ...] | None:
    """A data frame's column names; None for anything else."""
    if not hasattr(X, "columns"):
        return None
    return tuple(map(str, X.column_names if hasattr(type(X), "column_names") else X.columns))  # as in Arrow


def place(name: str, index: Sequence[Any], names: Sequence[str] | None = None, unit: str = "row") -> str:
    """Such as "X, row 5, column 1"."""
    parts = [name, *(f"{unit} {i}" for i in index[:1])]
    parts += [f"column {names[j]!r}" if names else f"column {j}" for j in index[1:2]]
    return ", ".join(parts)


def refuse_other_sparse_formats(name: str, value: Any) -> None:
    """Such as JAX's BCOO, which NumPy would read one value at a time."""
    if hasattr(value, "todense") and not is_sparse(value):
        other = ", or the same entries as a SciPy sparse matrix" * (name == "X")
        raise TypeError(
            f"{name} is a {type(value).__name__}, a sparse format that jaxlasso does not read. "
            f"Pass {name}.todense(){other}."
        )


def as_array(name: str, value: Any) -> NDArray[Any]:
    """`value` as an array of whatever it holds. A mask or a memory map is kept."""
    if isinstance(value, np.ndarray):
        return value
    if is_sparse(value):
        raise TypeError(f"{name} is a sparse matrix, but only X may be. Pass {name}.toarray().")
    refuse_other_sparse_formats(name, value)
    try:
        return np.asarray(value)
    except Exception as error:
        if hasattr(value, "to_list"):  # a series whose dtype NumPy lacks, such as 128-bit integers
            return np.fromiter(value.to_list(), object)
        if isinstance(error, ValueError):
            raise ValueError(
                f"The rows of {name} differ in length. Give each the same number of values."
            ) from error
        raise


def as_floats(name: str, value: Any, names: Sequence[str] | None = None, rows: Ints | None = None) -> Floats:
    """A float64 view or copy of `value`. Never write to it: it may be the caller's memory."""
    return as_numbers(name, value, names, rows).astype(np.float64, copy=False)


def as_numbers(
    name: str, value: Any, names: Sequence[str] | None = None, rows: Ints | None = None
) -> NDArray[Any]:
    """As `as_floats`, but an array of bools, integers or floats of up to 64 bits stays as it is."""
    check_unmasked(name, value, names, rows)
    array = np.asarray(as_array(name, value))
    kind = array.dtype.kind
    if kind in "biuf" and array.itemsize <= 8 and (array.dtype.isnative or isinstance(value, np.memmap)):
        return array
    if kind in AWKWARD_DTYPES:
        raise TypeError(f"{name} has dtype {array.dtype}. Convert it to {CONVERSIONS[AWKWARD_DTYPES[kind]]}.")
    return objects_as_floats(name, array, names, rows) if kind in "OSTU" else array.astype(np.float64)


def objects_as_floats(
    name: str, array: NDArray[Any], names: Sequence[str] | None, rows: Ints | None
) -> Floats:
    """A missing value becomes NaN, for `check_finite`."""
    cells = array.astype(object)
    if rows is not None and cells.ndim:
        cells[~np.isin(np.arange(len(cells)), rows)] = 0
    if set(map(type, cells.flat)) <= {bool, int, float}:
        with suppress(OverflowError):
            return cells.astype(np.float64)
    numbers = np.empty(cells.size)
    for k, cell in enumerate(cells.flat):
        number = to_number(cell)
        if number is None and not is_missing(cell):
            remedy = WORD_REMEDIES.get(name, "Correct the value.")
            if kind := awkward_kind(cell):
                remedy = f"Convert such values to {CONVERSIONS[kind]}."
            where = place(name, np.unravel_index(k, cells.shape), names)
            raise TypeError(f"{where} is {brief(cell)}, not a number. {remedy}")
        numbers[k] = np.nan if number is None else number
    return numbers.reshape(cells.shape)


def cells_in(cells: Ints, rows: Ints | None) -> Ints:
    """Those of `cells`, as `np.argwhere` lists them, that lie in `rows`."""
    return cells if rows is None or not cells.size else cells[np.isin(cells[:, 0], rows)]


def check_unmasked(name: str, value: Any, names: Sequence[str] | None, rows: Ints | None) -> None:
    if isinstance(value, np.ma.MaskedArray):
        for first in cells_in(np.argwhere(np.ma.getmaskarray(value)), rows):
            raise ValueError(f"{place(name, first, names)} is masked. Drop or fill in the masked values.")


def check_finite(name: str, array: Any, names: Sequence[str] | None = None, rows: Ints | None = None) -> None:
    values = array.data if is_sparse(array) else array
    if values.dtype.kind != "f":
        return
    axes = list(range(values.ndim))
    if np.einsum(values, axes, values, axes, [], dtype=float) <= LARGEST**2:  # one fast pass; false for NaN
        return
    first, count = out_of_range(array, rows)
    if count:
        value, more = array[first], f" ({count} values are like it)" if count > 1 else ""
        remedy = "Drop or fill in missing and infinite values."
        if np.isfinite(value):
            remedy = f"The limit is ±{LARGEST:g}: change its units."
        raise ValueError(f"{place(name, first, names)} is {value}{more}. {remedy}")


def out_of_range(array: Any, rows: Ints | None) -> tuple[tuple[int, ...], int]:
    """The place of the first value that is missing or too large, and how many there are."""
    if is_sparse(array):
        cells = cells_in(np.transpose(array.tocoo().coords)[~(np.abs(array.data) <= LARGEST)], rows)
        return tuple(cells[:1].ravel()), len(cells)
    rows = np.arange(len(array)) if rows is None else rows
    first: tuple[int, ...] = ()
    count = 0
    for part in slabs(len(rows), array[0].size):
        cells = np.argwhere(~(np.abs(read(array, rows[part])) <= LARGEST))
        cells[:, 0] = rows[part][cells[:, 0]]
        first, count = first or tuple(cells[:1].ravel()), count + len(cells)
    return first, count


def check_not_negative(name: str, array: Floats, unit: str) -> None:
    for i in np.flatnonzero(array < 0):
        raise ValueError(f"{place(name, [i], unit=unit)} is {array[i]}. Use zero or a positive number.")


def as_vector(name: str, value: Any, size: int, unit: str = "row", broadcast: bool = False) -> Floats:
    """One value for each row (or column) of X. With `broadcast`, a single number serves for all."""
    array = as_floats(name, value)
    if broadcast and array.ndim == 0:
        return np.full(size, array)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one value per {unit} of X: shape ({size},)."
        )
    if len(array) != size:
        raise ValueError(f"X has {size} {unit}s but {name} has {len(array)} values; it needs one per {unit}.")
    return array


def as_labels(name: str, value: Any, rows: Ints) -> NDArray[Any]:
    """An array for `number_labels`."""
    check_unmasked(name, value, None, rows)
    labels = np.asarray(as_array(name, value))
    if labels.dtype.kind == "U" and isinstance(value, list | tuple):  # NumPy writes a NaN as the word "nan"
        return np.array(value, object)
    if labels.dtype.kind == "f" and hasattr(value, "to_list") and np.isnan(labels).any():
        return np.array(value.to_list(), object)  # a series' integers became floats, for their missing values
    return labels


def number_labels(name: str, labels: NDArray[Any], rows: Ints | None = None) -> tuple[NDArray[Any], Ints]:
    """The distinct labels of `rows` in sorted order, and each of those rows' number among them."""
    rows = np.arange(len(labels)) if rows is None else rows
    labels = labels[rows]
    if labels.dtype.kind != "O":
        for i in np.flatnonzero(labels != labels):
            raise ValueError(f"{name}, row {rows[i]} is {labels[i]}. Give every row a label.")
        return np.unique(labels, return_inverse=True)
    try:
        seen: dict[Any, int] = {}
        codes = np.fromiter((seen.setdefault(label, len(seen)) for label in labels), np.intp)
        for label in filter(is_missing, seen):
            row = rows[np.argmax(codes == seen[label])]
            raise ValueError(f"{name}, row {row} is {label}. Give every row a label.")
        distinct, numbers = np.unique(label_array(list(seen)), return_inverse=True)
    except TypeError as error:
        raise TypeError(
            f"{name} holds values that cannot serve as labels ({error}). Give each row one number or word."
        ) from error
    return distinct, numbers[codes]


def label_array(labels: list[Any]) -> NDArray[Any]:
    """In NumPy's own dtype, if it has one for them. A tuple is one label."""
    nested = any(awkward_kind(label) == "container" for label in labels)
    return np.fromiter(labels, object) if nested else np.array(labels)


def check_level(level: Any, name: str = "level", example: float = 0.95) -> None:
    if np.ndim(level) or not is_number(level) or isinstance(level, str) or not 0 < level < 1:
        raise ValueError(f"{name} is {level!r}, but must lie between 0 and 1, such as {example}.")


def as_number(name: str, value: Any) -> float:
    if not isinstance(value, float) and (np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "iuf"):
        raise TypeError(f"{name} must be one real number, but is {value!r}.")
    return float(value)


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def as_design(given: Any, names: Sequence[str] | None = None, rows: Ints | None = None) -> Any:
    """X as a NumPy array in its own dtype and memory, or as a float64 SciPy copy in compressed rows."""
    if not is_sparse(given):
        return as_numbers("X", given, names, rows)
    as_floats("X", np.zeros(0, given.dtype))
    X = csr_array(given.astype(np.float64), copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def as_offset(
    given: Any, n: int, outputs: Sequence[str] | None, one_for_each: bool, rows: Ints | None = None
) -> Floats:
    """(n,), or (n, C) for C `outputs`. Unless they need `one_for_each`, they may share a column."""
    if given is None:
        return np.zeros((n, len(outputs)) if outputs else n)
    offset = as_floats("offset", given, rows=rows)
    if outputs and offset.shape != (n, len(outputs)) and (offset.size > n or (offset.ndim and one_for_each)):
        raise ValueError(
            f"offset has shape {offset.shape}, but needs a column for each response or class: "
            f"{(n, len(outputs))}."
        )
    if not outputs or offset.shape != (n, len(outputs)):
        offset = as_vector("offset", offset, n, broadcast=True)
        offset = offset[:, None].repeat(len(outputs), axis=1) if outputs else offset
    check_finite("offset", offset, rows=rows)
    return offset


def grow(field: Any, *shape: int) -> Any:
    """With zeros, on its last axes."""
    if field.shape[-len(shape) :] == shape:
        return field
    grown = np.zeros(field.shape[: -len(shape)] + shape, field.dtype)
    grown[tuple(map(slice, field.shape))] = field
    return grown
