"""Default settings give certified answers, on real data and on designs made to be awkward."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from tests.designs import correlated, degenerate, random_options
from tests.reference.objective import Objective

REAL = ["diabetes64", "hitters", "crime", "ames", "cps1988", "meats"]
REAL += ["gasoline", "riboflavin", "eyedata", "wheat", "mice"]  # wide


@pytest.mark.parametrize("name", REAL)
def test_real_data(name, real_data):
    X, y = real_data(name)
    path = jl.lasso_path(X, y)
    assert path.converged.all()
    assert Objective(X, y).relative_gaps(path).max() <= 1e-6


@pytest.mark.parametrize("name", ["meats", "ames", "gasoline"])
@pytest.mark.parametrize(
    "options",
    [{"l1_ratio": 0.9}, {"standardize": False}, {"bounds": (0, np.inf)}, {"fit_intercept": False}],
    ids=str,
)
def test_collinear_real_data_with_options(name, options, real_data):
    X, y = real_data(name)
    objective = Objective(X, y, **options)
    assert max(objective.violation(fit.coef, fit.lam) for fit in jl.lasso_path(X, y, **options)) <= 1e-6


def assert_optimal(X, y, path, options, within):
    objective = Objective(X, y, **options)
    for fit in path:
        assert fit.converged
        assert ((objective.lower <= fit.coef) & (fit.coef <= objective.upper)).all()
        assert objective.violation(fit.coef, fit.lam) <= within
        assert_allclose(fit.intercept, objective.intercept(fit.coef), atol=1e-8)


@pytest.mark.parametrize(("solver", "within"), [("auto", 1e-9), ("homotopy", 1e-9), ("fista", 1e-5)])
@pytest.mark.parametrize("n", [3, 6, 20])
@pytest.mark.parametrize("with_options", [False, True])
def test_ties_copies_and_dependent_columns(solver, within, n, with_options):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, y = degenerate(n, 8, rng)
        options = random_options(n, 8, rng) if with_options else {}
        assert_optimal(X, y, jl.lasso_path(X, y, n_lambdas=8, solver=solver, **options), options, within)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("draw", [correlated, degenerate])
@pytest.mark.parametrize("seed", range(6))
def test_working_sets_miss_no_column(solver, draw, seed):
    rng = np.random.default_rng(seed)
    X, y = draw(40, 600, rng)
    options = random_options(40, 600, rng) if seed > 1 else {}
    if "penalty_factor" in options:
        options["penalty_factor"][20:] += 0.5  # too many unpenalised columns would fit y exactly
    assert_optimal(X, y, jl.lasso_path(X, y, n_lambdas=40, solver=solver, **options), options, 1e-5)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize("shape", [(60, 8), (300, 250), (40, 600)])
def test_the_reported_gap_is_the_duality_gap_of_the_whole_problem(solver, shape, rng):
    X, y = correlated(*shape, rng)
    path, objective = jl.lasso_path(X, y, n_lambdas=40, solver=solver), Objective(X, y)
    values = [objective.value(fit.coef, fit.intercept, fit.lam) for fit in path]
    assert_allclose(path.gap / values, objective.relative_gaps(path), atol=1e-10)
    assert (path.gap / values).max() <= 1e-6


@pytest.mark.parametrize("solver", ["auto", "fista"])
def test_one_penalty_on_wide_data_agrees_with_the_path(solver, rng):
    X, y = correlated(40, 600, rng)
    path = jl.lasso_path(X, y, n_lambdas=40)
    for i in (0, 20, 39):
        assert_allclose(jl.lasso(X, y, path.lambdas[i], solver=solver).coef, path.coef[i], atol=1e-4)


@pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
@pytest.mark.parametrize("noise", [1e-4, 1e-6, 1e-7, 1e-9, 1e-13])
def test_near_copies(shape, noise, rng):
    X, y = correlated(*shape, rng)
    X[:, 4:8] = X[:, :4] + noise * rng.normal(size=(len(X), 4))
    path = jl.lasso_path(X, y, n_lambdas=40)
    assert Objective(X, y).relative_gaps(path).max() <= 1e-6


def test_no_penalty_on_wide_data_interpolates(rng):
    X, y = correlated(40, 600, rng)
    fit = jl.lasso(X, y, 0)
    assert_allclose(fit.predict(X), y, atol=1e-8)
    assert fit.df == 39 and np.isnan(fit.s)


def test_tall_data_is_summed_over_slabs(rng):
    X, y = correlated(150_000, 8, rng)
    options = {"weights": rng.uniform(size=len(y))}
    assert_optimal(X, y, jl.lasso_path(X, y, n_lambdas=8, **options), options, 1e-11)


@pytest.mark.parametrize("lam", [1e-5, 0])
def test_far_down_the_path_of_nearly_dependent_columns(lam, real_data):
    """Hundreds of columns are dropped on the way, and each drop costs the swept matrix digits."""
    X, y = real_data("meats")
    fit, full = jl.lasso(X, y, lam), jl.ols(X, y)
    assert Objective(X, y).violation(fit.coef, lam) < 1e-8
    assert fit.df < 45 if lam else ((y - fit.predict(X)) ** 2).sum() == pytest.approx(full.rss, rel=1e-6)
