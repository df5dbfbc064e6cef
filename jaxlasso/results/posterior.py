"""The posterior of the Bayesian lasso."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from jaxlasso.arrays import Floats
from jaxlasso.results.context import Context
from jaxlasso.results.table import Summarised, Table, count
lazy from jaxlasso.results.drawing.intervals import plot_posterior

MOST_RHAT, LEAST_ESS = 1.05, 400
STATISTICS = ("mean", "median", "lower", "upper", "rhat", "ess")
OTHERS = ("(intercept)", "(sigma2)", "(rate)")
RATE_SOURCES = {
    "default": "drawn under the default hyperprior",
    "gamma": "drawn under a Gamma hyperprior on its square",
    "marginal": "set by marginal likelihood",
    "fixed": "fixed",
}


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Summarised):
    """S draws, chain after chain, and their summaries, in the user's units."""

    samples: Floats  # (S, p)
    mean: Floats  # (p,), like the five after it
    median: Floats
    lower: Floats  # with `upper`, the central credible interval at `level`
    upper: Floats
    rhat: Floats
    ess: Floats
    intercept_samples: Floats  # (S,), like the two after it
    sigma2_samples: Floats
    rate_samples: Floats
    others: Floats  # (6, 3): `mean` to `ess` for the intercept, σ² and the rate
    rate_source: str  # "default", "gamma", "marginal" or "fixed"
    level: float
    n_chains: int
    context: Context

    @property
    def coef(self) -> Floats:
        """The posterior mean, like `intercept`."""
        return self.mean

    @property
    def intercept(self) -> float:
        return float(self.others[0, 0])

    @property
    def sigma2(self) -> float:
        """The posterior median, like `rate`."""
        return float(self.others[1, 1])

    @property
    def rate(self) -> float:
        return float(self.others[1, 2])

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.05, and every effective sample size at least 400."""
        rhat, ess = self._statistics()[-2:]
        return bool(rhat.max() <= MOST_RHAT and ess.min() >= LEAST_ESS)

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.context.feature_names

    def predict(self, X: ArrayLike, offset: ArrayLike | None = None) -> Floats:
        """The posterior mean of `intercept + X @ coef + offset`."""
        return self.context.predict(X, offset, self.mean, self.intercept)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the largest coefficients' medians, with their 50% and `level` credible intervals."""
        return plot_posterior(self, ax)

    def _tidy(self) -> dict[str, Any]:
        return {"term": list(self.feature_names)} | {name: getattr(self, name) for name in STATISTICS}

    def _statistics(self) -> Floats:
        """(6, p + 3): the coefficients, then `others`."""
        return np.c_[[getattr(self, name) for name in STATISTICS], self.others]

    def _verdict(self) -> str:
        (rhat, ess), names = self._statistics()[-2:], self.feature_names + OTHERS
        if self.converged:
            return f"converged (R-hat at most {rhat.max():.3f}, ESS at least {ess.min():.0f})"
        return (
            f"the chains did not converge (R-hat {rhat.max():.3f} for {names[rhat.argmax()]}, limit "
            f"{MOST_RHAT}; ESS {ess.min():.0f} for {names[ess.argmin()]}, {LEAST_ESS} needed)"
        )

    def _table(self, max_rows: int | None) -> Table:
        context, p, drawn = self.context, len(self.mean), self.rate_source in ("default", "gamma")
        labels, shown, hidden = context.rows(np.abs(self.median), max_rows)
        *values, rhat, ess = self._statistics()[:, np.r_[p, shown[1:] - 1, p + 1 : p + 2 + drawn]]
        columns = {"": [*labels, *OTHERS[1 : 2 + drawn]]} | dict(zip(STATISTICS, values, strict=False))
        rate = f"The rate is {'' if drawn else f'{self.rate:.4g}, '}{RATE_SOURCES[self.rate_source]}."
        return Table.of(
            f"{context.model} on {context.shape}, {count(self.n_chains, 'chain')} of "
            f"{len(self.samples) // self.n_chains} draws: {self._verdict()}",
            columns | {"rhat": map("{:.3f}".format, rhat), "ess": map("{:.0f}".format, ess)},
            [f"lower and upper bound {100 * self.level:g}% credible intervals. {rate}", *hidden],
        )
