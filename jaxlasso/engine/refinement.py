"""Judge doubtful fits by what a Newton step on the factorised columns could gain, and take such steps.

Where columns that no penalty holds back are nearly dependent, a small gradient proves nothing: the optimum
may lie far along a direction that is almost flat. And the solvers' Gram matrices and Hessians square the
condition number, so at the least penalties they may fail to reach it.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import ElasticNet, Solution
from jaxlasso.core.certificate import ROUNDING
from jaxlasso.core.losses import curvature_of
from jaxlasso.core.newton import MOST_STEPS, PATIENCE
from jaxlasso.core.points import DRIFT
from jaxlasso.engine.backend import engine_settings, on_host
from jaxlasso.engine.compilation import bounded_jit
from jaxlasso.engine.factors import LARGEST_ROOT, RESOLUTION, WELL_CURVED, exceeds
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import strength
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.rows import Rows, Triangle
from jaxlasso.engine.stepwise import minimise
from jaxlasso.engine.storage import take_members

FAINT = 1e-7  # on the standardised scale; the duality gap cannot rely on a smaller penalty
MOST_VALUES = 2**27  # in the factors
EPS = np.finfo(float).eps


def refine(problems: Problems, penalty: Any, lambdas: Floats, settings: Settings, found: Any) -> Solution:
    """`found` at `lambdas` (B, L), with its doubtful fits solved again."""
    is_net = isinstance(penalty, ElasticNet)
    box: Any = penalty if is_net else problems.free_within(np.ones(strength(penalty).shape, bool))
    usable = box.lower < box.upper
    columns = usable.sum(axis=1).max()
    n, outputs = len(problems.model.y), found.coef[0, 0].size // usable.shape[1]
    rows_held = min(n, columns) if settings.family == "gaussian" else n
    if min(n, columns) * outputs > LARGEST_ROOT or rows_held * columns * outputs**2 > MOST_VALUES:
        return found
    doubtful = rest_on_flat_ground(problems, penalty, usable, lambdas, settings.tol, found)
    # A caller who has chosen first-order steps, or few of them, gets what those give.
    if settings.solver in ("auto", "homotopy") and settings.max_iter >= Settings.max_iter:
        doubtful |= ~found.converged & np.isfinite(found.gap) & (is_net | (lambdas == 0))
    else:
        doubtful &= found.converged
    if not doubtful.any():
        return found

    found = jax.tree.map(np.array, found)
    with engine_settings("cpu"):
        for b in np.flatnonzero(doubtful.any(axis=1)).tolist():
            chosen = np.flatnonzero(usable[b])
            fit = (LeastSquares if settings.family == "gaussian" else Likelihood).of(problems, b, chosen)
            own = box._make(np.tile(field[b, chosen], outputs) for field in box)
            previous = None
            for i in np.flatnonzero(doubtful[b]):
                here = own._replace(l1=lambdas[b, i] * own.l1, l2=lambdas[b, i] * own.l2)
                coef = found.coef[b, i][..., chosen]
                if is_net or lambdas[b, i] == 0:
                    starts = [coef.ravel()] if previous is None else [coef.ravel(), previous]
                    previous, gap, converged = newton(fit, here, starts, settings.tol)
                    found.coef[b, i][..., chosen] = previous.reshape(coef.shape)
                    found.gap[b, i], found.converged[b, i] = gap, converged
                    continue
                # Under any other penalty, only the columns that it spares can move.
                held, before = np.tile(strength(penalty)[b, chosen] > 0, outputs), coef.ravel()
                only_free = own._replace(
                    lower=np.where(held, before, -np.inf), upper=np.where(held, before, np.inf)
                )
                after = newton(fit, only_free, [before], settings.tol)[0]
                if (gain := fit.value(before) - fit.value(after)) > settings.tol * fit.value(0 * before):
                    found.coef[b, i][..., chosen] = after.reshape(coef.shape)
                    found.gap[b, i], found.converged[b, i] = gain, False
    return found


def rest_on_flat_ground(
    problems: Problems, penalty: Any, usable: Bools, lambdas: Floats, tol: float, found: Any
) -> Bools:
    """(B, L): the fits whose unpenalised columns curve too little for their gradient to prove anything."""
    weight = np.where(usable, strength(penalty), np.inf)[:, : problems.unit.shape[1]]
    is_free = lambdas.min(axis=1, keepdims=True) * np.where(np.isinf(weight), 0, weight) < FAINT
    is_free &= np.isfinite(weight)
    if is_free.sum(axis=1).max() < 2:
        return np.zeros(lambdas.shape, bool)
    second_least = np.partition(weight, 1, axis=1)[:, 1:2]
    has_free = np.isfinite(second_least) & (lambdas * np.nan_to_num(second_least, posinf=0) < FAINT)
    # The gap bounds each entry of the gradient, and a step gains at most its square over the curvature.
    gradient = found.gap.max(axis=1, where=has_free & found.converged, initial=0)
    needed = np.maximum(is_free.sum(axis=1) * gradient**2 / (tol * 1e-3), WELL_CURVED)
    return has_free & ~curve_enough(problems, is_free, needed)[:, None]


def curve_enough(problems: Problems, chosen: Bools, needed: Floats) -> Bools:
    """(B,): whether the Gram matrix of each member's `chosen` columns has no eigenvalue below that."""
    (n, p), size = problems.model.X.shape, int(chosen.sum(axis=1).max())
    if size > n:
        return np.zeros(len(chosen), bool)
    if not on_host():  # each size would need a program
        size = min(max(1 << (size - 1).bit_length(), 32), p)
    columns = np.sort(np.argsort(~chosen, axis=1, kind="stable")[:, :size])
    if problems.model.settings.family == "gaussian":
        xx = np.asarray(problems.storage.restrict(columns, gram=True).xx)
    else:
        members = (Rows.of(problems, b) for b in range(len(chosen)))
        roots = (rows.columns(columns[rows.member]) * np.sqrt(rows.weights[:, None]) for rows in members)
        xx = np.array([root.T @ root for root in roots])
    return exceeds(xx, np.take_along_axis(chosen, columns, 1), needed)


class Model(NamedTuple):
    """A loss near some coefficients: up to a constant, `||z - R @ coef||² / 2`."""

    R: Floats
    z: Floats


class LeastSquares(NamedTuple):
    root: Triangle

    @classmethod
    def of(cls, problems: Problems, member: int, chosen: Ints) -> "LeastSquares":
        return cls(Rows.of(problems, member).factorise(chosen))

    def value(self, coef: Floats) -> float:
        R, z, unexplained = self.root
        return float(np.sum((z.T - coef.reshape(-1, R.shape[1]) @ R.T) ** 2) + unexplained) / 2

    def model(self, coef: Floats) -> Model:
        R, z, _ = self.root
        return Model(np.kron(np.eye(z.shape[1]), R).astype(float), z.T.ravel())

    def drift(self, step: Floats) -> float:
        return 0.0


class Likelihood(NamedTuple):
    """The columns are `basis @ R`. In that basis, the Hessian is only as ill-conditioned as the loss."""

    loss: Any
    basis: Floats  # (n, r): orthonormal under the weights, and zero in rows that have none
    R: Floats
    shape: tuple[int, ...]  # of the coefficients

    @classmethod
    def of(cls, problems: Problems, member: int, chosen: Ints) -> "Likelihood":
        rows, p = Rows.of(problems, member), problems.unit.shape[1]
        Z, root = rows.columns(chosen[chosen < p]), np.sqrt(rows.weights[:, None])
        if problems.model.has_intercept or problems.model.settings.family == "cox":
            Z -= rows.weights @ Z  # the rounding error of the means
        if chosen[-1] == p:
            Z = np.c_[Z, np.full(len(Z), float(problems.model.has_intercept))]
        length = np.linalg.norm(Z * root, axis=0)
        length[length == 0] = 1
        U, d, Vt = np.linalg.svd(Z * root / length, full_matrices=False)
        kept = d > RESOLUTION
        basis = np.divide(U[:, kept], root, out=np.zeros((len(Z), kept.sum())), where=root > 0)
        loss = take_members(problems.storage.loss, slice(member, member + 1))
        loss = jax.tree.map(lambda field: np.asarray(field)[0], loss)
        return cls(loss, basis, d[kept, None] * Vt[kept] * length, (*problems.storage.xy.shape[1:-1], -1))

    def predictor(self, coef: Floats) -> Floats:
        return coef.reshape(self.shape) @ self.R.T @ self.basis.T

    def value(self, coef: Floats) -> float:
        eta = self.predictor(coef)
        return float(_derivatives(self.loss, eta, eta)[0])

    def model(self, coef: Floats) -> Model:
        eta = self.predictor(coef)
        outputs = np.eye(eta.size // len(self.basis))
        changes = (
            np.outer(output, column).reshape(eta.shape) for output in outputs for column in self.basis.T
        )
        hessian = [np.asarray(_derivatives(self.loss, eta, change)[2]) @ self.basis for change in changes]
        pull = np.asarray(_derivatives(self.loss, eta, eta)[1]) @ self.basis
        values, vectors = np.linalg.eigh(np.reshape(hessian, (pull.size, pull.size)))
        # Some curvature is added, since a loss such as Huber's may have none.
        root = np.sqrt(np.maximum(values, 0) + 1e-12 * max(values[-1], 1e-12))
        R = root[:, None] * vectors.T @ np.kron(outputs, self.R)
        return Model(R, R @ coef + pull.ravel() @ vectors / root)

    def drift(self, step: Floats) -> float:
        """How far a step moves the linear predictor."""
        change = self.predictor(step)
        return float(np.abs(change - change.mean(axis=0) * (change.ndim > 1)).max())


def newton(fit: Any, penalty: Any, starts: list[Floats], tol: float) -> tuple[Floats, float, bool]:
    """The coefficients, what another step could gain, and whether that is little enough.

    The gain is inf where there is no optimum: it then dwindles, but the steps keep their length.
    """

    def cost(coef: Floats) -> float:
        return float(penalty.l1 @ np.abs(coef) + penalty.l2 @ coef**2 / 2)

    def objective(coef: Floats) -> float:
        return float(np.nan_to_num(fit.value(coef), nan=np.inf, posinf=np.inf) + cost(coef))

    null = objective(0 * starts[0])
    coef, drifting = min([*starts, np.clip(0, penalty.lower, penalty.upper)], key=objective), 0
    for _ in range(MOST_STEPS):
        (R, z), now = fit.model(coef), objective(coef)
        proposal, reached = minimise(R, z, penalty, coef)
        move = R @ (proposal - coef)
        gain = max(float((z - R @ coef) @ move - move @ move / 2 + cost(coef) - cost(proposal)), 0)
        if gain <= max(tol * now, ROUNDING * EPS * null):
            if fit.drift(proposal - coef) <= DRIFT:
                return proposal, gain, reached
            if (drifting := drifting + 1) == PATIENCE:
                return coef, np.inf, False
        trials = (coef + 0.5**k * (proposal - coef) if k else proposal for k in range(50))
        if (better := next((trial for trial in trials if objective(trial) < now), None)) is None:
            break
        coef = better
    return coef, gain, False


@bounded_jit
def _derivatives(loss: Any, eta: Array, change: Array) -> tuple[Array, Array, Array]:
    """The loss, its negative gradient, and its Hessian times `change`."""
    return loss.value(eta), loss.residual(eta), curvature_of(loss, eta)(change)
