"""The solvers to try in turn: each gets what those before it could not certify."""

import math
from typing import Any

from jaxlasso.arrays import Floats
from jaxlasso.core import ElasticNet
from jaxlasso.engine.backend import on_host
from jaxlasso.engine.options import Settings
from jaxlasso.engine.penalties import holds_back
from jaxlasso.engine.problems import Problems
from jaxlasso.engine.solvers import CONJUGATE, EXACT, FISTA, ISTA, NEWTON, PATH, Solver
from jaxlasso.engine.sparse import SparseColumns

MANY_KNOTS, MANY_SPARSE_KNOTS = 1536, 1024  # rows or columns, whichever are fewer


def choose_solvers(problems: Problems, penalty: Any, lambdas: Floats, settings: Settings) -> list[Solver]:
    (n, p), storage = problems.model.X.shape, problems.storage
    usual = usual_solvers(settings, n, p)
    if settings.solver != "auto" or (settings.piecewise_linear and p <= 32):
        return usual
    if not (isinstance(penalty, ElasticNet) and holds_back(penalty, lambdas)):
        return usual
    return [*head_start(settings, n, storage.xy[0].size, isinstance(storage, SparseColumns)), *usual]


def usual_solvers(settings: Settings, n: int, p: int) -> list[Solver]:
    """These take any problem, on any device."""
    lasso = settings.l1_ratio == 1
    exact = [PATH, EXACT] if lasso else [EXACT]
    if settings.solver != "auto":
        return {"homotopy": exact, "newton": [NEWTON], "fista": [FISTA], "ista": [ISTA]}[settings.solver]
    if not settings.piecewise_linear:  # Newton's steps need a penalty that treats each coefficient alone
        return [FISTA] if getattr(settings.penalty, "entry", True) is None else [NEWTON, FISTA]
    if p <= 64 or lasso:  # with a ridge term, the homotopy starts anew at each λ
        return [*exact, FISTA]
    return [FISTA._replace(budget=1000), *exact, FISTA]


def head_start(settings: Settings, n: int, p: int, sparse: bool) -> list[Solver]:
    """What is faster for an elastic net at positive λ on p coefficients."""
    conjugate = CONJUGATE._replace(budget=max(min(n, p), 1000))  # beyond, factorising is cheaper
    if not settings.family.is_least_squares:  # a loss of the user's has no known scale for the trust region
        return [conjugate] if settings.family.is_on_log_scale and min(n, p) >= 256 else []
    if settings.l1_ratio == 1:
        return [conjugate] if has_many_knots(n, p, sparse) else []
    if not on_host():
        return [conjugate] if p > 64 else []
    # Few rows and a small ridge term leave few coefficients, and a system that is badly conditioned.
    few = n <= 128 and n * (1 - settings.l1_ratio) <= 16
    return [NEWTON] if p <= 128 or few else [conjugate]


def has_many_knots(n: int, p: int, sparse: bool) -> bool:
    """Whether conjugate gradients beat the homotopy on the lasso. A GPU pays launches for each knot."""
    return min(n, p) >= (MANY_SPARSE_KNOTS if sparse else math.inf if on_host() else MANY_KNOTS)
