"""The two Newton kernels and their parts, against the optimality conditions in plain NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlasso as jl
from bench.family_job import FamilyJob, half_deviance, table_of
from jaxlasso import core
from jaxlasso.core.conjugate import conjugate_gradients
from jaxlasso.core.extrapolation import lagrange_weights
from jaxlasso.core.newton import ran_out_of_slots
from jaxlasso.engine.design.sparse import SparseDesign, SparseMatrix
from jaxlasso.engine.path import fallback
from tests.data import family_data

pytestmark = pytest.mark.usefixtures("x64")

TERMS = {"binomial": core.logistic, "poisson": core.poisson, "multinomial": core.multinomial}
LAMBDAS = np.geomspace(0.2, 0.004, 40)


def loss_of(family, y):
    y = np.eye(int(y.max()) + 1)[y.astype(int)].T if family == "multinomial" else y.astype(float)
    return core.RowLoss(TERMS[family], y, np.full(y.shape[-1], 1 / y.shape[-1]))


def assert_optimal(family, X, y, penalty, lambdas, coefs):
    for lam, coef in zip(lambdas, np.asarray(coefs), strict=True):
        coef = np.atleast_2d(coef)
        z = coef + half_deviance(family, X @ coef.T, y)[1].T @ X / len(y)
        shrunk = np.sign(z) * np.maximum(np.abs(z) - lam * penalty.l1, 0) / (1 + lam * penalty.l2)
        assert_allclose(np.clip(shrunk, penalty.lower, penalty.upper), coef, atol=1e-8)


def test_a_prepared_loss_is_the_same_function(rng):
    loss, eta = loss_of("poisson", rng.poisson(np.geomspace(0.1, 1e4, 30))), 3 * rng.standard_normal(30)
    value, residual = half_deviance("poisson", eta[:, None], loss.y)
    assert_allclose(loss.prepared().value(eta), value / 30, rtol=1e-12)
    assert_allclose(loss.prepared().residual(eta), residual[:, 0] / 30, rtol=1e-12)


def test_a_trend_is_exact_for_a_cubic_and_unused_on_a_rough_grid():
    weights, cubic = np.asarray(lagrange_weights(LAMBDAS)), np.polyval([50, -8, 2, 1], LAMBDAS)
    assert_allclose([weights[k] @ cubic[k - 4 : k][::-1] for k in range(4, 40)], cubic[4:])
    assert_allclose(weights.sum(axis=1), [0] + [1] * 39)
    assert not lagrange_weights(np.array([1, 0.5, 0.5, 0.1, 0, 0])).any()
    assert np.abs(lagrange_weights(np.array([1, 1 - 1e-9, 1 - 2e-9, 0.9, 0.89, 0.88]))).max() < 10


def test_a_smooth_path_takes_little_more_than_one_step_for_each_penalty():
    path = jl.lasso_path(*family_data("binomial"), family="binomial")
    assert path.converged.all() and path.n_iter.sum() < 160


def test_slots_hold_the_path_until_they_are_full():
    (X, y), penalty = family_data("multinomial"), core.ElasticNet()
    path = core.newton(core.Dense(X, loss_of("multinomial", y)), penalty, LAMBDAS, tol=1e-10, slots=9)
    end = np.count_nonzero(path.n_iter)
    assert ran_out_of_slots(path) and end > 5 and not path.converged[end:].any()
    assert path.converged[:end].all() and np.count_nonzero(path.coef[end - 1]) >= 7
    assert_optimal("multinomial", X, y, penalty, LAMBDAS[:end], path.coef[:end])


@pytest.mark.parametrize("family", ["poisson", "multinomial"])
def test_conjugate_gradients_with_bounds_ridge_and_padding(family):
    X, y = family_data(family)
    fit, lambdas = core.Dense(X, loss_of(family, y)), np.r_[LAMBDAS, LAMBDAS[-1], LAMBDAS[-1]]
    penalty = core.ElasticNet(np.r_[0.0, np.ones(7)], 0.3, np.r_[np.full(7, -0.2), 0], 0.4)
    path = jax.jit(conjugate_gradients)(fit, penalty, lambdas, fit.zeros(), tol=1e-10, max_iter=500)
    assert path.converged.all() and (path.coef == 0.4).any()
    assert_optimal(family, X, y, penalty, lambdas, path.coef)
    hasty = jax.jit(conjugate_gradients)(fit, penalty, lambdas, fit.zeros(), tol=1e-10, max_iter=2)
    assert hasty.n_iter.max() == 2 and hasty.n_iter[-1] == 0 and not hasty.converged[-1]


@pytest.mark.parametrize("density", [0.02, 0.3])
def test_a_packed_design_is_the_dense_one(density, rng):
    X = sparse.random_array((60, 20), density=density, rng=rng)
    shift, factor, loss = rng.normal(size=(1, 21)), rng.random((1, 21)), core.Squared(*rng.random((2, 1, 60)))
    batch = SparseDesign(SparseMatrix.of(X), shift, factor, loss, shift).restrict(None, gram=False)
    fit, Z = jax.tree.map(lambda field: field[0], batch), (np.c_[X.toarray(), np.zeros(60)] - shift) * factor
    coef, by_row = rng.normal(size=(3, 2, 21)), rng.random(60)
    found = jax.jit(
        lambda fit: (jax.vmap(fit.image)(coef), fit.transposed(by_row), fit.squares(by_row), fit.extent())
    )(fit)
    for ours, dense in zip(found, (coef @ Z.T, by_row @ Z, by_row @ Z**2), strict=False):
        assert_allclose(ours, dense, atol=1e-12)
    assert (found[3] >= np.abs(Z).max(axis=0) - 1e-12).all()


def test_a_sparse_path_with_many_coefficients_in_use(rng):
    X = sparse.random_array((500, 300), density=0.03, rng=rng, format="csc")
    y = 1.0 * (X @ rng.standard_normal(300) + rng.logistic(size=500) > 0)
    path = jl.lasso_path(X, y, n_lambdas=30, lambda_min_ratio=0.03, family="binomial")
    primal, dual = FamilyJob(X, y, path.lambdas, "binomial", False).bounds(table_of(path))
    assert path.converged.all() and path.df[-1] > 200 and (primal - dual <= 1e-6 * primal).all()


def test_the_null_fit_serves_the_grid_and_the_path(monkeypatch):
    walks, walk = [], fallback.walk
    monkeypatch.setattr(fallback, "walk", lambda *a, **k: walks.append(a[2].shape[1]) or walk(*a, **k))
    path = jl.lasso_path(*family_data("binomial"), family="binomial", penalty_factor=[0] + [1] * 7)
    assert walks == [1, 100]
    assert_array_equal(path.coef[0] != 0, [True] + [False] * 7)


@pytest.mark.parametrize("classes", [4, 6])
@pytest.mark.slow
def test_many_classes_reach_a_tight_tolerance_without_a_fallback(classes, rng):
    """With an even number, the optimum may shift a column's coefficients freely."""
    X = rng.normal(size=(500, 20))
    y = np.argmax(X[:, :classes] + rng.gumbel(size=(500, classes)), axis=1)
    path = jl.lasso_path(X, y, family="multinomial", tol=1e-9)
    assert path.converged.all() and set(path.solver) == {"newton"}
    assert path.n_iter.mean() < 8
