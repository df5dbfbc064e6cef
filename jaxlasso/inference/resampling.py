"""Resamples, as rows of counts: how often each row of the data is drawn."""

from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.members import Members
from jaxlasso.engine.options import check_count


def draw_pairs(n: int, seed: int, resamples: range) -> Ints:
    """Row numbers (B, n). Resample b has its own stretch of the stream, so chunking cannot change it."""
    stream = np.random.PCG64(seed)
    stream.advance(resamples.start * n)
    return (np.random.Generator(stream).random((len(resamples), n)) * n).astype(np.intp)


def tally(indices: Ints, n: int) -> Floats:
    cells = indices.astype(np.intp, copy=False) + n * np.arange(len(indices))[:, None]
    return np.bincount(cells.ravel(), minlength=len(indices) * n).reshape(-1, n).astype(float)


def random_pairs(model: Model, n_resamples: int, seed: int) -> Members:
    check_count("n_resamples", n_resamples, least=2)
    check_count("seed", seed, least=0)
    n = len(model.rows)
    return Members(int(n_resamples), lambda chunk: tally(draw_pairs(n, int(seed), chunk), n))


def given_pairs(model: Model, given: Any) -> Members:
    n = model.n_given
    try:
        indices = np.asarray(given)
    except ValueError as error:
        raise ValueError("The rows of indices differ in length. Give each resample as many rows.") from error
    if indices.ndim != 2 or len(indices) < 2 or indices.size == 0:
        raise ValueError(
            f"indices has shape {indices.shape}, but needs shape (B, {n}): "
            "a row of row numbers for each of at least 2 resamples."
        )
    if indices.dtype.kind not in "iu":
        raise TypeError(f"indices has dtype {indices.dtype}, but must hold row numbers: pass integers.")
    if indices.min() < 0 or indices.max() >= n:
        b, i = np.argwhere((indices < 0) | (indices >= n))[0]
        raise ValueError(
            f"indices, resample {b}, position {i} is {indices[b, i]}. Row numbers go from 0 to {n - 1}."
        )
    if len(model.rows) < n:
        for b in np.flatnonzero(~np.isin(indices, model.rows).any(axis=1)):
            raise ValueError(f"indices, resample {b} holds only rows of weight zero. Draw it again.")
    return Members(len(indices), lambda chunk: tally(indices[chunk.start : chunk.stop], n)[:, model.rows])
