"""Ridge at every λ, and least squares at λ = 0, from one singular value decomposition."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import RESOLUTION, Floats
from jaxlasso.engine import Estimates, Problems, square_root


class Smoother(NamedTuple):
    """One standardised problem in r components, of which ridge keeps the share `1 / (1 + λ * softness)`."""

    left: Floats  # (n, r), orthonormal
    right: Floats  # (p, r): the coefficients that give each component
    softness: Floats  # (r,); zero for the directions of unpenalised columns
    scores: Floats  # (r,): the response's components

    @classmethod
    def of(cls, Z: Floats, y: Floats, l2: Floats) -> Smoother:
        free = l2 == 0
        U0, d0, V0 = thin_svd(Z[:, free])
        # The penalised columns, less what the free ones explain, scaled so that their penalties are equal.
        root = np.sqrt(l2[~free])
        scaled = Z[:, ~free] / root
        explained = U0.T @ scaled
        U, d, V = thin_svd(scaled - U0 @ explained if len(d0) else scaled, np.linalg.norm(scaled, axis=0))
        right = np.zeros((len(l2), len(d0) + len(d)))
        right[free] = V0 / d0 @ np.c_[np.eye(len(d0)), -explained @ V / d]
        right[~free, len(d0) :] = V / d / root[:, None]
        left = np.c_[U0, U]
        return cls(left, right, np.r_[0 * d0, d**-2], y @ left)

    def shares(self, lambdas: Floats) -> Floats:
        return 1 / (1 + lambdas[:, None] * self.softness)

    def coef(self, lambdas: Floats) -> Floats:
        return self.shares(lambdas) * self.scores @ self.right.T


def thin_svd(A: Floats, lengths: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """U, d and V without the null directions, which are judged beside the columns' original `lengths`."""
    U, d, Vt = np.linalg.svd(A, full_matrices=False)
    size = np.ones(len(d)) if lengths is None else np.linalg.norm(Vt * lengths, axis=1)
    kept = d > np.maximum(RESOLUTION * size, 4 * np.finfo(float).eps * d[:1])
    return U[:, kept], d[kept], Vt[kept].T


def ridge_weights(problems: Problems) -> Floats:
    """(B, p): the ridge penalty's diagonal on the standardised scale."""
    return np.asarray(problems.penalty(0.0).l2) * ~problems.empty


def ridge_members(problems: Problems, lambdas: Floats) -> Estimates:
    """Every member's ridge at `lambdas`, (L,) or (B, L).

    Where λ = 0 leaves a choice, it is the fit of least penalty.
    """
    own = lambdas + np.zeros((len(problems.unit), 1))
    members = zip(*square_root(problems), ridge_weights(problems), own, strict=True)
    coef = np.array([Smoother.of(R, z, l2).coef(values) for R, z, l2, values in members])
    return problems.in_user_units(np.arange(coef.shape[2]), coef)
