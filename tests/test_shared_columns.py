"""Members that share one wide X get the answers of data sets of their own."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from tests.designs import correlated
from tests.reference.objective import Objective

N, P = 40, 600


def offset(size):
    return lambda X, rng: X + size * rng.uniform(1, 2, P)


def outlier(X, rng):
    X[0, :3] = 1e13
    return X


def rare_dummies(X, rng):
    X[:, 4:] = rng.random((N, P - 4)) < 0.05
    X[0, 4:], X[:, 5] = 1, 7.3
    return X


@pytest.mark.parametrize(
    ("change", "fit_intercept"),
    [
        *((change, True) for change in (offset(0), offset(200), offset(1e8), outlier, rare_dummies)),
        *((change, False) for change in (offset(3), outlier, rare_dummies)),
    ],
)
def test_resamples_of_awkward_columns(change, fit_intercept, rng):
    X, y = correlated(N, P, rng)
    X, indices = change(X, rng), rng.integers(1, N, (3, N))  # none has the first row
    lambdas = np.geomspace(1, 0.1, 8)
    boot = jl.bootstrap(X, y, lambdas, indices=indices, fit_intercept=fit_intercept)
    for rows, samples in zip(indices, boot.samples, strict=True):
        objective = Objective(X[rows] - fit_intercept * X[rows[0]], y[rows], fit_intercept=fit_intercept)
        assert max(map(objective.violation, samples, lambdas, strict=True)) < 1e-9
        assert not samples[:, np.ptp(X[rows], axis=0) + (not fit_intercept) == 0].any()


def test_genotypes_are_never_expanded_whole(rng):
    X = rng.integers(3, size=(300, 40_000), dtype=np.int8)
    y, lambdas = X[:, :4] @ [2.0, -2, 1, 1] + rng.normal(size=300), np.geomspace(1, 0.3, 8)
    expected = jl.lasso_path(X.astype(float), y, lambdas)
    tracemalloc.start()
    path = jl.lasso_path(X, y, lambdas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.size and path.df[-1] >= 4
    assert_allclose(path.coef, expected.coef, atol=1e-12)


def test_s_is_not_spoilt_by_a_later_change_to_x(rng, monkeypatch):
    X, y = correlated(800, 770, rng)
    fit, least = jl.lasso(X, y, 0.3), np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    expected = fit.t / (np.abs(least) @ X.std(axis=0))
    monkeypatch.setattr("jaxlasso.slabs.LARGE", 0)
    early, late = jl.lasso(X, y, 0.3), jl.lasso(X, y, 0.3)
    assert_allclose(early.s, expected)
    X[3, 5] += 1
    assert_allclose([fit.s, early.s], expected)
    with pytest.raises(ValueError, match="has changed since the fit"):
        _ = late.s
