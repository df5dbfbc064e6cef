"""The Bayesian lasso of Park and Casella (2008)."""

import warnings
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import as_floats, as_number, check_level
from jaxlasso.core.gibbs import Hyperprior
from jaxlasso.engine import Batch
from jaxlasso.inference.chains import FIXED, UNIFORM_SHARE, Chains, Plan, gamma_prior
from jaxlasso.inference.diagnostics import describe
from jaxlasso.inference.reduction import Reduction
from jaxlasso.inputs.model import check_model
from jaxlasso.inputs.options import DataOptions, check_count, takes_threads
from jaxlasso.models.context import context_of
from jaxlasso.results.convergence import ConvergenceWarning
from jaxlasso.results.posterior import Posterior
from jaxlasso.runtime.devices import running_on
from jaxlasso.runtime.memory import require_room
from jaxlasso.runtime.progress import progress_bar
from jaxlasso.runtime.threads import one_blas_thread

MOST_VALUES, MOST_WORK = 2**23, 2**36  # of a default run: coefficients kept, and multiplications
RATE_RANGE = 1e15  # either way from the rate at which the prior expects as much signal as noise


@takes_threads
def bayesian_lasso(
    X: ArrayLike,
    y: ArrayLike,
    rate: float | Literal["marginal"] | None = None,
    seed: int = 0,
    *,
    hyperprior: tuple[float, float] | None = None,
    level: float = 0.95,
    n_chains: int = 4,
    n_draws: int | None = None,
    n_warmup: int | None = None,
    thin: int = 1,
    **options: Unpack[DataOptions],
) -> Posterior:
    """Sample the posterior under the prior `exp(-rate * sum(abs(s_j * b_j)) / σ)`, with p(σ²) ∝ 1 / σ².

    `rate` is a number, or "marginal" for the one of greatest marginal likelihood. By default it is
    drawn too, so that the share of y's variance which the prior expects X to explain is uniform;
    `hyperprior=(a, b)` gives `rate**2` a Gamma prior of shape a and mean a / b instead.

    Each chain drops `n_warmup` sweeps, then keeps one in `thin` until it has `n_draws`: by default
    2500, or fewer on large data. `lower` and `upper` hold the central `level` of the posterior.

    >>> from jaxlasso.datasets import diabetes
    >>> posterior = bayesian_lasso(*diabetes())
    >>> np.flatnonzero(posterior.lower > 0).tolist(), bool(posterior.ess.min() > 4000)
    ([2, 3, 8], True)
    """
    check_count("seed", seed, least=0)
    check_level(level)
    model = check_model(X, y, options, DataOptions).require_least_squares("bayesian_lasso")
    batch = Batch(model, in_numpy=True)
    reduction, rng = Reduction.of(batch), np.random.default_rng(seed)
    data, unit = reduction.data, reduction.rate_unit
    plan = plan_chains(data.X.shape, n_chains, n_draws, n_warmup, thin)
    source, prior, start = check_rate(rate, hyperprior, unit)

    total = plan.n_sweeps * (2 if source == "marginal" else 1)
    with (
        running_on(Batch.runtime_for(data.X.size, plan.n_chains)),
        one_blas_thread(),
        progress_bar(batch.model.settings.progress, total, "sweeps") as report,
    ):
        chains = Chains(data, plan, rng, lambda done: report(done / total))
        start, peaked = chains.likeliest_rate() if source == "marginal" else (start, True)
        coef, sigma2, rates = chains.collect(prior, start)
    coef, intercept, sigma2 = reduction.in_user_units(coef, sigma2, rng)
    rates = np.full(len(rates), rate, float) if source == "fixed" else rates * unit

    mean, median, lower, upper, rhat, ess = describe(coef, plan.n_chains, level)
    posterior = Posterior(
        samples=coef,
        mean=mean,
        median=median,
        lower=lower,
        upper=upper,
        rhat=rhat,
        ess=ess,
        intercept_samples=intercept,
        sigma2_samples=sigma2,
        rate_samples=rates,
        others=describe(np.c_[intercept, sigma2, rates], plan.n_chains, level),
        rate_source=source,
        level=float(level),
        n_chains=plan.n_chains,
        context=context_of(batch, "Bayesian lasso"),
    )
    warn_of_doubts(posterior, peaked)
    return posterior


def plan_chains(
    shape: tuple[int, ...], n_chains: int, n_draws: int | None, n_warmup: int | None, thin: int
) -> Plan:
    check_count("n_chains", n_chains, least=1)
    check_count("thin", thin, least=1)
    if n_draws is None:
        (m, p), chains = shape, int(n_chains)
        by_memory, by_work = MOST_VALUES // (chains * p), MOST_WORK // (chains * m * m * p)
        n_draws = min(2500, max(by_memory, 250), max(by_work, 500))
    check_count("n_draws", n_draws, least=8)
    n_warmup = max(int(n_draws) * int(thin) // 5, 200) if n_warmup is None else n_warmup
    check_count("n_warmup", n_warmup, least=0)
    what = f"Keeping {n_draws} draws of {shape[1]} coefficients from {n_chains} chains"
    require_room(8 * int(n_chains) * int(n_draws) * shape[1], what, "Ask for fewer draws, and raise thin.")
    return Plan(*map(int, (n_chains, n_warmup, n_draws, thin)))


def check_rate(rate: Any, hyperprior: Any, unit: float) -> tuple[str, Hyperprior, float]:
    """Where the rate comes from; and its prior and first value for the sampler, whose 1 is `unit`."""
    if rate is not None and hyperprior is not None:
        raise ValueError(f"rate is {rate!r}, so it is not drawn and has no hyperprior. Give one of the two.")
    if hyperprior is not None:
        pair = as_floats("hyperprior", hyperprior)
        if pair.shape != (2,) or not (np.isfinite(pair) & (pair > 0)).all():
            raise ValueError(
                f"hyperprior is {hyperprior!r}. Give two positive numbers (a, b), for a Gamma prior on "
                "rate**2 with shape a and mean a / b."
            )
        shape, decay = pair.tolist()
        start = in_range("The hyperprior's typical rate", (shape / decay) ** 0.5, unit)
        return "gamma", gamma_prior(shape, decay * unit**2), start
    if rate is None:
        return "default", UNIFORM_SHARE, 1.0
    if isinstance(rate, str) and rate == "marginal":
        return "marginal", FIXED, 1.0
    if isinstance(rate, str) or not 0 < as_number("rate", rate) < np.inf:
        raise ValueError(
            f'rate is {rate!r}. Give a positive number, "marginal" for the one of greatest marginal '
            "likelihood, or None to draw it."
        )
    return "fixed", FIXED, in_range("rate", float(rate), unit)


def in_range(name: str, rate: float, unit: float) -> float:
    if not 1 / RATE_RANGE <= rate / unit <= RATE_RANGE:
        raise ValueError(
            f"{name} is {rate:g}, beyond what float64 resolves for these columns. Choose one from "
            f"{unit / RATE_RANGE:.2g} to {unit * RATE_RANGE:.2g}; {unit:.2g} expects as much signal as noise."
        )
    return rate / unit


def warn_of_doubts(posterior: Posterior, peaked: bool) -> None:
    """Warn once, at the line that called `bayesian_lasso`."""
    doubts = []
    if not peaked:
        doubts.append(
            f"the marginal likelihood has no peak: it still rises at rate = {posterior.rate:.3g}, the end of "
            "the plausible range, which was used. Leave rate=None to average over the rates instead."
        )
    if not posterior.converged:
        doubts.append(
            f"{posterior._verdict()}, so the summaries are not to be trusted. "
            "Raise n_draws, or raise thin to run longer in the same memory."
        )
    if doubts:
        warnings.warn(f"jaxlasso: {' Also, '.join(doubts)}", ConvergenceWarning, stacklevel=4)
