"""Efron's leave-one-out bootstrap error: each row is predicted by the resamples that left it out."""

from dataclasses import replace
from functools import partial

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.problems import Draw, Estimates
from jaxlasso.inference.resampling import Scheme
from jaxlasso.results import Samples
from jaxlasso.results.lazy import Lazy
from jaxlasso.selection.scores import Tests


def out_of_bag(model: Model, scheme: Scheme, samples: Samples, intercepts: Floats) -> Lazy[Floats]:
    """(L,), on request. It keeps its own copy of the columns in use, since the caller's may change."""
    if scheme.method not in ("pairs", "subsample") or model.settings.family == "cox":
        return Lazy(partial(np.full, intercepts.shape[1], np.nan))
    used = samples.used_columns()
    kept = replace(model, X=model.X[:, used], y=model.y.copy())
    return Lazy(partial(mean_error, kept, used, scheme, samples, intercepts))


def mean_error(model: Model, used: Ints, scheme: Scheme, samples: Samples, intercepts: Floats) -> Floats:
    totals, times = np.zeros((len(model.y), intercepts.shape[1])), np.zeros(len(model.y))
    for chunk, columns, coef in samples.chunks():
        left_out, columns = scheme.counts(chunk) == 0, np.searchsorted(used, columns)
        times += left_out.sum(axis=0)
        for i in np.flatnonzero(left_out.any(axis=1)):
            tests = Tests.counted(model, left_out[i, None].astype(float), Draw())
            estimates = Estimates(columns, coef[i, None], intercepts[chunk[i], None])
            totals[tests.rows[0]] += tests.row_errors(estimates)[0]
    weights = model.weights * (times > 0)
    return weights / np.maximum(times, 1) @ totals / (weights.sum() or np.nan)
