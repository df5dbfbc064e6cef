"""The elastic net on a square root of the Gram matrix, which has twice the digits of the matrix itself.

It is an active-set method. The coefficients in the set move to their least objective, or until one meets
zero or a bound and leaves. Then the one outside with the largest violation enters.
"""

import numpy as np

from jaxlasso.arrays import RESOLUTION, Bools, Floats
from jaxlasso.core import ElasticNet

NOISE = 1e-14  # a smaller product of a column of length one with the residual, over the response's length


def minimise(
    R: Floats, z: Floats, penalty: ElasticNet, start: Floats, resolution: float = RESOLUTION
) -> tuple[Floats, bool]:
    """The minimiser of `||z - R @ coef||² / 2` plus an `ElasticNet`, and whether it was reached.

    Columns of length one count as dependent if they have a singular value below the `resolution`.
    """
    l1, l2, lower, upper = map(np.asarray, penalty)
    if l2.any():  # the ridge term is more rows
        R, z = np.r_[R, np.diag(np.sqrt(l2))[l2 > 0]], np.r_[z, l2[l2 > 0] * 0]
    length = np.linalg.norm(R, axis=0)
    length[length == 0] = 1
    R, l1, lower, upper = R / length, l1 / length, lower * length, upper * length
    coef, noise = start * length, NOISE * np.linalg.norm(z)
    moving, sign = (coef != 0) & (lower < coef) & (coef < upper), np.sign(coef)
    refused = np.zeros(len(coef), bool)  # entered, and could not move

    for _ in range(10 * len(coef) + 100):
        step, residual = descend(R, z, coef, moving, l1 * sign, resolution)
        # A penalised coefficient keeps to its side of zero.
        floor, ceiling = np.where(l1 * sign > 0, 0, lower), np.where(l1 * sign < 0, 0, upper)
        wall = np.where(step > 0, ceiling, floor)
        room = np.divide(wall - coef, step, out=np.full(len(coef), np.inf), where=step != 0)
        j = room.argmin()
        if residual is None or room[j] < 1:
            if room[j] == np.inf:
                break
            refused &= room[j] <= 0
            coef = np.clip(coef + max(room[j], 0) * step, floor, ceiling)
            coef[j], moving[j], refused[j] = wall[j], False, room[j] <= 0
            continue

        coef += step
        pull = residual @ R
        sign = np.where(coef == 0, np.sign(pull), np.sign(coef))
        pull -= l1 * sign
        can_follow = np.where(pull > 0, coef < upper, coef > lower) & ((coef != 0) | (pull * sign > 0))
        violation = np.abs(pull) * (can_follow & ~moving & ~refused)
        if violation.max() <= noise:
            at_bound = [coef == lower, coef == upper]
            return np.select(at_bound, [penalty.lower, penalty.upper], coef / length), True
        moving[violation.argmax()] = True
    return coef / length, False


def descend(
    R: Floats, z: Floats, coef: Floats, moving: Bools, slope: Floats, resolution: float
) -> tuple[Floats, Floats | None]:
    """The step of the `moving` coefficients under a penalty with this `slope`, and the residual after it.

    If dependent columns can lower the penalty and leave the fit alone, it is that direction, and None.
    """
    U, d, Vt = np.linalg.svd(R[:, moving], full_matrices=False)
    U, d, Vt = U[:, d > resolution], d[d > resolution], Vt[d > resolution]
    step, slope = np.zeros(len(coef)), slope[moving]
    idle = slope - Vt @ slope @ Vt
    if np.linalg.norm(idle) > np.sqrt(RESOLUTION) * np.linalg.norm(slope):
        step[moving] = -idle * (np.abs(idle) > RESOLUTION * np.abs(idle).max())
        return step, None
    target = z - R[:, ~moving] @ coef[~moving]
    fitted = target @ U - Vt @ slope / d
    step[moving] = (fitted / d - Vt @ coef[moving]) @ Vt
    return step, target - U @ fitted  # which keeps its digits, however large the coefficients
