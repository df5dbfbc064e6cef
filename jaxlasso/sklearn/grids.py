"""scikit-learn's grid of penalties."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model._coordinate_descent import _alpha_grid
from sklearn.utils import check_scalar

from jaxlasso.arrays import Floats
from jaxlasso.inputs.options import LEAST_L1_RATIO
from jaxlasso.models.lasso import lasso_path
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
