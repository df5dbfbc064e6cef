"""The lasso and the elastic net: at one penalty or bound, along a path, or at the path's knots."""

from dataclasses import replace
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.engine import Batch
from jaxlasso.inputs.model import check_model
from jaxlasso.inputs.options import ModelOptions, SolverOptions, takes_threads
from jaxlasso.inputs.targets import Targets, check_one_target, check_targets
from jaxlasso.models.context import context_of, name_of
from jaxlasso.models.saturation import unsaturated
from jaxlasso.results import Fit, Knots, Path
from jaxlasso.results.convergence import warn_unless_converged


@takes_threads
def lasso(
    X: ArrayLike,
    y: ArrayLike,
    lam: float | None = None,
    *,
    t: float | None = None,
    s: float | None = None,
    **options: Unpack[ModelOptions],
) -> Fit:
    """Minimise `mean((y - b0 - X @ b)**2) / 2 + lam * sum(|s_j * b_j|)`.

    `s_j` is column j's standard deviation, or 1 with `standardize=False`. The coefficients are in
    the units of X. The options are `family`, `penalty`, `l1_ratio`, `penalty_factor`, `bounds`,
    `weights`, `offset`, `standardize`, `fit_intercept`, `grouped`, `ties`, `feature_names`, `solver`,
    `tol`, `max_iter`, `devices`, `threads` and `progress`. X may be sparse, or a data frame.

    In place of `lam`, give the bound `t` on `sum(|s_j * b_j|)`, or `s`, that bound as a fraction of
    the least-squares fit's. The result has the matching `lam`.

    >>> fit = lasso([[0.0], [2.0]], [1.0, 5.0], lam=0.5)
    >>> fit.coef.round(9).tolist(), round(fit.intercept, 9), fit.converged
    ([1.5], 1.5, True)
    """
    model, targets = check_model(X, y, options, one_fit=s is None), check_one_target(lam=lam, t=t, s=s)
    if t is not None and not model.penalty_is_norm:  # its λ is searched for, in many fits
        model = replace(model, one_fit=False)
    path = fit_path(Batch(model), targets)
    warn_unless_converged(model.settings, path)
    return path[0]


@takes_threads
def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    *,
    t: ArrayLike | None = None,
    s: ArrayLike | None = None,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[ModelOptions],
) -> Path:
    """Solve `lasso` at each of `lambdas` (or of the bounds `t` or `s`), and keep their order.

    By default there are `n_lambdas` of them, evenly spaced in the logarithm from the least penalty
    that leaves the model empty down to `lambda_min_ratio` of it: 1/1000, or 1/100 if p > n.
    Without that ratio, a path that runs into separation or saturates ends there, with fewer fits.

    >>> lasso_path([[0.0], [2.0]], [1.0, 5.0], [2.0, 1.0, 0.0]).coef.round(9).tolist()
    [[0.0], [1.0], [2.0]]
    """
    model, targets = check_model(X, y, options), check_targets(lambdas=lambdas, t=t, s=s)
    batch = Batch(model)
    path = fit_path(batch, targets) if targets else automatic_path(batch, n_lambdas, lambda_min_ratio)
    warn_unless_converged(model.settings, path)
    return path


@takes_threads
def lasso_knots(X: ArrayLike, y: ArrayLike, **options: Unpack[SolverOptions]) -> Knots:
    """The path at its exact knots, from λ_max to 0, with the order in which the columns enter.

    Between two knots the coefficients are linear in λ, so these fits are the whole path.

    >>> from jaxlasso.datasets import prostate
    >>> lasso_knots(*prostate()).entry_order
    (0, 4, 1, 3, 7, 2, 6, 5)
    """
    model = check_model(X, y, options, SolverOptions)
    model.require_least_squares("lasso_knots", sparse=True)
    batch = Batch(model)
    path = fit_path(batch, batch.knots())
    warn_unless_converged(model.settings, path)
    # At the knot where it leaves, a coefficient is zero only up to rounding.
    size = np.abs(path.coef) * batch.whole.x_length
    path.coef[(size < 1e-9 * size.max(axis=0)) & (batch.whole.origin == 0)] = 0
    return Knots(**vars(path))


def automatic_path(batch: Batch, n_lambdas: int, min_ratio: float | None) -> Path:
    """Unless the caller has said where it ends, it stops short of saturation."""
    path = fit_path(batch, batch.grid(n_lambdas, min_ratio))
    return path._ended_at(unsaturated(batch.model, path)) if min_ratio is None else path


def fit_path(batch: Batch, targets: Targets) -> Path:
    """The path on the data themselves."""
    solved = batch.solve(targets)
    if targets.kind != "lam":
        bounds = targets.values * (batch.t_ols() if targets.kind == "s" else 1)
        for i in np.flatnonzero(solved.converged[0] & (solved.t[0] > 1.001 * bounds + 1e-9 * solved.t.max())):
            raise ValueError(
                f"{targets.kind} = {targets.values[i]:g} cannot be met: unpenalised columns, or bounds that "
                f"exclude zero, keep the whole path above it. It starts at t = {solved.t[0, i]:.6g}."
                " Give a larger bound."
            )
    coef = np.zeros((solved.t.shape[1], len(batch.scale), *solved.coef.shape[3:]))
    coef[:, solved.columns] = solved.coef[0]
    copies = solved.copies.groups() if solved.copies else ()
    return Path(
        lambdas=solved.lambdas[0],
        coef=coef,
        intercept=solved.intercept[0],
        t=solved.t[0],
        gap=solved.gap[0],
        converged=solved.converged[0],
        n_iter=solved.n_iter[0],
        **solved.outcomes(),
        context=context_of(batch, name_of(batch.model.settings), copies),
    )
