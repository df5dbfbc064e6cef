"""Correct the spread of reweighted fits for the degrees of freedom that a fit uses.

Dirichlet weights see only the residuals, which a fit has shrunk: their variance is the sandwich HC0, which
is too small by the share 1 - df/n. Leaving rows out overshoots by the same share, as the jackknife's HC3
does. In pairs resamples the two effects nearly cancel, and a pilot's residuals are scaled already.
"""

from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.inputs.model import Model
from jaxlasso.penalties import Custom, Group, Lr
from jaxlasso.resampling.schemes import Scheme
from jaxlasso.slabs import times

# The largest df/n that each method is corrected for. The argument above is of the first order.
MOST_USED = {"bayesian": 0.9, "subsample": 0.5}


def leverage_factor(model: Model, scheme: Scheme, coef: Floats) -> Any:
    """(L,): what multiplies the standard deviation of the resamples of L fits; or 1, if none needs it."""
    settings, method = model.settings, scheme.method
    # Under these penalties, the nonzero coefficients can far outnumber the degrees of freedom.
    is_smooth = settings.l1_ratio < 1 or settings.grouped or isinstance(settings.penalty, Custom | Group | Lr)
    if method not in MOST_USED or is_smooth or scheme.indices is not None:
        return 1.0
    by_output = coef.reshape(*coef.shape[:2], -1)
    df = np.count_nonzero(by_output, axis=1).mean(axis=1)
    n = effective_rows(model, scheme.units.of_row, by_output[df.argmax(), :, 0])
    if method == "subsample":  # it has fewer rows to spend them on, so take the geometric mean of the sizes
        n *= np.sqrt(scheme.subsample_size / scheme.units.size)
    left = 1 - np.minimum(df / n, MOST_USED[method])
    return left**-0.5 if method == "bayesian" else left**0.5


def effective_rows(model: Model, cluster: Ints, coef: Floats) -> float:
    """From the number of rows to that of clusters, as a cluster's rows grow alike in their predictions."""
    sizes, n = np.bincount(cluster), len(cluster)
    if len(sizes) == n:
        return n
    eta = times(model.X, coef)
    eta -= eta.mean()
    between, by_chance = np.sum(np.bincount(cluster, eta) ** 2 / sizes) / (eta @ eta or 1), len(sizes) / n
    correlation = max((between - by_chance) / (1 - by_chance), 0)
    return float(n / (1 + (n / len(sizes) - 1) * correlation**2))
