"""Every bootstrap method equals a plain loop, and agrees with the formulas where there are any."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.inputs.model import check_model
from jaxlasso.resampling.schemes import check_scheme
from jaxlasso.resampling.stream import uniforms
from jaxlasso.resampling.units import check_units
from jaxlasso.selection.retuning import InnerFolds
from tests.designs import correlated

METHODS = ["pairs", "residual", "thresholded", "wild", "bayesian", "subsample"]
N = 60
CLUSTERS, STRATA = np.arange(N) % 12, np.array(list("ab"))[(np.arange(N) % 12 < 4) * 1]
UNITS = {
    "rows": {},
    "clusters": {"clusters": CLUSTERS},
    "strata": {"strata": STRATA},
    "both": {"clusters": CLUSTERS, "strata": STRATA},
    "blocks": {"block_length": 7},
}


def scheme_of(method, size, seed=0, n=N, **units):
    model = check_model(np.zeros((n, 1)), np.zeros(n), {})
    return model, check_scheme(model, method, size, seed, check_units(model, **units))


def data_sets(X, y, w, method, size, fit, **units):
    """The resamples as (y, weights), made by the textbook's formulas from the package's draws."""
    n = len(y)
    scheme = scheme_of(method, size, n=n, **units)[1]
    if not scheme.keeps_design:
        return [(y, w * counts) for counts in scheme.counts(range(size))]

    def around(coef):
        fitted = X @ coef + np.average(y - X @ coef, weights=w)
        return fitted, (y - fitted) * np.sqrt(w / w.mean() * n / (n - np.count_nonzero(coef) - 1))

    fitted, residuals = around(fit.coef)
    if method == "thresholded":
        sd = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
        fitted, residuals = around(
            fit.coef * (abs(fit.coef) * sd > np.sqrt((residuals**2).mean() * np.log(n) / n))
        )
    if method == "wild":
        drawn = residuals * np.sign(uniforms(0, range(size), scheme.units.size) - 0.5)[:, scheme.units.of_row]
    else:
        drawn = (residuals - residuals.mean())[scheme.rows(range(size))]
    return [(fitted + noise / np.sqrt(w / w.mean()), w) for noise in drawn]


@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("method", METHODS)
def test_each_method_equals_a_loop(method, units, rng):
    (X, y), w, lambdas = correlated(N, 8, rng), rng.uniform(0.5, 2, N), np.geomspace(1, 0.01, 8)
    pilot = {"pilot": 0.03} if method in METHODS[1:4] else {}
    boot = jl.bootstrap(X, y, lambdas, 7, method, weights=w, **pilot, **UNITS[units])
    made = data_sets(X, y, w, method, 7, jl.lasso(X, y, 0.03, weights=w), **UNITS[units])
    loop = [jl.lasso_path(X, new, lambdas, weights=weights) for new, weights in made]
    assert_allclose(boot.samples, [path.coef for path in loop], atol=1e-9)
    assert_allclose(boot.intercept_samples, [path.intercept for path in loop], atol=1e-9)
    assert_allclose(boot.se, boot.rescaling * np.std(boot.samples, axis=0, ddof=1), atol=1e-12)


def test_new_responses_on_wide_data_with_copies_and_bounds(rng):
    X, y = correlated(40, 600, rng)
    X[:, 5], options = X[:, 0], {"bounds": (np.where(np.arange(600) == 9, 0.1, -np.inf), None)}
    boot = jl.bootstrap(X, y, None, 5, "wild", pilot=0.5, n_lambdas=8, **options)
    made = data_sets(X, y, np.ones(40), "wild", 5, boot.pilot)
    assert_allclose(
        boot.samples, [jl.lasso_path(X, new, boot.lambdas, **options).coef for new, _ in made], atol=1e-8
    )


def test_the_pilot_is_the_cross_validated_fit_unless_it_is_named():
    X, y = jl.datasets.prostate()
    assert jl.bootstrap(X, y, lam=0.2, n_resamples=5, method="wild", pilot=0.3).pilot.lam == 0.3
    assert (
        jl.bootstrap(X, y, lam=0.2, n_resamples=5, method="wild").pilot.lam == jl.cross_validate(X, y).lam_min
    )
    boot = jl.bootstrap(X, y, None, 5, "residual", n_lambdas=8)
    assert boot.pilot.lam == jl.cross_validate(X, y, n_lambdas=8).lam_min
    assert_allclose(boot.bias, boot.mean - boot.pilot.coef)
    assert_allclose(
        np.abs(jl.bootstrap(X, y, t=0.7, n_resamples=5, method="wild").samples) @ X.std(axis=0), 0.7
    )


def test_draws_respect_their_units():
    def counts(method, **units):
        return scheme_of(method, 400, **units)[1].counts(range(400))

    for method in ("pairs", "bayesian", "subsample"):
        drawn, share = counts(method, **UNITS["both"]), 0.5 if method == "subsample" else 1
        assert_array_equal(drawn[:, :12], drawn[:, 12:24])
        assert_allclose(drawn[:, STRATA == "b"].sum(axis=1), 20 * share)
        assert_allclose(drawn.mean(axis=0), share, atol=0.2)
    assert set(counts("subsample").ravel()) == {0, 1}
    assert_allclose(counts("bayesian").var(), (N - 1) / (N + 1), rtol=0.05)
    rows = scheme_of("residual", 400, **UNITS["both"])[1].rows(range(400))
    assert (STRATA[rows] == STRATA).all() and (np.diff(rows.reshape(400, 5, 12), axis=1) == 12).all()
    rows = scheme_of("pairs", 400, block_length=7)[1].rows(range(400))
    assert (np.diff(rows[:, :56].reshape(400, 8, 7)) == 1).all() and set(rows[:, 0]) == set(range(54))


def test_without_a_penalty_the_errors_are_the_formulas(rng):
    X, y = correlated(300, 8, rng)
    y = y + X[:, 0] * rng.normal(size=300)
    ols, inverse = jl.ols(X, y), np.linalg.pinv(np.c_[np.ones(300), X])[1:]
    hc1 = np.sqrt(inverse**2 @ (y - ols.predict(X)) ** 2 * 300 / 291)

    def se(method, **more):
        return jl.bootstrap(X, y, lam=0, n_resamples=6000, method=method, **more).se

    assert_allclose(se("residual"), ols.se, rtol=0.03)
    assert_allclose(se("wild"), hc1, rtol=0.03)
    pairs = se("pairs")
    for more in ({}, {"subsample_size": 240}, {"subsample_size": 150, "replace": True}):
        assert_allclose(se("subsample", **more), pairs, rtol=0.1)
    assert_allclose(se("bayesian"), pairs, rtol=0.1)


@pytest.mark.parametrize("method", ["pairs", "wild", "subsample"])
def test_clusters_of_repeated_rows_add_no_information(method, rng):
    X, y = correlated(100, 8, rng)
    once = jl.bootstrap(X, y, lam=0, method=method)
    repeated = jl.bootstrap(X.repeat(4, 0), y.repeat(4), lam=0, method=method, clusters=np.arange(400) // 4)
    assert_allclose(repeated.se, once.se, rtol=0.04 if method == "wild" else 1e-8)


@pytest.mark.parametrize("options", [{"method": m} for m in METHODS[1:]] + [{"retune": True}], ids=str)
def test_a_longer_study_begins_with_a_shorter_one_in_any_chunks(options, monkeypatch):
    X, y = jl.datasets.prostate()
    long = jl.bootstrap(X, y, n_resamples=150, n_lambdas=8, **options)
    monkeypatch.setattr(plan, "HOST_CHUNK", 1)
    monkeypatch.setattr(plan, "DEVICE_WIDTH", 1)
    assert_allclose(
        jl.bootstrap(X, y, n_resamples=5, n_lambdas=8, **options).samples, long.samples[:5], atol=1e-10
    )


@pytest.mark.parametrize(
    ("method", "units", "rule"),
    [("pairs", "rows", "min"), ("pairs", "both", "1se"), ("pairs", "blocks", "min"), ("wild", "rows", "1se")],
)
def test_retuning_equals_a_loop_of_cross_validations(method, units, rule, rng):
    (X, y), lambdas = correlated(N, 8, rng), np.geomspace(1, 0.01, 8)
    boot = jl.bootstrap(X, y, lambdas, 6, method, retune=rule, folds=4, **UNITS[units])
    model, scheme = scheme_of(method, 6, **UNITS[units])
    made = data_sets(X, y, np.ones(N), method, 6, boot.pilot, **UNITS[units])
    folds = InnerFolds(model, None, scheme.units.of_row, 4, 0).assign(
        range(6), np.array([w for _, w in made])
    )
    if units == "both":
        assert_array_equal(folds[:, :12], folds[:, 12:24])
    for b, (new, counts) in enumerate(made):
        rows = np.arange(N).repeat(counts.astype(int))
        fit = getattr(jl.cross_validate(X[rows], new[rows], lambdas, folds[b, rows]), f"fit_{rule}")
        assert fit.lam == boot.lam_samples[b]
        assert_allclose(boot.samples[b], fit.coef, atol=1e-9)
    assert boot.se.shape == (8,) and "4-fold" in repr(boot)


def test_copies_of_a_row_share_a_fold_or_else_the_penalty_is_too_small(rng):
    X, y = rng.standard_normal((30, 8)), rng.standard_normal(30)
    y, lambdas, indices = y + X[:, 0], np.geomspace(0.6, 0.01, 8), rng.integers(30, size=(100, 30))
    ours = jl.bootstrap(X, y, lambdas, indices=indices, retune=True).lam_samples
    leaky = [jl.cross_validate(X[rows], y[rows], lambdas).lam_min for rows in indices]
    assert np.log(ours).mean() - np.log(leaky).mean() > np.log(2)


@pytest.mark.parametrize("method", ["pairs", "subsample"])
@pytest.mark.parametrize(("p", "where"), [(8, {"lam": 0.1}), (8, {"n_lambdas": 8}), (600, {"n_lambdas": 8})])
def test_summaries_are_those_of_the_dense_samples(method, p, where, rng, monkeypatch):
    monkeypatch.setattr("jaxlasso.results.bootstrap.SLAB", 2000)
    X, y = correlated(40, p, rng)
    indices = np.array(
        [rng.choice(40, 40 if method == "pairs" else 30, method == "pairs") for _ in range(20)]
    )
    given = X.copy()
    boot, factor = (
        jl.bootstrap(given, y, method=method, indices=indices, **where),
        1 if method == "pairs" else 3**0.5,
    )
    given[:] = 0
    samples = np.asarray(boot.samples)
    assert_allclose(boot.se, factor * samples.std(axis=0, ddof=1), atol=1e-12)
    assert_allclose(boot.bias, factor**2 * (samples.mean(axis=0) - boot.coef), atol=1e-12)
    assert_allclose(
        boot.band(0.8), boot.coef + factor * (np.quantile(samples, [0.1, 0.9], 0) - boot.coef), atol=1e-12
    )
    last = samples.reshape(20, -1, p)[:, -1]
    assert_allclose(
        boot.cov(["x3", 0]).reshape(-1, 2, 2)[-1], factor**2 * np.cov(last[:, [3, 0]].T), atol=1e-12
    )
    predictions = samples @ X.T + boot.intercept_samples[..., None]
    assert_allclose(boot.predict_se(X), factor * predictions.std(axis=0, ddof=1).T, atol=1e-9)
    errors = [((predictions[..., i][(indices != i).all(axis=1)] - y[i]) ** 2) for i in range(40)]
    assert_allclose(
        pickle.loads(pickle.dumps(boot)).oob_error, np.mean([e.mean(axis=0) for e in errors if len(e)], 0)
    )
    assert boot.se_error.shape == boot.se.shape


def test_the_monte_carlo_error_is_how_the_standard_error_varies_with_the_seed():
    X, y = jl.datasets.prostate()
    boots = [jl.bootstrap(X, y, lam=0.05, n_resamples=400, seed=seed) for seed in range(80)]
    assert_allclose(np.mean([b.se_error for b in boots], 0), np.std([b.se for b in boots], 0), rtol=0.25)
    assert np.isnan(jl.bootstrap(X, y, lam=0.05, n_resamples=5, method="wild").oob_error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jackknife"}, "Choose from"),
        ({"subsample_size": 5}, 'are for method="subsample"'),
        ({"method": "subsample", "subsample_size": N}, "leave none"),
        ({"clusters": np.zeros(N)}, "one cluster"),
        ({"clusters": [1, 2]}, r"clusters has shape \(2,\)"),
        ({"strata": [None] + ["a"] * (N - 1)}, "strata, row 0 is None"),
        ({"strata": np.arange(N)}, "Each stratum has one row"),
        ({"clusters": CLUSTERS, "strata": np.arange(N) // 30}, "several strata"),
        ({"clusters": np.arange(N) // 7, "method": "residual"}, "differ in size"),
        ({"block_length": 31}, "at most 30"),
        ({"block_length": 3, "strata": STRATA}, "without clusters or strata"),
        ({"retune": True}, "several penalties"),
        ({"folds": 5}, "retune=True"),
        ({"pilot": 0.1}, "no meaning"),
        ({"method": "thresholded", "threshold": -1}, "threshold is -1"),
        ({"method": "wild", "indices": np.zeros((2, N), int)}, "takes no indices"),
        ({"method": "residual", "indices": np.zeros((2, 5), int)}, "needs shape"),
    ],
)
def test_bad_requests(options, message, rng):
    with pytest.raises(ValueError, match=message):
        jl.bootstrap(*correlated(N, 8, rng), lam=0.1, **options)


def test_residuals_of_a_saturated_fit_are_refused(rng):
    with pytest.raises(ValueError, match="say nothing of the noise"):
        jl.bootstrap(*correlated(6, 8, rng), lam=1e-6, method="residual", pilot=1e-6)


@pytest.mark.parametrize("method", ["residual", "thresholded", "wild"])
@pytest.mark.parametrize(
    "where", [{"lam": 0.2}, {"lam": 0.5}, {"lambdas": [0.5, 0.4]}, {"lambda_min_ratio": 0.4}], ids=str
)
@pytest.mark.slow
def test_the_default_pilot_leaves_no_signal_in_the_residuals(method, where):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 10))
    y = X[:, :5].sum(axis=1) + 0.3 * rng.normal(size=200)
    boot = jl.bootstrap(X, y, method=method, n_resamples=256, **where)
    # While the same five columns are in use, the lasso is their least squares less a constant.
    true = 0.3 * np.sqrt(np.diag(np.linalg.inv(200 * np.cov(X[:, :5].T, ddof=0))))
    assert_allclose(np.atleast_2d(boot.se)[-1, :5].mean(), true.mean(), rtol=0.15)


def test_dirichlet_weights_allow_for_the_degrees_of_freedom(rng):
    X, y = correlated(60, 16, rng)
    boot = jl.bootstrap(X, y, [10, 0], n_resamples=1024, method="bayesian")
    inverse = np.linalg.pinv(np.c_[np.ones(60), X])
    hc1 = np.sqrt(inverse**2 @ (y - boot.predict(X)[:, 1]) ** 2 * 60 / 43)
    assert_allclose(np.mean(np.r_[boot.intercept_se[1], boot.se[1]] / hc1), 1, atol=0.1)
    assert_allclose(boot.rescaling[:, 0] ** 2, [1, 60 / 44])
    assert_allclose(np.linalg.diagonal(boot.cov()), boot.se**2, atol=1e-12)
    assert_allclose(boot.predict_se(np.zeros((1, 16)))[0], boot.intercept_se)
    assert_allclose(boot.quantile(0.9), np.quantile(boot.samples, 0.9, axis=0))
