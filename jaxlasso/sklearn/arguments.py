"""From scikit-learn's arguments to ours, and back to its `n_iter_` and `ConvergenceWarning`."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator
from sklearn.utils import check_scalar
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from jaxlasso.arrays import Floats, refuse_other_sparse_formats
from jaxlasso.inputs.options import MOST, Settings
from jaxlasso.results import convergence
from jaxlasso.slabs import times

# Up to this, `max_iter` asks to stop early. A larger one is meant to be enough for coordinate descent, whose
# iterations each move all coefficients, and may be far too few for a homotopy, whose steps add one column.
FEW_ITERATIONS = 10
LEAST_TOL = 1e-14  # scikit-learn allows 0; below this, the certificate's floor at rounding error decides
MOST_TOL = 0.5  # it also allows 1 and more, which the engine does not

# The dtypes that the engine reads as they are. Any other is converted to the first.
DTYPES = [np.dtype(code) for code in "dfe?" + np.typecodes["AllInteger"]]
SHARE = {"min_val": 0.0, "max_val": 1.0}  # the interval of an l1_ratio


class ConvergenceWarning(convergence.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's warning catches this one."""


class Limits(NamedTuple):
    """When to stop, as the caller put it."""

    tol: float
    max_iter: int
    earlier: int = 0  # the iterations of earlier fits; a warm start takes them again, and then its own

    @classmethod
    def of(cls, estimator: BaseEstimator) -> Limits:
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

    def warn_unless_converged(self, *results: convergence.Certified) -> None:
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


def check_data(estimator: BaseEstimator, X: Any, y: Any, **rules: Any) -> tuple[Any, Any]:
    """Check the parameters and the data, and note the columns. The engine looks for missing values in X."""
    estimator._validate_params()
    refuse_other_sparse_formats("X", X)
    return validate_data(estimator, X, y, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=False, **rules)


def check_sample_weight(given: Any, X: Any) -> Floats:
    return _check_sample_weight(given, X, dtype=np.float64, ensure_non_negative=True)


def check_grid_size(name: str, size: int) -> None:
    if size > MOST["n_lambdas"]:
        raise ValueError(
            f"{name} asks for {size:,} values, but the limit is {MOST['n_lambdas']:,}. Ask for fewer."
        )


def check_numbers(name: str, given: Any, **interval: Any) -> Floats:
    """A list of at least one number, each within the `interval` of scikit-learn's `check_scalar`."""
    if np.ndim(given) != 1 or not len(given):
        raise ValueError(f"{name} has shape {np.shape(given)}. Give a flat list of at least one number.")
    check_grid_size(name, len(given))
    values, low, high = np.asarray(given), interval.get("min_val", -np.inf), interval.get("max_val", np.inf)
    is_float = values.dtype.kind == "f"
    plainly_within = (low < values) & (values < high) if is_float else np.zeros(len(given), bool)
    entries = np.asarray(given, object)  # each keeps its own type
    for i in np.flatnonzero(~plainly_within):
        if np.isnan(float(check_scalar(entries[i], f"{name}[{i}]", Real, **interval))):
            raise ValueError(f"{name}[{i}] is nan, but must be a number.")
    return np.array(given, float)


def result_dtype(X: Any) -> type[np.floating[Any]]:
    """As in scikit-learn, float32 data give float32 attributes."""
    return np.float32 if X.dtype == np.float32 else np.float64


def linear_scores(estimator: BaseEstimator, X: Any) -> Any:
    """`X @ coef_.T + intercept_`, without expanding a narrow X."""
    check_is_fitted(estimator, "coef_")
    refuse_other_sparse_formats("X", X)
    X, coef = validate_data(estimator, X, accept_sparse="csr", reset=False), estimator.coef_
    return (times(X, coef.T) + estimator.intercept_).astype(np.result_type(X.dtype, coef.dtype), copy=False)


def model_options(limits: Limits, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The options for an estimator's parameters."""
    return limits.options | {
        "fit_intercept": parameters.get("fit_intercept", False),
        "standardize": False,
        "bounds": (0, None) if parameters.get("positive") else None,
        "progress": bool(parameters.get("verbose")),
        "threads": parameters.get("threads"),
    }
