"""scikit-learn's `tol`, `max_iter`, `n_iter_` and `ConvergenceWarning`, for our solvers."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import exceptions

from jaxlasso.inputs.options import Settings
from jaxlasso.results import convergence

# Up to this, `max_iter` asks to stop early. A larger one is meant to be enough for coordinate descent, whose
# iterations each move all coefficients, and may be far too few for a homotopy, whose steps add one column.
FEW_ITERATIONS = 10
LEAST_TOL = 1e-14  # scikit-learn allows 0; below this, the certificate's floor at rounding error decides
MOST_TOL = 0.5  # it also allows 1 and more, which the engine does not


class ConvergenceWarning(convergence.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's warning catches this one."""


class Limits(NamedTuple):
    """When to stop, as the caller put it."""

    tol: float
    max_iter: int
    earlier: int = 0  # the iterations of earlier fits; a warm start takes them again, and then its own

    @classmethod
    def of(cls, estimator: Any) -> Limits:
        earlier = getattr(estimator, "_iterations", 0) if getattr(estimator, "warm_start", False) else 0
        max_iter = Settings.max_iter if estimator.max_iter is None else max(estimator.max_iter, 1)
        return cls(estimator.tol, max_iter, earlier)

    @property
    def iterations(self) -> int:
        return self.earlier + self.max_iter

    @property
    def stop_early(self) -> bool:
        return self.iterations <= FEW_ITERATIONS

    @property
    def options(self) -> dict[str, Any]:
        """Unless they stop early, the limits can only ask for more than the engine's defaults."""
        tol = min(max(float(self.tol), LEAST_TOL), MOST_TOL if self.stop_early else Settings.tol)
        max_iter = self.iterations if self.stop_early else max(self.max_iter, Settings.max_iter)
        return {"tol": tol, "max_iter": max_iter}

    def n_iter(self, steps: ArrayLike, converged: ArrayLike) -> Any:
        """The steps, held below `max_iter`: callers take `n_iter_ == max_iter` for a fit that was stopped."""
        return np.where(converged, np.clip(steps, 1, max(self.max_iter - 1, 1)), self.max_iter)

    def warn_unless_converged(self, *results: Any) -> None:
        """Warn once, at the line that called this method's caller."""
        gap, converged = convergence.certificates(results)
        if converged.all():
            return
        # Filters that go by the message look for scikit-learn's first words.
        message = "Objective did not converge."
        if self.stop_early:
            message += f" You might want to increase the number of iterations: max_iter is {self.max_iter}."
        else:
            message += " Scale the columns, or use a stronger penalty."
        verdict = convergence.describe_convergence(gap, converged)
        warnings.warn(f"{message} In jaxlasso, {verdict}.", ConvergenceWarning, stacklevel=3)
