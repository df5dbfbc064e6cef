"""The estimators that a study can compare, each able to fit a whole batch."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine import Estimates, Problems, Solved, solve_at
from jaxlasso.inputs.targets import Targets
from jaxlasso.models.linear import ols, ridge
from jaxlasso.models.ridge_approximation import ridge_approximation
from jaxlasso.models.smoother import ridge_members
from jaxlasso.models.subset import MOST_COLUMNS, subset_members
from jaxlasso.results import LinearFit

GRID_SIZE = 100


class Estimator(NamedTuple):
    fit: Callable[[Problems, int, Floats], Estimates | Solved]  # problems, width, settings (L,) or (B, 1)
    grid: Callable[[int, int, float], Floats]  # n, p and the spread of y; from simple to complex
    formulas: dict[str, Callable[[Floats, Floats, float], LinearFit]]  # from X, y and the setting
    l1_ratio: float = 1.0
    in_numpy: bool = True
    has_penalty: bool = True  # or else its setting is a size
    counts_df: bool = True  # its degrees of freedom are its nonzero coefficients


def fit_penalised(problems: Problems, width: int, lambdas: Floats) -> Solved:
    return solve_at(problems, Targets("lam", lambdas), width)


def fit_ridge(problems: Problems, width: int, lambdas: Floats) -> Estimates:
    return ridge_members(problems, lambdas)


def fit_subset(problems: Problems, width: int, sizes: Floats) -> Estimates:
    distinct, at = np.unique(sizes.astype(int), return_inverse=True)
    columns, coef, intercept = subset_members(problems, distinct)
    members = np.arange(len(coef))[:, None]
    return Estimates(columns, coef[members, at], intercept[members, at])


def penalised(l1_ratio: float) -> Estimator:
    def grid(n: int, p: int, spread: float) -> Floats:
        return 1.5 * spread / l1_ratio * np.geomspace(1, 5e-3 if p > n else 1e-3, GRID_SIZE)

    formula = partial(ridge_approximation, l1_ratio=l1_ratio)
    return Estimator(fit_penalised, grid, {"ridge_approximation": formula}, l1_ratio, in_numpy=False)


ESTIMATORS = {
    "ols": Estimator(fit_ridge, lambda *_: np.zeros(1), {"formula": lambda X, y, _: ols(X, y)}),
    "ridge": Estimator(
        fit_ridge,
        lambda n, p, _: max(p / n, 1) * np.geomspace(1e2, 1e-4, GRID_SIZE),
        {"formula": ridge},
        counts_df=False,
    ),
    "lasso": penalised(1.0),
    "elastic_net": penalised(0.5),
    "best_subset": Estimator(
        fit_subset, lambda n, p, _: np.arange(min(p, 2 * n // 3) + 1.0), {}, has_penalty=False
    ),
}


def obstacle(name: str, n: int, p: int) -> str | None:
    """Why an estimator does not apply to this shape of data."""
    if name == "ols" and n <= p + 1:
        return f"ols needs more than p + 1 = {p + 1} rows, and the design has {n}."
    if name == "best_subset" and p > MOST_COLUMNS:
        return f"best_subset is limited to {MOST_COLUMNS} columns, and the design has {p}."
    return None
