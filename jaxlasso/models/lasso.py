"""The lasso and the elastic net, at one penalty or along a path."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.inputs import check_lambdas, check_model
from jaxlasso.engine.options import ModelOptions
from jaxlasso.results import Fit, Path
from jaxlasso.results.context import Context
from jaxlasso.results.convergence import warn_unless_converged


def lasso(X: ArrayLike, y: ArrayLike, lam: float, **options: Unpack[ModelOptions]) -> Fit:
    """Minimise `mean((y - b0 - X @ b)**2) / 2 + lam * sum(|s_j * b_j|)`.

    `s_j` is column j's standard deviation, or 1 with `standardize=False`. The coefficients are in
    the units of X. The options are `l1_ratio`, `penalty_factor`, `bounds`, `weights`, `offset`,
    `standardize`, `fit_intercept`, `feature_names`, `solver`, `tol`, `max_iter` and `progress`.

    >>> fit = lasso([[0.0], [2.0]], [1.0, 5.0], lam=0.5)
    >>> fit.coef.round(9).tolist(), round(fit.intercept, 9), fit.converged
    ([1.5], 1.5, True)
    """
    model = check_model(X, y, options)
    path = fit_path(Batch(model), one_penalty(lam))
    warn_unless_converged(path.gap, path.converged, model.settings.tol, model.settings.solver)
    return path[0]


def lasso_path(
    X: ArrayLike,
    y: ArrayLike,
    lambdas: ArrayLike | None = None,
    *,
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[ModelOptions],
) -> Path:
    """Solve `lasso` at each of `lambdas`, and keep their order.

    By default there are `n_lambdas` of them, evenly spaced in the logarithm from the least penalty
    that leaves the model empty down to `lambda_min_ratio` of it: 1/1000, or 1/100 if p > n.

    >>> lasso_path([[0.0], [2.0]], [1.0, 5.0], [2.0, 1.0, 0.0]).coef.round(9).tolist()
    [[0.0], [1.0], [2.0]]
    """
    model = check_model(X, y, options)
    given = None if lambdas is None else check_lambdas("lambdas", lambdas)
    batch = Batch(model)
    path = fit_path(batch, batch.grid(n_lambdas, lambda_min_ratio) if given is None else given)
    warn_unless_converged(path.gap, path.converged, model.settings.tol, model.settings.solver)
    return path


def one_penalty(lam: Any) -> Floats:
    if lam is None or np.ndim(lam) != 0:
        raise TypeError(f"lam must be one number, but is {lam!r}. For several, use lasso_path or lambdas=.")
    return check_lambdas("lam", lam)


def fit_path(batch: Batch, lambdas: Floats) -> Path:
    """The path on the data themselves."""
    model, solved = batch.model, batch.solve(lambdas)
    n, p = model.X.shape
    coef = np.zeros((len(lambdas), p))
    coef[:, solved.columns] = solved.coef[0]
    context = Context(
        n=n,
        names=model.names,
        scale=batch.scale,
        l1_ratio=float(model.settings.l1_ratio),
        has_offset=model.has_offset,
        copies=solved.copies.groups() if solved.copies else (),
        t_ols=batch.t_ols(),
    )
    return Path(
        lambdas,
        coef,
        solved.intercept[0],
        solved.t[0],
        solved.gap[0],
        solved.converged[0],
        solved.n_iter[0],
        context,
    )
