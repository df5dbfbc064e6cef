"""The bound form: find the λ at which each member's L1 norm equals t.

The lasso's norm is piecewise linear in λ. So once two penalties on either side of the answer lie on
one piece, interpolating between them is exact. Each pass solves a few probes per bound, as one path,
and narrows every bracket with all of them. That needs nothing special of a solver or a penalty.
"""

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.grid import lambda_max
from jaxlasso.engine.solve import Solved, solve
from jaxlasso.engine.standardize import Problems

MOST_PASSES = 40
EXACT = 1e-13  # relative to the bound; each further pass allows twice as much rounding error


def solve_at_bounds(problems: Problems, bounds: Floats, width: int = 1) -> Solved:
    """Solve member b at `bounds[b]` (B, L). A bound that does not bind gives λ = 0."""
    settings, (B, L) = problems.model.settings, bounds.shape
    probes = max(4, 24 // L)
    top = lambda_max(problems, settings.l1_ratio, width)[:, None]
    lambdas = top * np.geomspace(1, 1e-2, probes * L)
    # Norms are too small at `high`, and too large at `low`, which is -1 until one is found.
    high, low = np.full((B, L), np.inf), np.full((B, L), -1.0)
    at_high, at_low, members = np.zeros((B, L)), np.zeros((B, L)), np.arange(B)[:, None]

    for count in range(MOST_PASSES):
        solved = solve(problems, lambdas, width)
        miss = solved.t[:, None] - bounds[:, :, None]
        tried = np.broadcast_to(lambdas[:, None], miss.shape)
        # At the two ends of the path, a bound on the far side is met as well as it can be.
        error = np.abs(
            np.where(((tried == 0) & (miss < 0)) | ((tried >= top[:, None]) & (miss > 0)), 0, miss)
        )
        best = np.where(error == error.min(axis=2, keepdims=True), tried, -1).argmax(axis=2)
        error = error.min(axis=2)
        if (error <= np.minimum(EXACT * 2**count, settings.tol) * np.maximum(bounds, 1e-3 * at_low)).all():
            break

        inside = (low[:, :, None] < tried) & (tried < high[:, :, None])
        k = np.where(inside & (miss > 0), tried, -1).argmax(axis=2)
        found = (inside & (miss > 0)).any(axis=2)
        low, at_low = np.where(found, lambdas[members, k], low), np.where(found, solved.t[members, k], at_low)
        inside &= (miss <= 0) & (low[:, :, None] < tried)
        k, found = np.where(inside, tried, np.inf).argmin(axis=2), inside.any(axis=2)
        high, at_high = (
            np.where(found, lambdas[members, k], high),
            np.where(found, solved.t[members, k], at_high),
        )
        high = np.minimum(high, top)
        share = np.divide(at_low - bounds, at_low - at_high, out=np.zeros((B, L)), where=at_low > at_high)
        lambdas = next_probes(low, high, np.clip(share, 0, 1), top, probes)
        lambdas[:, :, 0] = np.where(
            error <= EXACT * bounds, tried[members, np.arange(L), best], lambdas[:, :, 0]
        )
        lambdas = lambdas.reshape(B, -1)

    names = "coef", "intercept", "lambdas", "t", "gap", "converged", "n_iter"
    solved = solved._replace(**{name: getattr(solved, name)[members, best] for name in names})
    return solved._replace(
        converged=solved.converged & (error <= 10 * settings.tol * np.maximum(bounds, at_low))
    )


def next_probes(low: Floats, high: Floats, share: Floats, top: Floats, probes: int) -> Floats:
    """(B, L, probes): the interpolated λ, the middle, and pairs that close in on the first.

    Where no norm has been too large yet, they go two decades further down, and at last to zero.
    """
    offsets = np.outer(np.geomspace(1 / 16, 1e-6, probes // 2), [1, -1]).ravel()[: probes - 2]
    shares = np.concatenate(
        [share[:, :, None], np.full((*low.shape, 1), 0.5), share[:, :, None] + offsets], 2
    )
    between = low[:, :, None] + np.clip(shares, 0, 1) * (high - low)[:, :, None]
    below = high[:, :, None] * np.geomspace(1e-2, 1, probes)
    below[:, :, 0] *= high > 1e-3 * top
    return np.where(low[:, :, None] >= 0, between, below)
