"""The automatic grid of penalties."""

from typing import Any

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import portable
from jaxlasso.engine.options import as_number, check_count
from jaxlasso.engine.screening import inverse_thresholds
from jaxlasso.engine.solve import solve_in_turn
from jaxlasso.engine.standardize import Problems
from jaxlasso.engine.storage import Storage

LEAST_L1_RATIO = 1e-3  # ridge never reaches zero, so its grid starts where this mix would
NOTHING = 1e-13  # a smaller correlation with the residual is rounding error


def lambda_max(problems: Problems, l1_ratio: float, width: int = 1) -> Floats:
    """The least λ at which each member has no penalised coefficient; 0 if it never has one."""
    settings = problems.model.settings
    penalty: Any = problems.penalty(l1_ratio)
    correlation = problems.storage.xy
    unpenalised = (penalty.l1 == 0) & ~problems.empty
    if unpenalised.any():
        alone = penalty._replace(
            lower=np.where(unpenalised, penalty.lower, 0), upper=np.where(unpenalised, penalty.upper, 0)
        )
        coef = solve_in_turn(problems, alone, np.ones((len(correlation), 1)), settings.exactly(), width).coef
        columns = np.flatnonzero(unpenalised.any(axis=0))
        chosen = np.tile(columns, (len(coef), 1))
        correlation = np.asarray(_correlation(problems.storage, chosen, coef[:, :, columns]))
    correlation = correlation * (np.abs(correlation) > NOTHING)
    up, down = inverse_thresholds(penalty)
    return np.maximum(correlation * up, -correlation * down).max(axis=1)


def automatic_grid(problems: Problems, n_lambdas: int, min_ratio: float | None) -> Floats:
    """`n_lambdas` penalties, evenly spaced in the logarithm, from λ_max down to `min_ratio` of it."""
    check_count("n_lambdas", n_lambdas, least=1)
    if min_ratio is not None and not 0 < as_number("lambda_min_ratio", min_ratio) < 1:
        raise ValueError(f"lambda_min_ratio is {min_ratio}, but must lie between 0 and 1, such as 1e-3.")
    (n, p), l1_ratio = problems.model.X.shape, problems.model.settings.l1_ratio
    # Where every penalty gives the same fit, any grid will do.
    top = lambda_max(problems, max(l1_ratio, LEAST_L1_RATIO))[0] or problems.y_length[0]
    if min_ratio is None:
        min_ratio = 1e-2 if p > n else 1e-3
        if l1_ratio <= LEAST_L1_RATIO:  # go on until the ridge term is that share of a column's own square
            min_ratio /= max(top * float(np.median(problems.penalty(0.0).l2)), 1)
    return top * float(min_ratio) ** (np.arange(n_lambdas) / max(n_lambdas - 1, 1))


@portable
def _correlation(xp: Any, storage: Storage, columns: Any, coef: Any) -> Any:
    return storage.correlation(xp, columns, coef, 1.0)[:, 0]
