"""Estimates of single coefficients, as least squares and the debiased lasso both report them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.inputs.model import Model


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
