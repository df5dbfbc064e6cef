"""Nearly dependent columns, where a small gradient is no sign of an optimum."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import jaxlasso as jl
from jaxlasso.core import ElasticNet
from jaxlasso.engine.path.active_set import minimise

draws = np.random.default_rng(0)
year = draws.uniform(1990, 2020, 300)
wave = np.sin((year - 1990) / 3)
y = wave + 0.1 * draws.normal(size=300)
POWERS = year[:, None] ** np.arange(1, 5)
# These span the same fits, and are far from dependent.
TAME = np.polynomial.legendre.legvander((year - 2005) / 15, 4)[:, 1:]
RESPONSES = {
    "binomial": 1.0 * (2 * wave + draws.logistic(size=300) > 0),
    "poisson": draws.poisson(np.exp(wave)),
    "multinomial": np.digitize(2 * wave + draws.logistic(size=300), [-1, 1]),
    "cox": np.c_[draws.exponential(np.exp(-wave)), draws.random(300) < 0.8],
}


def least_squares(X, y, weights=None):
    root, design = np.sqrt(np.ones(len(y)) if weights is None else weights), np.c_[np.ones(len(y)), X]
    return design @ np.linalg.lstsq(design * root[:, None], y * root)[0]


@pytest.mark.parametrize(
    "options",
    [
        {"lam": 0},
        {"lam": 1e-18},
        {"s": 1.0},
        {"lam": 0, "penalty": "mcp"},
        {"lam": 0, "standardize": False},
        {"lam": 1e-26, "l1_ratio": 0},
        {"lam": 1e-8, "penalty": "adaptive"},
        {"lam": 0.5, "penalty_factor": np.zeros(4)},
    ],
    ids=str,
)
def test_powers_of_a_year_reach_least_squares(options):
    fit = jl.lasso(POWERS, y, **options)
    assert fit.converged
    assert_allclose(fit.predict(POWERS), least_squares(TAME, y), atol=1e-4)


def test_an_intercept_among_the_powers():
    X = np.c_[np.ones(300), POWERS]
    assert_allclose(jl.lasso(X, y, 0.0, fit_intercept=False).predict(X), least_squares(TAME, y), atol=1e-3)


def test_sparse_weighted_and_dependent_columns(either_path):
    weights, X = np.arange(300) % 3, np.c_[POWERS, year - 2000, np.ones(300)]
    for design in (X, sparse.csr_array(X)):
        fit = jl.lasso(design, y, 0.0, weights=weights)
        assert_allclose(fit.predict(X), least_squares(TAME, y, weights), atol=1e-5)


@pytest.mark.parametrize("grouped", [False, True])
def test_several_responses(grouped):
    found = jl.lasso(POWERS, np.c_[y, wave], 0.0, grouped=grouped).predict(POWERS)
    assert_allclose(found, np.c_[least_squares(TAME, y), least_squares(TAME, wave)], atol=1e-5)


@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.slow
def test_likelihoods_equal_their_fit_in_a_tame_basis(family):
    wild, tame = (jl.lasso(X, RESPONSES[family], 0.0, family=family) for X in (POWERS, TAME))
    assert wild.converged
    assert_allclose(wild.predict(POWERS, scale="response"), tame.predict(TAME, scale="response"), rtol=1e-3)


def test_a_tiny_penalty_is_factorised_without_a_long_fallback():
    fit = jl.lasso(POWERS, RESPONSES["multinomial"], 1e-8, family="multinomial")
    assert fit.converged and fit.solver == "factorisation" and fit.n_iter <= 100


def test_separation_is_still_reported():
    with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
        jl.lasso(POWERS, wave > 2 * (year > 2005) - 0.5, 0.0, family="binomial")


def test_unpenalised_powers_beside_a_penalised_column():
    extra = np.cos(year * 7) + y
    wild, tame = (
        jl.lasso_path(np.c_[X, extra], y, n_lambdas=5, penalty_factor=[0, 0, 0, 0, 1]) for X in (POWERS, TAME)
    )
    assert_allclose(wild.lambdas, tame.lambdas, rtol=1e-5)
    assert_allclose(wild.predict(np.c_[POWERS, extra]), tame.predict(np.c_[TAME, extra]), atol=1e-5)


def test_folds_resamples_and_refits():
    folds, rows = np.arange(300) % 3, draws.integers(300, size=(2, 300))
    errors = [np.mean((y - least_squares(TAME, y, folds != k))[folds == k] ** 2) for k in range(3)]
    assert_allclose(jl.cross_validate(POWERS, y, [0.0], folds).fold_errors[:, 0], errors, rtol=1e-5)
    assert_allclose(jl.compare(POWERS, y, folds, n_resamples=2)["ols"].cv_error, np.mean(errors), rtol=1e-5)
    boot = jl.bootstrap(POWERS, y, lam=0.0, indices=rows)
    for b, own in enumerate(rows):
        expected = least_squares(TAME, y, np.bincount(own, minlength=300))
        assert_allclose(boot.intercept_samples[b] + POWERS @ boot.samples[b], expected, atol=1e-5)
    relaxed = jl.lasso(POWERS, y, 1e-10, penalty="relaxed")
    used = POWERS[:, relaxed.coef != 0]
    assert used.shape[1] >= 3
    assert_allclose(relaxed.predict(POWERS), least_squares(used / used.std(axis=0) - 100, y), atol=1e-4)


def test_s_is_a_share_of_the_exact_least_squares_norm():
    exact = np.vectorize(Fraction)(np.c_[np.ones(300), POWERS, y])
    system = exact[:, :-1].T @ exact
    for j in range(5):  # Gauss and Jordan's elimination, in fractions
        system[j] /= system[j, j]
        system -= np.outer(system[:, j] * (np.arange(5) != j), system[j])
    t_ols = np.abs(system[1:, -1].astype(float)) @ POWERS.std(axis=0)
    fit = jl.lasso(POWERS, y, s=0.5)
    assert_allclose([fit.t / t_ols, fit.s], 0.5, rtol=1e-5)


def test_the_low_end_of_a_path_on_spectra(real_data):
    X, y = real_data("meats")
    path = jl.lasso_path(X, y, np.r_[np.geomspace(1, 1e-12, 13), 0])
    errors = np.mean((path.predict(X) - y[:, None]) ** 2, axis=0)
    assert path.converged.all() and (np.diff(errors) < 1e-9).all()
    assert_allclose(errors[-2:], np.mean((least_squares(X, y) - y) ** 2), rtol=1e-6)


def test_the_active_set_method_against_bounded_quasi_newton(rng):
    for _ in range(40):
        n, p = rng.integers(2, 9, 2)
        R, z = rng.integers(-2, 3, (n, p)).astype(float), 3 * rng.normal(size=n)
        l1, l2 = rng.choice([0, 0.3, 1.0], p), rng.choice([0, 0.5], p) * rng.integers(2)
        lower, upper = rng.choice([-np.inf, -0.5, 0], p), rng.choice([np.inf, 0.5], p)

        def objective(parts, R=R, z=z, l1=l1, l2=l2):
            up, down = parts.reshape(2, -1)
            return np.sum((z - R @ (up - down)) ** 2) / 2 + l1 @ (up + down) + l2 @ (up - down) ** 2 / 2

        box = [(0, most) for most in np.r_[upper, -lower]]
        best = optimize.minimize(objective, np.zeros(2 * p), bounds=box, tol=1e-13).fun
        start = np.clip(rng.normal(size=p), lower, upper)
        coef, reached = minimise(R, z, ElasticNet(l1, l2, lower, upper), start)
        assert reached and (lower <= coef).all() and (coef <= upper).all()
        assert objective(np.maximum([coef, -coef], 0)) <= best + 1e-9
