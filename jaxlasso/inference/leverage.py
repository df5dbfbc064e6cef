"""Correct the spread of reweighted fits for the degrees of freedom that a fit uses.

Dirichlet weights see only the residuals, which a fit has shrunk: their variance is the sandwich HC0, which
is too small by the share 1 - df/n. Leaving rows out overshoots by the same share, as the jackknife's HC3
does. In pairs resamples the two effects nearly cancel, and a pilot's residuals are scaled already.
"""

from typing import Any

import numpy as np

from jaxlasso.engine.inputs import Model
from jaxlasso.inference.resampling import Scheme
from jaxlasso.penalties import Custom, Group, Lr

# The largest df/n that each method is corrected for. The argument above is of the first order.
MOST_USED = {"bayesian": 0.9, "subsample": 0.5}


def leverage_factor(model: Model, scheme: Scheme, n_nonzero: Any) -> Any:
    """What multiplies the standard deviation of the resamples, for fits with so many coefficients."""
    settings, method, n = model.settings, scheme.method, len(model.y)
    # Under the other penalties, the number of nonzero coefficients can far exceed the degrees of freedom.
    counts_df = settings.l1_ratio == 1 and not (
        settings.grouped or isinstance(settings.penalty, Custom | Group | Lr)
    )
    if method not in MOST_USED or not counts_df:
        return 1.0
    df = n_nonzero / len(model.outputs or [None])
    if method == "subsample":  # it has fewer rows to spend them on, so take the geometric mean of the sizes
        n = np.sqrt(n * n * scheme.subsample_size / scheme.units.size)
    left = 1 - np.minimum(df / n, MOST_USED[method])
    return left**-0.5 if method == "bayesian" else left**0.5
