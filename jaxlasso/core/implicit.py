"""The lasso as a differentiable function.

Away from the knots, the support and its signs stay as they are when the data move a little, and the
coefficients solve a linear system there. Derivatives come from that system; the search sees none.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.active_set import Support, above, finish, resolution
from jaxlasso.core.certificate import ROUNDING
from jaxlasso.core.designs import Gram
from jaxlasso.core.homotopy import exact_path
from jaxlasso.core.linalg import dot, r_of_qr, solve_factored
from jaxlasso.core.penalties import ElasticNet

MOST_ROUNDS = 30
MOST_KNOTS = 10  # for each column of a working set
PROBES = 6  # irregular directions, along all of which copies agree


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


class Face(NamedTuple):
    """The solution as `share * values[slot]`: a value for each independent column of the support."""

    values: Array
    slot: Array
    share: Array
    sign: Array  # of each coefficient, even one too small to keep
    support: Support  # of columns of unit length


def unit_length(A: Array) -> tuple[Array, Array]:
    """Columns over their lengths, and the lengths, with no overflow or underflow. Zeros stay."""
    top = jnp.max(jnp.abs(A), axis=0)
    length = jnp.where(top == 0, 1, top * jnp.linalg.norm(A / top, axis=0))
    return A / length, length


def copies(Z: Array, factor: Array, support: Support) -> tuple[Array, Array]:
    """For each column, the slot that holds it or a copy with the same penalty, and its signed share."""
    probes = jnp.sin(jnp.arange(1, PROBES * len(Z) + 1, dtype=Z.dtype) ** 1.5).reshape(-1, PROBES)
    marks, held, same = dot(probes.T, Z), support.columns[:, None], resolution(Z)
    alike = support.used[:, None] & (jnp.abs(factor[held] - factor) <= same * factor)
    equal, opposite = (
        alike & (jnp.max(jnp.abs(marks[:, held] - side * marks[:, None]), axis=0) <= same) for side in (1, -1)
    )
    columns = jnp.arange(len(factor))
    slot = jnp.argmax((equal | opposite).astype(jnp.int8) + (held == columns) * alike, axis=0)
    sign = equal[slot, columns].astype(Z.dtype) - opposite[slot, columns]
    return slot, sign / jnp.maximum(jax.ops.segment_sum(jnp.abs(sign), slot, len(held)), 1)[slot]


def find_face(X: Array, y: Array, lam: Array, factor: Array) -> Face:
    """Solve the problem; every share is NaN unless the optimality conditions hold."""
    (n, p), eps = X.shape, float(jnp.finfo(X.dtype).eps)
    valid = jnp.isfinite(X).all() & jnp.isfinite(y).all() & (lam >= 0) & jnp.all(factor >= 0)
    (Z, length), (y, size) = unit_length(jnp.where(valid, X, 0)), unit_length(jnp.where(valid, y, 0))
    lam, factor = jnp.where(valid, lam, 1), jnp.where(valid, factor, 1) / length
    least = jnp.min(jnp.where(factor > 0, factor, jnp.inf))
    least = jnp.where(least < jnp.inf, least, 1)
    # No correlation now exceeds 1, so all penalties above that are alike.
    lam, factor = jnp.minimum(lam * least * n / size, 2), factor / least

    rows = jnp.column_stack([Z, y])
    if n > 2 * p:
        rows = r_of_qr(rows)
    start = screened_homotopy(rows[:, :p], rows[:, p], lam, factor)
    found = finish(rows[:, :p], rows[:, p], lam * factor, eps**2 * factor, start)
    values = above(found.coef[found.support.columns], eps)
    slot, share = copies(Z, factor, found.support)

    coef = share * values[slot]
    violation = ElasticNet(lam * factor).violation(coef, dot(y - dot(coef, Z.T), Z))
    valid &= found.optimal & (jnp.max(jnp.abs(violation)) <= ROUNDING * eps * (1 + jnp.linalg.norm(values)))
    sign = jnp.sign(share * found.coef[found.support.columns][slot])
    return Face(values * size, slot, jnp.where(valid, share / length, jnp.nan), sign, found.support)


@jax.jit
def lasso(X: ArrayLike, y: ArrayLike, lam: ArrayLike, penalty_factor: ArrayLike = 1.0) -> Array:
    """The b that minimises `||y - X b||² / (2 n) + lam * sum(penalty_factor * |b|)`, as a JAX function.

    There is no intercept and no scaling. The result has the dtype of X and y, and solves the optimality
    conditions on its support to rounding error. Copies of a column share equally. A factor of 0 leaves
    a column unpenalised, and one of inf leaves it out.

    Derivatives of any order, in every argument, hold the support and its signs fixed. If the data are not
    finite, a penalty is negative, or the conditions cannot be met, coefficients and derivatives are NaN.

    >>> X, y = jnp.array([[1.0, 1.0], [1.0, -1.0]]), jnp.array([4.0, 2.0])
    >>> print(lasso(X, y, 2.0).round(3))
    [1. 0.]
    >>> print(jax.grad(lambda lam: lasso(X, y, lam).sum())(0.5).round(3))
    -2.0
    """
    dtype = jnp.promote_types(jnp.result_type(X, y, float), jnp.float32)
    if dtype.kind != "f":
        raise TypeError(f"X and y must be real, not {dtype}.")
    X, y, lam, factor = (jnp.asarray(array, dtype) for array in (X, y, lam, penalty_factor))
    is_table = X.ndim == 2 and X.size > 0
    if not is_table or y.shape != X.shape[:1] or lam.ndim or factor.shape not in ((), X.shape[1:]):
        raise ValueError(
            f"Expected X (n, p), y (n,), one lam, and one penalty_factor or p of them, but the shapes are "
            f"{X.shape}, {y.shape}, {lam.shape} and {factor.shape}. For several problems, use jax.vmap."
        )
    out = jnp.broadcast_to(factor == jnp.inf, X.shape[1])
    X, factor = jnp.where(out, 0, X), jnp.where(out, 1, factor)
    found, slot, share, sign, support = find_face(*lax.stop_gradient((X, y, lam, factor)))

    def conditions(values: Array) -> Array:
        """Zero at the optimum. Its Jacobian is R'R."""
        gradient = dot(dot(share * values[slot], X.T) - y, X) + len(y) * lam * factor * sign
        return jnp.where(support.used, jax.ops.segment_sum(share * gradient, slot, len(values)), values)

    def invert(jacobian: Callable[[Array], Array], change: Array) -> Array:
        return lax.custom_linear_solve(
            jacobian, change, lambda _, b: solve_factored(support.R.T, b), symmetric=True
        )

    return share * lax.custom_root(conditions, found, lambda _, values: values, invert)[slot] + 0.0
