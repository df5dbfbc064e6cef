"""From scikit-learn's arguments to ours."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxlasso.arrays import as_floats
from jaxlasso.engine.options import Settings
from jaxlasso.slabs import times

LEAST_TOL = 1e-14  # scikit-learn allows 0; below this, the certificate's floor at rounding error decides
# The dtypes that the engine reads as they are. Any other is converted to the first.
DTYPES = [np.dtype(code) for code in "dfe?" + np.typecodes["AllInteger"]]


def check_data(estimator: Any, X: Any, y: Any, **rules: Any) -> tuple[Any, Any]:
    """Check the parameters and the data, and note the columns. The engine looks for missing values in X."""
    estimator._validate_params()
    return validate_data(estimator, X, y, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=False, **rules)


def result_dtype(X: Any) -> type[np.floating[Any]]:
    """As in scikit-learn, float32 data give float32 attributes."""
    return np.float32 if X.dtype == np.float32 else np.float64


def linear_scores(estimator: Any, X: Any) -> Any:
    """`X @ coef_.T + intercept_`, without expanding a narrow X."""
    check_is_fitted(estimator, "coef_")
    X, coef = validate_data(estimator, X, accept_sparse="csr", reset=False), estimator.coef_
    return (times(X, coef.T) + estimator.intercept_).astype(np.result_type(X.dtype, coef.dtype), copy=False)


def model_options(
    *,
    tol: float,
    max_iter: int | None,
    fit_intercept: bool,
    positive: bool = False,
    verbose: int = 0,
    **unused: Any,
) -> dict[str, Any]:
    """The options for an estimator's parameters. `tol` and `max_iter` can only ask for more than ours."""
    return {
        "tol": float(np.clip(tol, LEAST_TOL, Settings.tol)),
        "max_iter": max(max_iter or 0, Settings.max_iter),
        "fit_intercept": fit_intercept,
        "standardize": False,
        "bounds": (0, None) if positive else None,
        "progress": bool(verbose),
    }


def grid_options(alphas: Any, eps: float, n_alphas: Any) -> dict[str, Any]:
    """A falling list of penalties, or the size of the automatic one.

    Where they are unset, `alphas` and `n_alphas` are None or a word, depending on scikit-learn's version.
    """
    if np.ndim(alphas):
        return {"lambdas": np.sort(as_floats("alphas", alphas))[::-1]}
    size = next((size for size in (alphas, n_alphas) if not isinstance(size, str | None)), 100)
    if not isinstance(size, Integral):
        raise ValueError(f"alphas is {size!r}. Give a list of penalties, or their number as an integer.")
    return {"n_lambdas": size, "lambda_min_ratio": eps}
