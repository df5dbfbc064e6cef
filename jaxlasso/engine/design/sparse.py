"""A batch of problems over a SciPy matrix, whose columns are centred and scaled only in the arithmetic."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
lazy from scipy import sparse

from jaxlasso import core
from jaxlasso.arrays import Floats, Ints, grow
from jaxlasso.core.packed import Packed, Strips
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import Design, probes, residuals, take_columns, take_members
from jaxlasso.engine.design.scaling import Scaling, Statistics, statistics
from jaxlasso.inputs.model import Model


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """X is `csc + base`.

    `csc` has one more column, of zeros, which a shift turns into an intercept.
    """

    csc: Any  # SciPy's compressed columns
    base: Floats

    @classmethod
    def of(cls, X: Any) -> SparseMatrix:
        (n, p), matrix = X.shape, X.tocsc()
        base = np.where(np.diff(matrix.indptr) > plan.NEARLY_FULL * n, matrix.sum(axis=0) / n, 0)
        if base.any():
            matrix = (matrix - sparse.csc_array(np.ones((n, 1))) @ sparse.csc_array(base[None])).tocsc()
        parts = matrix.data, matrix.indices, np.r_[matrix.indptr, matrix.indptr[-1:]]
        return cls(sparse.csc_array(parts, shape=(n, p + 1)), base)

    @cached_property
    def column_of_entry(self) -> Ints:
        return np.arange(self.csc.shape[1], dtype=np.int32).repeat(np.diff(self.csc.indptr))

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean and the variance of each column of `csc` but the last, in two passes."""
        own, values, columns, p = (
            weights[self.csc.indices],
            self.csc.data,
            self.column_of_entry,
            len(self.base),
        )
        absent = np.where(
            np.bincount(columns, own > 0, p) < np.count_nonzero(weights), 1 - np.bincount(columns, own, p), 0
        )
        mean = np.bincount(columns, own * values, p).astype(float)
        off = values - mean[columns]
        error = np.bincount(columns, own * off, p) - absent * mean
        return mean + error, np.maximum(
            np.bincount(columns, own * off**2, p) + absent * mean**2 - error**2, 0
        )


def strips_of(matrix: Any, coarse: bool) -> Strips:
    """Of a matrix in compressed rows, for a batch of one. Their number is rounded up, to share programs."""
    entries = np.diff(matrix.indptr)
    length = plan.strip_length(entries.mean())
    strips = np.maximum(-(-entries // length), 1)
    size = total = int(strips.sum())
    if total > len(entries):
        size = plan.multiple(total, 1 << max(total.bit_length() - 2, 0)) if coarse else plan.rung(total)
    moves = (strips.cumsum() - strips) * length - matrix.indptr[:-1]
    places = np.arange(matrix.nnz) + moves.repeat(entries)
    columns, values = np.zeros((1, size, length), np.int32), np.zeros((1, size, length))
    columns.ravel()[places], values.ravel()[places] = matrix.indices, matrix.data
    if total == len(entries):
        return Strips(None, columns, values)  # type: ignore[arg-type]
    fields: Any = grow(np.arange(len(entries), dtype=np.int32).repeat(strips)[None], size), columns, values
    if matrix.shape[0] < matrix.shape[1]:  # long vectors stay in the cache if they are read in order
        order = np.argsort(columns[0, :, 0])
        return Strips(*(field.take(order, axis=1) for field in fields))
    return Strips(*fields)


def packed(matrix: SparseMatrix, columns: Ints, shift: Floats, factor: Floats, loss: Any) -> Packed:
    """For a batch of one."""
    part, is_subset = matrix.csc[:, columns], len(columns) < len(matrix.base)
    transposed = sparse.vstack([sparse.csr_array(np.ones((1, part.shape[0]))), part.T], "csr")
    both = strips_of(part.tocsr(), is_subset), strips_of(transposed, is_subset)
    return Packed(*both, shift, factor, loss)  # type: ignore[arg-type]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class SparseDesign(Design):
    """Member b's columns are `(matrix.csc - shift[b]) * factor[b]`. It works on the host."""

    matrix: SparseMatrix
    shift: Floats  # (B, P), like factor; P counts the intercept of a likelihood
    factor: Floats
    loss: Any
    xy: Floats  # (B, P) or (B, C, P)
    is_sparse = True

    @property
    def n_rows(self) -> int:
        return self.matrix.csc.shape[0]

    def restrict(self, columns: Ints | None, gram: bool) -> Any:
        columns = (
            np.arange(self.shift.shape[1])[None].repeat(len(self.shift), 0) if columns is None else columns
        )
        shift, factor = (np.take_along_axis(field, columns, 1) for field in (self.shift, self.factor))
        if not gram and len(columns) == 1:
            return packed(self.matrix, columns[0], shift, factor, self.loss)
        parts = [self.matrix.csc[:, own].tocsr() for own in columns]
        if isinstance(self.loss, core.Squared) and gram:
            return self._gram(parts, columns, shift, factor)
        most = max(part.nnz for part in parts)  # is rounded up, so that few programs are compiled
        every = plan.rung(max(self.matrix.csc.nnz, plan.LEAST_ENTRIES))
        size = min(1 << (max(most, plan.LEAST_SET_ENTRIES) - 1).bit_length(), every)
        (rows, at), values = np.zeros((2, len(parts), size), np.int32), np.zeros((len(parts), size))
        for b, part in enumerate(parts):
            entries, rows[b] = part.tocoo(), part.shape[0] - 1
            rows[b, : part.nnz], at[b, : part.nnz], values[b, : part.nnz] = (
                entries.row,
                entries.col,
                entries.data,
            )
        longest = np.array([np.diff(part.indptr).max() for part in parts], np.int32)
        return core.Sparse(rows, at, values, longest, shift, factor, self.loss)  # type: ignore[arg-type]

    def _gram(self, parts: list[Any], columns: Ints, shift: Floats, factor: Floats) -> core.Gram:
        y, weights = np.asarray(self.loss.y), np.asarray(self.loss.weights)
        xx = np.empty((len(parts), columns.shape[1], columns.shape[1]))
        for b, part in enumerate(parts):
            weighted = part.multiply(weights[b, :, None]).tocsr()
            (part.T @ weighted).toarray(out=xx[b].T)
            half = weighted.sum(axis=0) - shift[b] / 2
            xx[b] -= np.c_[shift[b], half] @ np.c_[half, shift[b]].T
        xx *= factor[:, :, None]
        xx *= factor[:, None]
        yy = np.einsum("b...n,bn->b...", y**2, weights).reshape(len(y), -1).sum(axis=1)
        return core.Gram(xx, take_columns(self.xy, columns), yy)  # type: ignore[arg-type]

    def correlation(self, xp: Any, columns: Ints, coef: Floats) -> Floats:
        found = []
        for b, own in enumerate(columns):
            scaled = (coef[b] * self.factor[b, own]).reshape(-1, len(own))
            eta = (self.matrix.csc[:, own] @ scaled.T - scaled @ self.shift[b, own]).T
            residual = residuals(
                take_members(self.loss, slice(b, b + 1)), eta.reshape(1, *coef.shape[1:-1], -1)
            )
            found.append(self.products(b, np.asarray(residual)[0]))
        return np.array(found)

    def products(self, b: int, by_row: Floats) -> Floats:
        """Member b's columns times vectors (..., n)."""
        flat, P = by_row.reshape(-1, by_row.shape[-1]), self.shift.shape[1]
        sums = (flat @ self.matrix.csc)[:, :P] - flat.sum(axis=1, keepdims=True) * self.shift[b]
        return (sums * self.factor[b]).reshape(*by_row.shape[:-1], P)

    def fingerprints(self) -> Floats:
        weights = np.asarray(self.loss.weights)
        return np.array([self.products(b, probes(len(own)) * np.sqrt(own)) for b, own in enumerate(weights)])


def sparse_design(
    model: Model, matrix: SparseMatrix, loss: Any, null_residuals: Floats
) -> tuple[Design, Statistics]:
    scaling, (mean, variance) = (
        Scaling.of_columns(model),
        np.stack([matrix.moments(own) for own in loss.weights], 1),
    )
    x = statistics(np, matrix.base + mean, variance, scaling)
    shift, factor = mean if scaling.intercept else 0 * mean - matrix.base, ~x.empty / x.length
    if not model.settings.family.is_least_squares:
        shift, factor = (
            np.c_[shift, -np.ones(len(mean))],
            np.c_[factor, np.full(len(mean), model.has_intercept)],
        )
    design = SparseDesign(matrix, shift, factor, loss, np.zeros(0))
    return replace(design, xy=np.array([design.products(b, own) for b, own in enumerate(null_residuals)])), x
