"""A sparse X gives what the dense one gives, and is never made dense."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlasso as jl
from tests import designs
from tests.data import family_data


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("kind", [sparse.coo_array, sparse.coo_matrix])
def test_every_format(form, kind):
    X, y = kind((designs.X * (designs.X > [3, 3, 0])).astype("i1")).asformat(form), designs.y
    fit = jl.lasso(X, y, 0.1, standardize=False)
    assert_allclose([*fit.coef, fit.intercept], [0.502736, 0.836070, 0, 2.979478], atol=1e-6)
    assert_allclose(jl.lasso(X, y, 0.1).coef, [0.474438, 0.839144, 0.164706], atol=1e-6)
    assert_allclose(jl.lasso_path(X, y, standardize=False).lambdas[0], 11.75)
    assert_allclose(fit.predict(X), fit.predict(X.toarray()))


def thinned(X, rng):
    """With a timestamp, a column of zeros and a copy."""
    X = X * (rng.random(X.shape) < 0.3)
    X[:, 5], X[:, 6], X[:, 7] = 1.7e9 + rng.integers(100, size=len(X)), 0, X[:, 0]
    return X


@pytest.mark.parametrize("p", [8, 600])
@pytest.mark.parametrize("seed", range(6))
def test_least_squares_with_random_options(p, seed):
    rng = np.random.default_rng(seed)
    (X, y), options = designs.correlated(40, p, rng), designs.random_options(40, 8, rng)
    X = thinned(X, rng)
    if p > 8:
        options = {key: options[key] for key in options.keys() - {"penalty_factor", "bounds", "l1_ratio"}}
    if "fit_intercept" in options or "bounds" in options:
        X[:, 5] -= 1.7e9
    ours, dense = (jl.lasso_path(table, y, n_lambdas=8, **options) for table in (sparse.csc_array(X), X))
    assert_allclose(ours.lambdas, dense.lambdas, rtol=1e-9)
    assert_allclose(ours.coef, dense.coef, atol=1e-8)
    assert_allclose(ours.s, dense.s, rtol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        *({"family": family} for family in ("gaussian", "binomial", "multinomial", "cox")),
        {"family": "gaussian", "grouped": True},
        {"family": "poisson", "solver": "fista"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_families_folds_and_resamples(options, rng):
    X, y = family_data(options["family"])
    X, options = thinned(X, rng), options | {"lambdas": np.geomspace(0.2, 0.005, 8), "tol": 1e-10}
    ours, dense = (jl.bootstrap(table, y, n_resamples=5, **options) for table in (sparse.csr_array(X), X))
    assert_allclose(ours.samples, dense.samples, atol=1e-7)
    assert_allclose(ours.oob_error, dense.oob_error, rtol=1e-5)
    ours, dense = (jl.cross_validate(table, y, **options) for table in (sparse.csr_array(X), X))
    assert_allclose(ours.fold_errors, dense.fold_errors, rtol=1e-5)


def test_a_column_that_one_resample_makes_constant():
    X, y = np.c_[designs.X[:, :2], 1 - np.eye(8)[7]], designs.y
    boot = jl.bootstrap(sparse.csr_array(X), y, lam=0.1, indices=[[0, 1, 2, 3, 4, 5, 6, 6], range(8)])
    assert_allclose(boot.samples[0], [0.707102, 1.088738, 0], atol=1e-6)
    assert boot.lost.tolist() == [0, 0, 1]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.slow
def test_a_large_matrix_stays_sparse(family, rng):
    X = sparse.random_array((10_000, 20_000), density=2e-4, rng=rng, format="csr")
    X = sparse.hstack([sparse.random_array((10_000, 3), density=0.3, rng=rng), X])
    y = X.tocsr()[:, :3].sum(axis=1) + rng.normal(0, 0.5, 10_000) > 0.5
    tracemalloc.start()
    path = jl.lasso_path(X, y, n_lambdas=8, lambda_min_ratio=0.2, family=family)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**26 and path.coef[-1].nonzero()[0].tolist() == [0, 1, 2]
    residual = y - path[-1].predict(X, scale="response")
    sd = np.sqrt(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2)
    assert_allclose(residual @ X.tocsr()[:, :3] / 10_000, path.lambdas[-1] * sd[:3], rtol=1e-5)


def test_the_input_is_left_alone_and_faults_are_placed():
    X = sparse.csr_array(([1.0, 2, 0, 3, 4], [1, 1, 0, 2, 0], [0, 3, 4, 5]), shape=(3, 3))
    before = X.data.copy()
    assert_allclose(jl.lasso(X, [1, 2, 4], 0.1).coef, jl.lasso(X.toarray(), [1, 2, 4], 0.1).coef)
    assert_array_equal(X.data, before)
    X.data[3] = np.nan
    with pytest.raises(ValueError, match="X, row 1, column 2 is nan"):
        jl.lasso(X, [1, 2, 4], 0.1)
    with pytest.raises(TypeError, match=r"ols works on dense columns"):
        jl.ols(sparse.eye_array(3), [1, 2, 4])
