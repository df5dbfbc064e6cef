"""The debiased lasso against least squares, a plain loop, and its own promises."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxlasso as jl
from jaxlasso.inference.multiplicity import adjust_p_values, multiplier_bootstrap
from tests.designs import correlated


def test_with_few_columns_it_is_least_squares(rng):
    (X, y), w = correlated(60, 8, rng), rng.uniform(1, 3, 60)
    ols, ours = jl.ols(X, y, weights=w), jl.debiased_lasso(X, y, 0.9, weights=w)
    assert_allclose([ours.coef, ours.se, ours.p_value], [ols.coef, ols.se, ols.p_value], rtol=1e-8)
    assert_allclose(ours.upper, ols.coef + stats.t.ppf(0.95, 51) * ols.se)
    assert_allclose(ours.sigma**2, ols.sigma2)
    inverse = np.linalg.pinv(np.c_[np.ones(60), X])[1:]
    hc1 = np.sqrt(inverse**2 @ (y - jl.ols(X, y).predict(X)) ** 2 * 60 / 51)
    assert_allclose(jl.debiased_lasso(X, y, robust=True).se, hc1)


@pytest.mark.parametrize("p", [8, 600])
def test_the_batch_equals_a_loop_of_nodewise_regressions(p, rng):
    X, y = correlated(40, p, rng)
    ours, first = jl.debiased_lasso(X, y, lam=0.4, node_lam=0.3), jl.lasso(X, y, 0.4)
    residual = y - first.predict(X)
    for j in [0, 1, 5, p - 1]:
        closed = np.where(np.arange(p) == j, 0, np.inf)
        z = X[:, j] - jl.lasso(X, X[:, j], 0.3 * X[:, j].std(), bounds=(-closed, closed)).predict(X)
        others = np.c_[np.ones(40), X[:, (first.coef != 0) & (closed > 0)]]
        projected = z - others @ np.linalg.lstsq(others, z)[0]
        assert_allclose(ours.coef[j], first.coef[j] + z @ residual / (projected @ X[:, j]))
        sigma = np.sqrt(residual @ residual / (39 - first.df))
        assert_allclose(ours.se[j], sigma * np.linalg.norm(projected) / abs(projected @ X[:, j]))


def test_intervals_cover_with_more_columns_than_rows():
    study = jl.simulate(
        None, "debiased", n=50, coef=np.r_[2, 1, 0, 0, -1.5, np.zeros(59)], cov=0.5, n_replications=80
    )
    for coefficients in ("nonzero", "zero"):
        assert 0.92 <= study["coverage", coefficients].value <= 0.98


def test_results_do_not_depend_on_units_or_on_a_strong_signal(rng):
    X, y = correlated(50, 64, rng)
    units = 10.0 ** rng.integers(-4, 4, 64)
    plain, scaled = jl.debiased_lasso(X, y), jl.debiased_lasso(X * units + 7, 1e5 * y, standardize=False)
    assert_allclose(scaled.p_value, plain.p_value, rtol=1e-5)
    assert_allclose(scaled.upper * units, 1e5 * plain.upper, rtol=1e-5)
    assert 0.5 < jl.debiased_lasso(X, 1e4 * X[:, 0] + rng.standard_normal(50)).sigma < 2


def test_copies_and_constants_get_no_interval(rng):
    X, y = correlated(60, 8, rng)
    X[:, 6], X[:, 7] = -2 * X[:, 0], 3
    result = jl.debiased_lasso(X, y, simultaneous=True, adjust="multiplier")
    assert np.isinf(result.se).tolist() == [j in (0, 6, 7) for j in range(8)]
    assert (result.p_adjusted[[0, 6, 7]] == 1).all() and "x0, x6, x7" in repr(result)
    assert "simultaneous" in result.plot().get_title()


def test_robust_and_simultaneous_intervals_hold_under_unequal_variances(rng):
    covered = []
    for _ in range(300):
        X = rng.standard_normal((300, 8))
        y = X[:, 0] + X[:, 0] * rng.standard_normal(300)
        results = (
            jl.debiased_lasso(X, y, robust=r, simultaneous=True, n_resamples=500) for r in (False, True)
        )
        covered.append([(abs(r.coef - np.eye(8)[0]) <= r.upper - r.coef).all() for r in results])
    plain, robust = np.mean(covered, axis=0)
    assert plain < 0.9 and 0.92 <= robust <= 0.98


def test_adjustments(rng):
    p = rng.random(20) ** 4
    for method in ("bh", "by"):
        assert_allclose(adjust_p_values(p, method), stats.false_discovery_control(p, method=method))
    assert_allclose(adjust_p_values(np.array([0.04, 0.01, 0.03]), "holm"), [0.06, 0.03, 0.06])
    assert_allclose(adjust_p_values(np.array([0.4, 0.01, 0.03]), "bonferroni"), [1, 0.03, 0.09])
    # For independent statistics the step-down is Šidák's.
    t = np.array([1.0, -3.0, 2.0])
    largest, stepped = multiplier_bootstrap(np.eye(10, 3), t, 1e9, 200_000, 0)
    assert_allclose(stepped, 1 - (1 - 2 * stats.norm.sf(abs(t))) ** [1, 3, 2], rtol=0.06)
    assert_allclose(np.quantile(largest, 0.95), stats.norm.isf((1 - 0.95 ** (1 / 3)) / 2), rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level is 95"),
        ({"node_lam": 2}, "node_lam is 2"),
        ({"adjust": "sidak"}, "Choose from"),
        ({"node_lam": 0}, "too few for least squares"),
        ({"lam": 1e-7}, "nothing to estimate the noise"),
    ],
)
def test_bad_requests(options, message, rng):
    with pytest.raises(ValueError, match=message):
        jl.debiased_lasso(*correlated(7, 8, rng), **options)
