"""Least squares in square-root form, for the estimators that factorise rather than iterate."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.engine.storage import Columns, Storage

RESOLUTION = 1e-10  # a singular value below this share of the largest is rounding error


class Root(NamedTuple):
    """A batch of designs `R` (B, r, p) and responses `z` (B, r) with the storage's least-squares fits."""

    R: Floats
    z: Floats


def resolved(values: Floats) -> Bools:
    """Which of each Gram matrix's rising eigenvalues (B, p) stand clear of rounding error."""
    return values > 16 * np.finfo(float).eps * values[:, -1:]


def optimality_residual(storage: Storage, gradients: Floats) -> Floats:
    """The largest entry of each row of `gradients`, over the null model's largest gradient."""
    return np.abs(gradients).max(axis=1) / max(np.abs(storage.xy).max(), 1e-8)


def square_root(storage: Any) -> Root:
    """The columns themselves where they were kept. A Gram matrix has lost half of the digits."""
    if isinstance(storage, Columns):
        return Root(storage.Z, storage.y)
    values, vectors = np.linalg.eigh(storage.xx)
    kept = resolved(values)
    root = np.sqrt(np.where(kept, values, 1))
    z = (storage.xy[:, None] @ vectors)[:, 0] * kept / root
    return Root((root * kept)[:, :, None] * vectors.mT, z)
