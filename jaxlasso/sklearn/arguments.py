"""From scikit-learn's arguments to ours."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from jaxlasso.arrays import Floats, refuse_other_sparse_formats
from jaxlasso.inputs.options import MOST
from jaxlasso.sklearn.iterations import Limits
from jaxlasso.slabs import times

# The dtypes that the engine reads as they are. Any other is converted to the first.
DTYPES = [np.dtype(code) for code in "dfe?" + np.typecodes["AllInteger"]]
SHARE = {"min_val": 0.0, "max_val": 1.0}  # the interval of an l1_ratio


def check_data(estimator: Any, X: Any, y: Any, **rules: Any) -> tuple[Any, Any]:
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
    plainly_within = (
        (low < values) & (values < high) if values.dtype.kind == "f" else np.zeros(len(given), bool)
    )
    entries = np.asarray(given, object)  # each keeps its own type
    for i in np.flatnonzero(~plainly_within):
        if np.isnan(float(check_scalar(entries[i], f"{name}[{i}]", Real, **interval))):
            raise ValueError(f"{name}[{i}] is nan, but must be a number.")
    return np.array(given, float)


def result_dtype(X: Any) -> type[np.floating[Any]]:
    """As in scikit-learn, float32 data give float32 attributes."""
    return np.float32 if X.dtype == np.float32 else np.float64


def linear_scores(estimator: Any, X: Any) -> Any:
    """`X @ coef_.T + intercept_`, without expanding a narrow X."""
    check_is_fitted(estimator, "coef_")
    refuse_other_sparse_formats("X", X)
    X, coef = validate_data(estimator, X, accept_sparse="csr", reset=False), estimator.coef_
    return (times(X, coef.T) + estimator.intercept_).astype(np.result_type(X.dtype, coef.dtype), copy=False)


def model_options(
    limits: Limits, *, fit_intercept: bool, positive: bool = False, verbose: int = 0, **unused: Any
) -> dict[str, Any]:
    """The options for an estimator's parameters."""
    return limits.options | {
        "fit_intercept": fit_intercept,
        "standardize": False,
        "bounds": (0, None) if positive else None,
        "progress": bool(verbose),
    }
