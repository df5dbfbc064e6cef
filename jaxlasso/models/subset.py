"""Best-subset regression."""

from typing import Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from jaxlasso.arrays import RESOLUTION, Bools, Floats, Ints
from jaxlasso.engine import Batch, Estimates, Problems, square_root
from jaxlasso.inputs.model import check_model
from jaxlasso.inputs.options import DataOptions, check_count, takes_threads
from jaxlasso.models.context import factorised_path
from jaxlasso.models.subset_search import search
from jaxlasso.results import SubsetFit, Subsets

MOST_COLUMNS = 30


@overload
def best_subset(X: ArrayLike, y: ArrayLike, k: int, **options: Unpack[DataOptions]) -> SubsetFit: ...
@overload
def best_subset(X: ArrayLike, y: ArrayLike, k: None = ..., **options: Unpack[DataOptions]) -> Subsets: ...
@takes_threads
def best_subset(
    X: ArrayLike, y: ArrayLike, k: int | None = None, **options: Unpack[DataOptions]
) -> SubsetFit | Subsets:
    """Least squares on the `k` columns that give the least RSS, found exactly. The limit is 30 columns.

    Without `k`, the result holds every size from 0 to p, and `result[k]` is the fit of size k.

    >>> from jaxlasso.datasets import prostate
    >>> best_subset(*prostate(), k=3).support
    (0, 1, 4)
    """
    model = check_model(X, y, options, DataOptions).require_least_squares("best_subset")
    p = model.X.shape[1]
    if p > MOST_COLUMNS:
        raise ValueError(
            f"X has {p} columns, and the exact search is limited to {MOST_COLUMNS}, since its time can "
            "double with each one. Choose candidates first, for instance from the entry order of lasso_knots."
        )
    if k is not None:
        check_count("k", k, least=0)
        if k > p:
            raise ValueError(f"k is {k}, but X has only {p} columns. Choose k from 0 to {p}.")
    subsets = fit_subsets(Batch(model, in_numpy=True), np.arange(p + 1) if k is None else np.array([k]))
    return subsets if k is None else subsets[0]


def select(problems: Problems, sizes: Ints) -> tuple[Bools, Floats]:
    """Each member's best subsets (B, sizes, p), and their standardised coefficients."""
    chosen, (R, z) = search(square_root(problems), sizes)
    coef = np.linalg.pinv(R[:, None] * chosen[:, :, None], rcond=RESOLUTION) @ z[:, None, :, None]
    return chosen, coef[..., 0] * (chosen & ~problems.empty[:, None]) + 0.0


def subset_members(problems: Problems, sizes: Ints) -> Estimates:
    return problems.in_user_units(np.arange(problems.unit.shape[1]), select(problems, sizes)[1])


def fit_subsets(batch: Batch, sizes: Ints) -> Subsets:
    [chosen], [standardised] = select(batch.whole, sizes)
    residual = batch.y - standardised @ batch.Z.T
    pull = residual @ batch.Z * chosen
    path = factorised_path(batch, "Best subset", np.zeros(len(sizes)), standardised, pull)
    rss = len(batch.model.y) * batch.whole.y_length[0] ** 2 * (residual**2).sum(axis=1)
    return Subsets(**vars(path), chosen=chosen, rss=rss)
