"""The choice of solver, and the handover between them."""

import numpy as np
import pytest

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.engine.path import programs, working_set
from tests.designs import correlated
from tests.reference.objective import Objective


def spectra(n, p, rng):
    """Smooth curves, so that neighbouring columns are all but equal."""
    X = rng.normal(size=(n, p)).cumsum(axis=1).cumsum(axis=1) + 300 * rng.normal(size=(n, 1))
    return X, X[:, p // 2] - X[:, p // 2 + 2] + rng.normal(size=n)


def test_what_fista_cannot_certify_goes_to_the_homotopy(rng):
    X, y = spectra(80, 70, rng)
    options = {"l1_ratio": 0.999, "n_lambdas": 16, "max_iter": 300}
    with pytest.warns(jl.ConvergenceWarning):
        jl.lasso_path(X, y, solver="fista", **options)
    objective = Objective(X, y, l1_ratio=0.999)
    assert max(objective.violation(fit.coef, fit.lam) for fit in jl.lasso_path(X, y, **options)) < 1e-6


@pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
@pytest.mark.parametrize("damage", [0.5, 0.0])
@pytest.mark.slow
def test_what_the_homotopy_cannot_certify_goes_to_fista(shape, damage, rng, monkeypatch):
    def spoil(solver, *arguments):
        solution = programs.run(solver, *arguments)
        if not solver.is_exact:
            return solution
        return solution._replace(
            coef=solution.coef * damage, gap=solution.gap + (damage or np.nan), converged=solution.gap < 0
        )

    X, y = correlated(*shape, rng)
    monkeypatch.setattr(working_set, "run", spoil)
    path = jl.lasso_path(X, y, n_lambdas=16)
    assert path.converged.all() and set(path.solver) <= {"fista", "factorisation"}
    assert Objective(X, y).relative_gaps(path).max() <= 1e-6


def test_a_set_too_large_for_the_homotopy_goes_to_fista(rng, monkeypatch):
    monkeypatch.setattr(plan, "HOMOTOPY", plan.HOMOTOPY._replace(largest=100))
    monkeypatch.setattr(plan, "EACH_EXACTLY", plan.EACH_EXACTLY._replace(largest=100))
    X, y = correlated(40, 600, rng)
    path = jl.lasso_path(X, y, n_lambdas=16)
    assert Objective(X, y).relative_gaps(path).max() <= 1e-6 and set(path.solver) == {"fista"}
    with pytest.raises(ValueError, match=r"100 coefficients.*solver="):
        jl.lasso_path(X, y, n_lambdas=16, solver="homotopy")


@pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
def test_a_miss_warns_once_and_its_gap_is_honest(solver, shape, rng):
    X, y = correlated(*shape, rng, rho=0.9)
    with pytest.warns(
        jl.ConvergenceWarning, match=r"\d+ of 16 fits did not converge.*worst gap.*max_iter"
    ) as caught:
        path = jl.lasso_path(X, y, n_lambdas=16, solver=solver, max_iter=2)
    assert len(caught) == 1 and caught[0].filename == __file__
    objective = Objective(X, y)
    for fit, best in zip(path, jl.lasso_path(X, y, n_lambdas=16), strict=True):
        value = objective.value(fit.coef, fit.intercept, fit.lam)
        assert value - objective.value(best.coef, best.intercept, fit.lam) <= fit.gap + 1e-12
        assert fit.converged == (fit.gap <= 1e-6 * value)
