"""Confidence intervals and p-values from the debiased lasso."""

from collections.abc import Sequence
from typing import Any, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Ints, check_level
from jaxlasso.engine import Batch
from jaxlasso.inference.identification import examine
from jaxlasso.inference.multiplicity import Adjustment, t_tests
from jaxlasso.inference.neighbours import find_neighbours
from jaxlasso.inference.refits import refit
from jaxlasso.inference.scaled_lasso import scaled_lasso
from jaxlasso.inputs.model import Model, check_model
from jaxlasso.inputs.options import DataOptions, check_choice, check_count, takes_threads
from jaxlasso.inputs.targets import check_one_target
from jaxlasso.models.context import context_of
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.smoother import thin_svd
from jaxlasso.results import Debiased, Fit
from jaxlasso.results.context import Context
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.runtime.devices import running_on

SHARE_OF_ROWS, SHARE_OF_COLUMNS = 0.2, 0.15  # the first fit lets in the lesser as columns of pure noise


@takes_threads
def debiased_lasso(
    X: ArrayLike,
    y: ArrayLike,
    level: float = 0.95,
    *,
    columns: Sequence[int | str] | ArrayLike | None = None,
    lam: float | None = None,
    node_lam: float | None = None,
    robust: bool = True,
    simultaneous: bool = False,
    adjust: Adjustment = "holm",
    n_resamples: int = 5000,
    seed: int = 0,
    **options: Unpack[DataOptions],
) -> Debiased:
    """Confidence intervals and p-values for the coefficients of a linear model, also if p > n.

    `columns` gives the names or positions of those to report; the others are still controlled for. Where
    the rows suffice, the estimates are those of least squares. Otherwise each comes from the lasso at `lam`,
    without a penalty on its column or on those that predict that column, which a lasso at `node_lam`
    finds. Both penalties are chosen by default, and 0 asks for least squares.

    The errors allow for unequal noise variances and for leverage, unless `robust` is false. With
    `simultaneous`, all intervals hold together. `adjust` names the method behind `p_adjusted`.

    >>> from jaxlasso.datasets import prostate
    >>> (debiased_lasso(*prostate()).p_adjusted < 0.05).nonzero()[0].tolist()
    [0, 4]
    """
    model = check_model(X, y, options, DataOptions).require_least_squares("debiased_lasso")
    check_level(level)
    check_choice("robust", robust, [True, False])
    check_choice("simultaneous", simultaneous, [True, False])
    check_choice("adjust", adjust, get_args(Adjustment))
    check_count("n_resamples", n_resamples, least=100)
    check_count("seed", seed, least=0)
    if lam is not None:
        check_one_target(lam=lam)
    if node_lam is not None:
        check_level(node_lam or 0.5, "node_lam", example=0.1)
    batch = Batch(model.with_settings(standardize=True), in_numpy=True)
    chosen = check_columns(context_of(batch, ""), columns)
    ols, identified, dimension = examine(batch, chosen, lam, node_lam)
    if ols:
        fit, df, neighbours = ols.fit(), ols.residual_df, None
        effects = ols.effects(chosen, robust)
        gap, converged = np.zeros(len(chosen)), np.ones(len(chosen), bool)
    else:
        # A penalty that the user gave is in the units that the user's `standardize` says.
        model = batch.model if lam is None else model
        fit, df = first_fit(model, batch, lam)
        found = find_neighbours(batch, dimension, fit, chosen, node_lam)
        effects, gap, converged = refit(model, batch, fit, chosen, found, identified, robust)
        neighbours = tuple(tuple(each.columns.tolist()) for each in found)

    shared_df = df if ols and not robust else None
    tests = t_tests(effects, shared_df, level, simultaneous, adjust, n_resamples, seed)
    whole, units = batch.whole, batch.whole.unit[0]
    coef, se = effects.coef * units[chosen], effects.se * units[chosen]
    residuals = batch.y - batch.Z @ (fit.coef / units)
    result = Debiased(
        fit=fit,
        coef=coef,
        se=se,
        lower=coef - tests.critical * se,
        upper=coef + tests.critical * se,
        p_value=tests.p_value,
        p_adjusted=tests.p_adjusted,
        level=float(level),
        sigma=float(np.linalg.norm(residuals) * whole.y_length[0] * np.sqrt(len(residuals) / df)),
        residual_df=int(df),
        robust=bool(robust),
        simultaneous=bool(simultaneous),
        adjust=adjust,
        gap=gap,
        converged=converged,
        columns=chosen,
        df=effects.df,
        neighbours=neighbours,
        allows_for_leverage=bool(robust),
    )
    warn_unless_converged(model.settings, fit, result)
    return result


def check_columns(context: Context, columns: Any) -> Ints:
    """Their positions in the order given. A frame's categorical column stands for all of its 0/1 columns."""
    if columns is not None and not isinstance(columns, slice):
        columns, p = np.atleast_1d(np.asarray(columns, object)).tolist(), len(context.scale)
        if np.ndim(columns) > 1:
            raise ValueError(
                f"columns has shape {np.shape(columns)}. Give a flat list of names or positions."
            )
        if np.asarray(columns).dtype == bool and len(columns) != p:
            raise ValueError(
                f"columns has {len(columns)} booleans, but X has {p} columns. Give one for each, or give "
                "names or positions."
            )
        if encoding := context.encoding:
            dummies = {name: encoding.features(name) for name in encoding.levels}
            columns = [each for given in columns for each in dummies.get(given, [given])]
    found = context.find(columns)
    if not len(found):
        raise ValueError("columns names no column. Give at least one, or leave it out for all.")
    for j in np.flatnonzero(np.bincount(found) > 1):
        raise ValueError(f"columns has {context.feature_names[j]!r} more than once. Name each column once.")
    return found


def first_fit(model: Model, batch: Batch, lam: float | None) -> tuple[Fit, int]:
    """The lasso on all columns, and its residual degrees of freedom."""
    (n, p), Z = model.X.shape, batch.Z
    if lam is None:
        admitted = min(SHARE_OF_ROWS * n, SHARE_OF_COLUMNS * p)
        with running_on(batch.runtime):
            lam = scaled_lasso(batch.whole, Z, batch.y[None], n, admitted).lambdas[0]
    fit = fit_path(Batch(model.with_settings(progress=False)), check_one_target(lam=lam))[0]
    rank = len(thin_svd(Z[:, fit.coef != 0])[1])
    if (df := n - rank - model.has_intercept) < 1:
        raise ValueError(
            f"At lam = {fit.lam:.3g} the lasso uses {rank} columns for {n} rows, which leaves nothing to "
            "estimate the noise from. Give a larger lam, or more rows."
        )
    return fit, df
