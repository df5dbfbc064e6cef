"""The coefficients of many resamples, kept sparse."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jaxlasso.arrays import Floats, Ints, Tensor
from jaxlasso.runtime.nonzeros import nonzeros


class Piece(NamedTuple):
    """Consecutive resamples, on the columns that any of them uses: a bit per cell, and the nonzeros."""

    shape: tuple[int, ...]  # (resamples, L, columns), and C for several outputs
    columns: Ints
    bits: NDArray[np.uint8]
    values: Floats

    @classmethod
    def of(cls, columns: Ints, coef: Tensor) -> Piece:
        """`coef` may be on the device."""
        return cls(coef.shape, columns, *nonzeros(coef))

    def dense(self) -> Floats:
        coef = np.zeros(self.shape)
        coef[np.unpackbits(self.bits, count=coef.size).view(bool).reshape(self.shape)] = self.values
        return coef


class Samples:
    """A read-only (B, L, p) array, or (B, p) at one penalty, whose memory follows its nonzeros.

    Index it like a NumPy array: only the part asked for is made dense. `np.asarray` gives the whole.
    Without `pieces`, the coefficients were not kept.
    """

    dtype = np.dtype(float)

    def __init__(self, pieces: Sequence[Piece], shape: tuple[int, ...]) -> None:
        self.pieces, self.shape, self.ndim = tuple(pieces), shape, len(shape)
        self.starts = np.cumsum([0, *(piece.shape[0] for piece in pieces)])

    def require(self) -> None:
        if not self.pieces:
            raise ValueError(
                "This needs the resamples' coefficients, which were not kept. Run the bootstrap again "
                "without keep_samples=False; the same seed gives the same resamples."
            )

    @property
    def nnz(self) -> int:
        return sum(len(piece.values) for piece in self.pieces)

    @property
    def nbytes(self) -> int:
        return sum(piece.columns.nbytes + piece.bits.nbytes + piece.values.nbytes for piece in self.pieces)

    def used_columns(self) -> Ints:
        """All others are zero throughout."""
        self.require()
        return np.unique(np.concatenate([piece.columns for piece in self.pieces]))

    def chunks(self) -> Iterator[tuple[range, Ints, Floats]]:
        """A few resamples at a time: their numbers, the columns in use, and the (b, L, columns) values."""
        self.require()
        for start, piece in zip(self.starts, self.pieces, strict=False):
            yield range(start, start + piece.shape[0]), piece.columns, piece.dense()

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        contents = f"{self.nnz} nonzeros in {self.nbytes / 2**20:.3g} MiB" if self.pieces else "not kept"
        return f"Samples(shape={self.shape}, {contents})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("The samples are stored sparse, so a dense array is always a copy.")
        return self[...].astype(dtype, copy=False)

    def __getitem__(self, key: Any) -> Any:
        self.require()
        # Build the block of the positions named on each axis, then apply the same key to that block.
        np.broadcast_to(False, self.shape)[key]  # NumPy's own errors for a bad key
        wanted, inner = [np.arange(size) for size in self.shape], []
        parts = [index for part in (key if isinstance(key, tuple) else (key,)) for index in unmasked(part)]
        axis = 0
        for part in parts:
            if part is Ellipsis:
                axis += self.ndim - sum(other is not None and other is not Ellipsis for other in parts)
            elif part is not None:
                named = wanted[axis][part]
                wanted[axis], back = np.unique(named, return_inverse=True)
                is_slice = isinstance(part, slice)
                part = slice(None, None, -1 if (part.step or 1) < 0 else 1) if is_slice else back
                axis += 1
            inner.append(part)
        return self._block(*wanted)[tuple(inner)]

    def _block(self, rows: Ints, *others: Ints) -> Floats:
        """The dense block at sorted, distinct positions on each axis."""
        along_path = self.ndim == len(self.pieces[0].shape)
        penalties, columns, *outputs = others if along_path else (np.zeros(1, int), *others)
        block = np.zeros([len(places) for places in (rows, penalties, columns, *outputs)])
        edges = np.searchsorted(rows, self.starts)
        for i in np.flatnonzero(np.diff(edges)):
            piece, span = self.pieces[i], slice(edges[i], edges[i + 1])
            _, here, there = np.intersect1d(columns, piece.columns, assume_unique=True, return_indices=True)
            cells = np.ix_(rows[span] - self.starts[i], penalties, there, *outputs)
            block[span, :, here] = piece.dense()[cells]
        return block if along_path else block[:, 0]


def unmasked(part: Any) -> tuple[Any, ...]:
    """A part of an index, with a boolean mask turned into integer arrays."""
    if part is None or part is Ellipsis or isinstance(part, slice) or np.asarray(part).dtype != bool:
        return (part,)
    return np.nonzero(part)
