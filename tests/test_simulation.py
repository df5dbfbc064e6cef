"""Monte Carlo studies against loops and against exact results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.inputs.model import check_model
from jaxlasso.resampling.stream import uniforms
from jaxlasso.selection.retuning import InnerFolds
from jaxlasso.simulation.designs import check_design
from jaxlasso.simulation.study import choose_grid
from tests.data import reference


@pytest.mark.parametrize("example", reference("tibshirani1996")["examples"], ids=lambda e: str(e["example"]))
def test_the_examples_and_their_exact_least_squares_error(example):
    design, study = (
        check_design(example["example"]),
        jl.simulate(example["example"], "ols", n_replications=600),
    )
    assert (design.n, design.coef.tolist()) == (example["n"], example["beta"])
    known = example["recomputed"]
    assert_allclose(
        np.sum((design.root @ design.coef) ** 2) / example["sigma"] ** 2, known["signal_variance_over_sigma2"]
    )
    for metric, value in (("model_error", "exact_mean"), ("median_model_error", "median")):
        assert abs(study[metric].value - known["ols_model_error"][value]) < 3.5 * study[metric].mc_error
    assert abs(study["squared_bias"].value) < 3.5 * study["squared_bias"].mc_error


def test_fixed_settings_and_their_bootstraps_equal_a_loop():
    names = ["ols", "ridge", "lasso", "elastic_net", "best_subset"]
    study = jl.simulate(1, names, ["pairs", "formula"], 4, n=40, lam=0.5, k=3, n_resamples=5)
    rows = (uniforms(0, range(20), 40) * 40).astype(int).reshape(4, 5, 40)
    fits = {
        "ols": jl.ols,
        "ridge": lambda X, y: jl.ridge(X, y, 0.5),
        "lasso": lambda X, y: jl.lasso(X, y, 0.5),
        "elastic_net": lambda X, y: jl.lasso(X, y, 0.5, l1_ratio=0.5),
        "best_subset": lambda X, y: jl.best_subset(X, y, 3),
    }
    for r, (X, y) in enumerate(zip(*check_design(1, n=40).draw(0, range(4)), strict=True)):
        for name, fit in fits.items():
            assert_allclose(study.estimates[name][r], fit(X, y).coef, atol=1e-8)
            samples = [fit(X[drawn], y[drawn]).coef for drawn in rows[r]]
            assert_allclose(study.se[name]["pairs"][r], np.std(samples, axis=0, ddof=1), atol=1e-8)
        assert_allclose(study.se["ols"]["formula"][r], jl.ols(X, y).se)


def test_tuning_equals_cross_validation():
    study, design = jl.simulate(1, "lasso", n_replications=4), check_design(1)
    data = design.draw(0, range(4))
    folds = InnerFolds(check_model(data[0][0], data[1][0], {}), None, np.arange(20), 5, 0)
    for r, labels in enumerate(folds.assign(range(4), np.ones((4, 20)))):
        cv = jl.cross_validate(data[0][r], data[1][r], choose_grid(design, "lasso", None, None, 0), labels)
        assert_allclose(study.estimates["lasso"][r], cv.fit_min.coef, atol=1e-9)


@pytest.mark.slow
def test_bootstrap_errors_are_near_the_truth_and_the_ridge_approximation_is_not():
    methods = ["pairs", "residual", "thresholded", "wild", "bayesian", "subsample"]
    study = jl.simulate(1, "lasso", [*methods, "ridge_approximation"], 300, n=100, lam=0.3, n_resamples=40)
    for method in methods:
        assert abs(study["se_ratio", method, "nonzero"].value - 1) < 0.15
    assert study["se_ratio", "ridge_approximation", "nonzero"].value < 0.85
    assert len(study.plot().get_yticklabels()) == 7
    assert "coverage" in study.plot(metric="coverage").get_xlabel()


def test_retuned_errors_include_the_choice_of_penalty():
    study = jl.simulate(1, "lasso", "retuned", 60, n=100, n_resamples=20)
    assert abs(study["se_ratio", "nonzero"].value - 1) < 0.2


def test_monte_carlo_errors_are_how_findings_vary_with_the_seed():
    studies = [jl.simulate(1, "ridge", "formula", 40, seed, lam=0.3) for seed in range(50)]
    values, errors = np.array([[row[4:] for row in study.findings] for study in studies]).T
    assert_allclose(errors.mean(axis=1), values.std(axis=1), rtol=0.35)


def test_own_noise_shows_what_the_formula_misses():
    def noise(rng, X):
        return X[:, 0] * rng.standard_normal(len(X))

    study = jl.simulate(None, "ols", "formula", 400, n=200, coef=[1, 0], cov=np.eye(2), noise=noise)
    assert_allclose(study["se_ratio", "nonzero"].value, 3**-0.5, rtol=0.12)
    with pytest.raises(KeyError, match="2 findings match"):
        study["se_ratio"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "design of your own"),
        ({"example": 5}, "Choose from"),
        ({"example": 4, "estimators": ["best_subset"]}, "limited to 30"),
        ({"example": 1, "estimators": ["lasso"], "se_methods": ["formula"]}, "apply to none"),
        ({"example": 1, "cov": np.ones((8, 8))}, "positive definite"),
        ({"example": 4, "coef": [1, 2]}, "2 × 2"),
        ({"example": 1, "noise": lambda rng, X: 1.0}, "one value per row"),
    ],
)
def test_bad_requests(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        jl.simulate(**arguments)


def test_errors_that_hold_x_fixed_are_judged_with_x_fixed():
    design = {"n": 100, "coef": [1, 1, 1, 1, 0, 0, 0, 0], "noise": 0.3, "lam": 0.4}
    study = jl.simulate(None, "lasso", ["wild", "pairs"], n_replications=150, n_resamples=16, **design)
    ratios = [f.value for f in study.findings if (f.metric, f.coefficients) == ("se_ratio", "nonzero")]
    assert_allclose(ratios, [1, 1], atol=0.15)
    assert_allclose(study.se["lasso"]["wild"][:, :4].mean(), 0.3 / np.sqrt(100), rtol=0.15)
