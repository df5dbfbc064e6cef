"""Run the Bayesian lasso's chains side by side, and find the rate of greatest marginal likelihood."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import jax
import numpy as np
lazy from scipy.special import softmax

from jaxlasso.arrays import Floats
from jaxlasso.core.gibbs import STRIDES, Draw, Hyperprior, Noise, Regression, State, log_likelihoods, sample
from jaxlasso.runtime.compilation import bounded_jit

BLOCK, BLOCK_VALUES = 50, 2**18  # the most sweeps in a call, and the most coefficients in them
GRID = np.linspace(-5, 5, 41)  # for the marginal likelihood, in posterior standard deviations of log λ
GRID_THINNING = 5


class Plan(NamedTuple):
    """Each chain drops `n_warmup` sweeps, then keeps the last of every `thin` until it has `n_draws`."""

    n_chains: int
    n_warmup: int
    n_draws: int
    thin: int

    @property
    def n_sweeps(self) -> int:
        return self.n_warmup + self.n_draws * self.thin


def gamma_prior(shape: float, decay: float, drawn: bool = True, nested: bool = False) -> Hyperprior:
    return Hyperprior(*map(np.asarray, (drawn, nested, float(shape), float(decay))))  # type: ignore[arg-type]


FIXED = gamma_prior(1, 1, drawn=False)
UNIFORM_SHARE = gamma_prior(1, 1, nested=True)  # 1 / (1 + λ²) is uniform


class Chains:
    """Each run starts afresh, with the next numbers of `rng`. `report` gets the sweeps made so far."""

    def __init__(
        self, data: Regression, plan: Plan, rng: np.random.Generator, report: Callable[[int], None]
    ) -> None:
        self.data, self.plan, self.rng, self.report = jax.device_put(data), plan, rng, report
        self.df, self.done = float(data.df), 0

    def run(self, prior: Hyperprior, rate: float) -> Iterator[Draw]:
        """Yield the kept draws in blocks (chains, draws, ...). A drawn λ starts scattered about `rate`."""
        plan, rng, p = self.plan, self.rng, self.data.X.shape[1]
        scatter = np.exp(prior.drawn * rng.normal(size=plan.n_chains))
        state = jax.device_put(State(rng.exponential(2, (plan.n_chains, p)), rate * scatter))  # type: ignore[arg-type]
        block = min(max(BLOCK_VALUES // p, 1), BLOCK)
        for start in range(0, plan.n_sweeps, block):
            noise = self.noise(prior, block)
            state, draws = _advance(self.data, prior, state, noise)
            past = np.arange(start, min(start + block, plan.n_sweeps)) + 1 - plan.n_warmup
            kept = np.flatnonzero((past > 0) & (past % plan.thin == 0))
            yield Draw(*(np.asarray(field)[:, kept] for field in draws))  # type: ignore[arg-type]
            self.done += len(past)
            self.report(self.done)

    def noise(self, prior: Hyperprior, n_sweeps: int) -> Noise:
        """From NumPy: JAX's generators take longer to compile than the whole sampler."""
        (m, p), rng, size = self.data.X.shape, self.rng, (self.plan.n_chains, n_sweeps)
        normal = rng.standard_normal((*size, 2 * p + m + len(STRIDES)))
        uniform = rng.random((*size, p + len(STRIDES)))
        gamma = rng.standard_gamma(np.array([self.df / 2, prior.shape + 1, prior.shape + p]), (*size, 3))
        return Noise._make((normal, uniform, gamma))

    def collect(self, prior: Hyperprior, rate: float) -> tuple[Floats, Floats, Floats]:
        """The draws of b (S, p), σ² and λ (S,), chain after chain."""
        shape, p = (self.plan.n_chains, self.plan.n_draws), self.data.X.shape[1]
        coef, sigma2, rates, stop = np.empty((*shape, p)), np.empty(shape), np.empty(shape), 0
        for draws in self.run(prior, rate):
            start, stop = stop, stop + draws.rate.shape[1]
            coef[:, start:stop], sigma2[:, start:stop], rates[:, start:stop], _ = draws
        return coef.reshape(-1, p), sigma2.ravel(), rates.ravel()

    def likeliest_rate(self) -> tuple[float, bool]:
        """The λ that maximises p(y | λ), and whether it is a peak rather than the end of the range searched.

        The likelihood is the posterior of λ over its prior, and that posterior is the mean over draws
        of p(λ | v, y), which is known. Unlike Monte Carlo EM, this does not slow down as p grows.
        """
        rates: list[Floats] = []
        variances: list[Floats] = []
        for draws in self.run(UNIFORM_SHARE, 1.0):
            rates.append(np.log(draws.rate))
            variances.extend(np.concatenate(draws.variances)[::GRID_THINNING].copy())
        logs = np.hstack(rates)
        grid = logs.mean() + logs.std() * GRID
        log_prior = np.asarray(_log_prior(UNIFORM_SHARE, np.exp(grid)))
        heights = np.array([_log_likelihoods(self.data, v, np.exp(grid)) for v in variances])
        posterior = softmax(np.where(np.isnan(heights), -np.inf, heights) + log_prior, axis=1).mean(axis=0)
        top, inside = peak(grid, np.log(posterior + np.finfo(float).tiny) - log_prior)
        return float(np.exp(top)), inside


def peak(grid: Floats, heights: Floats) -> tuple[float, bool]:
    """The top of the parabola through the highest point and its neighbours, and whether it has both.

    >>> peak(np.arange(4.0), np.array([0.0, 3.0, 3.0, 0.0]))
    (1.5, True)
    """
    i = heights.argmax()
    if i in (0, len(grid) - 1):
        return float(grid[i]), False
    left, top, right = heights[i - 1 : i + 2]
    return float(grid[i] + (grid[1] - grid[0]) * (right - left) / (2 * (2 * top - left - right))), True


_advance = bounded_jit(jax.vmap(sample, in_axes=(None, None, 0, 0)), large=True)
_log_likelihoods = bounded_jit(log_likelihoods)
_log_prior = bounded_jit(Hyperprior.log_density)
