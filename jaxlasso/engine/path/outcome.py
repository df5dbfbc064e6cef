"""What became of each fit: the solver that found it, and why it stopped."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxlasso.arrays import Bools, Floats, Ints, Tensor
from jaxlasso.core import Solution
from jaxlasso.engine import plan

# Each solver's name, and the most steps that it takes for one λ, whatever `max_iter` allows.
STEP_LIMITS = {
    "homotopy": np.inf,
    "newton": plan.NEWTON.budget,
    "conjugate": np.inf,
    "fista": np.inf,
    "ista": np.inf,
    "factorisation": np.inf,
}
SOLVERS = tuple(STEP_LIMITS)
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
        is_spent = self.n_iter >= np.minimum(list(STEP_LIMITS.values()), max_iter)[self.solver]
        cases = [self.converged, self.gap == np.inf, is_spent]
        reasons = [Status.CONVERGED, Status.NO_OPTIMUM, Status.STEP_LIMIT]
        return np.select(cases, reasons, Status.ROUNDING_ERROR)
