"""scikit-learn's path functions."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array, check_scalar

from jaxlasso.arrays import Floats, refuse_other_sparse_formats
from jaxlasso.models import lasso
from jaxlasso.results import Path
from jaxlasso.results.convergence import without_convergence_warnings
from jaxlasso.sklearn.arguments import DTYPES, SHARE, Limits, model_options, result_dtype
from jaxlasso.sklearn.tuning import Grid

UNUSED = {
    "precompute",
    "Xy",
    "copy_X",
    "coef_init",
    "check_input",
    "random_state",
    "selection",
    "do_screening",
}


def enet_path(
    X: ArrayLike,
    y: ArrayLike,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: int | None = None,
    alphas: ArrayLike | None = None,
    verbose: int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    tol: float = 1e-4,
    max_iter: int = 1000,
    threads: int | None = None,
    **unused: Any,
) -> tuple[Any, ...]:
    """The falling penalties (L,), coefficients (p, L) and duality gaps (L,) of a path without an intercept.

    A y with C columns gives the multi-task path, with coefficients (C, p, L). The keywords that only
    steer coordinate descent, such as `precompute` and `coef_init`, have no effect.

    >>> alphas, coefs, gaps = enet_path([[1.0], [-1.0]], [2.0, -2.0], alphas=[0.0, 2.0])
    >>> alphas.tolist(), coefs.round(9).tolist()
    ([2.0, 0.0], [[0.5, 2.0]])
    """
    if unknown := sorted(unused.keys() - UNUSED):
        raise ValueError(
            f"Unexpected parameters in params: the path takes no {', '.join(unknown)}. "
            "For more options, use jaxlasso.lasso_path."
        )
    check_scalar(l1_ratio, "l1_ratio", Real, **SHARE)
    check_scalar(tol, "tol", Real, min_val=0.0)
    limits = Limits(tol, int(check_scalar(max_iter, "max_iter", Real, min_val=1)))
    refuse_other_sparse_formats("X", X)
    design = check_array(X, accept_sparse="csr", dtype=DTYPES, ensure_all_finite=False)
    y = np.asarray(y)
    if positive and y.ndim > 1:
        raise ValueError(f"y has shape {y.shape}, but positive=True needs a flat y. Fit each column in turn.")
    options = model_options(limits, {"positive": positive, "verbose": verbose, "threads": threads})
    options["grouped"] = y.ndim > 1 and y.shape[1] > 1

    def along(ratios: Floats, **grid: Any) -> list[Path]:
        return [lasso.lasso_path(design, y, l1_ratio=ratios[0], **grid, **options)]

    with without_convergence_warnings():
        [path] = Grid.of(alphas, eps, n_alphas).solve(along, design, y, np.array([l1_ratio], float), options)
    limits.warn_unless_converged(path)
    coefs = path.coef.T.reshape(*y.shape[1:], -1, len(path)).astype(result_dtype(design))
    n_iter = limits.n_iter(path.n_iter, path.converged).tolist()
    return (path.lambdas, coefs, path.gap, *[n_iter] * return_n_iter)


def lasso_path(X: ArrayLike, y: ArrayLike, **keywords: Any) -> tuple[Any, ...]:
    """`enet_path` with `l1_ratio=1`.

    >>> lasso_path([[1.0], [-1.0]], [2.0, -2.0], alphas=3, eps=0.25)[1].round(9).tolist()
    [[0.0, 1.0, 1.5]]
    """
    return enet_path(X, y, l1_ratio=1.0, **keywords)
