"""The exact piecewise-linear path of penalised least squares.

Each coefficient is on one of five pieces of its penalty: -2 at its lower bound, -1 negative,
0 zero, 1 positive, 2 at its upper bound. On the odd pieces it is free and its correlation with
the residual is pinned to ±λ·l1; on the even ones it is pinned and the correlation is free. The free
one of the two is a line in λ. A knot is the first λ at which a line leaves its range; that column
then moves one piece on, and one row of the swept Gram matrix corrects all the other lines.

Sweeping is a rank-one update, and only one row of its result is needed per knot. So the updates
of a run of knots are held back, and applied together as one matrix product. Dropping a column
from a nearly dependent set loses digits, so after such drops the free columns are swept afresh.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxlasso.core.certificate import Solution, provisional
from jaxlasso.core.designs import Gram
from jaxlasso.core.entry import check_lambdas, check_problem
from jaxlasso.core.linalg import dot
from jaxlasso.core.penalties import ElasticNet
from jaxlasso.core.proof import confirm_path
from jaxlasso.core.shapes import check_axes, check_numbers

# In epsilons of the dtype:
NOISE = 4096  # a line that leaves its range by less than this, relative to X'y, is left alone
LEAST_PIVOT = 512  # a column with less than this left unexplained depends on the free ones
TIE = 4096  # knots this close are tied, and the first column goes first
WORN = 1 / 16  # times 1 / sqrt(eps): the growth of rounding error at which to sweep afresh


class Problem(NamedTuple):
    """The problem on columns of unit length, and where to stop."""

    gram: Array
    level: Array  # X'y is `level + λ * slope`; see `warm_start`
    slope: Array
    l1: Array
    lower: Array
    upper: Array
    noise: Array
    end_lam: Array
    max_iter: Array


class Segment(NamedTuple):
    """The path just below `lam`, on which each column's free quantity is `level + λ * slope`."""

    lam: Array
    piece: Array
    level: Array
    slope: Array
    diagonal: Array  # of the swept matrix: for a pinned column, what the free ones cannot explain
    waiting: Array  # the sign of each coefficient that a fresh sweep has yet to free
    wear: Array  # the sum of the pivots of the columns dropped since then
    n_iter: Array


class Events(NamedTuple):
    """Each column's next event: its λ, its direction, and the line less the limit that it crosses."""

    lam: Array
    upward: Array
    level: Array
    slope: Array


class Sweeps(NamedTuple):
    """Updates not yet applied: the true matrix is `swept - (rows.T * weights) @ rows`."""

    rows: Array
    weights: Array


class Stretch(NamedTuple):
    """The coefficients `level + λ * slope`, which hold down to `end`."""

    end: Array
    level: Array
    slope: Array
    n_iter: Array


class AtBounds(NamedTuple):
    """A `Solution` for each bound, with the λ at which the path meets it."""

    coef: Array
    gap: Array
    converged: Array
    lambdas: Array
    n_iter: Array


def pinned_coef(problem: Problem, piece: Array) -> Array:
    return jnp.where(piece == 2, problem.upper, jnp.where(piece == -2, problem.lower, 0))


def worn(at: Segment) -> Array:
    return at.wear > WORN / jnp.sqrt(jnp.finfo(at.wear.dtype).eps)


def afresh(problem: Problem, lam: Array, piece: Array, n_iter: Array) -> Segment:
    """The segment with these pieces on the unswept matrix: its free columns are all still waiting."""
    waiting = jnp.where(jnp.abs(piece) == 1, piece, 0)
    level = problem.level - dot(pinned_coef(problem, piece), problem.gram)
    diagonal = jnp.diag(problem.gram)
    return Segment(lam, piece - waiting, level, problem.slope, diagonal, waiting, jnp.zeros_like(lam), n_iter)


def next_events(problem: Problem, at: Segment) -> Events:
    """Where each line leaves its range: at λ = 0 if it never does, and at inf if it is outside now."""
    free = jnp.abs(at.piece) == 1

    def beyond(side: int, bound: Array) -> tuple[Array, Array]:
        ahead = side * at.piece
        endless = (ahead == 2) | ((ahead == 0) & (bound == 0))
        level = jnp.where(ahead == 1, bound, jnp.where(endless, side * jnp.inf, 0))
        slope = jnp.where(free, 0, jnp.where(ahead < 0, -side * problem.l1, side * problem.l1))
        return at.level - level, at.slope - slope

    (over, over_slope), (under, under_slope) = beyond(1, problem.upper), beyond(-1, problem.lower)
    upward = jnp.where(at.waiting != 0, at.waiting > 0, over > 0)
    level, slope = jnp.where(upward, over, under), jnp.where(upward, over_slope, under_slope)

    crosses = (over > problem.noise) | (under < -problem.noise)
    lam = jnp.where(crosses, jnp.where(level * slope < 0, -level / slope, jnp.inf), 0)
    lam = jnp.where(at.waiting != 0, jnp.inf, lam)
    independent = free | (at.diagonal > LEAST_PIVOT * jnp.finfo(lam.dtype).eps)
    return Events(jnp.where(independent, lam, 0), upward, level, slope)


def pass_knot(
    problem: Problem, swept: Array, held: Sweeps, at: Segment, slot: Array
) -> tuple[tuple[Sweeps, Segment], Stretch]:
    """Move to the next segment, and return the one just left. At the path's end, or when worn, stay."""
    tie = TIE * jnp.finfo(swept.dtype).eps
    columns, free = jnp.arange(len(swept)), jnp.abs(at.piece) == 1
    events = next_events(problem, at)
    urgency = jnp.minimum(events.lam, at.lam) * (1 - tie * columns.astype(swept.dtype) / 4)
    j = jnp.argmax(jnp.where((at.waiting != 0) & (events.lam == jnp.inf), jnp.inf, urgency))
    lam = events.lam[j]
    unfinished = (lam * (1 - tie) > problem.end_lam) & (at.n_iter < problem.max_iter)
    moving = unfinished & ~worn(at)

    pinned = pinned_coef(problem, at.piece)
    stretch = Stretch(
        end=jnp.where(worn(at), jnp.inf, jnp.where(unfinished, lam * (1 - tie), 0)),
        level=jnp.where(free, at.level, pinned),
        slope=jnp.where(free, at.slope, 0),
        n_iter=at.n_iter,
    )

    here = (columns == j) & moving
    side = jnp.where(free, -1, 1).astype(swept.dtype)
    weight = jnp.where(moving, 1 / at.diagonal[j], 0)
    row = swept[j] - dot(held.weights * held.rows[:, j], held.rows)
    row = jnp.where(here, at.diagonal - side, row)  # makes the rank-one update rescale row j too
    level, slope = (jnp.where(moving, weight * line[j], 0) for line in (events.level, events.slope))
    after = Segment(
        lam=jnp.where(moving, jnp.minimum(lam, at.lam), at.lam),
        piece=jnp.where(here, at.piece + jnp.where(events.upward, 1, -1), at.piece),
        level=jnp.where(here, pinned + side * level, at.level - row * level),
        slope=jnp.where(
            here, jnp.where(free, at.piece * problem.l1, 0) + side * slope, at.slope - row * slope
        ),
        diagonal=jnp.where(here, -weight, at.diagonal - weight * row**2),
        waiting=jnp.where(here | (lam < jnp.inf), 0, at.waiting),
        wear=at.wear - jnp.where(moving, jnp.minimum(at.diagonal[j], 0), 0),
        n_iter=at.n_iter + (moving & (at.waiting[j] == 0)),
    )
    return (Sweeps(held.rows.at[slot].set(row), held.weights.at[slot].set(weight)), after), stretch


def follow[Log](
    problem: Problem, lam: Array, piece: Array, record: Callable[..., tuple[Log, ArrayLike]], log: Log
) -> Log:
    """Go down from `lam` a run of knots at a time, folding `record(log, stretches, reached)` over the runs.

    `reached` is the λ down to which earlier runs hold. `record` also says whether it has seen enough.
    """
    p, dtype = len(piece), piece.dtype
    run = min(p + p // 2, 16 if p <= 128 else 32 if p <= 512 else 64)

    def pass_knots(loop: tuple[Array, Segment, Log, Array]) -> tuple[Array, Segment, Log, Array]:
        reached, at, log, swept = loop
        nothing = Sweeps(jnp.zeros((run, p), dtype), jnp.zeros(run, dtype))
        (held, at), stretches = lax.scan(
            lambda state, slot: pass_knot(problem, swept, *state, slot), (nothing, at), jnp.arange(run)
        )
        stretches = stretches._replace(end=lax.cummin(stretches.end))
        # Left to fold the transposition into the product, XLA picks a routine of half the speed on a CPU.
        swept -= dot(lax.optimization_barrier(held.rows.T * held.weights), held.rows)
        log, enough = record(log, stretches, reached)
        return jnp.where(enough, 0, jnp.minimum(reached, stretches.end[-1])), at, log, swept

    def unfinished(loop: tuple[Any, ...]) -> Array:
        return loop[0] > problem.end_lam

    def until_worn(loop: tuple[Array, Array, Array, Array, Log]) -> tuple[Array, Array, Array, Array, Log]:
        fresh = loop[0], afresh(problem, *loop[1:4]), loop[4], problem.gram
        reached, at, log, _ = lax.while_loop(
            lambda loop: unfinished(loop) & ~worn(loop[1]), pass_knots, fresh
        )
        return reached, at.lam, at.piece, at.n_iter, log

    first = jnp.array(jnp.inf, dtype), lam, piece, jnp.int32(0), log
    return lax.while_loop(unfinished, until_worn, first)[-1]


def most_knots(p: int) -> int:
    """Any more, and rounding has made the path cycle."""
    return 200 + 30 * p


def on_unit_columns(
    fit: Gram, penalty: ElasticNet, end_lam: Array, max_iter: ArrayLike
) -> tuple[Problem, Array]:
    """The scaled problem, with the ridge term at `end_lam` in its matrix, and the columns' lengths."""
    eps, p = jnp.finfo(fit.xy.dtype).eps, len(fit.xy)
    squares = jnp.diag(fit.xx) + end_lam * penalty.l2
    length = jnp.sqrt(jnp.where(squares > 0, squares, 1))
    # An unpenalised column gets a weight far below rounding level, so it enters first, like any other.
    l1 = penalty.l1 / length
    problem = Problem(
        gram=jnp.where(jnp.eye(p, dtype=bool), jnp.sign(squares), fit.xx / jnp.outer(length, length)),
        level=fit.xy / length,
        slope=fit.zeros(),
        l1=jnp.where(l1 > 0, l1, eps**2 * jnp.min(jnp.where(l1 > 0, l1, 1), initial=1)),
        lower=penalty.lower * length,
        upper=penalty.upper * length,
        noise=NOISE * eps * jnp.max(jnp.abs(fit.xy / length)),
        end_lam=end_lam,
        max_iter=jnp.minimum(max_iter, most_knots(p)),
    )
    return problem, length


def warm_start(problem: Problem, start: Array, start_lam: Array) -> tuple[Problem, Array, Array]:
    """Make `start` the solution at `start_lam`, by a change to X'y that fades out by the path's end.

    Gives the changed problem, and the λ and the pieces from which to `follow` it.
    """
    there = ElasticNet(start_lam * problem.l1, 0.0, problem.lower, problem.upper)
    off = there.violation(start, problem.level - dot(start, problem.gram))
    warm = (problem.end_lam < start_lam) & (start_lam < jnp.inf)
    slope = jnp.where(warm, off / (problem.end_lam - start_lam), 0)
    piece = jnp.sign(start) * (1 + ((start >= problem.upper) | (start <= problem.lower)).astype(start.dtype))
    return problem._replace(level=problem.level - problem.end_lam * slope, slope=slope), start_lam, piece


def check_least_squares(fit: Gram, penalty: ElasticNet, start: Array | None) -> Array:
    if not (isinstance(fit, Gram) and isinstance(penalty, ElasticNet)):
        raise TypeError(
            f"The homotopy needs a Gram and an ElasticNet, not {type(fit).__name__} and "
            f"{type(penalty).__name__}. Use Gram.of(X, y), or else newton."
        )
    check_axes(
        "Gram's xy", fit.xy, (1,), "Give a value for each column. For several responses, use jax.vmap."
    )
    return check_problem(fit, penalty, start)


@jax.jit
def homotopy(
    fit: Gram,
    penalty: ElasticNet,
    lambdas: Array,
    start: Array | None = None,
    start_lam: ArrayLike = jnp.inf,
    *,
    tol: ArrayLike = 1e-6,
    max_iter: ArrayLike = 10_000,
) -> Solution:
    """Minimise `fit + λ * penalty` exactly, for each λ of `lambdas`; the result has a row for each.

    The path begins at zero, or at `start`, the solution at `start_lam > max(lambdas)`. For a single
    λ, any `start` within the bounds will do, and a near one saves knots. `max_iter` limits the knots.
    `tol` only judges the result.

    A ridge term bends the path. With `l2 > 0`, pass one λ, and vmap over the others.

    >>> fit = Gram(xx=jnp.eye(2), xy=jnp.array([3.0, 0.5]), yy=jnp.array(10.0))
    >>> homotopy(fit, ElasticNet(), jnp.array([4.0, 1.0, 0.25])).coef.tolist()
    [[0.0, 0.0], [2.0, 0.0], [2.75, 0.25]]
    """
    start = check_least_squares(fit, penalty, start)
    lambdas = check_lambdas(lambdas, start)
    check_numbers(start_lam=start_lam, tol=tol, max_iter=max_iter)
    found = exact_path(fit, penalty, lambdas, start, start_lam, tol=tol, max_iter=max_iter)
    return confirm_path(fit, penalty, lambdas, found, tol)


def exact_path(
    fit: Gram,
    penalty: ElasticNet,
    lambdas: Array,
    start: Array,
    start_lam: ArrayLike,
    *,
    tol: ArrayLike,
    max_iter: ArrayLike,
) -> Solution:
    """`homotopy`, with provisional certificates."""
    zeros = fit.zeros()
    lambdas, start_lam = lambdas.astype(zeros.dtype), jnp.asarray(start_lam, zeros.dtype)
    problem, length = on_unit_columns(fit, penalty, jnp.maximum(jnp.min(lambdas), 0), max_iter)
    if len(lambdas) == 1:  # leave room for the start's error to fade
        least = jnp.finfo(zeros.dtype).eps
        start_lam = jnp.maximum(start_lam, jnp.where(lambdas[0] > 0, 1.1 * lambdas[0], least))

    def read_off(log: tuple[Array, Array], stretches: Stretch, reached: Array) -> tuple[Any, bool]:
        k = jnp.minimum(jnp.sum(stretches.end > lambdas[:, None], axis=1), len(stretches.end) - 1)
        line, new = stretches.level[k] + lambdas[:, None] * stretches.slope[k], lambdas < reached
        return (jnp.where(new[:, None], line, log[0]), jnp.where(new, stretches.n_iter[k], log[1])), False

    blank = jnp.zeros((len(lambdas), len(zeros)), zeros.dtype), jnp.zeros(len(lambdas), jnp.int32)
    scaled, n_iter = follow(*warm_start(problem, start * length, start_lam), read_off, blank)
    return Solution(*certified(fit, penalty, lambdas, scaled, length, tol), n_iter)


def path_to_bounds(
    fit: Gram,
    penalty: ElasticNet,
    bounds: Array,
    start: Array,
    start_lam: Array,
    *,
    tol: Array,
    max_iter: Array,
) -> AtBounds:
    """The lasso's path, until `penalty.value` has reached each of `bounds`. It may end at λ = 0 before."""
    problem, length = on_unit_columns(fit, penalty, jnp.zeros_like(start_lam), max_iter)
    tie = TIE * jnp.finfo(start.dtype).eps

    def read_off(log: tuple[Array, Array, Array], stretches: Stretch, reached: Array) -> tuple[Any, Array]:
        end, level, slope, n_iter = stretches
        above = jnp.minimum(jnp.append(reached, end[:-1]), reached)
        top = jnp.minimum(above, start_lam)
        # No coefficient changes its sign within a stretch, so the norm is a line too.
        middle = jnp.where(top < jnp.inf, (top + end) / 2, end)
        weight = problem.l1 * jnp.sign(level + middle[:, None] * slope)
        norm, rate = jnp.sum(weight * level, axis=1), jnp.sum(weight * slope, axis=1)
        meets = (end < above) & ((norm + end * rate >= bounds[:, None]) | (end == 0))

        k = jnp.argmax(meets, axis=1)
        binds = (rate[k] < 0) & (bounds * (1 + tie) < norm[k])
        lam = jnp.where(binds, jnp.clip((bounds - norm[k]) / rate[k], end[k], top[k]), end[k])
        new = jnp.isnan(log[0]) & meets.any(axis=1)
        found = lam, level[k] + lam[:, None] * slope[k], n_iter[k]
        kept = tuple(jnp.where(new, field.T, old.T).T for field, old in zip(found, log, strict=True))
        return kept, ~jnp.isnan(kept[0]).any()

    blank = bounds * jnp.nan, jnp.outer(bounds, fit.zeros()), jnp.zeros(len(bounds), jnp.int32)
    lambdas, scaled, n_iter = follow(*warm_start(problem, start * length, start_lam), read_off, blank)
    return AtBounds(*certified(fit, penalty, lambdas, scaled, length, tol), lambdas, n_iter)


def certified(
    fit: Gram, penalty: ElasticNet, lambdas: Array, scaled: Array, length: Array, tol: ArrayLike
) -> tuple[Array, Array, Array]:
    """The coefficients of the fit's own columns, their gaps, and whether those are small enough."""
    coef = jnp.where(scaled <= penalty.lower * length, penalty.lower, scaled / length)
    coef = jnp.where(scaled >= penalty.upper * length, penalty.upper, coef)
    proof = jax.vmap(lambda lam, b: provisional(fit, penalty.times(lam), b, fit.image(b), tol))(lambdas, coef)
    return coef, proof.gap, proof.converged


@jax.jit
def knots(fit: Gram, penalty: ElasticNet) -> Array:
    """The λ at which the path of a penalty without a ridge term bends: falling, then padded with zeros.

    >>> fit = Gram(xx=jnp.eye(2), xy=jnp.array([3.0, 0.5]), yy=jnp.array(10.0))
    >>> knots(fit, ElasticNet())[:3].round(2).tolist()
    [3.0, 0.5, 0.0]
    """
    zeros = check_least_squares(fit, penalty, None)
    most, none = most_knots(len(zeros)), jnp.zeros((), zeros.dtype)
    problem, _ = on_unit_columns(fit, penalty, none, most)

    def note(log: Array, stretches: Stretch, reached: Array) -> tuple[Array, bool]:
        return log.at[stretches.n_iter].min(jnp.minimum(stretches.end, reached)), False

    found = follow(problem, none + jnp.inf, zeros, note, jnp.full(most + 1, jnp.inf, zeros.dtype))
    return jnp.where(found < jnp.inf, found, 0)
