"""One chain of the Gibbs sampler for the Bayesian lasso (Park and Casella 2008).

    y ~ N(X b, σ² I),   b_j ~ N(0, σ² v_j / λ²),   v_j ~ Exponential(mean 2),   p(σ²) ∝ 1 / σ²

Over v_j, b_j has a Laplace prior of rate λ / σ. Given v, both b and σ² integrate out, so λ, σ² and b
are drawn as one block: apart, they hold each other still when p > n. A sweep costs O(m²p) for m rows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxlasso.core.linalg import cholesky, dot, solve_factored, solve_lower

STRIDES = (2.0, 0.6, 0.15)  # of the Metropolis steps in log λ, whose spread is not known beforehand


class Regression(NamedTuple):
    """The data, rotated so that only m ≤ p rows of X are not zero."""

    X: Array  # (m, p)
    y: Array  # (m,)
    rss: Array  # the sum of squares of y in the other rows
    df: Array  # the number of rows in all, less one for an intercept


class Hyperprior(NamedTuple):
    """λ² ~ Gamma(shape, 1 / decay), where decay ~ Exponential(1) if `nested`. Unless `drawn`, λ stays."""

    drawn: Array
    nested: Array
    shape: Array
    decay: Array

    def log_density(self, rate: Array) -> Array:
        """Of log λ, up to a constant."""
        tail = jnp.where(self.nested, (self.shape + 1) * jnp.log1p(rate**2), self.decay * rate**2)
        return 2 * self.shape * jnp.log(rate) - tail


class State(NamedTuple):
    variances: Array  # (p,): v
    rate: Array  # λ


class Draw(NamedTuple):
    coef: Array  # (p,)
    sigma2: Array
    rate: Array
    variances: Array  # (p,)


class Noise(NamedTuple):
    """The random numbers of one sweep. No law here depends on the state, so the caller draws them ahead."""

    normal: Array  # (2p + m + strides,)
    uniform: Array  # (p + strides,)
    gamma: Array  # (3,): of scale 1, and shapes df / 2, prior.shape + 1 and prior.shape + p


class Marginal(NamedTuple):
    """The law of y given v and λ."""

    rate: Array
    root: Array  # (m, m): the Cholesky factor of I + X V X' / λ²
    squares: Array  # of y, whitened
    log_likelihood: Array


def sample(data: Regression, prior: Hyperprior, state: State, noise: Noise) -> tuple[State, Draw]:
    """Sweep from `state`, once for each row of `noise`. The draws have that leading axis too."""
    return jax.lax.scan(lambda state, noise: sweep(data, prior, state, noise), state, noise)


def sweep(data: Regression, prior: Hyperprior, state: State, noise: Noise) -> tuple[State, Draw]:
    """Draw (λ, σ², b) given v; then v given those; then λ again, given the variances v / λ²."""
    m, p = data.X.shape
    for_coef, for_variances, for_rate = jnp.split(noise.normal, [p + m, 2 * p + m])
    signal = signal_covariance(data, state.variances)
    law = jax.lax.cond(
        prior.drawn,
        lambda law: walk_rate(data, prior, signal, law, for_rate, noise.uniform[p:]),
        lambda law: law,
        marginal(data, signal, state.rate),
    )
    sigma = jnp.sqrt(law.squares / (2 * noise.gamma[0]))
    coef = draw_coef(data.X, data.y / sigma, state.variances / law.rate**2, law.root, for_coef)
    variances = draw_variances(law.rate * jnp.abs(coef), for_variances, noise.uniform[:p])

    decay = jnp.where(prior.nested, noise.gamma[1] / (1 + law.rate**2), prior.decay)
    growth = noise.gamma[2] / (variances.sum() / 2 + decay * law.rate**2)  # of λ²
    growth = jnp.where(prior.drawn, growth, 1)
    return (
        State(variances * growth, law.rate * jnp.sqrt(growth)),
        Draw(sigma * coef, sigma**2, law.rate, state.variances),
    )


def signal_covariance(data: Regression, variances: Array) -> Array:
    return dot(data.X * variances, data.X.T)


def marginal(data: Regression, signal: Array, rate: Array) -> Marginal:
    covariance = jnp.eye(len(signal), dtype=signal.dtype) + signal / rate**2
    root = cholesky(covariance)
    squares = data.rss + jnp.sum(solve_lower(root, data.y) ** 2)
    return Marginal(rate, root, squares, -jnp.log(jnp.diagonal(root)).sum() - data.df / 2 * jnp.log(squares))


def log_likelihoods(data: Regression, variances: Array, rates: Array) -> Array:
    """log p(y | v, λ) at each of `rates`, up to a constant."""
    signal = signal_covariance(data, variances)
    return jax.lax.map(lambda rate: marginal(data, signal, rate).log_likelihood, rates)


def walk_rate(
    data: Regression, prior: Hyperprior, signal: Array, law: Marginal, normal: Array, uniform: Array
) -> Marginal:
    """Metropolis steps in log λ given v. One whose factorisation fails has a NaN height, and is refused."""

    def height(law: Marginal) -> Array:
        return law.log_likelihood + prior.log_density(law.rate)

    def step(law: Marginal, noise: tuple[Array, Array]) -> tuple[Marginal, None]:
        proposal = marginal(data, signal, law.rate * jnp.exp(noise[0]))
        accept = jnp.log(noise[1]) < height(proposal) - height(law)
        return jax.tree.map(lambda new, old: jnp.where(accept, new, old), proposal, law), None

    return jax.lax.scan(step, law, (normal * jnp.array(STRIDES, normal.dtype), uniform))[0]


def draw_coef(X: Array, y: Array, variances: Array, root: Array, normal: Array) -> Array:
    """b given y ~ N(X b, I) and b ~ N(0, variances), as Bhattacharya, Chakraborty and Mallick (2016) do.

    A draw from the prior is moved to fit a perturbed y. Where the prior is far wider than the
    posterior, that move cancels most digits, and a second one restores them.
    """
    p = X.shape[1]
    coef, target = jnp.sqrt(variances) * normal[:p], y + normal[p:]
    for _ in range(2):
        residual = solve_factored(root, target - dot(X, coef))
        coef, target = coef + variances * dot(residual, X), target - residual
    return coef


def draw_variances(size: Array, normal: Array, uniform: Array) -> Array:
    """v given `size` = λ|b| / σ: 1 / v is inverse Gaussian, with mean 1 / size and shape 1.

    This is the method of Michael, Schucany and Haas (1976), written for v so that `size` may be zero.

    >>> draw_variances(jnp.array([0.0, 2.0, 2.0]), jnp.ones(3), jnp.array([0.5, 0.5, 0.9])).tolist()
    [1.0, 4.0, 1.0]
    """
    half = normal**2 / 2
    larger = size + half + jnp.sqrt(half * (half + 2 * size))
    return jnp.where(uniform * (larger + size) <= larger, larger, size**2 / larger)
