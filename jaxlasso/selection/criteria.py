"""Choosing the penalty without refitting: GCV, AIC, BIC and Cp."""

from dataclasses import replace
from typing import Literal, Unpack, get_args

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import Floats, as_number
from jaxlasso.engine import Batch
from jaxlasso.inputs.model import Model, check_model
from jaxlasso.inputs.options import ModelOptions, check_choice, takes_threads
from jaxlasso.inputs.targets import Targets, check_targets
from jaxlasso.models.lasso import fit_path
from jaxlasso.models.linear import smoother_of
from jaxlasso.models.ridge_approximation import Form, RidgeView
from jaxlasso.results import Criterion
from jaxlasso.results.convergence import warn_unless_converged
from jaxlasso.selection.grids import Grid, Over, Scores, deep_enough, scores_of

NAMES = {"gcv": "GCV", "aic": "AIC", "bic": "BIC", "cp": "Cp"}


@takes_threads
def tune(
    X: ArrayLike,
    y: ArrayLike,
    criterion: Literal["gcv", "aic", "bic", "cp"] = "gcv",
    lambdas: ArrayLike | None = None,
    *,
    t: ArrayLike | None = None,
    s: ArrayLike | None = None,
    over: Over = None,
    sigma2: float | None = None,
    form: Form = "active_set",
    n_lambdas: int = 100,
    lambda_min_ratio: float | None = None,
    **options: Unpack[ModelOptions],
) -> Criterion:
    """Score the path by a criterion, on the same grids as `cross_validate`.

    - GCV is `(RSS / n) / (1 - p(t) / n)**2`, with p(t) from the `form` of `ridge_approximation`.
    - AIC and BIC are `n log(2π σ²) + RSS / σ² + k df`, with k = 2 or log n, and df the nonzero count.
    - Cp is `RSS / σ² - n + 2 (df + 1)`, the 1 being the intercept.

    σ² is that of least squares on all columns, unless `sigma2` gives it.

    >>> from jaxlasso.datasets import prostate
    >>> round(tune(*prostate(), "gcv", over="s").fit_min.s, 2)
    0.7
    """
    check_choice("criterion", criterion, list(NAMES))
    check_choice("form", form, get_args(Form))
    model, given = check_model(X, y, options), check_targets(lambdas=lambdas, t=t, s=s)
    model = model.require_least_squares("tune")
    if sigma2 is not None and not 0 < as_number("sigma2", sigma2) < np.inf:
        raise ValueError(f"sigma2 is {sigma2}, but a variance must be positive and finite.")
    noise = np.nan if criterion == "gcv" else float(sigma2 or least_squares_variance(model))

    batch, grid = Batch(model), Grid(given, over, n_lambdas, lambda_min_ratio)

    def attempt(depth: float) -> tuple[Criterion, list[Scores]]:
        found = score_path(batch, grid.targets(batch, depth), criterion, noise, form)
        return found, [scores_of(batch, found.path, as_errors(found), grid.is_automatic)]

    result = replace(deep_enough(attempt, model), automatic=grid.is_automatic)
    warn_unless_converged(model.settings, result.path)
    return result


def as_errors(found: Criterion) -> Floats:
    """Its values on the scale of a squared error, where their ratios mean something."""
    if found.name == "GCV":
        return found.values
    return found.rss / found.sigma2 + price(found.name, found.path.context.n) * found.df


def price(name: str, n: int) -> float:
    """Of one more coefficient, in units of the noise variance."""
    return float(np.log(n)) if name == "BIC" else 2.0


def score_path(batch: Batch, targets: Targets, criterion: str, noise: float, form: Form) -> Criterion:
    model, path = batch.model, fit_path(batch, targets)
    n, df = len(model.y), path.df.astype(float)
    rss = n * model.mean_squared_errors(path.coef, path.intercept)
    if criterion == "gcv":
        view = RidgeView.of(model, path.coef, form)
        df = np.array([view.at(path[i])[1].shares(np.ones(1)).sum() for i in range(len(path))])
        values = np.divide(rss / n, (1 - df / n) ** 2, out=np.full(len(df), np.inf), where=df < n)
    elif criterion == "cp":
        values = rss / noise - n + 2 * (df + model.settings.fit_intercept)
    else:
        values = n * np.log(2 * np.pi * noise) + rss / noise + price(NAMES[criterion], n) * df
    return Criterion(path, targets.kind, targets.values, NAMES[criterion], values, df, rss, noise)


def least_squares_variance(model: Model) -> float:
    """RSS over the residual degrees of freedom, counting dependent columns once."""
    (n, p), intercept = model.X.shape, model.settings.fit_intercept
    remedy = 'Pass sigma2, or use criterion="gcv" or cross_validate.'
    if n <= p + intercept:
        raise ValueError(
            f"With {n} rows and {p} columns, least squares cannot estimate the noise variance. {remedy}"
        )
    batch = Batch(replace(model, bounds=None), in_numpy=True)
    smoother = smoother_of(batch, penalised=False)
    unexplained = ((batch.y - smoother.left @ smoother.scores) ** 2).sum()
    if unexplained < 1e-26:
        raise ValueError(
            f"Least squares fits y exactly, so the noise variance is estimated as zero. {remedy}"
        )
    return n * batch.whole.y_length[0] ** 2 * unexplained / (n - len(smoother.scores) - intercept)
