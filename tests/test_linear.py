"""Least squares, ridge and best subset."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import jaxlasso as jl
from jaxlasso import core
from tests.data import reference
from tests.designs import correlated, degenerate, random_options
from tests.reference.objective import Objective
from tests.reference.orthonormal import closed_form, largest_kept, orthonormal_design

X, y = jl.datasets.prostate()


def options_without(names, shape, rng):
    return {k: v for k, v in random_options(*shape, rng).items() if k not in names}


def hat_algebra(objective, lam):
    """The map from y to (coefficients, intercept), the hat matrix, the weights and y."""
    rows = objective.w > 0
    w, design = objective.w[rows], np.c_[objective.X, np.ones(len(rows))][rows]
    design = design[:, : 8 + objective.fit_intercept]
    penalty = np.r_[objective.l2, 0][: design.shape[1]]
    solve = np.linalg.solve(design.T * w @ design + lam * np.diag(penalty), design.T * w)
    return solve, design @ solve, w, objective.y[rows]


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("lam", [0.0, 0.3])
def test_against_the_normal_equations(lam, seed):
    rng = np.random.default_rng(seed)
    data = correlated(30, 8, rng)
    options = options_without(["l1_ratio", "bounds", *["penalty_factor"] * (not lam)], (30, 8), rng)
    fit = jl.ridge(*data, lam, **options) if lam else jl.ols(*data, **options)
    objective = Objective(*data, l1_ratio=0, **options)
    solve, hat, w, response = hat_algebra(objective, lam)
    n, residual, df = len(w), response - hat @ response, np.trace(hat)
    sigma2 = n * w @ residual**2 / (n - df)
    cov = sigma2 * solve / (n * w) @ solve.T
    assert_allclose(np.r_[fit.coef, fit.intercept][: len(solve)], solve @ response, atol=1e-10)
    assert_allclose(fit.cov, cov[:8, :8], atol=1e-11)
    assert_allclose(np.r_[fit.se, fit.intercept_se][: len(solve)], np.sqrt(np.diag(cov)))
    assert_allclose([fit.effective_df + objective.fit_intercept, fit.sigma2], [df, sigma2])
    assert_allclose(fit.gcv, w @ residual**2 / (1 - df / n) ** 2)
    assert_allclose(fit.coef, jl.lasso(*data, lam, l1_ratio=0, **options).coef, atol=1e-9)
    assert fit.converged


def test_t_tests():
    fit, line = jl.ols(X[:, [2]], y), stats.linregress(X[:, 2], y)
    assert_allclose(
        [fit.se[0], fit.intercept_se, fit.p_value[0]], [line.stderr, line.intercept_stderr, line.pvalue]
    )
    assert f"{line.pvalue:.4g}" in fit.summary()


def test_ols_keeps_its_digits_on_collinear_columns():
    design = np.vander(np.linspace(1, 2, 40), 9)[:, :-1]
    assert_allclose(jl.ols(design, 1 + design.sum(axis=1)).coef, np.ones(8), atol=1e-4)


@pytest.mark.parametrize(
    ("design", "message"),
    [
        (np.c_[X, X[:, 1] - 2 * X[:, 4]], r"rank 8 of 9.*: x1, x4, x8\. Drop 1"),
        (np.c_[X[:, :2], np.eye(3)[np.arange(97) % 3]], r": x2, x3, x4\. Drop 1"),
        (np.c_[np.full(97, 0.1), X], r": x0\. Drop 1"),
        (np.ones((97, 2)), r": x0, x1\. Drop 2"),
        (np.eye(97), "97 rows, too few"),
    ],
)
def test_ols_names_the_dependent_columns(design, message):
    with pytest.raises(ValueError, match=message):
        jl.ols(design, y)


@pytest.mark.parametrize("shape", [(30, 8), (12, 40)])
def test_ridges_leave_one_out_is_a_loop_of_refits(shape, rng):
    (design, response), w = correlated(*shape, rng), rng.uniform(0.5, 2, shape[0])
    path, errors = jl.ridge(design, response, lambdas=[2, 0.1, 1e-7], weights=w, standardize=False), []
    for i, rest in enumerate(~np.eye(shape[0], dtype=bool)):
        lambdas = path.lambdas * w.sum() / w[rest].sum()
        fits = jl.ridge(design[rest], response[rest], lambdas=lambdas, weights=w[rest], standardize=False)
        errors.append((fits.predict(design[[i]])[0] - response[i]) ** 2)
    assert_allclose(path.loo, w @ errors / w.sum(), rtol=1e-7)
    assert_allclose(path.se[1], path[1].se)


def test_ridge_on_columns_of_very_different_size(rng):
    design, response = correlated(30, 8, rng)
    design *= np.geomspace(1e-6, 1e6, 8)
    expected = jl.lasso(design, response, 1e-9, l1_ratio=0, standardize=False).coef
    assert_allclose(jl.ridge(design, response, 1e-9, standardize=False).coef, expected, rtol=1e-4)


@pytest.mark.parametrize("shape", [(30, 8), (12, 40)])
def test_ridge_in_bound_form(shape, rng):
    data = correlated(*shape, rng)
    fit = jl.ridge(*data, t=0.05)
    assert ((fit.coef * data[0].std(axis=0)) ** 2).sum() == pytest.approx(0.05, rel=1e-12)
    assert_allclose(jl.ridge(*data, fit.lam).coef, fit.coef)
    assert jl.ridge(*data, t=1e6).lam == 0
    assert_allclose(jl.ridge(*data, t=0).coef, 0, atol=1e-25)
    with pytest.raises(ValueError, match="cannot be met"):
        jl.ridge(*data, t=1e-6, penalty_factor=np.arange(shape[1]))


def test_ridges_own_grid_spans_the_degrees_of_freedom():
    df = jl.ridge(X, y).effective_df
    assert len(df) == 100 and df[0] < 0.08 and df[-1] > 7.92


def test_the_three_shrinkage_functions(x64, rng):
    design = orthonormal_design(30, 8, rng)
    response = design @ rng.normal(size=8) + rng.normal(size=30)
    z, k = jl.ols(design, response).coef, int((np.abs(design.T @ response / 30) > 0.5).sum())
    for fit, function, expected in [
        (jl.lasso(design, response, 0.5), core.soft_threshold, closed_form(design, response, 0.5)),
        (jl.ridge(design, response, 0.5), core.shrink_proportionally, closed_form(design, response, 0.5, 0)),
        (jl.best_subset(design, response, k), core.hard_threshold, largest_kept(design, response, k)),
    ]:
        assert_allclose([fit.coef, function(z, 0.5)], [expected] * 2, atol=1e-12)


@pytest.mark.parametrize("name", ["prostate", "diabetes"])
def test_leaps(name):
    data = getattr(jl.datasets, name)()
    subsets = jl.best_subset(*data)
    assert subsets[0].support == () and subsets[0].intercept == pytest.approx(data.y.mean())
    for k, model in enumerate(reference("leaps")[name], start=1):
        for fit in (subsets[k], jl.best_subset(*data, k=k)):
            assert list(fit.support) == model["support"]
            assert_allclose(
                [*fit.coef, fit.intercept, fit.rss], [*model["beta"], model["intercept"], model["rss"]]
            )


def spectra(n, p, rng):
    design = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    noise = rng.normal(size=(n, p))
    return design + 1e-6 * noise, noise @ rng.normal(size=p) + rng.normal(size=n)


@pytest.mark.parametrize("draw", [correlated, degenerate, spectra])
@pytest.mark.parametrize("n", [6, 25])
def test_best_subset_against_trying_all(draw, n):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = draw(n, 8, rng)
        options = options_without(["l1_ratio", "bounds", "penalty_factor"], (n, 8), rng)
        objective = Objective(*data, **options)
        Z, z = objective.Xc * np.sqrt(objective.w)[:, None], objective.yc * np.sqrt(objective.w)
        for k, fit in enumerate(jl.best_subset(*data, **options)):
            parts = (Z[:, list(columns)] for columns in combinations(range(8), k))
            least = min(((z - part @ np.linalg.lstsq(part, z, 1e-11)[0]) ** 2).sum() for part in parts) / 2
            assert len(fit.support) == k and fit.df <= k
            assert objective.value(fit.coef, fit.intercept, 0) == pytest.approx(
                least, abs=1e-7 * objective.null + 1e-20
            )


def test_best_subset_where_many_are_about_as_good(rng):
    design = rng.normal(size=(200, 15)) + rng.normal(size=(200, 1))
    design, response = design - design.mean(axis=0), design.sum(axis=1) + rng.normal(size=200)
    xx, xy = design.T @ design, response @ design
    for k, fit in enumerate(jl.best_subset(design, response)):
        sets = np.array(list(combinations(range(15), k)), int)
        coef = np.linalg.solve(xx[sets[:, :, None], sets[:, None]], xy[sets, None])
        assert fit.support == tuple(sets[(coef[:, :, 0] * xy[sets]).sum(axis=1).argmax()])


def test_best_subset_at_its_limit(rng):
    design = orthonormal_design(100, 30, rng)
    response = design @ (1 + 0.01 * rng.normal(size=30))
    assert_allclose(
        jl.best_subset(design, response).coef, [largest_kept(design, response, k) for k in range(31)]
    )
    with pytest.raises(ValueError, match=r"31 columns.*limited to 30"):
        jl.best_subset(np.c_[design, response], response)
    with pytest.raises(ValueError, match="k is 9, but X has only 8"):
        jl.best_subset(X, y, 9)


def test_options_that_do_not_apply_are_refused():
    for function in (jl.ols, jl.ridge, jl.best_subset, jl.compare, jl.lasso_knots):
        with pytest.raises(TypeError, match="no option 'l1_ratio'"):
            function(X, y, l1_ratio=0.5)
