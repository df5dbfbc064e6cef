"""Fits that are linear in y, or are treated as if they were, and so have a covariance formula."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.special import stdtr

from jaxlasso.arrays import Floats
from jaxlasso.results.fit import Fit, Path


class Sandwich(NamedTuple):
    """The coefficients' covariance at σ² = 1 is `(basis * shares) @ (basis * shares).T`."""

    basis: Floats  # (p, r)
    shares: Floats  # (r,), or (L, r) along a path
    x_mean: Floats
    mean_variance: float  # of the mean of y; zero without an intercept

    def variances(self) -> Floats:
        return self.shares**2 @ self.basis.T**2


@dataclass(frozen=True, repr=False, eq=False)
class LinearFit(Fit):
    """A fit with the standard errors of a formula, which takes the columns and λ as fixed."""

    effective_df: float  # the trace of the hat matrix, without the intercept
    rss: float
    sigma2: float
    sandwich: Sandwich

    @property
    def cov(self) -> Floats:
        """The (p, p) covariance of `coef`."""
        root = self.sandwich.basis * self.sandwich.shares
        return self.sigma2 * root @ root.T

    @property
    def se(self) -> Floats:
        return np.sqrt(self.sigma2 * self.sandwich.variances())

    @property
    def intercept_se(self) -> float:
        basis, shares, x_mean, mean_variance = self.sandwich
        return float(np.sqrt(self.sigma2 * (mean_variance + ((x_mean @ basis * shares) ** 2).sum())))

    def _columns(self) -> dict[str, Floats]:
        return super()._columns() | {"se": np.r_[self.intercept_se, self.se]}

    def _notes(self) -> list[str]:
        own = f"Effective degrees of freedom {self.effective_df:.4g}, σ² {self.sigma2:.4g}."
        return [own, *super()._notes()]


@dataclass(frozen=True, repr=False, eq=False)
class RidgeFit(LinearFit):
    """Ridge regression at one penalty, with its errors of leave-one-out and generalised cross-validation."""

    residual_df: float
    loo: float  # the mean squared error of leave-one-out, with the scaling and n·λ held fixed
    gcv: float

    @property
    def squared_norm(self) -> float:
        """`sum((s_j * b_j)**2)`, which `ridge(t=...)` bounds."""
        return float(((self.coef * self.context.scale) ** 2).sum())


@dataclass(frozen=True, repr=False, eq=False)
class OLSFit(RidgeFit):
    """Least squares, with two-sided t tests of each coefficient against zero."""

    @property
    def t_value(self) -> Floats:
        return self._columns()["t"][1:]

    @property
    def p_value(self) -> Floats:
        return self._columns()["p"][1:]

    def _columns(self) -> dict[str, Floats]:
        columns = super()._columns()
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit, or no intercept
            t = columns["coef"] / columns["se"]
        return columns | {"t": t, "p": 2 * stdtr(round(self.residual_df), -np.abs(t))}


@dataclass(frozen=True, repr=False, eq=False)
class RidgePath(Path):
    """`RidgeFit`'s fields, each with a leading axis for the penalties."""

    effective_df: Floats
    rss: Floats
    sigma2: Floats
    residual_df: Floats
    loo: Floats
    gcv: Floats
    sandwich: Sandwich

    @property
    def se(self) -> Floats:
        return np.sqrt(self.sigma2[:, None] * self.sandwich.variances())

    def __getitem__(self, index: int) -> RidgeFit:
        names = "effective_df", "rss", "sigma2", "residual_df", "loo", "gcv"
        own: dict[str, Any] = {name: float(getattr(self, name)[index]) for name in names}
        sandwich = self.sandwich._replace(shares=self.sandwich.shares[index])
        return RidgeFit(**vars(super().__getitem__(index)), **own, sandwich=sandwich)

    def _columns(self) -> dict[str, Any]:
        return {"lam": self.lambdas, "effective df": self.effective_df, "loo": self.loo, "gcv": self.gcv}
