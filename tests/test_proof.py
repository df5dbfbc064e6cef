"""A kernel says `converged` only within `tol` of the least objective, as other programs find it."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from jaxlasso import core
from tests.designs import correlated
from tests.reference import quadratic_program
from tests.reference.objective import Objective

pytestmark = pytest.mark.usefixtures("x64")

N, P = 50, 100


def at_one_penalty(method):
    def solve(X, y, lam, tol):
        path = method(core.Gram.of(X, y), core.ElasticNet(), np.full(4, lam), tol=tol)
        return jax.tree.map(lambda field: field[0], path)

    return solve


KERNELS = {
    "fista": lambda X, y, lam, tol: core.fista(
        core.Dense(X, core.Squared(y, 1 / N)), core.ElasticNet(lam), tol=tol, max_iter=3000
    ),
    "homotopy": at_one_penalty(core.homotopy),
    "newton": at_one_penalty(core.newton),
}
kernels = pytest.mark.parametrize(
    "kernel, dtype", [("fista", "f4"), ("fista", "f8"), ("homotopy", "f4"), ("newton", "f8")]
)


def solve(kernel, dtype, X, y, lam, tol=1e-6):
    return KERNELS[kernel](X.astype(dtype), y.astype(dtype), np.array(lam, dtype), float(tol))


def value(X, y, coef, lam):
    return Objective(X, y, standardize=False, fit_intercept=False).value(np.asarray(coef, float), 0, lam)


@kernels
@pytest.mark.slow
def test_a_perfect_fit_is_not_yet_the_lasso_at_a_tiny_penalty(kernel, dtype, rng):
    X = rng.normal(size=(N, P))
    y = X[:, :5] @ np.full(5, 10.0)
    least_norm = linprog(np.ones(2 * P), A_eq=np.c_[X, -X], b_eq=y).fun
    for lam in (1e-6, 1e-8, 1e-15):
        found = solve(kernel, dtype, X, y, lam, tol=1e-6)
        assert not found.converged or value(X, y, found.coef, lam) <= (1 + 2e-6) * lam * least_norm
    found = solve(kernel, dtype, X, y, 0.0)
    assert value(X, y, found.coef, 0) < 1e-12 * np.mean(y**2)
    assert found.converged == ((kernel, dtype) != ("homotopy", "f4"))  # such moments cannot show it


@kernels
def test_a_small_gradient_is_not_yet_least_squares(kernel, dtype, rng):
    x, X = rng.uniform(1990, 2020, N), np.zeros((N, P))
    X[:, :5] = (x[:, None] / (2005 if dtype == "f8" else 30) - (dtype == "f4") * 66) ** np.arange(5)
    y = np.sin((x - 1990) / 3) + 0.1 * rng.normal(size=N)
    least = np.mean((y - np.polynomial.Polynomial.fit(x, y, 4)(x)) ** 2) / 2
    found = solve(kernel, dtype, X, y, 0.0, tol=1e-4)
    assert value(X, y, found.coef, 0) > 1.001 * least and not found.converged


@kernels
def test_a_large_mean_does_not_make_a_fit_perfect(kernel, dtype, rng):
    X = rng.normal(size=(N, P))
    X[:, 0] = 1
    y = (3e3 + X[:, 1] + rng.normal(size=N)).astype(dtype).astype(float)
    found = solve(kernel, dtype, X, y, 0.0, tol=1e-3)
    assert not found.converged or value(X, y, found.coef, 0) < 1e-4


@kernels
def test_ordinary_problems_are_proven_to_any_tolerance_within_reach(kernel, dtype, rng):
    X = rng.normal(size=(N, P)).astype(dtype).astype(float)
    y = (X[:, :5].sum(axis=1) + rng.normal(size=N)).astype(dtype).astype(float)
    objective, eps = Objective(X, y, standardize=False, fit_intercept=False), np.finfo(dtype).eps
    least = value(X, y, quadratic_program.solve(objective, 0.125), 0.125)
    for tol in (1e-6, 50 * eps):
        found = solve(kernel, dtype, X, y, 0.125, tol)
        assert found.converged and value(X, y, found.coef, 0.125) - least <= found.gap <= tol * least
    assert not solve(kernel, dtype, X, y, 0.125, eps / 100).converged


def test_separated_classes_are_never_converged():
    X, y = np.float32([[-1], [-2], [1], [3]]), np.float32([0, 0, 1, 1])
    fit = core.Dense(X, core.RowLoss(core.logistic, y, 1 / 4))
    assert core.fista(fit, core.ElasticNet(0.01)).converged
    for start in np.float32([[0], [15], [200]]):
        assert not core.fista(fit, core.ElasticNet(0.0), start).converged


def test_certify_sees_an_unpenalised_column_in_small_units(rng):
    X, y = correlated(40, 12, rng)
    X[:, 0] *= 1e-10
    penalty = core.ElasticNet(0.1 * (np.arange(12) > 0))
    objective = Objective(X * np.r_[0, np.ones(11)], y, standardize=False, fit_intercept=False)
    fit, without = core.Gram.of(X, y), np.r_[0, quadratic_program.solve(objective, 0.1)[1:]]
    without[np.abs(without) < 1e-9] = 0
    assert not core.certify(fit, penalty, without, fit.image(without), 1e-6).converged


def test_newton_solves_penalties_that_rise(rng):
    X, y = correlated(N, P, rng)
    lambdas, objective = [0.2, 1.0, 1.0, 0.5], Objective(X, y, standardize=False, fit_intercept=False)
    path = core.newton(core.Gram.of(X, y), core.ElasticNet(), np.array(lambdas))
    assert path.converged.all()
    assert_allclose(path.coef, [quadratic_program.solve(objective, lam) for lam in lambdas], atol=1e-5)
