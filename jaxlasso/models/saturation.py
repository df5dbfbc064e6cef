"""Where a path on the automatic grid ends early, because the fits at smaller penalties mean nothing."""

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.inputs.model import Model
from jaxlasso.results import Path
from jaxlasso.slabs import times

# A Cox model is saturated with this many coefficients for each event, and a linear predictor with this
# standard deviation: two typical rows then differ in risk by a factor of about a hundred.
CROWDED, WIDE_SPREAD = 0.5, 4.0


def past_the_end(gap: Floats) -> Bools:
    """The fits (..., L) without an optimum, on paths that start with one."""
    return np.isinf(gap) & np.isfinite(gap[..., :1])


def with_an_optimum(gap: Floats) -> int:
    """How many of the first penalties have an optimum for all members, given their gaps (..., L).

    If the first has none, no grid would help, so it is all of them, and the call warns.
    """
    L = gap.shape[-1]
    return int(np.isinf(gap).reshape(-1, L).any(axis=0).argmax()) or L


def unsaturated(model: Model, path: Path) -> int:
    """How many of the first fits have an optimum, and do not just put Cox's events in their order."""
    size = with_an_optimum(path.gap)
    if not model.settings.family.is_survival:
        return size
    crowded = np.flatnonzero(path.df[:size] >= CROWDED * model.y[:, 1].sum())
    if not len(crowded):
        return size
    eta, shares = times(model.X, path.coef[crowded].T), model.shares
    saturated = crowded[shares @ (eta - shares @ eta) ** 2 > WIDE_SPREAD**2]
    return int(saturated.min(initial=size)) or size
