"""How a result speaks of its certificates."""

import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.engine import Status
from jaxlasso.inputs.options import Settings
from jaxlasso.penalties import Relaxed
from jaxlasso.results.table import count

_quiet = ContextVar("quiet", default=False)


class Certified(Protocol):
    """One or more fits."""

    @property
    def gap(self) -> Floats | float: ...

    @property
    def converged(self) -> Bools | bool: ...


class WithMembers:
    """A result with fits on many folds or resamples."""

    gap: Floats
    converged: Bools
    status_codes: Ints | None  # of `Status`; None in a file of version 0.3.0

    @property
    def status(self) -> NDArray[np.str_]:
        """For each fit, "converged", or why it stopped."""
        codes = self.status_codes
        return Status.in_words(Status.unrecorded(self.gap, self.converged) if codes is None else codes)

    def _reasons(self) -> list[str]:
        return [] if self.converged.all() else reason_notes(self.status)


class ConvergenceWarning(UserWarning):
    """Some fits are not certified to the tolerance. Their `converged` is false."""


@contextmanager
def without_convergence_warnings() -> Iterator[None]:
    """For a caller that warns in its own terms. Unlike a filter, this leaves other threads alone."""
    with _quiet.set(True):
        yield


def certificates(results: Collection[Certified]) -> tuple[Floats, Bools]:
    """The gap of every fit in `results`, and whether it converged."""
    gap = np.concatenate([[], *(np.ravel(result.gap) for result in results)])
    return gap, np.concatenate([[], *(np.ravel(result.converged) for result in results)]) > 0


def describe_convergence(gap: ArrayLike, converged: ArrayLike) -> str:
    gaps, missed = np.asarray(gap, float), ~np.asarray(converged)
    if missed.any():
        which = f"{missed.sum()} of {missed.size} fits" if missed.size > 1 else "the fit"
        return f"{which} did not converge (worst gap {gaps[missed].max():.2g})"
    if missed.size == 1:
        return f"converged (gap {gaps.max():.2g})"
    return f"all {missed.size} fits converged (worst gap {gaps.max():.2g})"


def reason_notes(status: ArrayLike) -> list[str]:
    reasons = Counter(word for word in np.ravel(status).tolist() if word != "converged")
    return [f"{count(times, 'fit')} stopped: {reason}." for reason, times in reasons.items()]


def warn_unless_converged(settings: Settings, *results: Certified, more_missed: int = 0) -> None:
    """Warn once for all `results`, at the line that called the public function, past `takes_threads`.

    `more_missed` counts fits whose certificates were not kept.
    """
    if _quiet.get() or (not more_missed and all(np.all(result.converged) for result in results)):
        return
    gap, converged = certificates(results)
    misses = [] if converged.all() else [describe_convergence(gap, converged)]
    misses += [f"{more_missed} fits on folds or resamples did not converge"] * (more_missed > 0)
    remedy = "Raise max_iter or tol, or leave out the smallest penalties"
    if not settings.chooses_solver:
        remedy = 'Use solver="auto", or raise max_iter'
    if np.isinf(gap).any():
        remedy = (
            "An infinite gap means that no optimum exists: coefficients that the penalty does not hold back "
            "separate the outcomes. Use larger penalties, or mix in a ridge term with l1_ratio"
        )
        if isinstance(settings.penalty, Relaxed):
            remedy += "; but the relaxed lasso's refit has no penalty at all, so use the plain lasso"
    warnings.warn(
        f"jaxlasso: {'; '.join(misses)}. The gap is in the objective's units, and must be at most "
        f"{settings.tol:g} of the objective. {remedy}. "
        "`converged` says which fits missed, and `status` why.",
        ConvergenceWarning,
        stacklevel=4,
    )
