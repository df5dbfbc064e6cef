"""Weighted sums of products of X's columns, added up over slabs of rows."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, Tensor, Xp
from jaxlasso.engine import plan
from jaxlasso.runtime.devices import on_host
from jaxlasso.runtime.memory import device_slab
from jaxlasso.runtime.portable import is_on_device, portable
from jaxlasso.runtime.threads import MOST_THREADS, available_threads, in_threads, one_blas_thread
from jaxlasso.slabs import SLAB, pick, read, slabs


class Sample(NamedTuple):
    """Each member's rows: their numbers (None for all), and weights that sum to one."""

    rows: Ints | None  # (B, r)
    weights: Tensor  # (B, r)
    centre: Tensor  # (B, p): near the column means


class Sums(NamedTuple):
    """With Z for a member's rows less its centre, and W for its weights."""

    xx: Tensor  # (B, p, p): Z'WZ
    sides: Tensor  # (B, 1 + C, p): the products of WZ with ones, and with each response


def guess_centre(X: Any) -> Floats:
    """(p,), from a few rows. Zero where that will do; else a column's own value, so a constant cancels."""
    n = X.shape[0]
    rows = read(X, np.arange(plan.GLANCE) * n // plan.GLANCE)
    with np.errstate(all="ignore"):
        near_zero = 2 * rows.sum(axis=0) ** 2 <= plan.GLANCE * (rows * rows).sum(axis=0)
    return (
        np.zeros(len(near_zero)) if near_zero.all() else np.sort(rows, axis=0)[plan.GLANCE // 2] * ~near_zero
    )


def well_centred(squares: Tensor, error: Tensor) -> bool:
    """Whether the variances can be had from the mean `squares` about a centre with this `error`."""
    return bool((error**2 <= plan.GUESS_TOO_FAR**2 * (squares - error**2)).all())


def slab_rows(X: Any, B: int, r: int) -> int:
    """Rows to take at once: enough to outweigh adding up their p × p sums, and equal shares for the cores."""
    p = X.shape[1]
    if not on_host():
        return max((device_slab() if is_on_device(X) else plan.LARGEST_SLAB) // (B * p), 1)
    step = max(SLAB // (B * p), min(4 * p, plan.LARGEST_SLAB // p), 1)
    threads = available_threads() if B * r * p * p >= plan.WORTH_THREADS and p <= plan.MANY_COLUMNS else 1
    return -(-r // (threads * -(-r // (threads * step))))


def slab_of(X: Any, rows: Ints | None, part: slice) -> Tensor:
    """(r, p) of all rows, or (B, r, p) of each member's own `rows`, where X is and in its dtype."""
    if rows is None and is_on_device(X) and not part.start and part.stop >= len(X):
        return X
    if rows is not None and is_on_device(X):
        return _rows_of(X, rows[:, part])
    slab = pick(X, part if rows is None else rows[:, part])
    return slab if slab.dtype.isnative else slab.astype(float)  # a file may have the other byte order


@np.errstate(all="ignore")  # X may be unchecked
def row_sums(X: Any, rows: Ints | None, weights: Floats, centre: Floats | None = None) -> Tensor:
    """(B, p): each member's rows, less any `centre` (1, p), added up with its `weights` (B, r)."""
    (B, r), total = weights.shape, 0
    for part in slabs(r, 1, slab_rows(X, 1 if rows is None else B, r)):
        total += _weighted_rows(weights[:, part], slab_of(X, rows, part), centre)
    return total


def sums_of(X: Any, y: Floats, sample: Sample) -> Sums:
    """In one pass over each member's rows. `y` is (B, C, r). X may be on the host or on the device."""
    (B, _, r), p, host = y.shape, X.shape[1], on_host()
    together = min(max(plan.HOST_SLAB // (r * p), 1), B) if host else B
    step, slab_sums = slab_rows(X, together, r), host_sums if host else _device_sums.bound()

    def work(piece: tuple[slice, slice]) -> Sums:
        own, part = piece
        slab = slab_of(X, None if sample.rows is None else sample.rows[own], part)
        return slab_sums(slab, y[own, :, part], sample.weights[own, part], sample.centre[own])

    pieces = list(product(slabs(B, 1, together), slabs(r, 1, step)))
    threads = MOST_THREADS if host and p <= plan.MANY_COLUMNS and B * r * p * p >= plan.WORTH_THREADS else 1
    totals: list[list[Tensor]] = []
    with one_blas_thread(r * p > plan.WORTH_ONE_BLAS and p <= plan.MANY_COLUMNS), np.errstate(all="ignore"):
        for (_, part), (xx, sides) in zip(pieces, in_threads(work, pieces, threads), strict=True):
            if part.start:
                totals[-1][0] += xx
                totals[-1][1] += sides
            else:
                totals.append([xx, sides])
    return Sums(*(totals[0] if len(totals) == 1 else map(np.concatenate, zip(*totals, strict=True))))


def worth_tabulating(X: Any, B: int) -> bool:
    n, p = X.shape
    return B >= plan.NARROWEST and p <= plan.TABULATED_COLUMNS and n * p * p <= SLAB and on_host()


def tabulated_sums(X: Any, y: Floats, sample: Sample) -> Sums:
    """`sums_of` for members that share their rows and centre, from a table of each row's products."""
    Z, p = pick(X, slice(None)) - sample.centre[0], X.shape[1]
    first, table = sample.weights[:, None], (Z[:, :, None] * Z[:, None]).reshape(len(Z), p * p)
    sides = np.concatenate([first, first * y], axis=1).reshape(-1, len(Z)) @ Z
    return Sums((sample.weights @ table).reshape(-1, p, p), sides.reshape(len(y), -1, p))


@np.errstate(all="ignore")  # the caller looks for sums that are not finite
def host_sums(slab: Tensor, y: Floats, weights: Floats, centre: Floats) -> Sums:
    """A `slab` (B, r, p) is overwritten. One of (r, p) is not, nor copied if it can be used as it is."""
    equal = weights.min() == weights.max()
    if slab.ndim == 3:
        Z = slab.astype(np.float64, copy=False)
        if centre.any():
            Z -= centre[:, None]
    elif equal and len(centre) == 1 and min(slab.strides) == slab.itemsize and not centre.any():
        Z = np.require(slab, np.float64, "A")[None]
    else:
        Z = slab - centre[:, None]
    if equal:
        xx = Z.mT @ Z
        xx *= weights[0, 0]
        return Sums(xx, _sides(weights, y, Z))
    root = np.sqrt(weights)
    Z *= root[:, :, None]
    return Sums(Z.mT @ Z, _sides(root, y, Z))


def _sides(weights: Floats, y: Floats, Z: Floats) -> Floats:
    """BLAS multiplies by two vectors faster one at a time, as it then makes no copy of Z."""
    first = weights[:, None]
    if y.shape[1] == 1:
        return np.concatenate([first @ Z, (first * y) @ Z], axis=1)
    return np.concatenate([first, first * y], axis=1) @ Z


@portable
def _device_sums(xp: Xp, slab: Tensor, y: Tensor, weights: Tensor, centre: Tensor) -> Sums:
    root = xp.sqrt(weights)[:, None]
    Z = (slab - centre[:, None]) * root.mT
    return Sums(Z.mT @ Z, xp.concatenate([root, root * y], axis=1) @ Z)


@portable
def _rows_of(xp: Xp, X: Tensor, rows: Tensor) -> Tensor:
    return X[rows]


@portable
def _weighted_rows(xp: Xp, weights: Tensor, slab: Tensor, centre: Tensor) -> Tensor:
    slab = slab.astype(float, copy=False) if centre is None else slab - centre
    return weights @ slab if slab.ndim == 2 else (weights[:, None] @ slab)[:, 0]
