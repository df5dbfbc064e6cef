"""The scaled lasso (Sun and Zhang 2012): a penalty that is a set multiple of its own residuals' size."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtri

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.engine import Problems, Solved, solve_at
from jaxlasso.inputs.targets import Targets

PER_DECADE, DECADES = 24, 8  # the grid of penalties, and how far down it goes
STRETCH = 6  # penalties that are solved at once; most searches end within the first few


class Regressions(NamedTuple):
    """One lasso for each of B members, standardised and weighted like the columns."""

    coef: Floats  # (B, p)
    residuals: Floats  # (B, n)
    lambdas: Floats  # (B,), in the user's units, like gap
    gap: Floats
    converged: Bools

    @classmethod
    def of(cls, problems: Problems, Z: Floats, y: Floats, solved: Solved, at: Ints) -> Regressions:
        """Each member's fit at its own place `at` on the path."""
        members, coef = np.arange(len(y)), np.zeros(problems.unit.shape)
        coef[:, solved.columns] = solved.coef[members, at] / problems.unit[:, solved.columns]
        residuals = y - coef[:, solved.columns] @ Z[:, solved.columns].T
        own = members, at
        return cls(coef, residuals, solved.lambdas[own], solved.gap[own], solved.converged[own])


def noise_quantile(p: int, admitted: float) -> float:
    """The size of a z statistic that about `admitted` of p columns of pure noise would exceed."""
    return float(-ndtri(admitted / (2 * p)))


def regress(problems: Problems, Z: Floats, y: Floats, lambdas: Floats, width: int = 1) -> Regressions:
    """At each member's own penalty, given the standardised columns (n, p) and responses (B, n)."""
    solved = solve_at(problems, Targets("lam", lambdas[:, None]), width)
    return Regressions.of(problems, Z, y, solved, np.zeros(len(y), int))


def scaled_lasso(
    problems: Problems, Z: Floats, y: Floats, n: int, admitted: float, width: int = 1
) -> Regressions:
    """Go down each path until `admitted` columns of pure noise would enter, or n/2 columns are in use.

    `n` counts the rows that are independent draws of the responses.
    """
    top = noise_quantile(Z.shape[1], admitted) / np.sqrt(n) * problems.y_length[:, None]
    first, searching, found = np.zeros(len(y)), np.ones(len(y), bool), None
    while found is None or searching.any():
        steps = first[:, None] + np.arange(STRETCH)
        shares = 10 ** (-steps / PER_DECADE)
        # A member that has finished gets a penalty that leaves it empty, which costs nothing.
        lambdas = np.where(searching[:, None], top * shares, problems.y_length[:, None])
        solved = solve_at(problems, Targets("lam", lambdas), width)
        fitted = solved.coef / problems.unit[:, None, solved.columns] @ Z[:, solved.columns].T
        sizes = np.linalg.norm(y[:, None] - fitted, axis=2)
        stop = (shares <= sizes) | (sizes == 0) | (steps >= DECADES * PER_DECADE)
        stop |= np.count_nonzero(solved.coef, axis=2) >= n // 2
        latest = Regressions.of(problems, Z, y, solved, stop.argmax(axis=1))
        found = found or latest
        for field, update in zip(found, latest, strict=True):
            field[searching] = update[searching]
        searching &= ~stop.any(axis=1)
        likely = np.zeros(problems.unit.shape, bool)
        likely[:, solved.columns] = solved.nonzero[:, -1]
        problems = replace(problems, likely=likely)
        # Residuals only shrink along a path, so no share above their present size can end the search.
        reached = np.floor(-PER_DECADE * np.log10(np.maximum(sizes[:, -1], 10.0**-DECADES)))
        first = np.maximum(first + STRETCH, reached)
    return found
