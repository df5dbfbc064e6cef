"""Stability selection as a step of a pipeline."""

from numbers import Integral
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from jaxlasso.arrays import Bools
from jaxlasso.inputs.options import FamilyName, Settings
from jaxlasso.results.convergence import without_convergence_warnings
from jaxlasso.selection.stability import Assumption, stability_selection
from jaxlasso.sklearn.arguments import Limits, check_data


class StabilitySelector(SelectorMixin, BaseEstimator):
    """Keep the columns that `jaxlasso.stability_selection` selects.

    The parameters are that function's, with `random_state` for its `seed`. For class labels, set
    `family`. `frequency_` holds each column's share of the half-samples, `bound_` the bound on the
    expected number of false selections, and `stability_` the whole result.

    >>> from jaxlasso.datasets import prostate
    >>> StabilitySelector().fit(*prostate()).get_support(indices=True).tolist()
    [0]
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {"random_state": ["random_state"]}

    def __init__(
        self,
        *,
        family: FamilyName = "gaussian",
        threshold: float = 0.75,
        q: int | None = None,
        false_selections: float | None = None,
        assumption: Assumption = "unimodal",
        n_pairs: int = 50,
        l1_ratio: float = 1.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        random_state: Any = 0,
        threads: int | None = None,
    ) -> None:
        self.family, self.threshold, self.q, self.false_selections = family, threshold, q, false_selections
        self.assumption, self.n_pairs, self.l1_ratio = assumption, n_pairs, l1_ratio
        self.standardize, self.fit_intercept, self.random_state = standardize, fit_intercept, random_state
        self.threads = threads

    def fit(
        self, X: ArrayLike, y: ArrayLike, clusters: ArrayLike | None = None, strata: ArrayLike | None = None
    ) -> Self:
        """A half-sample takes whole `clusters`, and half of each of the `strata`."""
        X, y = check_data(self, X, y, multi_output=True, ensure_min_samples=4)
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        with without_convergence_warnings():
            self.stability_ = stability_selection(
                X,
                y,
                seed=int(seed) if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1),
                clusters=clusters,
                strata=strata,
                feature_names=getattr(self, "feature_names_in_", None),
                progress=False,
                **options,
            )
        self.frequency_, self.bound_ = self.stability_.frequency, self.stability_.bound
        Limits(Settings.tol, Settings.max_iter).warn_unless_converged(self.stability_, self.stability_.path)
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "stability_")
        return self.stability_.support

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
