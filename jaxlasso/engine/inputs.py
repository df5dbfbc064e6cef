"""Checked input: the data and options of one model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxlasso.arrays import (
    LARGEST,
    Floats,
    Ints,
    as_floats,
    as_vector,
    check_finite,
    check_not_negative,
    column_names,
    number_labels,
)
from jaxlasso.engine.options import ModelOptions, Settings


@dataclass(frozen=True)
class Model:
    """Everything that the problems of a batch share. Rows of zero weight are already gone."""

    X: Floats
    y: Floats  # less the offset
    weights: Floats  # the largest is 1
    rows: Ints  # the rows of the caller's X that are left
    n_given: int  # how many it had
    penalty_factor: Floats
    bounds: tuple[Floats, Floats] | None
    names: tuple[str, ...] | None
    has_offset: bool
    settings: Settings

    def with_settings(self, **changes: Any) -> "Model":
        return replace(self, settings=replace(self.settings, **changes))

    def mean_squared_errors(self, coef: Floats, intercept: Floats) -> Floats:
        """The weighted mean of the squared residuals, for each row of `coef`."""
        used = np.flatnonzero(coef.any(axis=0))
        residual = self.y - intercept[:, None] - coef[:, used] @ self.X[:, used].T
        return residual**2 @ self.weights / self.weights.sum()


def check_model(X: Any, y: Any, options: Mapping[str, Any], declared: type = ModelOptions) -> Model:
    """`declared` is the class that lists the options which the caller takes."""
    settings = Settings.of(options, declared)
    check_labels(X, {"y": y} | dict(options))
    X, names = check_design(X, options.get("feature_names"))
    n, p = X.shape
    y = check_response(y, X.shape)
    if (offset := options.get("offset")) is not None:
        y = y - row_vector("offset", offset, n)

    weights, rows = np.ones(n), np.arange(n)
    if (given := options.get("weights")) is not None:
        weights = row_vector("weights", given, n)
        check_not_negative("weights", weights, "row")
        if not weights.any():
            raise ValueError("All weights are zero. Give at least one row a positive weight.")
        weights = weights / weights.max()
        if not weights.all():
            rows = np.flatnonzero(weights)
            X, y, weights = X[rows], y[rows], weights[rows]
    check_not_tiny(X, y, names)

    factor = np.ones(p)
    if (given := options.get("penalty_factor")) is not None:
        factor = as_vector("penalty_factor", given, p, "column", broadcast=True)
        for j in np.flatnonzero(~np.isfinite(factor)):
            raise ValueError(
                f"penalty_factor, column {j} is {factor[j]}, but must be finite. "
                "To exclude a column, drop it, or set both of its bounds to 0."
            )
        check_not_negative("penalty_factor", factor, "column")
    bounds = check_bounds(options.get("bounds"), p)
    return Model(X, y, weights, rows, n, factor, bounds, names, offset is not None, settings)


def check_labels(X: Any, given: Mapping[str, Any]) -> None:
    """Values are matched by position, so refuse a pandas series that has X's labels in another order."""
    if not hasattr(X, "index") or not hasattr(X, "columns"):
        return
    by_row = [(name, given.get(name), X.index) for name in ("y", "weights", "offset", "clusters", "strata")]
    bounds = given["bounds"] if isinstance(given.get("bounds"), tuple | list) else ()
    by_column = [("penalty_factor", given.get("penalty_factor")), *(("bounds", bound) for bound in bounds)]
    for name, value, labels in by_row + [(*pair, X.columns) for pair in by_column]:
        index = getattr(value, "index", None)
        if (
            index is not None
            and not callable(index)
            and not labels.equals(index)
            and set(index) == set(labels)
        ):
            raise ValueError(f"{name} has the labels of X in another order. Put it in X's order, with .loc.")


def check_groups(model: Model, name: str, given: Any) -> Ints:
    """A label for each row, as numbers from 0 for the model's rows."""
    labels = np.asarray(given)
    if labels.shape != (model.n_given,):
        raise ValueError(
            f"{name} has shape {labels.shape}, but X has {model.n_given} rows. Give each row one label."
        )
    return np.unique(number_labels(name, labels)[1][model.rows], return_inverse=True)[1]


def check_design(given: Any, feature_names: Any) -> tuple[Floats, tuple[str, ...] | None]:
    names = column_names(given)
    X = as_floats("X", given, names)
    if X.ndim != 2:
        raise ValueError(
            f"X has shape {X.shape}, but needs two axes: a row per sample and a column per predictor. "
            "For one predictor, pass X.reshape(-1, 1)."
        )
    if X.size == 0:
        raise ValueError(f"X has {X.shape[0]} rows and {X.shape[1]} columns, but needs at least one of each.")
    if feature_names is not None:
        if np.shape(feature_names) != X.shape[1:]:
            raise ValueError(
                f"X has {X.shape[1]} columns but feature_names has {np.size(feature_names)}; "
                "pass a list with one name per column."
            )
        names = tuple(map(str, feature_names))
    X = X if X.flags.forc else np.ascontiguousarray(X)
    check_finite("X", X, names)
    return X, names


def check_response(given: Any, shape: tuple[int, ...]) -> Floats:
    y, (n, p) = as_floats("y", given), shape
    if y.ndim == 2 and len(y) == n and y.shape[1] > 1:
        raise ValueError(
            f"y has {y.shape[1]} columns, but a fit takes one response. Fit each y[:, k] in turn."
        )
    if y.ndim == 1 and n != len(y) == p:
        raise ValueError(
            f"X has {n} rows but y has {p} values; it needs one per row. "
            "If your samples are the columns of X, pass X.T."
        )
    y = as_vector("y", y, n)
    check_finite("y", y)
    return y


def row_vector(name: str, value: Any, n: int) -> Floats:
    vector = as_vector(name, value, n, broadcast=True)
    check_finite(name, vector)
    return vector


def check_not_tiny(X: Floats, y: Floats, names: tuple[str, ...] | None) -> None:
    """Refuse columns whose squares would underflow, since they would pass for constant."""
    remedy = f"has no value larger than {1 / LARGEST:g} in size, which is the limit: change its units."
    if 0 < np.abs(y).max() < 1 / LARGEST:
        raise ValueError(f"y {remedy}")
    first = np.abs(X[0])
    if first.min() < 1 / LARGEST:
        sums = np.abs(np.einsum("i,ij", np.sqrt(np.arange(1.0, len(X) + 1)), X))  # a cheap first test
        for j in np.flatnonzero((first < 1 / LARGEST) & (sums > 0) & (sums < len(X) ** 2 / LARGEST)):
            if np.abs(X[:, j]).max() < 1 / LARGEST:
                raise ValueError(f"X, column {repr(names[j]) if names else j} {remedy}")


def fill_none(value: Any, default: float) -> Any:
    if isinstance(value, list | tuple):
        return [fill_none(item, default) for item in value]
    return default if value is None else value


def check_bounds(given: Any, p: int) -> tuple[Floats, Floats] | None:
    if given is None:
        return None
    if not hasattr(given, "__len__") or len(given) != 2:
        raise ValueError(
            "bounds must be a pair (lower, upper), each None, one number or one per column. "
            "For coefficients that are not negative, pass bounds=(0, None)."
        )
    lower, upper = (
        as_vector(f"the {side} bound", fill_none(value, default), p, "column", broadcast=True)
        for side, value, default in zip(("lower", "upper"), given, (-np.inf, np.inf), strict=True)
    )
    for j in np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf)):
        raise ValueError(
            f"bounds, column {j}: no number lies from {lower[j]} to {upper[j]}. "
            "Give (lower, upper) with lower <= upper, and None or inf for no limit."
        )
    return lower, upper
