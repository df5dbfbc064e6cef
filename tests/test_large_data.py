"""X in any dtype and layout, and in a file: the results of float64 in memory, without its copies."""

import pickle
import tracemalloc

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso import sklearn, slabs
from jaxlasso.engine import plan
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.design import sums
from jaxlasso.engine.design.passes import dense_least_squares, response_products
from jaxlasso.inputs import model as inputs
from jaxlasso.inputs.model import check_model
from jaxlasso.resampling.folds import check_folds
from jaxlasso.runtime import devices

N, P = 12_000, 8
LAMBDAS = np.geomspace(0.5, 0.002, 8)
LABELS = np.random.default_rng(1).integers(3, size=N)
WEIGHTS = np.random.default_rng(2).integers(4, size=N) / 2


@pytest.fixture
def small_slabs(monkeypatch):
    """A small X is then treated as a large one is."""
    monkeypatch.setattr(slabs, "LARGE", 2**12)
    for module in (slabs, sums, inputs):
        monkeypatch.setattr(module, "SLAB", 2**14)
    monkeypatch.setattr(plan, "LARGEST_SLAB", 2**15)


def data(rng, n=N, p=P):
    """Whole numbers whose differences and products overflow a byte."""
    X = rng.integers(-120, 121, (n, p)).astype(float)
    return X, X[:, :3] @ [0.02, -0.01, 0.005] + rng.normal(size=n)


def mapped(X, folder):
    np.save(folder / "X.npy", X)
    return np.load(folder / "X.npy", mmap_mode="r")


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


FORMS = {
    "bool": lambda X, _: X > 0,
    "int8": lambda X, _: X.astype(np.int8),
    "uint8 by columns": lambda X, _: np.asfortranarray(X + 120, np.uint8),
    "float16": lambda X, _: X.astype(np.float16),
    "float32 reversed": lambda X, _: (X / 7).astype(np.float32)[::-1, ::-1],
    "strided": lambda X, _: X.repeat(2, axis=1)[:, ::2],
    "file by columns": lambda X, folder: mapped(np.asfortranarray(X), folder),
    "big-endian file": lambda X, folder: mapped(X.astype(">i2"), folder),
}


def everything(X, y, **options):
    path, cv = jl.lasso_path(X, y, LAMBDAS, **options), jl.cross_validate(X, y, LAMBDAS, 3, **options)
    pairs = jl.bootstrap(X, y, LAMBDAS, 3, **options)
    wild = jl.bootstrap(X, y, LAMBDAS, 3, "wild", pilot=0.1, **options)
    found = (
        path.coef,
        path.predict(X),
        cv.fold_errors,
        pairs.se,
        pairs.oob_error,
        pairs.predict_se(X),
        wild.se,
    )
    return *found, jl.ols(X, y, **options).se, jl.tune(X, y, "aic", LAMBDAS, **options).rss


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["equal", "some zero"])
def test_every_form_gives_the_results_of_float64(form, weights, rng, tmp_path, request):
    X, y = data(rng)
    X = FORMS[form](X, tmp_path)
    expected = everything(np.array(X, float, order="C"), y, weights=weights)
    request.getfixturevalue("small_slabs")
    kept = check_model(X, y, {"weights": weights}).X
    assert kept.dtype == X.dtype and np.shares_memory(getattr(kept, "table", kept), X)
    for ours, theirs in zip(everything(X, y, weights=weights), expected, strict=True):
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("dtype", [bool, np.int8])
def test_narrow_columns_as_responses_and_in_likelihoods(dtype, rng):
    X, y = data(rng, 40)
    X = X > 0 if dtype is bool else X.astype(dtype)
    for call in (
        lambda X: jl.debiased_lasso(X, y, node_lam=0.1).se,
        lambda X: jl.lasso(X, y > 0, 0.02, family="binomial").coef,
    ):
        assert_allclose(call(X), call(X.astype(float)), rtol=1e-9)


@pytest.mark.parametrize("door", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_one_dtype_keeps_it(door, rng):
    X, y = data(rng, 40)
    kept = check_model(door(X.astype(np.int8)), y, {}).X
    assert kept.dtype == np.int8 and (kept == X).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": WEIGHTS, "standardize": False},
        {"fit_intercept": False},
        {"bounds": (0.001, 0.015)},
        {"responses": 2, "fit_intercept": False, "weights": WEIGHTS},
        {"responses": 2, "grouped": True, "tol": 1e-9},
        {"noise": 1e-7},
        {"outlier": 1e9},
    ],
    ids=lambda options: " ".join(options),
)
def test_folds_from_their_sums_are_fits_to_their_rows(options, rng, small_slabs):
    (X, y), options = data(rng), dict(options)
    X[:, 3] += 1e4
    X[:, 4], X[:, 5] = 0.1, (LABELS == 0) & (X[:, 5] > 100)
    y = X[:, 0] / 50 + options.pop("noise") * y if "noise" in options else y + 5
    y = np.c_[y, X[:, 1] / 90 - y] if options.pop("responses", None) else y
    X[7, 6] += options.pop("outlier", 0)
    lambdas, weights = np.r_[LAMBDAS[1:], 1e-6], options.pop("weights", np.ones(N))
    assert check_folds(check_model(X, y, {"weights": weights}), LABELS, ()).sums
    if options.get("fit_intercept") is False:
        X[:, 3] -= 9_900

    cv = jl.cross_validate(X, y, lambdas, LABELS, weights=weights, **options)
    assert_allclose(cv.path.coef, jl.lasso_path(X, y, lambdas, weights=weights, **options).coef, atol=1e-8)
    for k, errors in enumerate(cv.fold_errors):
        train, test = k != LABELS, k == LABELS
        path = jl.lasso_path(X[train], y[train], lambdas, weights=weights[train], **options)
        squares = ((path.predict(X[test]) - y[test][:, None]) ** 2).reshape(test.sum(), len(lambdas), -1)
        assert_allclose(errors, np.average(squares.sum(axis=2), 0, weights[test]), rtol=1e-6)


def test_repeats_and_overlapping_tests(rng, small_slabs):
    X, y = data(rng)
    repeated = check_folds(check_model(X, y, {}), 3, (), repeats=2).tests
    overlapping = [np.arange(start, start + 5000) for start in (0, 3000)]
    splits = [(np.setdiff1d(np.arange(N), test), test) for test in overlapping]
    for tests, options in (repeated, {"folds": 3, "repeats": 2}), (overlapping, {"folds": splits}):
        for test, errors in zip(tests, jl.cross_validate(X, y, LAMBDAS, **options).fold_errors, strict=True):
            path = jl.lasso_path(np.delete(X, test, 0), np.delete(y, test), LAMBDAS)
            assert_allclose(errors, ((path.predict(X[test]).T - y[test]) ** 2).mean(axis=1), rtol=1e-9)


def standardised(X, weights):
    """Columns of unit length with the weights folded in, by way of extended precision."""
    Z, share = X.astype(np.longdouble) - X[weights.argmax()], weights[:, None] / weights.sum()
    Z = (Z - (share * Z).sum(axis=0)) * np.sqrt(share)
    return (Z / np.maximum(np.linalg.norm(Z, axis=0), 1e-300)).astype(float)


@pytest.mark.parametrize("where", ["host", "sent in slabs", "device"])
def test_moments_are_accurate_however_poor_the_guessed_centre(where, rng, small_slabs, monkeypatch):
    X, y = data(rng)
    X[:, 0] = 1.7e9 + X[:, 0] / 1000
    X[:, 1] = np.where(np.arange(N) < 100, 1e6 + X[:, 1], X[:, 1])
    X[:, 2], X[:, 3] = 0.1, np.where(np.arange(N) < 100, 0.3, X[:, 3])
    counts = np.array([np.ones(N), np.arange(N) < 100, WEIGHTS])
    model, ys = check_model(X, y, {}), np.tile(y, (3, 1, 1))
    whole = Batch(model).whole
    if where != "host":
        monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    with devices.running_on(devices.current_runtime()):
        table = jax.device_put(X) if where == "device" else X
        moments, x = dense_least_squares(model, table, ys, counts / counts.sum(1)[:, None], None, True)
        products = response_products(whole, table, (y - y.mean())[None])
    assert np.argwhere(x.empty).tolist() == [[0, 2], [1, 2], [1, 3], [2, 2]]
    for weights, xx, xy in zip(counts, np.asarray(moments.xx), moments.xy, strict=True):
        Z = standardised(X, weights)
        assert_allclose(xx, Z.T @ Z, atol=1e-13)
        assert_allclose(xy[0], (y * np.sqrt(weights / weights.sum())) @ Z, atol=1e-13)
    assert_allclose(products[0], (y - y.mean()) @ standardised(X, counts[0]), atol=1e-11)


@pytest.mark.parametrize("kept", [0.0, 0.3], ids=["about the guess", "about the means"])
def test_many_members_of_few_columns(kept, rng):
    X, y = data(rng, 60)
    X[:, 0], X[:, 1], X[:, 2] = 1.7e9 + X[:, 0] / 1000, 0.1, np.where(np.arange(60) < 58, kept, 7)
    counts = rng.poisson(1, (16, 60)) * 1.0
    counts[0, 58:] = 0
    counts[1, :58] *= kept == 0
    counts[1, 58] = 1
    with devices.running_on("cpu"):
        weights, ys = counts / counts.sum(axis=1, keepdims=True), np.tile(y, (16, 1, 1))
        moments, x = dense_least_squares(check_model(X, y, {}), X, ys, weights, None, True)
    assert x.empty[:, 1].all() and x.empty[0, 2]
    for own, xx in zip(counts, moments.xx, strict=True):
        assert_allclose(xx, standardised(X, own).T @ standardised(X, own), atol=1e-13)


CALLS = {
    "path": jl.lasso_path,
    "folds": lambda X, y: jl.cross_validate(X, y, folds=3),
    "bootstrap": jl.bootstrap,
    "bounds": lambda X, y: jl.lasso_path(X, y, bounds=(0.1, 1)),
    "zero weight": lambda X, y: jl.lasso_path(X, y, weights=np.arange(N) != 9000),
    "binomial": lambda X, y: jl.lasso_path(X, y > 0, family="binomial"),
    "ols": jl.ols,
    "bayesian": jl.bayesian_lasso,
    "stability": jl.stability_selection,
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e141])
def test_every_route_names_a_bad_cell(call, value, rng, small_slabs):
    X, y = data(rng)
    X[[9001, 11_000], [5, 0]] = value
    with pytest.raises(ValueError, match=r"X, row 9001, column 5 is .* \(2 values are like it\)"):
        CALLS[call](X, y)


def test_columns_beyond_the_limits_are_found_in_any_slab(rng, small_slabs):
    X, y = data(rng)
    with pytest.raises(ValueError, match=r"row 0, column 8 is 1e\+150"):
        jl.lasso_path(np.c_[X, np.full(N, 1e150)], y)
    with pytest.raises(ValueError, match="column 9 has no value larger"):
        jl.lasso_path(np.c_[X, np.zeros(N), 1e-150 * (np.arange(N) == N - 1)], y)


def test_the_out_of_bag_error_never_uses_changed_data(rng, request):
    X, y = data(rng)
    copied = jl.bootstrap(X, y, LAMBDAS, 3)
    request.getfixturevalue("small_slabs")
    checked, before = jl.bootstrap(X, y, LAMBDAS, 3), X[-1, 0]
    X[-1, 0] += 1
    expected = copied.oob_error
    with pytest.raises(ValueError, match="X has changed"):
        pickle.dumps(checked)
    X[-1, 0], y[:] = before, 0
    assert_allclose(checked.oob_error, expected, rtol=1e-10)


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    X, y = data(np.random.default_rng(0), 40_000, 128)
    X[:, 3:] *= np.arange(125) < 5  # few columns enter, so the solvers have little to do
    return X, y, mapped(X.astype(np.float32), tmp_path_factory.mktemp("tall"))


STREAMED = {
    "path": lambda X, y: jl.lasso_path(X, y, LAMBDAS, weights=y > -3, bounds=(0.001, 1)).predict(X),
    "folds": lambda X, y: jl.cross_validate(X, y, LAMBDAS, 3, fit_intercept=False).mean,
    "splits": lambda X, y: jl.cross_validate(X, y, LAMBDAS, [(range(9000), range(9000, 40_000))] * 2).mean,
    "pairs": lambda X, y: jl.bootstrap(X, y, LAMBDAS, 2).oob_error,
    "residual": lambda X, y: jl.bootstrap(X, y, LAMBDAS, 2, "residual", pilot=0.1).se,
}


@pytest.mark.parametrize("job", STREAMED)
def test_a_file_is_never_copied(job, tall, small_slabs, monkeypatch):
    X, y, file = tall
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)  # each thread has its slabs
    expected = STREAMED[job](X, y)
    found, peak = peak_of(lambda: STREAMED[job](file, y))
    assert peak < file.nbytes / 2
    assert_allclose(found, expected, rtol=1e-8, atol=1e-12)


def test_scikit_learn_estimators_keep_integers_narrow(tall, small_slabs):
    X, y, _ = tall
    narrow, expected = X.astype(np.int8), sklearn.Lasso(0.5).fit(X, y).predict(X)
    found, peak = peak_of(lambda: sklearn.Lasso(0.5).fit(narrow, y).predict(narrow))
    assert peak < X.nbytes / 4 and found.dtype == float
    assert_allclose(found, expected, atol=1e-10)
