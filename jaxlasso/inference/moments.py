"""Means, standard deviations and selection counts of sparse coefficients, a chunk at a time."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.runtime.portable import where_stored


class ChunkMoments(NamedTuple):
    size: int
    columns: Ints
    mean: Floats  # (L, columns) or (L, columns, C), like the next two
    squares: Floats  # about that mean
    selected: Ints

    @classmethod
    def of(cls, columns: Ints, coef: Tensor) -> ChunkMoments:
        """`coef` may be on the device."""
        mean, squares, selected = map(np.asarray, _moments(coef))
        return cls(len(coef), columns, mean, squares, selected)


@where_stored
def _moments(xp: Xp, coef: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean = coef.mean(axis=0)
    deviation = coef - mean
    squares = np.einsum("b...,b...->...", deviation, deviation) if xp is np else (deviation**2).sum(axis=0)
    return mean, squares, xp.count_nonzero(coef, axis=0)


class RunningMoments:
    """Merges chunks by the pairwise update of Chan, Golub and LeVeque, which does not cancel.

    A chunk touches only its own columns. The zeros that it has elsewhere are merged in at the end.
    """

    def __init__(self, shape: tuple[int, ...]) -> None:
        """`shape` is (L, p) or (L, p, C)."""
        n_lambdas, p, *outputs = shape
        self.total = 0
        self.seen = np.zeros((p, 1, *[1] * len(outputs)))
        self.mean, self.squares, self.selected = np.zeros((3, p, n_lambdas, *outputs))

    def add(self, chunk: ChunkMoments) -> None:
        self.total += chunk.size
        self.selected[chunk.columns] += chunk.selected.swapaxes(0, 1)
        self._merge(chunk.columns, chunk.size, chunk.mean.swapaxes(0, 1), chunk.squares.swapaxes(0, 1))

    def finish(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the standard deviation with divisor B - 1, and the share of nonzeros, each (L, p)."""
        used = np.flatnonzero(self.seen)
        self._merge(used, self.total - self.seen[used], 0.0, 0.0)
        mean, squares, selected = (field.swapaxes(0, 1) for field in (self.mean, self.squares, self.selected))
        return mean.copy(), np.sqrt(squares / (self.total - 1)), selected / self.total

    def _merge(
        self, columns: Ints, size: int | Floats, mean: float | Floats, squares: float | Floats
    ) -> None:
        before = self.seen[columns]
        share, shift = size / (before + size), mean - self.mean[columns]
        self.mean[columns] += share * shift
        self.squares[columns] += squares + before * share * shift**2
        self.seen[columns] += size
