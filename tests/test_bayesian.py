"""The Bayesian lasso, against reference draws, quadrature and importance sampling."""

import dataclasses
import warnings

import jax
import numpy as np
import pytest
import scipy.sparse
from matplotlib import pyplot
from scipy.signal import lfilter
from scipy.special import softmax

import jaxlasso as jl
from jaxlasso.inference.bayesian import plan_chains
from jaxlasso.inference.diagnostics import diagnose
from jaxlasso.results.context import Context
from tests.data import reference

DIABETES = jl.datasets.diabetes()
X, y = DIABETES
EXPECTED = reference("park_casella")
SHORT = {"n_draws": 500}
ERRORS = 5  # Monte Carlo standard errors allowed; they are estimated, and some hundred are checked


@pytest.fixture(scope="module")
def posterior():
    return jl.bayesian_lasso(X, y, feature_names=DIABETES.feature_names)


def assert_within_error(draws, statistic, expected, expected_error=0.0):
    """The error comes from the statistic's spread over 40 stretches of the chains."""
    parts = np.array([statistic(part) for part in np.split(draws, 40)])
    error = np.hypot(parts.std(axis=0, ddof=1) / np.sqrt(40), expected_error)
    assert np.max(np.abs(statistic(draws) - expected) / error) < ERRORS


def assert_mean(draws, expected, expected_error=0.0):
    assert_within_error(draws, lambda part: part.mean(axis=0), expected, expected_error)


def assert_matches(draws, expected):
    assert_mean(draws, expected["mean"], expected["mcse"]["mean"])
    for name, q in [("q025", 0.025), ("median", 0.5), ("q975", 0.975)]:
        assert_within_error(
            draws, lambda part, q=q: np.quantile(part, q, axis=0), expected[name], expected["mcse"][name]
        )


@pytest.mark.parametrize("standardize", [False, True])
def test_fixed_rate_matches_the_reference(standardize):
    expected = EXPECTED["fixed_lambda"]
    rate = expected["lambda"] * (np.sqrt(len(y)) if standardize else 1)  # the columns have unit length
    fit = jl.bayesian_lasso(X, y, rate, standardize=standardize, n_draws=10_000)
    assert_matches(fit.samples, expected["beta"])
    assert_matches(fit.sigma2_samples, expected["sigma2"])
    assert (fit.rate_samples == rate).all()


def test_gamma_hyperprior_matches_the_reference():
    expected = EXPECTED["gamma_hyperprior"]
    prior = expected["shape"], expected["rate"]
    fit = jl.bayesian_lasso(X, y, hyperprior=prior, standardize=False, n_draws=10_000)
    assert_matches(fit.samples, expected["beta"])
    assert_matches(fit.sigma2_samples, expected["sigma2"])
    assert_matches(fit.rate_samples, expected["lambda"])


def test_marginal_likelihood_matches_the_reference():
    fit = jl.bayesian_lasso(X, y, "marginal", standardize=False)
    error = 0.0012  # the standard deviation over 16 seeds
    assert fit.rate == pytest.approx(EXPECTED["marginal_ml_lambda"]["value"], abs=ERRORS * error)
    assert np.ptp(fit.rate_samples) == 0 and "marginal likelihood" in repr(fit)


def test_a_marginal_likelihood_without_a_peak_warns(rng):
    noise = rng.normal(size=len(y))
    noise -= X @ np.linalg.lstsq(X, noise)[0]
    with pytest.warns(jl.ConvergenceWarning, match="no peak"):
        fit = jl.bayesian_lasso(X, noise, "marginal", **SHORT)
    assert np.abs(fit.mean).max() < 0.01


def test_a_default_run_has_4000_effective_draws(posterior):
    assert posterior.ess.min() >= 4000 and posterior.rhat.max() < 1.01 and posterior.converged


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_one_weighted_column_matches_quadrature(rng, fit_intercept):
    n, rate = 12, 3.0
    x, weights = rng.normal(1, 2, n), rng.uniform(0.2, 3, n)
    response = 0.5 + 0.4 * x + rng.normal(size=n)
    fit = jl.bayesian_lasso(x[:, None], response, rate, weights=7 * weights, fit_intercept=fit_intercept)

    w = weights / weights.mean()
    x_mean, y_mean = np.average([x, response], axis=1, weights=w)
    sd = np.sqrt(np.average((x - x_mean) ** 2, weights=w))
    x_mean, y_mean = fit_intercept * x_mean, fit_intercept * y_mean
    b, sigma = np.linspace(-3, 3, 1201)[:, None], np.geomspace(0.1, 30, 300)
    rss = ((response - y_mean - b * (x - x_mean)) ** 2 @ w)[:, None]
    mass = softmax(
        -(n - fit_intercept + 1) * np.log(sigma) - rss / (2 * sigma**2) - rate * sd * abs(b) / sigma
    )
    intercept = y_mean - b * x_mean
    assert_mean(fit.samples, np.sum(mass * b))
    assert_mean(fit.samples**2, np.sum(mass * b**2))
    assert_mean(fit.sigma2_samples, np.sum(mass * sigma**2))
    if fit_intercept:
        assert_mean(fit.intercept_samples, np.sum(mass * intercept))
        assert_mean(fit.intercept_samples**2, np.sum(mass * (intercept**2 + sigma**2 / n)))
    else:
        assert not fit.intercept_samples.any()


def test_more_columns_than_rows_match_importance_sampling(rng):
    """The default hyperprior too: b / σ and the rate come from the prior, and σ is summed over a grid."""
    (n, p), size = (5, 8), 100_000
    wide = rng.normal(size=(n, p)) * rng.uniform(0.5, 2, p)
    response = wide[:, 0] + rng.normal(size=n)
    fit = jl.bayesian_lasso(wide, response, standardize=False, n_draws=10_000)

    share = rng.uniform(size=size)
    rate = np.sqrt(2 * wide.var(axis=0).sum() * (1 - share) / share)
    ratio = rng.laplace(size=(size, p)) / rate[:, None]
    signal, centred = ratio @ (wide - wide.mean(axis=0)).T, response - response.mean()
    sigma = np.geomspace(0.02, 50, 60) * centred.std()
    rss = centred @ centred / sigma**2 - 2 * np.outer(signal @ centred, 1 / sigma)
    mass = softmax(-(n - 1) * np.log(sigma) - (rss + (signal**2).sum(axis=1)[:, None]) / 2)
    weight = mass.sum(axis=1)
    for draws, terms in [
        (fit.samples, (mass @ sigma)[:, None] * ratio),
        (np.abs(fit.samples), (mass @ sigma)[:, None] * np.abs(ratio)),
        (np.log(fit.sigma2_samples), (mass @ np.log(sigma**2))[:, None]),
        (np.log(fit.rate_samples), (weight * np.log(rate))[:, None]),
    ]:
        mean = terms.sum(axis=0)
        assert_mean(draws, mean, np.linalg.norm(terms - weight[:, None] * mean, axis=0))


def test_wide_data_mix(rng):
    """Drawn apart from b, σ² and the rate would have a few dozen effective draws here."""
    wide = rng.normal(size=(20, 400))
    fit = jl.bayesian_lasso(wide, wide[:, :3].sum(axis=1) + rng.normal(size=20), n_draws=400)
    assert fit.converged and fit.samples.shape == (1600, 400)
    assert "summary() has the other 388 columns" in repr(fit)
    assert len(fit.plot().get_yticklabels()) == 30
    pyplot.close()


def test_default_draws_are_bounded_on_large_data():
    assert plan_chains((10, 10), 4, None, None, 1).n_draws == 2500
    assert 4 * plan_chains((71, 4088), 4, None, None, 1).n_draws * 4088 * 8 <= 2**26
    assert plan_chains((1000, 1000), 4, None, None, 1).n_draws == 500


@pytest.mark.parametrize("standardize", [True, False])
def test_units_do_not_matter(standardize):
    units = np.geomspace(1e-40, 1e40, 10) if standardize else 1e40
    plain = jl.bayesian_lasso(X * np.arange(1, 11), y, standardize=standardize, **SHORT)
    scaled = jl.bayesian_lasso((X + 1) * np.arange(1, 11) * units, y / 1e30, standardize=standardize, **SHORT)
    np.testing.assert_allclose(scaled.samples * units * 1e30, plain.samples, atol=1e-4)
    np.testing.assert_allclose(scaled.sigma2_samples * 1e60, plain.sigma2_samples)
    np.testing.assert_allclose(scaled.rate_samples, plain.rate_samples * (1 if standardize else units))


def test_a_flat_prior_gives_least_squares():
    fit, least = jl.bayesian_lasso(X, y, 1e-14), jl.ols(X, y, sigma2=1.0)
    assert_mean(fit.samples, least.coef)
    assert_mean((fit.samples - least.coef) ** 2 / fit.sigma2_samples[:, None], least.se**2)


def test_an_exact_fit_is_recovered():
    coef = np.arange(10.0)
    np.testing.assert_allclose(jl.bayesian_lasso(X, X @ coef).mean, coef, atol=1e-9)


def test_offsets_and_rows_of_zero_weight(rng):
    offset, kept = rng.normal(size=len(y)), np.arange(len(y)) % 3 > 0
    fit = jl.bayesian_lasso(X, y, offset=offset, weights=kept, **SHORT)
    plain = jl.bayesian_lasso(X[kept], (y - offset)[kept], **SHORT)
    np.testing.assert_allclose(fit.samples, plain.samples, atol=1e-4)
    np.testing.assert_allclose(fit.predict(X, offset), plain.predict(X) + offset)


def test_constant_columns():
    plain, padded = jl.bayesian_lasso(X, y, **SHORT), np.c_[np.full(len(y), 4.0), X, np.zeros(len(y))]
    fit = jl.bayesian_lasso(padded, y, **SHORT)
    np.testing.assert_allclose(fit.samples[:, 1:-1], plain.samples, atol=1e-4)
    assert not fit.samples[:, [0, -1]].any() and (fit.rhat[[0, -1]] == 1).all() and fit.converged

    fit = jl.bayesian_lasso(padded, y, fit_intercept=False, **SHORT)  # the first column stands in for it
    np.testing.assert_allclose(4 * fit.samples[:, 0], plain.intercept_samples)
    np.testing.assert_allclose(fit.predict(padded), plain.predict(X))
    assert fit.intercept == 0


def test_seeds_and_thinning():
    every = jl.bayesian_lasso(X, y, n_draws=999, n_warmup=70)
    thinned = jl.bayesian_lasso(X, y, n_draws=333, n_warmup=70, thin=3)
    np.testing.assert_array_equal(thinned.samples, every.samples[2::3])
    assert (jl.bayesian_lasso(X, y, seed=2**70, n_draws=999, n_warmup=70).samples != every.samples).all()


def test_one_program_serves_and_settings_stay(posterior, compilations):
    jl.bayesian_lasso(X, y, **SHORT)
    compilations.clear()
    jl.bayesian_lasso(X[:100], y[:100], 2.0, seed=1, n_draws=600)
    jl.bayesian_lasso(X, y, hyperprior=(2, 0.1), **SHORT)
    assert not compilations and not jax.config.jax_enable_x64


def test_short_chains_warn_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = jl.bayesian_lasso(X, y, n_draws=20)
    assert [(w.category, w.filename) for w in caught] == [(jl.ConvergenceWarning, __file__)]
    assert "Raise n_draws" in str(caught[0].message)
    assert not fit.converged and "did not converge" in repr(fit)


@pytest.mark.parametrize("memory", [0.0, 0.8, -0.3])
def test_effective_size_of_autoregressions(rng, memory):
    rhat, ess = diagnose(lfilter([1], [1, -memory], rng.normal(size=(30, 4, 2001))))
    assert ess.mean() == pytest.approx(8000 * (1 - memory) / (1 + memory), rel=0.05)
    assert rhat.max() < 1.02


def test_rhat_sees_shifts_spreads_and_drifts(rng):
    draws = rng.normal(size=(3, 4, 1000))
    draws[0, 0] += 1
    draws[1, 0] *= 3
    draws[2] += np.linspace(0, 2, 1000)
    assert diagnose(draws)[0].min() > 1.05


def test_the_result(posterior, capsys):
    samples = posterior.samples
    np.testing.assert_allclose(
        [posterior.mean, posterior.median, posterior.lower, posterior.upper],
        [samples.mean(axis=0), *np.quantile(samples, [0.5, 0.025, 0.975], axis=0)],
    )
    np.testing.assert_allclose(posterior.predict(X), posterior.intercept_samples.mean() + X @ posterior.mean)
    assert posterior.sigma2 == pytest.approx(np.median(posterior.sigma2_samples))
    labels = [line.split()[0] for line in posterior.summary().splitlines()[2:-1]]
    assert labels == ["(intercept)", *DIABETES.feature_names, "(sigma2)", "(rate)"]
    assert "<table>" in posterior._repr_html_()

    tidy = posterior._tidy()
    assert list(tidy) == ["term", "mean", "median", "lower", "upper", "rhat", "ess"]
    assert {len(column) for column in tidy.values()} == {10}
    for field in dataclasses.fields(posterior):
        assert isinstance(getattr(posterior, field.name), np.ndarray | int | float | str | Context)

    half = jl.bayesian_lasso(X, y, level=0.5, progress=True, **SHORT)
    np.testing.assert_allclose(half.upper, np.quantile(half.samples, 0.75, axis=0))
    assert "700/700" in capsys.readouterr().err


def test_the_plot(posterior):
    ax, scale = posterior.plot(), X.std(axis=0)
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), posterior.median * scale)
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(ends.T, [posterior.lower * scale, posterior.upper * scale])
    pyplot.close()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"rate": 0}, ValueError, "rate is 0. Give a positive number"),
        ({"rate": np.nan}, ValueError, "rate is nan"),
        ({"rate": "mle"}, ValueError, '"marginal"'),
        ({"rate": [1, 2]}, TypeError, "rate must be one real number"),
        ({"rate": 1e-200}, ValueError, "Choose one from"),
        ({"rate": 1, "hyperprior": (1, 1)}, ValueError, "one of the two"),
        ({"hyperprior": (1, 0)}, ValueError, "two positive numbers"),
        ({"hyperprior": 2}, ValueError, "two positive numbers"),
        ({"level": 95}, ValueError, "between 0 and 1"),
        ({"seed": -1}, ValueError, "seed is -1"),
        ({"n_chains": 0}, ValueError, "n_chains is 0"),
        ({"n_draws": 1e3}, TypeError, "n_draws is 1000.0"),
        ({"n_warmup": -1}, ValueError, "n_warmup is -1"),
        ({"thin": 0}, ValueError, "thin is 0"),
        ({"l1_ratio": 0.5}, TypeError, "no option 'l1_ratio'"),
        ({"family": "poisson"}, ValueError, "is for least squares"),
        ({"y": np.c_[y, y]}, ValueError, "y has 2 columns"),
        ({"y": np.ones(len(y))}, ValueError, "is constant"),
        ({"X": np.ones_like(X)}, ValueError, "Every column of X is constant"),
        ({"X": scipy.sparse.csr_array(X)}, TypeError, r"Pass X.toarray\(\)"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        jl.bayesian_lasso(**{"X": X, "y": y} | change)
