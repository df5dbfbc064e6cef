"""scikit-learn's grid of penalties, its `cv`, and its way to choose from the folds' errors."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.linear_model._coordinate_descent import _alpha_grid
from sklearn.model_selection import check_cv
from sklearn.utils import check_scalar
from sklearn.utils.metadata_routing import _raise_for_params, process_routing

from jaxlasso.arrays import Floats
from jaxlasso.inputs.options import LEAST_L1_RATIO
from jaxlasso.models.lasso import lasso_path
from jaxlasso.results import CrossValidation
from jaxlasso.sklearn.arguments import check_grid_size, check_numbers

DEFAULT_SIZE = 100


class Grid(NamedTuple):
    """The caller's `alphas`, falling, or else `size` of them from the largest down to `eps` of that."""

    alphas: Floats | None
    size: int
    eps: float

    @classmethod
    def of(cls, alphas: Any, eps: float, n_alphas: Any) -> Grid:
        """Where they are unset, `alphas` and `n_alphas` are None or a word, by scikit-learn's version."""
        if np.ndim(alphas):
            given = check_numbers("alphas", alphas, min_val=0.0, max_val=np.inf, include_boundaries="left")
            return cls(np.sort(given)[::-1], len(given), eps)
        sizes = {"alphas": alphas, "n_alphas": n_alphas}
        name = next((name for name, size in sizes.items() if not isinstance(size, str | None)), None)
        size = sizes[name] if name else DEFAULT_SIZE
        if not isinstance(size, Integral) or int(size) < 1:
            raise ValueError(f"{name} is {size!r}. Give a list of penalties, or their number as an integer.")
        check_grid_size(str(name), int(size))
        check_scalar(eps, "eps", Real, min_val=0.0, max_val=np.inf, include_boundaries="neither")
        return cls(None, int(size), eps)

    def solve(
        self, along: Callable[..., list[Any]], X: Any, y: Any, ratios: Floats, options: dict[str, Any]
    ) -> list[Any]:
        """A path or a curve for each of the `ratios`, from `along(ratios, **keywords_for_the_grid)`.

        The engine's own grid costs no pass over X, and is scikit-learn's in all but a few cases: an `eps`
        of 1 or more, a tiny l1_ratio, and data on which no penalty leaves a coefficient.
        """
        if self.alphas is not None:
            return along(ratios, lambdas=self.alphas)
        if self.eps < 1 and ratios.min() >= LEAST_L1_RATIO:
            results = along(ratios, n_lambdas=self.size, lambda_min_ratio=self.eps)
            if getattr(results[0], "path", results[0]).coef.any():
                return results
        start = lasso_path(X, y, n_lambdas=2, lambda_min_ratio=0.5, **options)
        top = start.lambdas[0] if start.coef.any() else 0.0
        product = np.array([top * X.shape[0]])  # the largest of X'y, which is all that the grid depends on
        grids = [_alpha_grid(X, y, product, ratio, eps=self.eps, n_alphas=self.size) for ratio in ratios]
        return [along(ratios[[k]], lambdas=grid)[0] for k, grid in enumerate(grids)]


class Splits(NamedTuple):
    """Training and test rows that are drawn once, as a splitter for `cross_validate`."""

    pairs: list[tuple[Any, Any]]

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, metadata: dict[str, Any]) -> Splits:
        """From `estimator.cv`, which gets the `metadata` that it has requested."""
        _raise_for_params(metadata, estimator, "fit")
        routed = process_routing(estimator, "fit", **metadata).splitter.split if metadata else {}
        splitter = check_cv(estimator.cv, y, classifier=is_classifier(estimator))
        return cls(list(splitter.split(X, y, **routed)))

    def split(self, *data: Any) -> list[tuple[Any, Any]]:
        """A lone split is given twice, since `cross_validate` needs two for its standard error."""
        return self.pairs * 2 if len(self.pairs) == 1 else self.pairs

    def fold_errors(self, curves: Sequence[CrossValidation]) -> Floats:
        """(l1_ratios, folds, penalties)."""
        return np.array([curve.fold_errors[: len(self.pairs)] for curve in curves])


def least(errors: Floats) -> tuple[int, int]:
    """The first l1_ratio and penalty with the least mean error. Folds of any size count the same."""
    return divmod(int(np.nanmean(errors, axis=1).argmin()), errors.shape[2])
