"""The prostate table of J. Cederbaum's lecture "Der LASSO-Schätzer" (LMU Munich, 2009), computed.

Its conventions: X and y are centred and divided by their standard deviations with divisor n - 1, and
σ² is RSS/n for ridge and the lasso. `notebooks/prostate.ipynb` says where the print differs, and why.
"""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.datasets import prostate
from jaxlasso.inference.bootstrap import bootstrap
from jaxlasso.inputs.options import DataOptions
from jaxlasso.models.linear import ols, ridge
from jaxlasso.models.ridge_approximation import ridge_approximation
from jaxlasso.results import Table

RIDGE_PENALTY = 57.876  # in RSS + λ Σβ²
LASSO_BOUND = 68 / 99


class Column(NamedTuple):
    coef: Floats
    se: Floats

    def cells(self) -> list[str]:
        """With the lecture's mark for an estimate over 1.96 times its standard error."""
        marks = np.where(np.abs(self.coef) > 1.96 * self.se, "*", " ")
        return list(map("{:.4f} ({:.4f}){}".format, self.coef, self.se, marks, strict=True))


def standardised_prostate() -> tuple[Floats, Floats]:
    X, y = ((values - values.mean(axis=0)) / values.std(axis=0, ddof=1) for values in prostate())
    return X, y


def lecture_columns() -> dict[str, Column]:
    X, y = standardised_prostate()
    given: DataOptions = {"standardize": False}
    least_squares, shrunk = ols(X, y, **given), ridge(X, y, RIDGE_PENALTY / len(y), sigma2="mle", **given)
    lasso = ridge_approximation(X, y, t=LASSO_BOUND, form="moore_penrose", sigma2="mle", **given)
    return {
        "OLS": Column(least_squares.coef, least_squares.se),
        "ridge": Column(shrunk.coef, shrunk.se),
        "lasso": Column(lasso.coef, lasso.se * (lasso.coef != 0)),  # the lecture prints 0 beside a 0
    }


def lecture_table(n_resamples: int = 2000, seed: int = 0) -> Table:
    """The lecture's table, beside the lasso's standard errors by the pairs bootstrap at the same bound."""
    boot = bootstrap(
        *standardised_prostate(), t=LASSO_BOUND, n_resamples=n_resamples, seed=seed, standardize=False
    )
    columns = {name: column.cells() for name, column in lecture_columns().items()}
    return Table.of(
        "The table of Cederbaum (2009), on standardised data: estimate (standard error)",
        {"": prostate().feature_names, **columns, "lasso, bootstrap se": map("{:.4f}".format, boot.se)},
        [
            "* The lecture's own 5% rule: the estimate is over 1.96 standard errors from zero.",
            "  For ridge and the lasso, which are biased, that is not a valid test.",
        ],
    )
