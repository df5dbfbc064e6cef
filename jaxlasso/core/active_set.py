"""The lasso solved exactly on its support, which is corrected a column at a time until it is optimal.

The problem is `||y - Z b||² / 2 + sum(l1 * |b|)`, with y and the columns of Z of unit length. Each pass
factorises the support's own columns, where a Gram matrix would square their condition number. That is
dear, so the start should be near.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxlasso.core.linalg import dot, qr, solve_lower, solve_upper

NOISE = 4  # epsilons; a product below this, relative to its factors, is rounding error


class Support(NamedTuple):
    """Columns in `min(n, p)` slots, the used ones first, and their QR factors."""

    columns: Array
    used: Array
    Q: Array  # zero in unused slots
    R: Array  # the identity there

    @classmethod
    def of(cls, Z: Array, coef: Array, member: Array) -> Support:
        columns = lax.top_k(jnp.where(member, jnp.abs(coef), -1), min(Z.shape))[1]
        used = member[columns]
        Q, R = qr(Z[:, columns] * used)
        return cls(columns, used, Q * used, R + jnp.diag(~used))

    def split(self, vector: Array) -> tuple[Array, Array]:
        """The coordinates of `vector` in Q, and the rest, projected twice to be orthogonal however small."""
        inside = dot(vector, self.Q)
        rest = vector - dot(self.Q, inside)
        return inside, rest - dot(self.Q, dot(rest, self.Q))

    def spread(self, values: Array, like: Array) -> Array:
        """Each slot's value at its column."""
        return jnp.zeros_like(like).at[self.columns].set(values)


class Search(NamedTuple):
    l1: Array
    coef: Array
    member: Array
    support: Support  # as the last pass found it
    doubt: Array  # how far each column's false alarms have raised its noise level
    newest: Array
    optimal: Array
    n_iter: Array


def above(value: Array, noise: Array | float) -> Array:
    return jnp.where(jnp.abs(value) > noise, value, 0)


def resolution(Z: Array) -> float:
    """A column this near to the span of others lies in it: 2e-12 in float64, and 6e-6 in float32."""
    return float(jnp.finfo(Z.dtype).eps) ** 0.75


def first_zero(coef: Array, direction: Array, longest: Array, l1: Array) -> tuple[Array, Array]:
    """Go along `direction` until a penalised coefficient vanishes; return the point, and which did."""
    room = jnp.where((l1 > 0) & (jnp.sign(coef) * direction < 0), -coef / direction, jnp.inf)
    length = jnp.minimum(jnp.min(room), longest)
    return jnp.where(room <= length, 0, coef + length * direction), room <= length


def correct(Z: Array, y: Array, tie_break: Array, at: Search) -> Search:
    """Solve on the support. Drop a column that this would flip, or else admit the one that most wants in."""
    eps, l1 = jnp.finfo(y.dtype).eps, at.l1
    support = Support.of(Z, at.coef, at.member)
    # A column that has done nothing for the fit so far stays only if it is clearly independent.
    least = jnp.where(at.coef[support.columns] == 0, jnp.sqrt(eps), resolution(Z) / 2)
    kept = support.spread(support.used & (jnp.abs(jnp.diag(support.R)) > least), at.member)

    # Least squares and the penalty's pull stay apart, so that the pull still decides where the first is
    # exact, however small the penalty.
    inside, rest = support.split(y)
    pull = solve_lower(support.R.T, (l1 * jnp.sign(at.coef))[support.columns])
    fitted = above(above(inside, NOISE * eps) - pull, NOISE * eps * jnp.abs(pull))
    solved = support.spread(solve_upper(support.R, fitted), at.coef)
    partway, flipped = first_zero(at.coef, solved - at.coef, jnp.ones((), y.dtype), l1)

    unexplained = above(jnp.linalg.norm(rest), NOISE * eps * (1 + jnp.linalg.norm(solved)))
    plain, pulled = dot(jnp.stack([rest * (unexplained > 0), dot(support.Q, pull)]), Z)
    noise = NOISE * eps * at.doubt
    plain = above(plain, noise * unexplained)
    correlation, margin = plain + pulled, noise * (jnp.linalg.norm(pull) + jnp.abs(plain))
    excess = jnp.where(at.member, 0, jnp.abs(correlation) - l1 - margin)
    j = jnp.argmax(excess)
    chosen, optimal = jnp.arange(len(l1)) == j, ~(excess[j] > 0)

    # The newcomer grows while the others keep their correlations. If it depends on them, it replaces one.
    inside, rest = support.split(Z[:, j])
    mix = support.spread(solve_upper(support.R, inside), at.coef)
    distance = above(jnp.linalg.norm(rest), resolution(Z) * jnp.maximum(jnp.linalg.norm(mix), 1))
    drive = jnp.where(distance > 0, correlation[j], pulled[j])
    gain = jnp.abs(drive) - l1[j]
    direction = jnp.sign(drive) * (chosen - above(mix, NOISE * eps * jnp.linalg.norm(mix)))
    grown, replaced = first_zero(solved, direction, gain / distance**2, l1)
    enters = ~optimal & (gain > margin[j]) & jnp.isfinite(grown).all()

    after = Search(
        l1=l1,
        coef=jnp.where(enters, grown, solved),
        member=jnp.where(enters, chosen | (at.member & ~replaced), at.member),
        support=support,
        doubt=jnp.where(chosen & (~enters | (j == at.newest)), 4 * at.doubt, at.doubt),
        newest=j.astype(jnp.int32),
        optimal=optimal,
        n_iter=at.n_iter + 1,
    )
    sound = jnp.all(kept == at.member)
    dropped = at._replace(
        l1=jnp.where(sound, l1, jnp.maximum(l1, tie_break)),
        coef=jnp.where(sound, partway, at.coef * kept),
        member=kept & jnp.where(sound, ~flipped, (at.coef != 0) | (tie_break == 0)),
        support=support,
        n_iter=after.n_iter,
    )
    return jax.tree.map(lambda a, b: jnp.where(sound & ~flipped.any(), a, b), after, dropped)


def finish(Z: Array, y: Array, l1: Array, tie_break: Array, start: Array) -> Search:
    """Correct `start` until it is `optimal`. Unpenalised columns are in the support even if they get zero.

    If those turn out to be dependent, `tie_break`, a penalty far below rounding level, chooses among them.
    """
    start = jnp.where(jnp.isfinite(start), start, 0)
    member = (start != 0) | ((l1 == 0) & jnp.any(Z != 0, axis=0))
    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(Support.of, Z, start, member))
    most = 200 + 30 * min(Z.shape)  # any more, and rounding has made the search cycle
    return lax.while_loop(
        lambda at: ~at.optimal & (at.n_iter < most),
        lambda at: correct(Z, y, tie_break, at),
        Search(l1, start, member, blank, jnp.ones_like(start), jnp.int32(-1), jnp.bool(False), jnp.int32(0)),
    )
