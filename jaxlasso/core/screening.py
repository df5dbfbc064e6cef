"""The homotopy for one λ on a design of any width, through working sets of one fixed size."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.designs import Gram
from jaxlasso.core.homotopy import exact_path
from jaxlasso.core.linalg import dot
from jaxlasso.core.penalties import ElasticNet

MOST_ROUNDS = 30
MOST_KNOTS = 10  # per column of the set


class Round(NamedTuple):
    coef: Array
    entry: Array  # the λ at which each column would enter, if the residual stayed as it is
    complete: Array
    n_iter: Array


def screened_homotopy(Z: Array, y: Array, lam: Array, factor: Array) -> Array:
    """A near minimiser of `||y - Z b||² / 2 + lam * sum(factor * |b|)`, for y and columns of unit length.

    No more than n columns are ever needed, so a set of 2 n has room for as many candidates.
    """
    n, p = Z.shape
    size, zeros = min(max(2 * n, 32), p), jnp.zeros(p, y.dtype)

    def solve(Z: Array, factor: Array, lam: Array) -> Array:
        # Always from zero: once the support has n columns, a warm start takes more knots than it saves.
        fit = Gram(dot(Z.T, Z), dot(y, Z), dot(y, y))
        start, most = fit.zeros(), MOST_KNOTS * size
        return exact_path(fit, ElasticNet(factor), lam[None], start, jnp.inf, tol=0.0, max_iter=most).coef[0]

    if size == p:
        return solve(Z, factor, lam)

    def entry_of(residual: Array) -> Array:
        return jnp.where(factor > 0, jnp.abs(dot(residual, Z)) / factor, 0)

    # The residual must stay above rounding error, to tell which columns are missing.
    first = Round(zeros, entry_of(y), jnp.bool(False), jnp.int32(0))
    lam = jnp.maximum(lam, jnp.sqrt(jnp.finfo(y.dtype).eps) * jnp.max(first.entry))

    def improve(last: Round) -> Round:
        urgency = jnp.where((last.coef != 0) | (factor == 0), jnp.inf, last.entry)
        columns = jnp.sort(lax.top_k(urgency, size)[1])
        chosen = Z[:, columns]
        coef = solve(chosen, factor[columns], lam)
        entry = entry_of(y - dot(coef, chosen.T))
        missing = jnp.max(entry.at[columns].set(0)) > jnp.maximum(lam, jnp.max(entry[columns]))
        return Round(zeros.at[columns].set(coef), entry, ~missing, last.n_iter + 1)

    return lax.while_loop(lambda last: ~last.complete & (last.n_iter < MOST_ROUNDS), improve, first).coef
