"""The public functions against glmnet, lars, the closed form and the quadratic program."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from tests.data import reference
from tests.designs import correlated, random_options
from tests.reference import quadratic_program
from tests.reference.objective import Objective
from tests.reference.orthonormal import closed_form, orthonormal_design

GLMNET, LARS = reference("glmnet"), reference("lars")
pytestmark = pytest.mark.usefixtures("either_path")


def load(name):
    if name == "wide":
        return np.array(GLMNET["wide"]["x"]), np.array(GLMNET["wide"]["y"])
    return tuple(getattr(jl.datasets, name)())


def translate(args, X, y):
    """Our options for glmnet's arguments, and our λ over glmnet's."""
    factor = np.array(args.get("penalty.factor", np.ones(X.shape[1])), float)
    options = {
        "penalty_factor": factor / factor.mean(),
        "bounds": (args.get("lower.limits", -np.inf), args.get("upper.limits", np.inf)),
        "weights": args.get("weights"),
        "offset": np.array(args.get("offset", 0.0)),
        "standardize": args.get("standardize", True),
        "fit_intercept": args.get("intercept", True),
    }
    alpha, c = args.get("alpha", 1), np.sqrt(2 * Objective(X, y, **options).null)
    stretch = alpha + (1 - alpha) / c
    return options | {"l1_ratio": alpha / stretch}, stretch


@pytest.mark.parametrize("solver", ["auto", "homotopy", "fista"])
@pytest.mark.parametrize("case", GLMNET["cases"], ids=lambda case: case["name"])
def test_glmnet(case, solver):
    X, y = load(case["data"])
    options, stretch = translate(case["args"], X, y)
    rows = slice("note" in case, None)  # glmnet's first ridge fit is at an infinite penalty
    lambdas, coef, intercept = (np.array(case[key])[rows] for key in ("lambda", "beta", "intercept"))
    precision = {"tol": 1e-11} if solver == "fista" else {}
    path = jl.lasso_path(X, y, lambdas * stretch, solver=solver, **precision, **options)
    sd = X.std(axis=0) / y.std()
    assert_allclose(path.coef * sd, coef * sd, atol=1e-8)
    assert_allclose(path.intercept, intercept, atol=1e-7 * y.std())
    assert_array_equal(np.count_nonzero(np.abs(path.coef * sd) > 1e-12, axis=1), case["df"][rows])


@pytest.mark.parametrize(
    "case", [c for c in GLMNET["cases"] if "lambda" not in c["args"]], ids=lambda c: c["name"]
)
def test_glmnets_grid(case):
    X, y = load(case["data"])
    options, stretch = translate(case["args"], X, y)
    ratio = 1e-2 if len(X) < X.shape[1] else 1e-4
    path = jl.lasso_path(X, y, n_lambdas=case["args"].get("nlambda", 100), lambda_min_ratio=ratio, **options)
    expected = np.array(case["lambda"]) * (stretch if options["l1_ratio"] else 1)
    assert_allclose(path.lambdas[: len(expected)], expected, rtol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("case", LARS["paths"], ids=lambda case: case["data"])
def test_lars_knots(case, solver):
    X, y = load(case["data"])
    root, norms = np.sqrt(len(y)), np.array(case["l1_norm"])
    path = jl.lasso_path(X, y, np.array(case["lambda"]) / root, solver=solver, tol=1e-12)
    assert_allclose(path.coef, case["beta"], atol=1e-9 * np.abs(case["beta"]).max())
    assert_allclose(path.intercept, case["intercept"], rtol=1e-8)
    assert_allclose(path.t, norms / root, rtol=1e-8, atol=1e-10)
    assert_allclose(path.s, norms / norms[-1], atol=1e-8)


def test_closed_form(solver, rng):
    X = orthonormal_design(30, 8, rng)
    y = 3 + X @ rng.normal(size=8) + rng.normal(size=30)
    path = jl.lasso_path(X, y, solver=solver)
    assert_allclose(path.coef, [closed_form(X, y, lam) for lam in path.lambdas], atol=1e-9)
    assert path.df[0] == 0 and path.df[1] > 0


@pytest.mark.parametrize("seed", range(12))
def test_quadratic_program_with_random_options(solver, seed):
    rng = np.random.default_rng(seed)
    X, y = correlated(30, 8, rng)
    options = random_options(30, 8, rng)
    path = jl.lasso_path(X, y, n_lambdas=8, solver=solver, tol=1e-10, **options)
    objective = Objective(X, y, **options)
    for fit in list(path)[1:]:  # at λ_max, a knot, an interior-point answer is off by the root of its gap
        best = quadratic_program.solve(objective, fit.lam)
        assert_allclose(fit.coef, best, atol=2e-6)
        assert_allclose(fit.intercept, objective.intercept(best), atol=1e-5)
        assert_allclose(fit.t, objective.s @ np.abs(best), atol=1e-5)
