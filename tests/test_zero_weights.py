"""A row of weight zero is as if absent, whatever it holds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxlasso as jl
from jaxlasso.inputs.model import check_model

X, y = jl.datasets.prostate()
AT = 3  # where the row of weight zero goes
WEIGHTS, OFFSET, GROUPS = np.insert(np.ones(97), AT, 0), np.arange(97) / 100, np.arange(97) % 10


def spoiled(values, junk=np.nan, dtype=float):
    return np.insert(np.array(values, dtype), AT, junk, axis=0)


CALLS = {
    "lasso": lambda X, y, groups, **options: jl.lasso(X, y, 0.1, **options).coef,
    "knots": lambda X, y, groups, **options: jl.lasso_knots(X, y, **options).coef,
    "ols": lambda X, y, groups, **options: jl.ols(X, y, **options).se,
    "ridge": lambda X, y, groups, **options: jl.ridge(X, y, 0.1, **options).se,
    "tune": lambda X, y, groups, **options: jl.tune(X, y, "aic", **options).rss,
    "folds": lambda X, y, groups, **options: jl.cross_validate(X, y, folds=groups, **options).mean,
    "clusters": lambda X, y, groups, **options: (
        jl.bootstrap(X, y, lam=0.1, n_resamples=50, clusters=groups, **options).se
    ),
    "strata": lambda X, y, groups, **options: (
        jl.bootstrap(X, y, lam=0.1, n_resamples=50, strata=groups, **options).se
    ),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_functions(call):
    found = call(spoiled(X), spoiled(y), spoiled(GROUPS), weights=WEIGHTS, offset=spoiled(OFFSET, -np.inf))
    assert_allclose(found, call(X, y, GROUPS, offset=OFFSET), atol=1e-12)


@pytest.mark.parametrize(
    "given",
    [
        spoiled(X, 1e300),
        spoiled(X, "unknown", object),
        np.ma.masked_invalid(spoiled(X)),
        sparse.csr_array(spoiled(X)),
        pd.DataFrame(spoiled(X)).astype("Float64"),
        pd.DataFrame(spoiled(X)).astype("Sparse[float]"),
        pd.DataFrame(spoiled(X, "unknown", object)),
        pl.DataFrame(spoiled(X)).fill_nan(None),
    ],
    ids=lambda given: type(given).__name__,
)
def test_kinds_of_design(given):
    kept = check_model(given, spoiled(y), {"weights": WEIGHTS}).X
    assert_array_equal(kept.toarray() if sparse.issparse(kept) else kept, X)


def test_rows_that_are_skipped_in_place(monkeypatch):
    expected = jl.cross_validate(X, y).mean
    monkeypatch.setattr("jaxlasso.slabs.LARGE", 0)
    assert_allclose(jl.cross_validate(spoiled(X), spoiled(y), weights=WEIGHTS).mean, expected)


CLASSES, SURVIVAL = np.digitize(y, [2, 3]), np.c_[np.exp(-y), GROUPS > 2]
WORDS = np.array(["low", "mid", "top"])[CLASSES]


@pytest.mark.parametrize(
    ("family", "clean", "given"),
    [
        ("gaussian", y, spoiled(y, "unknown", object)),
        ("gaussian", X, spoiled(X)),
        ("poisson", CLASSES, spoiled(CLASSES, -1)),
        ("binomial", y > 2, spoiled(y > 2, 7)),
        ("multinomial", WORDS, spoiled(WORDS, None, object)),
        ("multinomial", WORDS, pd.Categorical(spoiled(WORDS, None, object))),
        ("multinomial", CLASSES, pd.Series(spoiled(CLASSES)).astype("Int64")),
        ("cox", SURVIVAL, spoiled(SURVIVAL, 9)),
        ("cox", SURVIVAL, tuple(spoiled(SURVIVAL, "lost", object).T)),
    ],
)
def test_responses(family, clean, given):
    found = check_model(spoiled(X), given, {"family": family, "weights": WEIGHTS})
    expected = check_model(X, clean, {"family": family})
    assert_array_equal(found.y, expected.y)
    assert found.outputs == expected.outputs


@pytest.mark.parametrize("Frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("junk", [None, "a level that would be the baseline"])
def test_levels(Frame, junk):
    frame = Frame({"c": spoiled(WORDS, junk, object).tolist()})
    fit = jl.ols(frame, spoiled(y), weights=WEIGHTS)
    means = [y[k == CLASSES].mean() for k in range(3)]
    assert fit.feature_names == ("c=mid", "c=top")
    assert_allclose(fit.coef, np.subtract(means[1:], means[0]))
    if junk:
        assert_allclose(fit.predict(frame)[AT], means[0])


def test_errors_count_all_rows():
    words = spoiled(WORDS, None, object)
    words[10] = None
    with pytest.raises(ValueError, match=r"X, row 10, column 'c' is missing\. "):
        jl.ols(pd.DataFrame({"c": words}), spoiled(y), weights=WEIGHTS)
    with pytest.raises(ValueError, match="y, row 10 is None"):
        jl.lasso(spoiled(X), words, 0.1, family="multinomial", weights=WEIGHTS)
