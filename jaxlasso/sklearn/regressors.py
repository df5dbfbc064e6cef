"""scikit-learn's own classes, with `fit`, `predict` and `path` replaced.

They inherit the parameters, their checks and the tags, so these follow the installed version.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model

from jaxlasso.arrays import Floats
from jaxlasso.models.lasso import lasso
from jaxlasso.results import CrossValidation, Fit
from jaxlasso.results.convergence import without_convergence_warnings
from jaxlasso.selection.cross_validation import cross_validate
from jaxlasso.sklearn.arguments import (
    SHARE,
    Limits,
    check_data,
    check_numbers,
    check_sample_weight,
    linear_scores,
    model_options,
    result_dtype,
)
from jaxlasso.sklearn.paths import enet_path, lasso_path
from jaxlasso.sklearn.tuning import Grid, Splits, least


def with_threads(inherited: Callable[..., None]) -> Callable[..., None]:
    """scikit-learn's constructor, with the keyword `threads`. `get_params` reads the signature."""

    def __init__(self: Any, *arguments: Any, threads: int | None = None, **parameters: Any) -> None:
        inherited(self, *arguments, **parameters)
        self.threads = threads

    theirs, ours = signature(inherited), signature(__init__).parameters["threads"]
    vars(__init__)["__signature__"] = theirs.replace(parameters=[*theirs.parameters.values(), ours])
    return __init__


def translate(
    estimator: linear_model.ElasticNet, X: Any, sample_weight: Any
) -> tuple[Limits, dict[str, Any]]:
    """When to stop, and the model options."""
    limits = Limits.of(estimator)
    options = model_options(limits, vars(estimator))
    if sample_weight is not None:
        options["weights"] = check_sample_weight(sample_weight, X)
    return limits, options


def keep(estimator: linear_model.ElasticNet, fit: Fit, limits: Limits, X: Any, y: Any) -> None:
    """Set the fitted attributes. Several responses each get the totals of the gaps and the steps."""
    dtype = result_dtype(X)
    intercept = np.asarray(fit.intercept, dtype).reshape(y.shape[1:])
    estimator.coef_ = fit.coef.T.astype(dtype)
    estimator.intercept_ = intercept[()] if estimator.fit_intercept else 0.0
    estimator.dual_gap_ = np.full(fit.coef.shape[1:], fit.gap, dtype)[()]
    estimator.n_iter_ = np.full(fit.coef.shape[1:], limits.n_iter(fit.n_iter, fit.converged)).tolist()


class Predicts:
    def predict(self, X: ArrayLike) -> Any:
        """The predictions (rows,), or (rows, C) for C responses."""
        return linear_scores(self, X)


class ElasticNet(Predicts, linear_model.ElasticNet):
    """Minimise `mean((y - b0 - X @ b)**2) / 2 + alpha * sum(l1_ratio * |b| + (1 - l1_ratio) * b**2 / 2)`.

    The parameters and attributes are those of `sklearn.linear_model.ElasticNet`, and `threads`.

    >>> ElasticNet(alpha=2.0).fit([[0.0], [2.0]], [1.0, 5.0]).coef_.round(9).tolist()
    [0.5]
    """

    __init__ = with_threads(linear_model.ElasticNet.__init__)
    path = staticmethod(enet_path)

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> Self:
        """Fit each column of y on its own. The input is checked whatever `check_input` says."""
        X, y = check_data(self, X, y, multi_output=True, y_numeric=True)
        limits, options = translate(self, X, sample_weight)
        with without_convergence_warnings():
            fit = lasso(X, y, self.alpha, l1_ratio=self.l1_ratio, **options)
        keep(self, fit, limits, X, y)
        self._iterations = limits.iterations
        limits.warn_unless_converged(fit)
        return self


class Lasso(ElasticNet, linear_model.Lasso):
    """Minimise `mean((y - b0 - X @ b)**2) / 2 + alpha * sum(|b|)`.

    The parameters and attributes are those of `sklearn.linear_model.Lasso`, and `threads`.

    >>> Lasso(alpha=0.5).fit([[0.0], [2.0]], [1.0, 5.0]).predict([[3.0]]).round(9).tolist()
    [6.0]
    """

    __init__ = with_threads(linear_model.Lasso.__init__)


class Tuned(Predicts):
    """What `LassoCV` and `ElasticNetCV` share."""

    def fit(
        self: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Any:
        """Choose the penalty, and fit all rows with it. `params` are routed to the splitter."""
        X, y = check_data(self, X, y, y_numeric=True)
        given, splits = self.get_params(deep=False), Splits.of(self, X, y, params)
        grid = Grid.of(self.alphas, self.eps, given.get("n_alphas"))
        ratios = np.atleast_1d(given.get("l1_ratio", 1.0))
        limits, options = translate(self, X, sample_weight)

        def along(ratios: Floats, **grid: Any) -> list[CrossValidation]:
            return list(cross_validate(X, y, folds=splits, l1_ratio=ratios, **grid, **options).curves)

        with without_convergence_warnings():
            curves = grid.solve(along, X, y, check_numbers("l1_ratio", ratios, **SHARE), options)
        errors = splits.fold_errors(curves)
        ratio, penalty = least(errors)
        best, grids = curves[ratio].path[penalty], np.array([curve.lambdas for curve in curves])
        self.alpha_, self.mse_path_ = np.float64(best.lam), errors.mT.squeeze()
        self.alphas_ = grids if grid.alphas is None and len(grids) > 1 else grids[0]
        if "l1_ratio" in given:
            self.l1_ratio_ = ratios[ratio]
        keep(self, best, limits, X, y)
        limits.warn_unless_converged(best, *curves)
        return self


class LassoCV(Tuned, linear_model.LassoCV):
    """The lasso at the `alpha` with the least cross-validated squared error.

    The parameters and attributes are those of `sklearn.linear_model.LassoCV`, and `threads`.

    >>> from jaxlasso.datasets import prostate
    >>> LassoCV().fit(*prostate()).mse_path_.shape
    (100, 5)
    """

    __init__ = with_threads(linear_model.LassoCV.__init__)
    path = staticmethod(lasso_path)


class ElasticNetCV(Tuned, linear_model.ElasticNetCV):
    """The elastic net at the `alpha` and `l1_ratio` with the least cross-validated squared error.

    The parameters and attributes are those of `sklearn.linear_model.ElasticNetCV`, and `threads`.

    >>> from jaxlasso.datasets import prostate
    >>> ElasticNetCV(l1_ratio=[0.5, 1.0]).fit(*prostate()).mse_path_.shape
    (2, 100, 5)
    """

    __init__ = with_threads(linear_model.ElasticNetCV.__init__)
    path = staticmethod(enet_path)
