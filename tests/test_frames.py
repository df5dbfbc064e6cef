"""pandas and Polars frames give the numbers of the arrays that they stand for."""

import datetime
import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso import frames
from tests.designs import X, y

COLOURS = ["red", "blue", "green", "red", "blue", "green", "blue", "red"]
DUMMIES = np.array(COLOURS)[:, None] == ["green", "red"]
MIXED = {"colour": COLOURS, "a": X[:, 0]}
ENCODED = np.c_[DUMMIES, X[:, 0]]


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def Frame(request):
    return request.param


def test_columns_are_matched_by_name(Frame):
    columns = dict(zip("abc", X.T, strict=True))
    fit, expected = jl.lasso(Frame(columns), y, 0.1), jl.lasso(X, y, 0.1).predict(X)
    shuffled = {"other": [None] * 8} | {name: columns[name] for name in "cab"}
    for given in (Frame(shuffled), pd.DataFrame(shuffled), X):
        assert_allclose(fit.predict(given), expected)
    assert_allclose(jl.lasso(X, y, 0.1, feature_names=list("abc")).predict(Frame(shuffled)), expected)
    with pytest.raises(
        ValueError, match=r"lacks 2 of the model's columns: \['b', 'c'\]. It has \['a', 'B'\]"
    ):
        fit.predict(Frame({"a": X[:, 0], "B": X[:, 1]}))


def test_categories_are_encoded(Frame):
    path, direct = jl.lasso_path(Frame(MIXED), y, [0.1]), jl.lasso_path(ENCODED, y, [0.1])
    assert path.feature_names == ("colour=green", "colour=red", "a") and "colour=red" in repr(path[0])
    assert_allclose(path.coef, direct.coef, atol=1e-12)
    one_row = Frame({"a": [1.0], "colour": ["red"]})
    assert_allclose(pickle.loads(pickle.dumps(path)).predict(one_row), direct.predict(ENCODED[:1]))
    assert_allclose(
        path.predict(Frame(dict(zip(path.feature_names, ENCODED.T, strict=True)))), direct.predict(ENCODED)
    )
    with pytest.raises(
        ValueError, match=r"row 1, column 'colour' is 'pink', a level .* also unseen: \['Red'\]"
    ):
        path.predict(Frame({"a": [1, 2, 3], "colour": ["red", "pink", "Red"]}))
    with pytest.raises(ValueError, match="row 1, column 'a' is 'two', not a number"):
        path.predict(Frame({"a": ["1", "two"], "colour": ["red", "red"]}))


def test_without_an_intercept_no_level_is_held_at_zero(Frame):
    frame = Frame({"colour": COLOURS, "side": list("lrlrrllr")})
    fit = jl.ols(frame, y, fit_intercept=False)
    assert fit.feature_names == ("colour=blue", "colour=green", "colour=red", "side=r")
    assert_allclose(fit.predict(frame), jl.ols(frame, y).predict(frame))


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (pd.Categorical(COLOURS, ["unused", "red", "green", "blue"]), ("c=green", "c=blue")),
        (pd.Categorical(COLOURS, ["red", "green", "blue"], ordered=True), ("c=green", "c=blue")),
        (pl.Series(COLOURS, dtype=pl.Enum(["unused", "red", "green", "blue"])), ("c=green", "c=blue")),
        (pl.Series(COLOURS, dtype=pl.Categorical), ("c=green", "c=red")),
        (pd.Categorical([10.0, 2.0, 2.5]), ("c=2.5", "c=10")),
        (pd.Categorical(list("abcdef")), ("c=b", "c=c", "c=d", "c=e", "c=f")),
        (pd.Series(["same"] * 3), ("c=same",)),
    ],
)
def test_declared_levels(column, names):
    frame = (pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame)({"c": column})
    design, encoding = frames.encode(frame)
    assert encoding.feature_names == names
    labels = np.array([f"c={value:g}" if isinstance(value, float) else f"c={value}" for value in column])
    assert_array_equal(design, labels[:, None] == names)
    assert_array_equal(frames.apply(encoding, pd.DataFrame({"c": list(column)})), design)


def test_every_kind_of_number(Frame):
    columns = {"a": [1, 0], "b": [True, False], "c": ["1", "0.0"], "d": [Decimal(1), Decimal(0)]}
    design, encoding = frames.encode(Frame(columns | {"e": np.array([1, 0], "f4")}))
    assert_array_equal(design, np.array([[1.0] * 5, [0.0] * 5]), strict=True)
    assert encoding == frames.Encoding(tuple("abcde"))


def test_a_frame_of_floats_is_not_copied():
    frame = pd.DataFrame(X)
    assert np.shares_memory(frames.encode(frame)[0], frame.to_numpy())


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.0, 2, None, 4, 5, 6, 7, 8], "X, row 2, column 'c' is nan"),
        ([True, False, None, *[True] * 5], "X, row 2, column 'c' is (nan|missing)"),
        (["a", "b", None, "a", "b", " ", "a", "b"], r"X, row 2, column 'c' is missing \(2 of"),
        (
            ["1", "2", "n/a", "4", "5", "6", "7", "8"],
            "X, row 2, column 'c' is 'n/a', not a number.*categorical",
        ),
        (["0", "1", "?", "0", "1", "0", "1", "0"], r"row 2, column 'c' is '\?', not a number"),
        (["5%", "10%"] * 4, "row 0, column 'c' is '5%', not a number"),
        (list("stuvwxyz"), "column 'c' has 8 different values in 8 rows, such as 's'.*Drop the column"),
        ([datetime.datetime(2020, 1, 1)] * 8, "column 'c' has dtype Datetime"),
        ([datetime.date(2020, 1, 1)] * 8, "column 'c' has dtype"),
        ([[1]] * 8, "column 'c' .*Convert the column"),
    ],
)
def test_bad_columns(Frame, column, message):
    with pytest.raises(ValueError, match=message):
        jl.ols(Frame(MIXED | {"c": column}), y)


def test_identifiers_that_repeat_are_refused_too(Frame):
    with pytest.raises(ValueError, match="200 different values in 1000 rows"):
        frames.encode(Frame({"id": [f"c{i % 200}" for i in range(1000)]}))


@pytest.mark.parametrize("dtype", ["Int64", "Float64", "boolean", "category", "string", object])
def test_pandas_own_missing_values(dtype):
    frame = pd.DataFrame({"a": X[:, 0], "c": pd.array([1, 0, pd.NA, 1, 0, 1, 0, 1], dtype)})
    with pytest.raises(ValueError, match=r"X, row 2, column 'c' is (nan|missing)"):
        jl.ols(frame, y)


def test_options_for_each_column(Frame):
    frame, direct = (
        Frame(MIXED),
        jl.lasso(ENCODED, y, 0.1, penalty_factor=[0, 0, 2], bounds=(None, [0, 0, 9])),
    )
    for factor, upper in ([0, 2], [0, None]), ([0, 0, 2], np.array([0, 0, 9])):
        assert_allclose(
            jl.lasso(frame, y, 0.1, penalty_factor=factor, bounds=(None, upper)).coef, direct.coef
        )
    renamed = jl.ols(frame, y, feature_names=["G", "R", "A"])
    assert renamed.feature_names == ("G", "R", "A")
    assert_allclose(renamed.predict(frame), renamed.predict(ENCODED))
    with pytest.raises(ValueError, match="3 columns but feature_names has 2"):
        jl.ols(frame, y, feature_names=["C", "A"])


@pytest.mark.parametrize(
    "columns", [[2, 0, 1], list("aab"), pd.MultiIndex.from_product([["x"], list("abc")])]
)
def test_unusual_pandas_labels(columns):
    frame = pd.DataFrame(X, columns=columns, index=[5] * 8)
    assert_allclose(jl.ols(frame, y).predict(frame), jl.ols(X, y).predict(X))


def test_lazy_and_empty_frames():
    with pytest.raises(TypeError, match="collect"):
        jl.ols(pl.LazyFrame(MIXED), y)
    for empty in (pd.DataFrame(MIXED)[:0], pl.DataFrame(MIXED)[:0], pd.DataFrame(), pl.DataFrame()):
        with pytest.raises(ValueError, match="X has 0 rows"):
            jl.ols(empty, y)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_to_frame(library):
    columns = {"term": ("a", "b"), "class": np.array(["u", "v"], object), "coef": np.array([1.5, 0.0])}
    frame = frames.to_frame(columns, library)
    assert type(frame).__module__.startswith(library)
    assert {name: list(frame[name]) for name in frame.columns} == {k: list(v) for k, v in columns.items()}
    assert not np.shares_memory(frame["coef"].to_numpy(), columns["coef"])
    with pytest.raises(ValueError, match="library is 'arrow'"):
        frames.to_frame(columns, "arrow")


def test_importing_loads_no_frame_library(request):
    code = "import sys, jaxlasso.cli; print({'narwhals', 'pandas', 'polars', 'duckdb'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=request.config.rootpath, text=True)
    assert printed.strip() == "set()"
