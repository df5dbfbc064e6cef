"""Judge doubtful fits by what a Newton step on the factorised columns could gain, and take such steps.

Where columns that no penalty holds back are nearly dependent, a small gradient proves nothing: the optimum
may lie far along a direction that is almost flat. And the solvers' Gram matrices and Hessians square the
condition number, so at the least penalties they may fail to reach it.
"""

import math

import jax
import numpy as np

from jaxlasso.arrays import Bools, Floats
from jaxlasso.core import ElasticNet, Penalty
from jaxlasso.engine import plan
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.roots import WELL_CURVED, Rows, exceeds
from jaxlasso.engine.path.factorised import Answer, LeastSquares, Likelihood, newton
from jaxlasso.engine.path.outcome import FACTORISATION, Fits
from jaxlasso.engine.path.penalties import strength
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.devices import on_host, running_on

FAINT = 1e-7  # on the standardised scale; the duality gap cannot rely on a smaller penalty
LEAST_OBJECTIVE = 1e-3  # of the null model's: a cautious guess, since `tol` is relative to the objective


def refine(problems: Problems, penalty: Penalty, lambdas: Floats, settings: Settings, found: Fits) -> Fits:
    """`found` at `lambdas` (B, L), with its doubtful fits solved again."""
    is_net, weight = isinstance(penalty, ElasticNet), strength(penalty)
    if found.converged.all() and lambdas.min() * weight[:, : len(problems.origin)].min() >= FAINT:
        return found
    box = penalty if isinstance(penalty, ElasticNet) else problems.free_within(np.ones(weight.shape, bool))
    usable = np.asarray(box.lower < box.upper)
    columns = usable.sum(axis=1).max()
    n, outputs = len(problems.model.y), math.prod(found.coef.shape[2:-1])
    rows_held = min(n, columns) if settings.family.is_least_squares else n
    if min(n, columns) * outputs > plan.LARGEST_ROOT or rows_held * columns * outputs**2 > plan.ROOT_VALUES:
        return found
    doubtful = rest_on_flat_ground(problems, penalty, usable, lambdas, settings.tol, found)
    if settings.insists:
        doubtful |= ~found.converged & np.isfinite(found.gap) & (is_net | (lambdas == 0))
    else:
        doubtful &= found.converged
    if not doubtful.any():
        return found

    found = jax.tree.map(np.array, found)
    kind = LeastSquares if settings.family.is_least_squares else Likelihood
    with running_on("cpu"):
        for b in np.flatnonzero(doubtful.any(axis=1)).tolist():
            chosen = np.flatnonzero(usable[b])
            fit, starts = kind.of(problems, b, chosen), list[Floats]()
            own = ElasticNet._make(np.tile(np.asarray(field)[b, chosen], outputs) for field in box)
            penalised = np.tile(weight[b, chosen] > 0, outputs)
            for i in np.flatnonzero(doubtful[b]):
                lam, coef = lambdas[b, i], found.coef[b, i][..., chosen]
                better: Answer | None
                if is_net or lam == 0:
                    here = own._replace(l1=lam * own.l1, l2=lam * own.l2)
                    better = newton(fit, here, [coef.ravel(), *starts], settings.tol)
                else:
                    better = move_the_unpenalised(fit, penalised, coef.ravel(), settings.tol)
                if better:
                    starts, found.solver[b, i] = [better.coef], FACTORISATION
                    found.gap[b, i], found.converged[b, i] = better.gain, better.converged
                    found.coef[b, i][..., chosen] = better.coef.reshape(coef.shape)
    return found


def move_the_unpenalised(
    fit: LeastSquares | Likelihood, penalised: Bools, coef: Floats, tol: float
) -> Answer | None:
    """For a penalty other than the elastic net. None if they were right; otherwise nothing is proved."""
    lower, upper = np.where(penalised, coef, -np.inf), np.where(penalised, coef, np.inf)
    box = ElasticNet(0 * coef, 0 * coef, lower, upper)  # type: ignore[arg-type]
    moved = newton(fit, box, [coef], tol).coef
    gain = fit.value(coef) - fit.value(moved)
    return Answer(moved, gain, False) if gain > tol * fit.value(0 * coef) else None


def rest_on_flat_ground(
    problems: Problems, penalty: Penalty, usable: Bools, lambdas: Floats, tol: float, found: Fits
) -> Bools:
    """(B, L): the fits whose unpenalised columns curve too little for their gradient to prove anything."""
    p = problems.unit.shape[1]
    usable, weight = usable[:, :p], strength(penalty)[:, :p]
    is_free = usable & (lambdas.min(axis=1, keepdims=True) * weight < FAINT)
    several = is_free.sum(axis=1, keepdims=True) > 1
    if not several.any():
        return np.zeros(lambdas.shape, bool)
    second_least = np.partition(np.where(is_free, weight, np.inf), 1, axis=1)[:, 1:2]
    has_free = several & (lambdas * np.where(several, second_least, 0) < FAINT)
    # The gap bounds each entry of the gradient, and a step gains at most its square over the curvature.
    gradient = found.gap.max(axis=1, where=has_free & found.converged, initial=0)
    needed = np.maximum(is_free.sum(axis=1) * gradient**2 / (tol * LEAST_OBJECTIVE), WELL_CURVED)
    return has_free & ~curve_enough(problems, is_free, needed)[:, None]


def curve_enough(problems: Problems, chosen: Bools, needed: Floats) -> Bools:
    """(B,): whether the Gram matrix of each member's `chosen` columns has no eigenvalue below that."""
    (n, p), size = problems.model.X.shape, int(chosen.sum(axis=1).max())
    if size > n:
        return np.zeros(len(chosen), bool)
    if not on_host():
        size = min(max(1 << (size - 1).bit_length(), plan.LEAST_DEVICE_SET), p)
    columns = np.sort(np.argsort(~chosen, axis=1, kind="stable")[:, :size])
    if problems.model.settings.family.is_least_squares:
        xx = np.asarray(problems.design.gram(columns).xx)
    else:
        members = (Rows.of(problems, b) for b in range(len(chosen)))
        roots = (rows.columns(columns[rows.member]) * np.sqrt(rows.weights[:, None]) for rows in members)
        xx = np.array([root.T @ root for root in roots])
    return exceeds(xx, np.take_along_axis(chosen, columns, 1), needed)
