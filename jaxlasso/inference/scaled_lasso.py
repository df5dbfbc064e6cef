"""The scaled lasso (Sun and Zhang 2012): a penalty that is a set multiple of its own residuals' size."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.solve import Solved, solve

PER_DECADE, DECADES = 25, 8


class Regression(NamedTuple):
    solved: Solved  # one setting for each member
    residuals: Floats  # (B, n), standardised and weighted like the columns


def noise_level(n: int, p: int, admitted: float) -> float:
    """The λ/σ that about `admitted` of p columns of pure noise would exceed."""
    from scipy.special import ndtri

    return float(-ndtri(admitted / (2 * p)) / np.sqrt(n))


def residuals_of(problems: Problems, Z: Floats, y: Floats, solved: Solved) -> Floats:
    """(B, L, n), given the standardised columns (n, p) and responses (B, n)."""
    return y[:, None] - solved.coef / problems.unit[:, None, solved.columns] @ Z[:, solved.columns].T


def regress(problems: Problems, Z: Floats, y: Floats, lambdas: Floats, width: int = 1) -> Regression:
    solved = solve(problems, lambdas[:, None], width)
    return Regression(solved, residuals_of(problems, Z, y, solved)[:, 0])


def scaled_lasso(
    problems: Problems, Z: Floats, y: Floats, level: float, most: int, width: int = 1
) -> Regression:
    """Go down each path until λ is `level` times the residuals' size, or `most` columns are in use."""
    top, members = level * problems.y_length, np.arange(len(y))
    for decade in range(DECADES):
        lambdas = top[:, None] * np.geomspace(1, 0.1, PER_DECADE)
        solved = solve(problems, lambdas, width)
        residuals = residuals_of(problems, Z, y, solved)
        sigma = np.linalg.norm(residuals, axis=2) * problems.y_length[:, None]
        stop = (lambdas <= level * sigma) | (np.count_nonzero(solved.coef, axis=2) >= most) | (sigma == 0)
        stop[:, -1] |= decade == DECADES - 1
        if stop.any(axis=1).all():
            break
        top = np.where(stop.any(axis=1), top, top / 10)
    at = stop.argmax(axis=1)
    return Regression(solved.pick(at[:, None]), residuals[members, at])
