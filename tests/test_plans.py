"""Every design, solver and device route, forced on the same problems."""

from dataclasses import replace
from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from sklearn.linear_model import Lasso, LogisticRegression

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.engine.path import fallback
from jaxlasso.engine.path.outcome import Fits, Status
from tests.designs import correlated
from tests.test_accelerator import spy

SOLVERS = ["HOMOTOPY", "EACH_EXACTLY", "NEWTON", "CONJUGATE", "FISTA", "ISTA"]
DESIGNS = {
    "GramDesign": {"uses_gram": True},
    "ExplicitDesign": {"uses_gram": False, "keeps_rows": True},
    "SharedDesign": {"uses_gram": False},
    "SparseDesign": {"uses_gram": False},
}
LAMBDAS = [0.3, 0.2, 0.1]
WIDE, NARROW = 200, 12  # columns: with working sets, and without


@pytest.fixture
def solve(monkeypatch):
    """Fits a path by one route, and asserts that it took that route."""

    def solve(X, y, design, solver, streams=False, **options):
        def forced(*arguments):
            chosen = usual(*arguments)._replace(**DESIGNS[design])
            return chosen._replace(x_stays_on_host=True) if streams else chosen

        usual, reached, solver = plan.Plan.of, set(), getattr(plan, solver)
        monkeypatch.setattr(plan.Plan, "of", forced)
        monkeypatch.setattr(plan, "choose_solvers", lambda *_: [solver])
        spy(monkeypatch, fallback, "walk", lambda own, *_: reached.add(type(own).__name__))
        X = csr_array(X) if design == "SparseDesign" else X
        path = jl.lasso_path(X, y, LAMBDAS, standardize=False, tol=1e-10, **options)
        assert reached == {design} and set(path.solver) == {solver.name}
        assert set(path.status) == {"converged"}
        return path

    return solve


def check_least_squares(solve, p, *route, **options):
    X, y = correlated(30, p, np.random.default_rng(0), rho=0.1)
    expected = [Lasso(lam, tol=1e-14, max_iter=10**6).fit(X, y).coef_ for lam in LAMBDAS]
    path = solve(X, y, *route, **options)
    assert_allclose(path.coef, expected, atol=1e-6)
    return path


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("design", DESIGNS)
def test_least_squares_on_the_host(design, solver, solve):
    with jax.default_device("cpu"):
        assert check_least_squares(solve, WIDE, design, solver).device == "cpu"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("design", list(DESIGNS)[:3])  # a sparse X is always solved on the host
@pytest.mark.slow
def test_least_squares_on_an_accelerator(design, solver, solve, accelerator):
    check_least_squares(solve, NARROW, design, solver)


@pytest.mark.parametrize("design", ["GramDesign", "SharedDesign"])
def test_least_squares_on_shards(design, solve):
    path = check_least_squares(solve, NARROW, design, "HOMOTOPY", devices=jax.devices("cpu")[:2])
    assert path.device == "cpu × 2"


def test_least_squares_streamed_to_an_accelerator(solve, accelerator):
    check_least_squares(solve, NARROW, "GramDesign", "HOMOTOPY", streams=True)


@pytest.mark.parametrize("solver", ["NEWTON", "CONJUGATE", "FISTA"])
@pytest.mark.parametrize("design", ["SharedDesign", "SparseDesign"])
@pytest.mark.slow
def test_a_likelihood(design, solver, solve, either_path):
    X, y = correlated(30, NARROW, np.random.default_rng(0), rho=0.1)
    options = {"l1_ratio": 1, "solver": "saga", "tol": 1e-12, "max_iter": 10**5, "random_state": 0}
    expected = [LogisticRegression(alpha=30 * lam, **options).fit(X, y > 1).coef_[0] for lam in LAMBDAS]
    assert_allclose(solve(X, y > 1, design, solver, family="binomial").coef, expected, atol=1e-6)


def test_a_result_says_why_a_fit_stopped(tmp_path):
    X, y = jl.datasets.prostate()
    with pytest.warns(jl.ConvergenceWarning):
        jl.lasso_path(X, y, [9, 0.01], solver="fista", max_iter=2).save(tmp_path / "path")
    path = jl.load(tmp_path / "path")
    assert path.status.tolist() == ["converged", "step limit"] and path[1].solver == "fista"
    assert "1 fit stopped: step limit." in path.summary() and path.device == jax.devices()[0].device_kind
    with pytest.warns(jl.ConvergenceWarning):
        assert jl.lasso(X, X[:, 0] > 1, 0, family="binomial").status == "no optimum"
    fit = jl.ols(X, y)
    assert (fit.solver, fit.status, fit.device) == ("factorisation", "converged", "cpu")


@pytest.mark.parametrize("study", [partial(jl.bootstrap, n_resamples=3), partial(jl.cross_validate, folds=3)])
def test_folds_and_resamples_say_why_they_stopped(study, tmp_path):
    with pytest.warns(jl.ConvergenceWarning):
        study(*jl.datasets.prostate(), [9, 0.01], solver="fista", max_iter=2).save(tmp_path / "study")
    result = jl.load(tmp_path / "study")
    assert result.status.tolist() == [["converged", "step limit"]] * 3
    assert "3 fits stopped: step limit." in result.summary()
    assert replace(result, status_codes=None).status.tolist() == [["converged", "not converged"]] * 3


def test_a_fit_that_stops_before_its_limit_has_met_rounding_error():
    gap, steps = np.array([[0, 1e-3, 1e-3, np.inf]]), np.array([[3, 7, 100, 9]])
    fits = Fits.by(plan.NEWTON, jl.core.Solution(None, gap, gap == 0, steps))
    found = Status.in_words(fits.status(max_iter=1000)[0]).tolist()
    assert found == ["converged", "rounding error", "step limit", "no optimum"]


def test_a_search_that_runs_out_of_passes_says_that_the_bound_is_not_met(monkeypatch):
    monkeypatch.setattr("jaxlasso.engine.path.bound_form.PRECISION", [1e-13])
    with pytest.warns(jl.ConvergenceWarning):
        assert jl.lasso(*jl.datasets.prostate(), t=1.3, l1_ratio=0.5).status == "bound not met"
