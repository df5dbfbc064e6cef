"""Ordinary least squares and ridge regression, with their covariances."""

from typing import Literal, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import RESOLUTION, Floats, as_number
from jaxlasso.engine import Batch
from jaxlasso.inputs.model import check_model
from jaxlasso.inputs.options import DataOptions, RidgeOptions, check_count, takes_threads
from jaxlasso.inputs.targets import check_targets
from jaxlasso.models.context import context_of, factorised_path
from jaxlasso.models.smoother import Smoother, ridge_weights
from jaxlasso.results import OLSFit, RidgeFit, RidgePath
from jaxlasso.results.linear import Sandwich
from jaxlasso.results.table import listing
from jaxlasso.runtime.memory import require_room

Variance = float | Literal["mle"] | None


@takes_threads
def ols(X: ArrayLike, y: ArrayLike, *, sigma2: Variance = None, **options: Unpack[DataOptions]) -> OLSFit:
    """Least squares, with the covariance σ²(X'X)⁻¹, standard errors and t tests.

    σ² is RSS over the residual degrees of freedom, or RSS/n with `sigma2="mle"`, or the number given.

    >>> fit = ols([[0.0], [1.0], [2.0], [3.0]], [0.0, 2.0, 2.0, 4.0])
    >>> fit.coef.round(6).tolist(), fit.se.round(6).tolist()
    ([1.2], [0.282843])
    """
    model = check_model(X, y, options, DataOptions).require_least_squares("ols")
    return fit_ols(Batch(model, in_numpy=True), sigma2)


@overload
def ridge(
    X: ArrayLike, y: ArrayLike, lam: float, *, sigma2: Variance = ..., **options: Unpack[RidgeOptions]
) -> RidgeFit: ...
@overload
def ridge(
    X: ArrayLike, y: ArrayLike, *, t: float, sigma2: Variance = ..., **options: Unpack[RidgeOptions]
) -> RidgeFit: ...
@overload
def ridge(
    X: ArrayLike,
    y: ArrayLike,
    *,
    lambdas: ArrayLike | None = ...,
    n_lambdas: int = ...,
    sigma2: Variance = ...,
    **options: Unpack[RidgeOptions],
) -> RidgePath: ...
@takes_threads
def ridge(
    X: ArrayLike,
    y: ArrayLike,
    lam: float | None = None,
    *,
    t: ArrayLike | None = None,
    lambdas: ArrayLike | None = None,
    n_lambdas: int = 100,
    sigma2: Variance = None,
    **options: Unpack[RidgeOptions],
) -> RidgeFit | RidgePath:
    """Minimise `mean((y - b0 - X @ b)**2) / 2 + lam * sum((s_j * b_j)**2) / 2`, as `l1_ratio=0` does.

    Give `lam`, or the bound `t` on `sum((s_j * b_j)**2)`, for one fit. Give `lambdas`, several `t`
    or nothing for a path. Fits have the sandwich covariance, the effective degrees of freedom, and
    the exact leave-one-out and GCV errors. `sigma2` is as for `ols`.

    >>> ridge([[0.0], [2.0]], [1.0, 5.0], lam=1.0).coef.round(9).tolist()
    [1.0]
    """
    targets = check_targets(lam=lam, t=t, lambdas=lambdas)
    batch = Batch(check_model(X, y, options, RidgeOptions).require_least_squares("ridge"), in_numpy=True)
    smoother = smoother_of(batch)
    if targets is None:
        grid = ridge_grid(smoother, n_lambdas)
    else:
        grid = targets.values if targets.kind == "lam" else match_bounds(batch, smoother, targets.values)
    path = ridge_path(batch, smoother, grid, sigma2)
    return path[0] if targets and targets.single else path


def smoother_of(batch: Batch, penalised: bool = True) -> Smoother:
    return Smoother.of(batch.Z, batch.y, ridge_weights(batch.whole)[0] * penalised)


def fit_ols(batch: Batch, sigma2: Variance = None) -> OLSFit:
    smoother, (n, p) = smoother_of(batch, penalised=False), batch.model.X.shape
    intercept, names = batch.model.settings.fit_intercept, context_of(batch, "").feature_names
    if n < p + intercept:
        raise ValueError(
            f"X has {n} rows, too few for least squares on {p} columns{' and an intercept' * intercept}, so "
            "the columns are linearly dependent. Drop columns, or use lasso or ridge."
        )
    if len(smoother.scores) < p:
        basis = smoother.right / np.linalg.norm(smoother.right, axis=0)
        dependent = [names[j] for j in np.flatnonzero((basis**2).sum(axis=1) < 1 - RESOLUTION)]
        raise ValueError(
            f"Least squares is not unique: X has rank {len(smoother.scores)} of {p}"
            f"{' beside the intercept' * intercept}. These columns are constant or linearly dependent: "
            f"{listing(dependent, 20)}. Drop {p - len(smoother.scores)} of them, or use lasso or ridge."
        )
    return OLSFit(**vars(ridge_path(batch, smoother, np.zeros(1), sigma2, "Least squares")[0]))


def ridge_grid(smoother: Smoother, n_lambdas: int) -> Floats:
    """From where ridge keeps 1% of its firmest component to where it keeps 99% of its softest."""
    check_count("n_lambdas", n_lambdas, least=1)
    softness = smoother.softness[smoother.softness > 0]
    softness = softness if len(softness) else np.ones(1)
    return np.geomspace(99 / softness.min(), 1 / (99 * softness.max()), n_lambdas)


def match_bounds(batch: Batch, smoother: Smoother, bounds: Floats) -> Floats:
    """The λ at which the sum of squares of the standardised coefficients meets each bound."""
    weighted = smoother.right * (batch.whole.unit[0] * batch.scale)[:, None] * smoother.scores
    form = weighted.T @ weighted

    def size(lambdas: Floats) -> Floats:
        shares = smoother.shares(lambdas)
        return (shares @ form * shares).sum(axis=1)

    top, bottom = np.log(ridge_grid(smoother, 2))
    low, high = np.full((2, len(bounds)), [[bottom - 40], [top + 80]])
    if (least := size(np.exp(high))[0]) > bounds.min() + 1e-30 * form.sum():
        raise ValueError(
            f"t = {bounds.min():g} cannot be met: unpenalised columns keep the sum at {least:.6g}."
        )
    for _ in range(64):
        middle = (low + high) / 2
        too_large = size(np.exp(middle)) > bounds
        low, high = np.where(too_large, middle, low), np.where(too_large, high, middle)
    return np.where(size(np.zeros(1)) <= bounds, 0, np.exp(high))


def noise_variance(sigma2: Variance, rss: Floats, n: int, residual_df: Floats) -> Floats:
    """σ² for each fit; NaN where nothing is left to estimate it from."""
    if sigma2 is None:
        return rss / np.where(residual_df > 1e-9, residual_df, np.nan)
    if isinstance(sigma2, str) and sigma2 == "mle":
        return rss / n
    if isinstance(sigma2, str) or not 0 < as_number("sigma2", sigma2) < np.inf:
        raise ValueError(f'sigma2 is {sigma2!r}. Give a positive number, "mle" for RSS/n, or None.')
    return np.full(len(rss), float(sigma2))


def ridge_path(
    batch: Batch, smoother: Smoother, lambdas: Floats, sigma2: Variance, name: str = "Ridge"
) -> RidgePath:
    whole, model = batch.whole, batch.model
    (n, p), intercept = model.X.shape, float(model.settings.fit_intercept)
    what = f"A ridge path of {len(lambdas)} penalties on {n} × {p}"
    require_room(24 * len(lambdas) * (n + p), what, "Ask for fewer penalties.")
    shares, standardised = smoother.shares(lambdas), smoother.coef(lambdas)
    # What the fit leaves of y and of each row's leverage, summed so that nothing cancels near λ = 0.
    left, rest = smoother.left, shares * lambdas[:, None] * smoother.softness
    outside = 1 - intercept * model.shares - (left**2).sum(axis=1)
    spanned = outside < 1e-11
    residual = np.where(spanned, 0, batch.y - left @ smoother.scores) + rest * smoother.scores @ left.T
    unexplained = np.where(spanned, 0, outside) + rest @ left.T**2
    with np.errstate(divide="ignore", invalid="ignore"):  # a row that is fitted exactly has no prediction
        loo = np.nan_to_num(((residual / unexplained) ** 2).sum(axis=1), nan=np.inf, posinf=np.inf)
        residual_df, mean_square = unexplained.sum(axis=1), (residual**2).sum(axis=1)
        gcv = np.nan_to_num(mean_square / (residual_df / n) ** 2, nan=np.inf, posinf=np.inf)

    pull = residual @ batch.Z - lambdas[:, None] * ridge_weights(whole)[0] * standardised
    units = whole.y_length[0] ** 2
    rss = n * units * mean_square
    basis = smoother.right / (np.sqrt(n) * whole.x_length.T)
    return RidgePath(
        **vars(factorised_path(batch, name, lambdas, standardised, pull)),
        effective_df=shares.sum(axis=1),
        rss=rss,
        sigma2=noise_variance(sigma2, rss, n, residual_df),
        residual_df=residual_df,
        loo=units * loo,
        gcv=units * gcv,
        sandwich=Sandwich(basis, shares, whole.x_mean[0], intercept / n),
    )
