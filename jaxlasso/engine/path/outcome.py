"""What became of each fit: the solver that found it, and why it stopped."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxlasso.arrays import Bools, Floats, Ints, Tensor
from jaxlasso.core import Solution
from jaxlasso.engine import plan

SOLVERS = "homotopy", "newton", "conjugate", "fista", "ista", "factorisation"
FACTORISATION = SOLVERS.index("factorisation")


class Status(IntEnum):
    """`docs/model.md` says what to do about each. Files hold the numbers, so those may not change."""

    CONVERGED = 0
    NO_OPTIMUM = 1
    STEP_LIMIT = 2
    ROUNDING_ERROR = 3
    BOUND_NOT_MET = 4
    NOT_CONVERGED = 5  # and no reason was recorded

    @classmethod
    def unrecorded(cls, gap: Floats | float, converged: Bools | bool) -> Ints:
        """What the certificates alone tell."""
        reason = np.where(np.isinf(gap), cls.NO_OPTIMUM, cls.NOT_CONVERGED)
        return np.where(converged, cls.CONVERGED, reason).astype(np.int8)

    @classmethod
    def in_words(cls, codes: Ints) -> NDArray[np.str_]:
        return WORDS[codes]


WORDS = np.array([status.name.lower().replace("_", " ") for status in Status])


class Fits(NamedTuple):
    """The core's `Solution` for B members at L penalties, and each one's solver, by its place in SOLVERS."""

    coef: Tensor  # (B, L, ..., p), on the host or on the device
    gap: Floats  # (B, L), like the rest
    converged: Bools
    n_iter: Ints
    solver: Ints

    @classmethod
    def by(cls, solver: plan.Solver, solution: Solution) -> Fits:
        return cls._make([*solution, np.full(solution.gap.shape, SOLVERS.index(solver.name), np.int8)])

    def status(self, max_iter: int) -> Ints:
        if self.converged.all():
            return np.full(self.gap.shape, Status.CONVERGED, np.int8)
        by_newton = self.solver == SOLVERS.index(plan.NEWTON.name)
        is_spent = self.n_iter >= np.where(by_newton, min(max_iter, plan.NEWTON.budget), max_iter)
        cases = [self.converged, self.gap == np.inf, is_spent]
        reasons = [Status.CONVERGED, Status.NO_OPTIMUM, Status.STEP_LIMIT]
        return np.select(cases, reasons, Status.ROUNDING_ERROR)
