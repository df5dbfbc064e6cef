"""A family that is one small class gets paths, cross-validation, bootstraps and saving."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import jaxlasso as jl
from jaxlasso.families import base


@pytest.fixture(scope="module", autouse=True)
def gamma():
    class Gamma(base.Family):
        mean = staticmethod(np.exp)

        @staticmethod
        def loss(y, eta):
            return y * jnp.exp(-eta) + eta - jnp.log(y) - 1

        @staticmethod
        def faults(y):
            return y <= 0, "but a gamma response is positive"

    yield
    del base.BY_NAME["gamma"]


@pytest.fixture
def data(rng):
    X = rng.normal(size=(60, 4))
    return X, rng.gamma(4, np.exp(1 + X @ [0.8, -0.5, 0, 0]) / 4)


def reference(X, y, lam):
    """The intercept and the coefficients, from their positive and negative parts."""

    def objective(parts):
        eta = parts[0] + X @ (parts[1:5] - parts[5:])
        return np.mean(y * np.exp(-eta) + eta) + lam * np.tile(X.std(axis=0), 2) @ parts[1:]

    bounds = [(None, None)] + [(0, None)] * 8
    parts = minimize(objective, np.zeros(9), bounds=bounds, method="SLSQP", options={"ftol": 1e-15}).x
    return np.r_[parts[0], parts[1:5] - parts[5:]]


def test_its_path_is_optimal_and_predicts_after_saving(data, tmp_path):
    X, y = data
    jl.lasso_path(X, y, [0.3, 0.05], family="gamma").save(tmp_path / "path")
    path = jl.load(tmp_path / "path")
    expected = np.array([reference(X, y, lam) for lam in path.lambdas])
    assert_allclose(np.c_[path.intercept, path.coef], expected, atol=1e-5)
    assert_allclose(
        path.predict(X, scale="response"), np.exp(expected[:, 0] + X @ expected[:, 1:].T), rtol=1e-4
    )


def test_its_folds_and_resamples_equal_a_loop(data, rng):
    (X, y), fold, rows = data, np.arange(60) % 2, rng.integers(60, size=(2, 60))
    cv = jl.cross_validate(X, y, [0.3, 0.05], fold, family="gamma")
    boot = jl.bootstrap(X, y, [0.3, 0.05], indices=rows, family="gamma")
    for k in range(2):
        fit = reference(X[fold != k], y[fold != k], 0.05)
        ratio = y[fold == k] / np.exp(fit[0] + X[fold == k] @ fit[1:])
        assert_allclose(cv.fold_errors[k, 1], 2 * np.mean(ratio - np.log(ratio) - 1), rtol=1e-4)
        assert_allclose(boot.samples[k, 1], reference(X[rows[k]], y[rows[k]], 0.05)[1:], atol=1e-5)


def test_it_refuses_an_impossible_response(data):
    X, y = data
    y[7] = 0
    with pytest.raises(ValueError, match=r"y, row 7 is 0\.0, but a gamma response is positive"):
        jl.lasso(X, y, 0.1, family="gamma")
