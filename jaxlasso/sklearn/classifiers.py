"""L1-penalised logistic regression, in the terms of scikit-learn's `LogisticRegression`."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping
from sklearn.utils.multiclass import check_classification_targets

from jaxlasso.arrays import Floats
from jaxlasso.families.base import named
from jaxlasso.inputs.model import check_weights
from jaxlasso.models.lasso import lasso_path
from jaxlasso.results import Fit
from jaxlasso.results.convergence import without_convergence_warnings
from jaxlasso.selection.cross_validation import cross_validate
from jaxlasso.sklearn.arguments import (
    SHARE,
    Limits,
    check_data,
    check_grid_size,
    check_numbers,
    check_sample_weight,
    linear_scores,
    model_options,
    result_dtype,
)
from jaxlasso.sklearn.tuning import Splits, least

# Each scoring's measure, and the a and b for which the score is a + b * measure.
SCORINGS: dict[str, Any] = {
    "neg_log_loss": ("deviance", 0, -0.5),
    "accuracy": ("misclassification", 1, -1),
    "roc_auc": ("auc", 0, 1),
}


class Logistic(ClassifierMixin, BaseEstimator):
    """What the classifier and its cross-validated twin share."""

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "fit_intercept": ["boolean"],
        "class_weight": [dict, StrOptions({"balanced"}), None],
        "tol": [Interval(Real, 0, None, closed="left")],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }

    def _translate(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, dict[str, Any]]:
        """The checked data, and the model options for them."""
        X, y = check_data(self, X, y)
        check_classification_targets(y)
        weights = check_sample_weight(sample_weight, X)
        labels, codes = np.unique(y, return_inverse=True)
        if self.class_weight is not None:
            with np.errstate(divide="ignore"):  # "balanced" divides by each class's weight
                factors = compute_class_weight(self.class_weight, classes=labels, y=y, sample_weight=weights)
            weights = weights * np.where(weights > 0, factors[codes], 1)
        present = labels[np.unique(codes[check_weights(weights, len(y))[1]])]
        if len(present) < 2:
            raise ValueError(f"y has only one class with any weight, {present[0]}, but two are needed.")
        family = "binomial" if len(present) == 2 else "multinomial"
        options = model_options(Limits.of(self), self.get_params(deep=False))
        return X, y, {"family": family, "weights": weights, **options}

    def _fit_at(self, C: float, l1_ratio: float, X: Any, y: Any, options: dict[str, Any]) -> Fit:
        """Set the fitted attributes."""
        # A certified fit can leave the log odds loose in the sixth digit. Reaching λ from just above it adds
        # four Newton steps, where a smaller tol could ask for a gap that rounding does not allow.
        limits = Limits.of(self)
        approach = np.ones(1) if limits.stop_early else np.linspace(1 + 4e-12, 1, 5)
        with without_convergence_warnings():
            path = lasso_path(X, y, approach / (C * options["weights"].sum()), l1_ratio=l1_ratio, **options)
        fit = path[-1]
        self.classes_ = fit.classes.astype(y.dtype)
        self.coef_ = np.atleast_2d(fit.coef.T).astype(result_dtype(X))
        self.intercept_ = np.atleast_1d(fit.intercept).astype(result_dtype(X))
        self.dual_gap_, self.n_iter_ = fit.gap, limits.n_iter([path.n_iter.sum()], fit.converged)
        return fit

    def decision_function(self, X: ArrayLike) -> Floats:
        """The log odds (rows,) of the second of two classes, or else a score (rows, C) for each class."""
        scores = linear_scores(self, X)
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def _scores(self, X: ArrayLike) -> Floats:
        scores = self.decision_function(X)
        return np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores

    def predict(self, X: ArrayLike) -> Any:
        """The likeliest class of each row."""
        likeliest = self._scores(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probabilities (rows, C), in the order of `classes_`."""
        return softmax(self._scores(X), axis=1)

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """The logarithms of `predict_proba`, finite even where it underflows."""
        return log_softmax(self._scores(X), axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LogisticLasso(Logistic):
    """Minimise `C * sum(w * log_loss) + sum(l1_ratio * |b| + (1 - l1_ratio) * b**2 / 2)`.

    `w` is the sample weight times the class weight. The intercept is not penalised, and more than two
    classes get the multinomial model. This is `LogisticRegression(l1_ratio=1, solver="saga")`.

    >>> model = LogisticLasso(C=2.0).fit([[-1.0], [1.0]], ["no", "yes"])
    >>> model.predict_proba([[1.0]]).round(4).tolist(), model.predict([[1.0]]).tolist()
    ([[0.25, 0.75]], ['yes'])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Logistic._parameter_constraints | {
        "C": [Interval(Real, 0, None, closed="right")],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 1.0,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        threads: int | None = None,
    ) -> None:
        self.C, self.l1_ratio, self.fit_intercept = C, l1_ratio, fit_intercept
        self.class_weight, self.tol, self.max_iter, self.threads = class_weight, tol, max_iter, threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the classes that have any weight."""
        fit = self._fit_at(self.C, self.l1_ratio, *self._translate(X, y, sample_weight))
        Limits.of(self).warn_unless_converged(fit)
        return self


class LogisticLassoCV(Logistic):
    """`LogisticLasso` at the best of `Cs` and `l1_ratios`, by stratified folds unless `cv` says otherwise.

    `Cs` is a list, or a number of values from 1e-4 to 1e4. `scoring` is "neg_log_loss", "accuracy" or
    "roc_auc". The choice is in `C_` and `l1_ratio_`, and `scores_` has the shape (folds, l1_ratios, Cs).

    >>> from jaxlasso.datasets import prostate
    >>> X, y = prostate()
    >>> LogisticLassoCV(Cs=[0.001, 1.0]).fit(X, y > 2.5).C_
    1.0
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = Logistic._parameter_constraints | {
        "Cs": [Interval(Integral, 1, None, closed="left"), "array-like"],
        "l1_ratios": ["array-like"],
        "cv": ["cv_object"],
        "scoring": [StrOptions(set(SCORINGS))],
    }

    def __init__(
        self,
        *,
        Cs: ArrayLike = 10,
        l1_ratios: ArrayLike = (1.0,),
        cv: Any = None,
        scoring: str = "neg_log_loss",
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        tol: float = 1e-4,
        max_iter: int = 100,
        threads: int | None = None,
    ) -> None:
        self.Cs, self.l1_ratios, self.cv, self.scoring = Cs, l1_ratios, cv, scoring
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.tol, self.max_iter, self.threads = tol, max_iter, threads

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Choose the penalty, and fit all rows with it. `params` are routed to the splitter."""
        X, y, options = self._translate(X, y, sample_weight)
        given = self.Cs
        if isinstance(given, int | np.integer):
            check_grid_size("Cs", int(given))
            given = np.logspace(-4, 4, given)
        Cs = check_numbers("Cs", given)
        if not (Cs > 0).all():
            raise ValueError(f"Cs is {self.Cs!r}, but each must be positive. A small C is a strong penalty.")
        if self.scoring == "roc_auc" and "auc" not in named(options["family"]).measures:
            raise ValueError(
                'scoring is "roc_auc", which is for two classes. Use "neg_log_loss" or "accuracy".'
            )
        ratios, splits = check_numbers("l1_ratios", self.l1_ratios, **SHARE), Splits.of(self, X, y, params)
        # C multiplies a sum over the training rows, where lam goes with their mean.
        trained = np.mean([options["weights"][train].sum() for train, _ in splits.pairs])
        measure, a, b = SCORINGS[self.scoring]
        with without_convergence_warnings():
            cv = cross_validate(X, y, 1 / (Cs * trained), splits, l1_ratio=ratios, measure=measure, **options)

        scores = a + b * splits.fold_errors(cv.curves)
        ratio, penalty = least(-scores)
        self.Cs_, self.l1_ratios_, self.scores_ = Cs, ratios, scores.swapaxes(0, 1)
        self.C_, self.l1_ratio_ = float(Cs[penalty]), float(ratios[ratio])
        fit = self._fit_at(self.C_, self.l1_ratio_, X, y, options)
        Limits.of(self).warn_unless_converged(fit, *cv.curves)
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """`fit` takes `sample_weight` itself, and passes on what the splitter requests."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(splitter=check_cv(self.cv), method_mapping=mapping)
