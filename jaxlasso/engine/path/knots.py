"""The penalties at which the lasso's path bends."""

import jax
import numpy as np

from jaxlasso import core
from jaxlasso.arrays import Floats
from jaxlasso.engine import plan
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.grid import lambda_max
from jaxlasso.engine.path.screening import Screen, choose
from jaxlasso.engine.path.solve import solve
from jaxlasso.runtime.compilation import bounded_jit

_knots = bounded_jit(core.knots, large=True)


def find_knots(problems: Problems) -> Floats:
    """The first member's knots, falling from λ_max, with 0 last.

    With many columns, the knots come from a working set. If the whole problem's solutions at them use
    no other column, then neither does the straight line between two of them, and they are the path's.
    """
    design, p, top = problems.design, problems.unit.shape[1], lambda_max(problems, 1.0)[0]
    penalty = problems.penalty(1.0)
    score, used = Screen.of(penalty).pressure(np, design.xy[:, None])[:, 0], np.zeros((1, p), bool)
    columns = np.arange(p)[None] if design.is_gram else np.zeros((1, 0), int)
    knots = top * np.r_[np.geomspace(1, 1e-4, 99), 0]
    while True:
        if columns.size:
            fit = design.gram(columns)
            part = core.ElasticNet._make(np.take(field, columns[0], axis=1) for field in penalty)
            found = np.asarray(_knots(*jax.tree.map(lambda field: field[0], (fit, part))))
            found = np.r_[top, found[(found > 0) & (found < top)], 0]
            knots = found[np.r_[True, found[1:] < found[:-1] * (1 - 1e-9)]]
            if columns.size == p:
                return knots
        solved = solve(problems, np.pad(knots, (0, -len(knots) % plan.LARGE_SET_BLOCK)))
        used[0, solved.columns[solved.coef[0].any(axis=0)]] = True
        if columns.size and np.isin(np.flatnonzero(used), columns).all():
            return knots
        if (size := plan.set_size(max(plan.ROOM * used.sum(), plan.FEW_COLUMNS), p)) > plan.LARGEST_HOMOTOPY:
            raise ValueError(
                f"The path uses over {plan.LARGEST_HOMOTOPY} columns, too many for its knots. Use lasso_path."
            )
        columns = choose(np, used, score, size)
