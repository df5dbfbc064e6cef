"""Turn what users pass into arrays of numbers, or say what is wrong, where, and what to do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxlasso.slabs import read, slabs

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]

LARGEST = 1e140  # sums of squares must stay inside float64's range


def column_names(X: Any) -> tuple[str, ...] | None:
    """A data frame's column names; None for anything else."""
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def place(name: str, index: Sequence[Any], names: Sequence[str] | None = None, unit: str = "row") -> str:
    """Such as "X, row 5, column 1"."""
    parts = [name, *(f"{unit} {i}" for i in index[:1])]
    parts += [f"column {names[j]!r}" if names else f"column {j}" for j in index[1:2]]
    return ", ".join(parts)


def as_floats(name: str, value: Any, names: Sequence[str] | None = None) -> Floats:
    """A float64 view or copy of `value`. Never write to it: it may be the caller's memory."""
    return as_numbers(name, value, names).astype(np.float64, copy=False)


def as_numbers(name: str, value: Any, names: Sequence[str] | None = None) -> NDArray[Any]:
    """As `as_floats`, but an array of bools, integers or floats of up to 64 bits stays as it is."""
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix, but only X may be. Pass {name}.toarray().")
    if np.ma.is_masked(value):
        first = np.argwhere(np.ma.getmaskarray(value))[0]
        raise ValueError(f"{place(name, first, names)} is masked. Drop or fill in the masked values.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(
            f"The rows of {name} differ in length. Give each the same number of values."
        ) from error
    if array.dtype.kind in "cmM":
        raise TypeError(f"{name} has dtype {array.dtype}. Convert it to real numbers first.")
    if (
        array.dtype.kind in "biuf"
        and array.itemsize <= 8
        and (array.dtype.isnative or isinstance(value, np.memmap))
    ):
        return array
    try:
        return array.astype(np.float64)
    except (TypeError, ValueError) as error:
        index, cell = next((i, c) for i, c in np.ndenumerate(array.astype(object)) if not is_number(c))
        raise TypeError(
            f"{place(name, index, names)} is {cell!r}, not a number. "
            "Encode categories as 0/1 columns, and drop or fill in missing values."
        ) from error


def is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True


def check_finite(name: str, array: Any, names: Sequence[str] | None = None) -> None:
    values = array.data if is_sparse(array) else array
    if values.dtype.kind != "f":
        return
    axes = list(range(values.ndim))
    if np.einsum(values, axes, values, axes, [], dtype=float) <= LARGEST**2:  # one fast pass; false for NaN
        return
    first, count = out_of_range(array)
    if count:
        value, more = array[first], f" ({count} values are like it)" if count > 1 else ""
        remedy = "Drop or fill in missing and infinite values."
        if np.isfinite(value):
            remedy = f"The limit is ±{LARGEST:g}: change its units."
        raise ValueError(f"{place(name, first, names)} is {value}{more}. {remedy}")


def out_of_range(array: Any) -> tuple[tuple[int, ...], int]:
    """The place of the first value that is missing or too large, and how many there are."""
    if is_sparse(array):
        cells = np.transpose(array.tocoo().coords)[~(np.abs(array.data) <= LARGEST)]
        return tuple(cells[:1].ravel()), len(cells)
    first: tuple[int, ...] = ()
    count = 0
    for part in slabs(len(array), array[0].size):
        cells = np.argwhere(~(np.abs(read(array, part)) <= LARGEST))
        cells[:, 0] += part.start
        first, count = first or tuple(cells[:1].ravel()), count + len(cells)
    return first, count


def check_not_negative(name: str, array: Floats, unit: str) -> None:
    if array.min() < 0:
        i = np.argmax(array < 0)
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


def number_labels(name: str, labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The distinct labels in order, and each row's number among them."""
    if labels.dtype.kind == "O":
        for i, label in enumerate(labels):
            if label is None or not isinstance(same := label == label, bool | np.bool_) or not same:
                raise ValueError(f"{name}, row {i} is {label}. Give every row a label.")
        labels = np.array(labels.tolist())
    for row in np.flatnonzero(labels != labels):
        raise ValueError(f"{name}, row {row} is {labels[row]}. Give every row a label.")
    return np.unique(labels, return_inverse=True)


def check_level(level: Any, name: str = "level", example: float = 0.95) -> None:
    if np.ndim(level) or not is_number(level) or isinstance(level, str) or not 0 < level < 1:
        raise ValueError(f"{name} is {level!r}, but must lie between 0 and 1, such as {example}.")


def as_number(name: str, value: Any) -> float:
    if np.ndim(value) != 0 or np.asarray(value).dtype.kind not in "iuf":
        raise TypeError(f"{name} must be one real number, but is {value!r}.")
    return float(value)


def is_sparse(value: Any) -> bool:
    return hasattr(value, "tocsr")


def as_design(given: Any, names: Sequence[str] | None = None) -> Any:
    """X as a NumPy array in its own dtype and memory, or as a float64 SciPy copy in compressed rows."""
    if not is_sparse(given):
        return as_numbers("X", given, names)
    from scipy.sparse import csr_array

    as_floats("X", np.zeros(0, given.dtype))
    X = csr_array(given.astype(np.float64), copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


def as_offset(given: Any, n: int, outputs: Sequence[str] | None, family: Any) -> Floats:
    """(n,), or (n, C) for C `outputs`."""
    if given is None:
        return np.zeros((n, len(outputs)) if outputs else n)
    offset = as_floats("offset", given)
    if (
        outputs
        and offset.shape != (n, len(outputs))
        and (offset.size > n or (offset.ndim and family == "multinomial"))
    ):
        raise ValueError(
            f"offset has shape {offset.shape}, but needs a column for each response or class: "
            f"{(n, len(outputs))}."
        )
    if not outputs or offset.shape != (n, len(outputs)):
        offset = as_vector("offset", offset, n, broadcast=True)
        offset = offset[:, None].repeat(len(outputs), axis=1) if outputs else offset
    check_finite("offset", offset)
    return offset
