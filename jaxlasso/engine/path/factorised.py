"""Newton's method for one member, on a factorisation of its columns and not on their Gram matrix."""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from jaxlasso.arrays import RESOLUTION, Floats, Ints, Root
from jaxlasso.core import ElasticNet, Loss
from jaxlasso.core.certificate import ROUNDING
from jaxlasso.core.losses import curvature_of
from jaxlasso.core.newton import MOST_STEPS, PATIENCE
from jaxlasso.core.points import DRIFT
from jaxlasso.engine.design.base import take_members
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.design.roots import Rows, Triangle
from jaxlasso.engine.path.active_set import minimise
from jaxlasso.runtime.compilation import bounded_jit

EPS = np.finfo(float).eps
SAFETY, FINEST = 100, 1e-12  # the margin over rounding error, and the least resolution


def resolution_of(problems: Problems, member: int) -> float:
    """The least singular value that is no rounding error of X's values. That grows with their means."""
    distances = np.abs(problems.x_mean[member] / problems.x_length[member])
    far = distances.max(where=~problems.empty[member], initial=1)
    return float(np.clip(SAFETY * EPS * far, FINEST, RESOLUTION))


class LeastSquares(NamedTuple):
    root: Triangle
    resolution: float

    @classmethod
    def of(cls, problems: Problems, member: int, chosen: Ints) -> LeastSquares:
        return cls(Rows.of(problems, member).factorise(chosen), resolution_of(problems, member))

    def value(self, coef: Floats) -> float:
        R, z, unexplained = self.root
        return float(np.sum((z.T - coef.reshape(-1, R.shape[1]) @ R.T) ** 2) + unexplained) / 2

    def model(self, coef: Floats) -> Root:
        """The loss near `coef`, up to a constant."""
        R, z, _ = self.root
        return Root(np.kron(np.eye(z.shape[1]), R).astype(float), z.T.ravel())

    def drift(self, step: Floats) -> float:
        return 0.0


class Likelihood(NamedTuple):
    """The columns are `basis @ R`. In that basis, the Hessian is only as ill-conditioned as the loss."""

    loss: Loss
    basis: Floats  # (n, r): orthonormal under the weights, and zero in rows that have none
    R: Floats
    shape: tuple[int, ...]  # of the coefficients
    resolution: float

    @classmethod
    def of(cls, problems: Problems, member: int, chosen: Ints) -> Likelihood:
        rows, p = Rows.of(problems, member), problems.unit.shape[1]
        Z, root = rows.columns(chosen[chosen < p]), np.sqrt(rows.weights[:, None])
        if problems.model.has_intercept or problems.model.settings.family.is_survival:
            Z -= rows.weights @ Z  # the rounding error of the means
        if chosen[-1] == p:
            Z = np.c_[Z, np.full(len(Z), float(problems.model.has_intercept))]
        length = np.linalg.norm(Z * root, axis=0)
        length[length == 0] = 1
        U, d, Vt = np.linalg.svd(Z * root / length, full_matrices=False)
        kept = d > (resolution := resolution_of(problems, member))
        basis = np.divide(U[:, kept], root, out=np.zeros((len(Z), kept.sum())), where=root > 0)
        loss = take_members(problems.design.loss, slice(member, member + 1))
        loss = jax.tree.map(lambda field: np.asarray(field)[0], loss)
        shape = *problems.design.xy.shape[1:-1], -1
        return cls(loss, basis, d[kept, None] * Vt[kept] * length, shape, resolution)

    def predictor(self, coef: Floats) -> Floats:
        return coef.reshape(self.shape) @ self.R.T @ self.basis.T

    def value(self, coef: Floats) -> float:
        eta = self.predictor(coef)
        return float(_derivatives(self.loss, eta, eta)[0])

    def model(self, coef: Floats) -> Root:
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
        return Root(R, R @ coef + pull.ravel() @ vectors / root)

    def drift(self, step: Floats) -> float:
        """How far a step moves the linear predictor."""
        change = self.predictor(step)
        return float(np.abs(change - change.mean(axis=0) * (change.ndim > 1)).max())


class Answer(NamedTuple):
    coef: Floats
    gain: float  # what another step could gain; inf where there is no optimum
    converged: bool


def newton(fit: LeastSquares | Likelihood, penalty: ElasticNet, starts: list[Floats], tol: float) -> Answer:
    """From the best start. Without an optimum, the gains dwindle but the steps keep their length."""

    def cost(coef: Floats) -> float:
        return float(np.dot(penalty.l1, np.abs(coef)) + np.dot(penalty.l2, coef**2) / 2)

    def objective(coef: Floats) -> float:
        return float(np.nan_to_num(fit.value(coef), nan=np.inf, posinf=np.inf) + cost(coef))

    null = objective(0 * starts[0])
    coef, drifting = min([*starts, np.clip(0, penalty.lower, penalty.upper)], key=objective), 0
    for _ in range(MOST_STEPS):
        (R, z), now = fit.model(coef), objective(coef)
        proposal, reached = minimise(R, z, penalty, coef, fit.resolution)
        move = R @ (proposal - coef)
        gain = max(float((z - R @ coef) @ move - move @ move / 2 + cost(coef) - cost(proposal)), 0)
        if gain <= max(tol * now, ROUNDING * EPS * null):
            if fit.drift(proposal - coef) <= DRIFT:
                return Answer(proposal, gain, reached)
            if (drifting := drifting + 1) == PATIENCE:
                return Answer(coef, np.inf, False)
        trials = (coef + 0.5**k * (proposal - coef) if k else proposal for k in range(50))
        if (better := next((trial for trial in trials if objective(trial) < now), None)) is None:
            break
        coef = better
    return Answer(coef, gain, False)


@bounded_jit
def _derivatives(loss: Loss, eta: Array, change: Array) -> tuple[Array, Array, Array]:
    """The loss, its negative gradient, and its Hessian times `change`."""
    return loss.value(eta), loss.residual(eta), curvature_of(loss, eta)(change)
