"""Estimates of single coefficients, as least squares and the debiased lasso both report them.

Their standard errors are classical, or HC2 with Bell and McCaffrey's (2002) degrees of freedom.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.inputs.model import Model
from jaxlasso.slabs import slabs

LEAST_FREEDOM = 1e-5  # of 1 - leverage; below it, a row's residual says nothing of its variance
MANY_COLUMNS = 0.2  # of the rows; with more, HC2 alone is too small under unequal variances
MOST_STRETCH = 3  # of h / (1 - h); more would mostly magnify the residuals' own noise
ALWAYS_EXACT = 2000  # rows; with more, a bound on the degrees of freedom may stand in for them
CLOSE = 1e-4  # in 1/df: how tight that bound must be, and about how far it then moves a 95% interval's ends
NEGLIGIBLE = 1e-6  # of the largest multiplier of a squared residual
PAIRS = 2**22  # entries of the hat matrix that are held at once


class Effects(NamedTuple):
    """m coefficients for columns and a response of length one."""

    coef: Floats  # (m,), like the next two
    se: Floats  # inf where the data do not identify the coefficient
    df: Floats  # of the t distribution that goes with each error; 0 where that is inf
    influence: Floats  # (m, n): each row's share of each error, so that se is its length

    @classmethod
    def unknown(cls, coef: Floats, n: int) -> Effects:
        """For coefficients that the data do not identify."""
        m = len(coef)
        return cls(coef.copy(), np.full(m, np.inf), np.zeros(m), np.zeros((m, n)))

    @classmethod
    def join(cls, parts: Sequence[Effects]) -> Effects:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Bools) -> Effects:
        return Effects(*(field[chosen] for field in self))

    def among(self, identified: Bools, coef: Floats) -> Effects:
        """These effects at the places that are `identified`, and unknown ones with `coef` at the others."""
        effects = Effects.unknown(coef, self.influence.shape[1])
        for field, values in zip(effects, self, strict=True):
            field[identified] = values
        return effects


def with_intercept(model: Model, basis: Floats) -> Floats:
    """An orthonormal `basis` of centred and weighted columns, after the intercept's direction if any."""
    return np.c_[np.sqrt(model.shares), basis] if model.has_intercept else basis


def with_errors(coef: Floats, weights: Floats, basis: Floats, residuals: Floats, robust: bool) -> Effects:
    """For estimates whose errors are `weights @ noise`, where `weights` is (m, n).

    `basis` (n, k) is orthonormal, and spans all columns of the regression. It must leave a degree of freedom.
    """
    n, k = basis.shape
    if not robust:
        influence = weights * np.sqrt(residuals @ residuals / (n - k))
        return Effects(coef, np.linalg.norm(influence, axis=1), np.full(len(coef), float(n - k)), influence)

    freedom, squares = 1 - np.vecdot(basis, basis), weights**2
    informative = freedom > LEAST_FREEDOM
    own = informative / np.maximum(freedom, LEAST_FREEDOM)  # turns a squared residual into a variance
    pooled = informative / freedom[informative].sum()  # the same for all rows together
    average = pooled @ residuals**2
    variances = np.where(informative, own * residuals**2, average)
    influence, se = weights * np.sqrt(variances), np.sqrt(squares @ variances)
    if k > MANY_COLUMNS * n:
        # A residual of leverage h takes the share h of its variance from other rows, which pulls the rows'
        # variances toward their average. Undo that, where it widens the interval.
        stretch = np.minimum((1 - freedom) * own, MOST_STRETCH)
        wider = np.sqrt(se**2 + np.maximum(squares @ (stretch * (variances - average)), 0))
        influence, se = influence * (wider / np.where(se > 0, se, 1))[:, None], wider
    multipliers = squares * own + np.outer(squares @ ~informative, pooled)
    return Effects(coef, se, satterthwaite(multipliers, basis, freedom), influence)


def satterthwaite(multipliers: Floats, basis: Floats, freedom: Floats) -> Floats:
    """The degrees of freedom of each variance `multipliers @ residuals**2`, under equal normal noise.

    For a row `a`, they are `(a @ freedom)**2 / (a @ M**2 @ a)`. `M = I - basis @ basis.T` is squared entry by
    entry, and `freedom` is its diagonal.
    """
    a = multipliers / (multipliers @ freedom)[:, None]
    # M's diagonal alone gives too small a denominator. Each row of M**2 sums to its entry there, which
    # gives one that is too large, and so errs toward wide intervals.
    least, denominator = a**2 @ freedom**2, a**2 @ freedom
    loose = (denominator - least > CLOSE) | (len(basis) <= ALWAYS_EXACT)
    a = a[loose]
    rows = (a > NEGLIGIBLE * a.max(axis=1, keepdims=True)).any(axis=0)
    a, leverage = a[:, rows], 1 - freedom[rows]
    denominator[loose] = least[loose] + hat_form(a, basis[rows]) - a**2 @ leverage**2
    return 1 / denominator


def hat_form(a: Floats, basis: Floats) -> Floats:
    """`a @ (basis @ basis.T)**2 @ a` for each row of `a`, by the cheaper of two routes."""
    m, (n, k) = len(a), basis.shape
    if m * k * k <= n * (k + m):
        return np.array([(((basis.T * row) @ basis) ** 2).sum() for row in a])
    parts = (np.vecdot(a[:, part], a @ (basis @ basis[part].T) ** 2) for part in slabs(n, n, PAIRS))
    return sum(parts, np.zeros(m))
