"""Efron's leave-one-out bootstrap error: each row is predicted by the resamples that left it out."""

import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, Ints, is_sparse
from jaxlasso.engine import Draw, Estimates
from jaxlasso.inputs.model import Model
from jaxlasso.lazy import Lazy
from jaxlasso.resampling.schemes import Scheme
from jaxlasso.resampling.scores import Tests
from jaxlasso.results import Samples
from jaxlasso.slabs import is_large, pick, slabs


def out_of_bag(model: Model, scheme: Scheme, samples: Samples, intercepts: Floats) -> Lazy[Floats]:
    """(L,), on request. The caller's X may change until then.

    So it keeps its own copy of the columns in use, or if that would be large, their checksum.
    """
    if scheme.method not in ("pairs", "subsample") or model.settings.family.is_survival or not samples.pieces:
        return Lazy(partial(np.full, intercepts.shape[1], np.nan))
    X, used, model = model.X, samples.used_columns(), replace(model, y=model.y.copy())
    if model.is_resident:  # it cannot change
        return Lazy(partial(mean_error, model, np.arange(X.shape[1]), scheme, samples, intercepts))
    if is_sparse(X) or not is_large(X, len(used)):
        kept = X[:, used] if is_sparse(X) else np.array(pick(X, slice(None), used))
        return Lazy(partial(mean_error, replace(model, X=kept), used, scheme, samples, intercepts))
    return Lazy(partial(error_if_unchanged, checksum(X, used), model, scheme, samples, intercepts))


def checksum(X: Any, columns: Ints) -> int:
    total = 0
    for part in slabs(*X.shape):
        total = zlib.crc32(pick(X, part, columns).tobytes(), total)
    return total


def error_if_unchanged(
    before: int, model: Model, scheme: Scheme, samples: Samples, intercepts: Floats
) -> Floats:
    if checksum(model.X, samples.used_columns()) != before:
        raise ValueError(
            "X has changed since the bootstrap, which kept no copy of so large an X for the out-of-bag "
            "error. Restore X, or run the bootstrap again and read oob_error (or save) before changing X."
        )
    return mean_error(model, np.arange(model.X.shape[1]), scheme, samples, intercepts)


def mean_error(model: Model, kept: Ints, scheme: Scheme, samples: Samples, intercepts: Floats) -> Floats:
    """`model.X` has the columns `kept`. A row's weight is shared among the resamples that left it out."""
    model = model.in_host_memory()
    times_out, total = np.zeros(len(model.y)), np.zeros(intercepts.shape[1])
    for part in slabs(scheme.size, len(model.y)):
        times_out += (scheme.counts(range(scheme.size)[part]) == 0).sum(axis=0)
    for chunk, columns, coef in samples.chunks():
        for part in slabs(len(chunk), len(model.y)):
            shares = (scheme.counts(chunk[part]) == 0) / np.maximum(times_out, 1)
            estimates = Estimates(np.searchsorted(kept, columns), coef[part], intercepts[chunk[part]])
            errors, weights = Tests.counted(model, shares, Draw()).errors(estimates)
            total += weights @ errors
    return total / (model.weights[times_out > 0].sum() or np.nan)
