"""Automatic grids go as far as the data ask, and no further than fits mean anything."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from tests.studies import assert_same, watching

draws = np.random.default_rng(0)
X = draws.normal(size=(500, 10))
noise = 0.1 * draws.normal(size=500)
small_effects = 0.5 * X[:, 1:].sum(axis=1)
y = 1000 * X[:, 0] + small_effects + noise
LEAST_SQUARES = np.linalg.lstsq(np.c_[X, np.ones(500)], y)[0][:-1]
NOISE = np.mean(noise**2)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"over": "t"},
        {"l1_ratio": [1, 0.5]},
        *({"penalty": name} for name in ("relaxed", "mcp", "adaptive")),
    ],
    ids=str,
)
@pytest.mark.slow
def test_cross_validation_goes_on_to_the_noise(options):
    cv = jl.cross_validate(X, y, **options)
    assert cv.mean.min() < 1.1 * NOISE and len(cv.grid) == 100
    assert "grid's end" not in repr(cv)


@pytest.mark.parametrize("dollars", [1e5, 1e9])
def test_the_elastic_net_in_large_units(dollars):
    cv = jl.cross_validate(X, dollars * (small_effects + noise), l1_ratio=0.5)
    assert cv.mean.min() < 1.1 * dollars**2 * NOISE


def test_groups_with_a_ridge_term_in_large_units():
    response, options = 1e6 * (small_effects + noise), {"penalty": jl.penalties.Group(np.arange(10) // 2)}
    cv = jl.cross_validate(X, response, l1_ratio=0.5, **options)
    assert cv.path.df[0] == 0 < cv.path.df[1] and cv.mean.min() < 1.1e12 * NOISE


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_difference_of_nearly_equal_columns_is_found(family):
    close = np.c_[X[:, 0], X[:, 0] + 1e-3 * X[:, 1], X[:, 2:]]
    response = X[:, 0] + 2 * X[:, 1] + 10 * noise
    response = response if family == "gaussian" else response > 0
    found, apart = (jl.cross_validate(each, response, folds=4, family=family) for each in (close, X))
    assert found.mean.min() < 1.05 * apart.mean.min()


def test_an_idle_path_on_wide_data_goes_on():
    response = 1000 * WIDE[:, 0] + WIDE[:, 1:3].sum(axis=1) + noise[:48]
    assert jl.cross_validate(WIDE, response, folds=4, penalty="mcp").mean.min() < 3 * NOISE


def test_a_column_in_small_units_gets_its_turn():
    cv = jl.cross_validate(X * np.r_[1e9, np.ones(9)], small_effects + noise, standardize=False)
    assert cv.mean.min() < 1.1 * NOISE


@pytest.mark.parametrize("criterion", ["gcv", "aic", "bic", "cp"])
def test_criteria_go_on(criterion):
    assert_allclose(jl.tune(X, y, criterion).fit_min.coef, LEAST_SQUARES, atol=2e-3)


def test_the_callers_grid_stays():
    cv = jl.cross_validate(X, y, lambda_min_ratio=1e-3)
    assert_allclose(cv.lambdas, jl.lasso_path(X, y).lambdas)
    assert cv.index_min == 99 and "grid's end" in repr(cv)
    assert_allclose(jl.tune(X, y, lambda_min_ratio=1e-3).lambdas, cv.lambdas)


def test_a_grid_that_reaches_far_enough_is_the_paths():
    data = jl.datasets.prostate()
    assert_allclose(jl.cross_validate(*data).lambdas, jl.lasso_path(*data).lambdas)


def test_comparisons_retuning_and_simulations_go_on():
    comparison = jl.compare(X, y, folds=4, n_resamples=2)
    for name in ("lasso", "ridge"):
        assert comparison[name].cv_error < 1.01 * comparison["ols"].cv_error
    assert_allclose(jl.bootstrap(X, y, n_resamples=3, retune=True).mean, LEAST_SQUARES, atol=0.02)
    study = jl.simulate(
        n=100, coef=[1e5, *[0.5] * 9], noise=0.1, estimators=["ols", "ridge", "lasso"], n_replications=4
    )
    for name in ("lasso", "ridge"):
        assert study["model_error", name].value < 1.3 * study["model_error", "ols"].value


def test_a_stretched_grid_resumes(tmp_path):
    first = jl.cross_validate(X, y, checkpoint=tmp_path / "folds")
    with watching() as solved:
        assert_same(jl.cross_validate(X, y, checkpoint=tmp_path / "folds"), first)
    assert not solved


def test_spectra_and_house_prices(real_data):
    assert jl.cross_validate(*real_data("meats")).mean.min() < 5.5
    X, price = real_data("ames")
    assert 1 - jl.cross_validate(X, price, l1_ratio=0.5).mean.min() / price.var() > 0.83


def test_a_penalty_that_never_reaches_zero(rng):
    def prox(z, lam, step):
        pull = jnp.clip((z[0] - z[1]) / 2, -step * lam[0], step * lam[0])
        return z - pull * jnp.array([1, -1])

    fused = jl.penalties.Custom(lambda b, lam: lam[0] * jnp.abs(b[0] - b[1]), prox)
    X = rng.normal(size=(100, 2))
    y = X @ [3, 1] + rng.normal(size=100)
    cv = jl.cross_validate(X, y, penalty=fused, standardize=False)
    centred = X - X.mean(axis=0)
    assert 0.5 < cv.lambdas[0] < 2 and np.ptp(cv.path.coef[0]) < 0.5
    assert_allclose(cv.fit_min.coef, np.linalg.lstsq(centred, y)[0], atol=0.1)


def test_a_smooth_penalty_on_differences(rng):
    difference = np.array([[1.0, -1], [-1, 1]])
    smooth = jl.penalties.Custom(
        lambda b, lam: lam[0] * (b[0] - b[1]) ** 2 / 2,
        lambda z, lam, step: jnp.linalg.solve(jnp.eye(2) + step * lam[0] * difference, z),
    )
    X = rng.normal(size=(100, 2))
    path = jl.lasso_path(X, X @ [3, 1], n_lambdas=3, penalty=smooth, standardize=False)
    # Its prox keeps 1 / (1 + 2 lam) of the difference: from 1% to 99.9%.
    assert_allclose(1 / (1 + 2 * path.lambdas[[0, -1]]), [0.01, 0.999], rtol=1e-3)
    assert_allclose(path.coef[-1], [3, 1], atol=0.01)


WIDE = draws.normal(size=(48, 100))
risk = WIDE[:, :3].sum(axis=1)
OUTCOMES = {
    "binomial": risk + draws.normal(size=48) > 0,
    "cox": np.c_[draws.exponential(np.exp(-risk)), draws.random(48) < 0.8],
}


@pytest.mark.parametrize(
    ("family", "penalty"), [("binomial", "mcp"), ("cox", "scad"), ("binomial", "relaxed")]
)
@pytest.mark.slow
def test_automatic_grids_end_before_separation(family, penalty):
    data, options = (WIDE, OUTCOMES[family]), {"family": family, "penalty": penalty}
    path = jl.lasso_path(*data, **options)
    with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
        whole = jl.lasso_path(*data, lambda_min_ratio=0.01, **options)
    assert 5 < len(path) < len(whole) == 100
    assert_allclose(path.coef, whole.coef[: len(path)])
    cv, boot = jl.cross_validate(*data, folds=4, **options), jl.bootstrap(*data, n_resamples=3, **options)
    assert cv.converged.all() and boot.converged.all()
    assert "The path ends early" in repr(boot)
    with pytest.raises(ValueError, match="but the last penalty is"):
        boot.summary(lam=whole.lambdas[-1])
    assert len(cv.to_frame()) == sum(len(curve.grid) for curve in cv.curves or [cv])


@pytest.mark.slow
def test_halves_and_inner_folds_stop_at_separation():
    data, options = (WIDE, OUTCOMES["binomial"]), {"family": "binomial", "penalty": "mcp"}
    stable = jl.stability_selection(*data, n_pairs=2, **options)
    assert np.isinf(stable.gap).any() and 0 < stable.frequency.sum() <= stable.q
    boot = jl.bootstrap(*data, n_resamples=2, retune=True, folds=4, **options)
    assert boot.retuning.missed == 0 and boot.converged.all()


def test_a_cox_path_ends_where_it_saturates(real_data):
    cv = jl.cross_validate(*real_data("nki70"), family="cox")
    assert cv.index_min < len(cv.grid) / 2 and cv.mean.max() < 5 * cv.mean.min()


def test_a_strong_cox_effect_is_not_taken_for_saturation():
    times = np.c_[draws.exponential(np.exp(-8 * X[:, 0])), np.ones(500)]
    path = jl.lasso_path(X, times, family="cox")
    assert len(path) == 100 and path.coef[-1, 0] > 7
