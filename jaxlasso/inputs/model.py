"""Checked input: the data and options of one model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxlasso import families, frames, penalties
from jaxlasso.arrays import (
    LARGEST,
    Floats,
    Ints,
    as_array,
    as_design,
    as_labels,
    as_offset,
    as_vector,
    check_finite,
    check_not_negative,
    column_names,
    is_sparse,
    number_labels,
)
from jaxlasso.families.base import Weighted
from jaxlasso.inputs.combinations import Grouping, check_combination, check_grouping
from jaxlasso.inputs.options import ModelOptions, Settings
from jaxlasso.runtime.resident import Resident, can_stay
from jaxlasso.runtime.user_code import UserFunction
from jaxlasso.slabs import SLAB, KeptRows, is_large, read, slabs

LARGEST_EXPANSION = 2**29  # values that a frame's sparse encoding may become, where a method needs it dense


@dataclass(frozen=True)
class Model:
    """Everything that the problems of a batch share. Rows of zero weight are already gone."""

    X: Any  # from `as_design`, `KeptRows` of that, or `Resident`; read a dense one through `slabs`
    y: Floats  # as in `Response`; for least squares, less the offset
    offset: Floats  # (n,) or (n, C): what is not in y
    weights: Floats  # the largest is 1
    rows: Ints  # the rows of the caller's X that are left
    n_given: int  # how many it had
    penalty_factor: Floats
    bounds: tuple[Floats, Floats] | None
    names: tuple[str, ...] | None
    has_offset: bool
    settings: Settings
    outputs: tuple[str, ...] | None  # the names of several responses or classes
    classes: NDArray[Any] | None
    groups: Grouping | None
    encoding: frames.Encoding | None  # if X came as a data frame
    one_fit: bool = False  # at one penalty, rather than a path or a study
    is_resident: bool = False  # the caller has X on an accelerator, and it is held as `Resident`

    @property
    def has_intercept(self) -> bool:
        """Cox's baseline hazard takes the intercept's place."""
        return self.settings.fit_intercept and not self.settings.family.is_survival

    @property
    def n_outputs(self) -> int:
        return len(self.outputs) if self.outputs else 1

    @property
    def shares(self) -> Floats:
        """The weights, scaled to sum to one."""
        return self.weights / self.weights.sum()

    @property
    def origin(self) -> Floats:
        """(p,): the point nearest to zero within the bounds."""
        return np.zeros(self.X.shape[1]) if self.bounds is None else np.clip(0, *self.bounds)

    @property
    def penalty_is_norm(self) -> bool:
        """Whether it is least squares with a multiple of the L1 norm t, which then grows as λ falls."""
        settings, factor = self.settings, self.penalty_factor
        is_lasso = settings.piecewise_linear and settings.l1_ratio == 1 and settings.penalty is None
        return is_lasso and factor.min() == factor.max() and not self.origin.any()

    @property
    def unchecked(self) -> bool:
        """Whether missing values in X are left for its sums of squares to reveal, which saves a pass."""
        whole = not is_sparse(self.X) and len(self.rows) == self.n_given
        return whole and self.X.size > SLAB and not self.origin.any()

    def require_least_squares(self, what: str, sparse: bool = False, penalty: bool = False) -> Model:
        """The model for what needs one gaussian response. It may allow a `sparse` X, or another `penalty`."""
        settings = self.settings
        if not settings.family.is_least_squares:
            raise ValueError(
                f"{what} is for least squares, and family is {str(settings.family)!r}. Paths, "
                "cross_validate, the pairs bootstrap and stability_selection take any family."
            )
        if self.outputs:
            raise ValueError(
                f"y has {len(self.outputs)} columns, but {what} takes one response. Fit each y[:, k] in turn."
            )
        if is_sparse(self.X) and not sparse and self.encoding is None:
            raise TypeError(f"X is a sparse matrix, but {what} works on dense columns. Pass X.toarray().")
        if settings.penalty is not None and not penalty:
            raise ValueError(
                f"{what} rests on the lasso's own penalty, not on {settings.penalty}. Leave penalty out."
            )
        if self.unchecked:  # the caller may factorise the rows, and never form a Gram matrix
            check_finite("X", self.in_host_memory().X, self.names)
        return self.expanded(what) if is_sparse(self.X) and not sparse else self.in_host_memory()

    def in_host_memory(self) -> Model:
        """JAX keeps what it has fetched for the next time."""
        return replace(self, X=np.asarray(self.X.array), is_resident=False) if self.is_resident else self

    @property
    def is_compact_frame(self) -> bool:
        """Whether X is a frame's sparse encoding, and small enough to be made dense."""
        n, p = self.X.shape
        return self.encoding is not None and is_sparse(self.X) and n * p <= LARGEST_EXPANSION

    def expanded(self, what: str) -> Model:
        if not self.is_compact_frame:
            n, p = self.X.shape
            raise ValueError(
                f"{what} works on dense columns, and X would have {n} × {p} values, where the limit is "
                f"{LARGEST_EXPANSION:,}. Merge rare levels, or use lasso_path, cross_validate or bootstrap."
            )
        return replace(self, X=self.X.toarray(order="F"))

    def weighted(self, counts: Floats, offset: Floats) -> Weighted:
        """The response as B folds or resamples see it, given their `counts` (B, n)."""
        weights = counts * self.weights
        weights /= weights.sum(axis=1, keepdims=True)
        return Weighted(self.y, offset, counts, weights, self.settings.fit_intercept, self.settings.ties)

    def with_settings(self, **changes: Any) -> Model:
        return replace(self, settings=replace(self.settings, **changes))

    def mean_squared_errors(self, coef: Floats, intercept: Floats) -> Floats:
        """The weighted mean of the squared residuals, for each row of `coef`."""
        used = np.flatnonzero(coef.any(axis=0))
        coef, total = coef[:, used], np.zeros(len(coef))
        for part in slabs(len(self.y), self.X.shape[1] + len(coef)):
            residual = self.y[part] - intercept[:, None] - coef @ read(self.X, part, used).T
            total += residual**2 @ self.weights[part]
        return total / self.weights.sum()


def check_model(
    X: Any, y: Any, options: Mapping[str, Any], declared: type = ModelOptions, one_fit: bool = False
) -> Model:
    """`declared` is the class that lists the options which the caller takes."""
    settings = Settings.of(options, declared)
    check_labels(X, {"y": y} | dict(options))
    is_frame = frames.is_frame(X)
    names = None if is_frame else column_names(X)
    X = X if is_frame or is_sparse(X) or can_stay(X) else as_table(X)
    n = check_shape(X.shape)
    weights, rows = check_weights(options.get("weights"), n)
    encoding = None
    if is_frame:
        X, encoding = frames.encode(X, settings.fit_intercept or settings.family.is_survival, rows)
        options = {**options, **encoding.column_options(options)}
    is_resident = can_stay(X) and len(rows) == n
    X = Resident(X) if is_resident else as_design(X, names, rows)
    p = X.shape[1]
    names = check_names(options.get("feature_names"), p) or names
    y, outputs, classes = settings.family.response(y, X.shape, rows)
    offset = as_offset(options.get("offset"), n, outputs, settings.family.ignores_shifts, rows)[rows]
    if settings.family.is_least_squares and options.get("offset") is not None:
        y, offset = y - offset, 0 * offset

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
    if outputs and isinstance(settings.penalty, penalties.Group):
        settings = replace(settings, grouped=True)
    check_combination(settings, bool(outputs), bounds is not None)
    model = Model(
        X=keep_rows(X, rows),
        y=y,
        offset=offset,
        weights=weights,
        rows=rows,
        n_given=n,
        penalty_factor=factor,
        bounds=bounds,
        names=names,
        has_offset=options.get("offset") is not None,
        settings=with_user_functions(settings, y.shape, p, outputs),
        outputs=outputs,
        classes=classes,
        groups=check_grouping(settings, factor, encoding),
        encoding=encoding,
        one_fit=one_fit,
        is_resident=is_resident,
    )
    if not model.unchecked:
        check_finite("X", model.in_host_memory().X if is_resident else X, names, rows)
    check_not_tiny(model.X, y, names)
    return model


def with_user_functions(
    settings: Settings, response: tuple[int, ...], p: int, outputs: tuple[str, ...] | None
) -> Settings:
    """A user's own loss and penalty as they compute now, since what they read may change between calls."""
    family, penalty = settings.family, settings.penalty
    if isinstance(family, families.Custom):
        loss = UserFunction.of(family.loss, response, response)
        settings = replace(settings, family=replace(family, loss=loss))
    if isinstance(penalty, penalties.Custom):
        lam, coef = (p,), (len(outputs), p) if outputs else (p,)
        value, prox = UserFunction.of(penalty.value, coef, lam), UserFunction.of(penalty.prox, coef, lam, ())
        entry = penalty.entry and UserFunction.of(penalty.entry, lam)
        settings = replace(settings, penalty=replace(penalty, value=value, prox=prox, entry=entry))
    return settings


def keep_rows(X: Any, rows: Ints) -> Any:
    if len(rows) == X.shape[0]:
        return X
    return KeptRows(X, rows) if not is_sparse(X) and is_large(X) else X[rows]


def check_weights(given: Any, n: int) -> tuple[Floats, Ints]:
    """The positive weights, of which the largest is 1, and their rows."""
    if given is None:
        return np.ones(n), np.arange(n)
    weights = as_vector("weights", given, n, broadcast=True)
    check_finite("weights", weights)
    check_not_negative("weights", weights, "row")
    if not weights.any():
        raise ValueError("All weights are zero. Give at least one row a positive weight.")
    weights = weights / weights.max()
    return weights[weights > 0], np.flatnonzero(weights)


def check_labels(X: Any, given: Mapping[str, Any]) -> None:
    """Values are matched by position, so refuse a pandas series that has X's labels in another order."""
    if not hasattr(X, "index") or not hasattr(X, "columns"):
        return
    by_row = [(name, given.get(name), X.index) for name in ("y", "weights", "offset", "clusters", "strata")]
    bounds = given["bounds"] if isinstance(given.get("bounds"), tuple | list) else ()
    by_column = [("penalty_factor", given.get("penalty_factor")), *(("bounds", bound) for bound in bounds)]
    for name, value, labels in by_row + [(*pair, X.columns) for pair in by_column]:
        index = getattr(value, "index", None)
        if index is None or callable(index):
            continue
        if not labels.equals(index) and set(index) == set(labels):
            raise ValueError(f"{name} has the labels of X in another order. Put it in X's order, with .loc.")


def check_groups(model: Model, name: str, given: Any) -> Ints:
    """A label for each row, as numbers from 0 for the model's rows."""
    labels = as_labels(name, given, model.rows)
    if labels.shape != (model.n_given,):
        raise ValueError(
            f"{name} has shape {labels.shape}, but X has {model.n_given} rows. Give each row one label."
        )
    return number_labels(name, labels, model.rows)[1]


def as_table(given: Any) -> Any:
    """An X that is neither a frame nor sparse, as an array of whatever it holds."""
    X = as_array("X", given)
    if X.dtype.names or isinstance(given, Mapping):
        raise TypeError("X has named fields, not rows and columns. Pass pandas.DataFrame(X).")
    if X.ndim == 0 and X.dtype.kind in "OU":
        raise TypeError(
            f"X is a {type(given).__name__}, not a table of values. "
            "Pass an array, a data frame or a SciPy sparse matrix."
        )
    if X.ndim == 1 and hasattr(given, "to_frame"):
        raise ValueError("X is a series, but needs a column per predictor. Pass X.to_frame().")
    return X


def check_shape(shape: tuple[int, ...]) -> int:
    """The number of rows."""
    if len(shape) != 2:
        raise ValueError(
            f"X has shape {shape}, but needs two axes: a row per sample and a column per predictor. "
            "For one predictor, pass X.reshape(-1, 1)."
        )
    if 0 in shape:
        raise ValueError(f"X has {shape[0]} rows and {shape[1]} columns, but needs at least one of each.")
    return shape[0]


def check_names(feature_names: Any, p: int) -> tuple[str, ...] | None:
    if feature_names is None:
        return None
    if np.shape(feature_names) != (p,):
        raise ValueError(
            f"X has {p} columns but feature_names has {np.size(feature_names)}; "
            "pass a list with one name per column."
        )
    return tuple(map(str, feature_names))


def check_not_tiny(X: Any, y: Floats, names: tuple[str, ...] | None) -> None:
    """Refuse columns whose squares would underflow, since they would pass for constant."""
    remedy = f"has no value larger than {1 / LARGEST:g} in size, which is the limit: change its units."
    if 0 < np.abs(y).max() < 1 / LARGEST:
        raise ValueError(f"y {remedy}")
    if is_sparse(X):
        small = np.unique(X.indices[np.abs(X.data) < 1 / LARGEST])
        if len(small) and (abs(X[:, small]).max(axis=0).toarray() < 1 / LARGEST).any():
            raise ValueError(f"X, one of the columns {small[:5].tolist()} {remedy}")
    elif X.dtype.kind == "f" and X.dtype.itemsize == 8:  # no other dtype has such small numbers
        for j in tiny_columns(X):
            raise ValueError(f"X, column {repr(names[j]) if names else j} {remedy}")


def tiny_columns(X: Any) -> Ints:
    """Those that are not zero, but below the limit. Most are cleared by the first few rows."""
    n, start, step = X.shape[0], 0, 1 + 1024 // X.shape[1]
    suspects = np.flatnonzero(np.abs(read(X, slice(0, 1))) < 1 / LARGEST)
    largest = np.zeros(len(suspects))
    while len(suspects) and start < n:
        largest = np.maximum(largest, np.abs(read(X, slice(start, start + step), suspects)).max(axis=0))
        small = largest < 1 / LARGEST
        suspects, largest = suspects[small], largest[small]
        start, step = start + step, min(16 * step, SLAB // (len(suspects) + 1) + 1)
    return suspects[largest > 0]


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
