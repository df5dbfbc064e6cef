"""Read a dense X a slab of rows at a time, in float64, whatever its dtype, its layout and its size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SLAB = 2**19  # values converted at once: they stay in a CPU's cache
LARGE = 2**26  # bytes; more of X than this is not copied


@dataclass(frozen=True, eq=False)
class KeptRows:
    """`table[rows]`, without the copy. `np.asarray` makes that copy, in the table's dtype."""

    table: NDArray[Any]
    rows: NDArray[np.integer]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.table.shape[1]

    @property
    def size(self) -> int:
        return len(self.rows) * self.table.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.table.dtype

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """For the indices that `pick` uses: rows alone, or rows and then columns."""
        rows, columns = key if isinstance(key, tuple) else (key, None)
        kept = self.rows[rows]
        if columns is not None and kept.ndim > 1:  # the rows already have an axis for the columns
            return self.table[kept, columns]
        return pick(self.table, kept, columns)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.table[self.rows], dtype)


def is_large(X: Any, columns: int | None = None) -> bool:
    """Whether a dense X, or that many of its columns, is too much to copy."""
    return X.shape[0] * (X.shape[1] if columns is None else columns) * X.dtype.itemsize > LARGE


def slabs(n: int, width: int, most: int | None = None) -> list[slice]:
    """Consecutive stretches of n rows, where a row needs `width` values, and a stretch may have `most`."""
    step = max((most or SLAB) // max(width, 1), 1)
    return [slice(start, start + step) for start in range(0, max(n, 1), step)]


def pick(X: Any, rows: Any, columns: Any = None) -> Any:
    """The `rows` (a slice, or numbers in any shape) of the rising `columns`, in X's own dtype."""
    if columns is not None and len(columns) < X.shape[1]:
        return X[rows, columns] if isinstance(rows, slice) else X[rows[..., None], columns]
    # `take` is the faster, but first copies all of an X that is not aligned and in C order.
    quick = hasattr(X, "flags") and X.flags.c_contiguous and X.flags.aligned
    return X.take(rows, axis=0) if quick and not isinstance(rows, slice) else X[rows]


def read(X: Any, rows: Any, columns: Any = None) -> NDArray[np.float64]:
    """`pick`, as float64. Never write to it: it may be the caller's memory."""
    return np.asarray(pick(X, rows, columns), np.float64)


def times(X: Any, coef: NDArray[Any], columns: Any = None) -> NDArray[np.float64]:
    """`X[:, columns] @ coef` in float64, for `coef` (u,) or (u, k). X may be sparse.

    >>> times(np.array([[100, 100]], np.int8), np.array([2, 1])).tolist()
    [300.0]
    """
    if hasattr(X, "tocsr"):
        return (X if columns is None else X[:, columns]) @ coef
    product = np.empty((X.shape[0], *coef.shape[1:]))
    # A very wide X still takes several rows at a time, or `coef` would be read again for each.
    for part in slabs(len(product), min(len(coef), SLAB // 64)):
        np.matmul(read(X, part, columns), coef, out=product[part])
    return product
