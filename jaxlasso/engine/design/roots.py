"""Least squares in square-root form, for the estimators that factorise rather than iterate."""

from contextlib import suppress

import numpy as np

from jaxlasso.arrays import Bools, Floats, Root
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.rows import Rows

WELL_CURVED = 1e-8  # with no smaller eigenvalue, a Gram matrix of unit columns keeps half of the digits


def exceeds(xx: Floats, chosen: Bools, share: Floats | float = WELL_CURVED) -> Bools:
    """(B,): whether each Gram matrix's `chosen` part has all eigenvalues above `share` of its diagonal."""
    shifted, diagonal = xx * (chosen[:, :, None] & chosen[:, None]), np.arange(chosen.shape[1])
    squares = shifted[:, diagonal, diagonal]
    shifted[:, diagonal, diagonal] = np.where(chosen, squares - (share * squares.max(axis=1))[:, None], 1)
    return is_positive_definite(shifted)


def is_positive_definite(matrices: Floats) -> Bools:
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(matrices)
        return np.ones(len(matrices), bool)
    if len(matrices) == 1:
        return np.zeros(1, bool)
    return np.concatenate([is_positive_definite(matrix[None]) for matrix in matrices])


def square_root(problems: Problems) -> Root:
    """The columns themselves where they were kept."""
    rows = problems.design.rows()
    return Root(*rows) if rows else triangles(problems)


def triangles(problems: Problems) -> Root:
    """Each member's upper triangle: from its Gram matrix if that is well curved, or else from its rows."""
    used, (B, p) = ~problems.empty, problems.empty.shape
    xx = np.broadcast_to(np.asarray(problems.design.restrict(None, gram=True).xx), (B, p, p))
    R, z, sound = np.zeros((B, p, p)), np.zeros((B, p)), exceeds(xx, used)
    lower = np.linalg.cholesky(xx[sound] + ~used[sound, None] * np.eye(p))
    R[sound] = lower.mT * used[sound, None]
    z[sound] = np.linalg.solve(lower, problems.design.xy[sound, :, None])[..., 0]
    for b in np.flatnonzero(~sound).tolist():
        chosen = np.flatnonzero(used[b])
        own = Rows.of(problems, b).factorise(chosen)
        rows = chosen[: len(own.R)]
        R[b, rows[:, None], chosen], z[b, rows] = own.R, own.z[:, 0]
    return Root(R, z)
