"""pandas and Polars frames give the numbers of the arrays that they stand for."""

import datetime
import pickle
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso import frames
from jaxlasso.engine.study.fingerprints import digest, fingerprint
from jaxlasso.inputs.model import check_model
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
        (pd.Series(["18_24", "25_34", "5_17"] * 2), ("c=25_34", "c=5_17")),
        (pl.Series(["inf", "sup"] * 2), ("c=sup",)),
        (pd.Categorical(pd.to_datetime(["2020", "2021"])), ("c=2021-01-01 00:00:00",)),
        (pd.Series(["same"] * 3), ("c=same",)),
    ],
)
def test_declared_levels(column, names):
    frame = (pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame)({"c": column})
    design, encoding = frames.encode(frame)
    assert encoding.feature_names == names
    labels = np.array([f"c={value:g}" if isinstance(value, float) else f"c={value}" for value in column])
    assert_array_equal(design, labels[:, None] == names)
    assert_array_equal(frames.apply(encoding, pd.DataFrame({"c": list(column)}, dtype=object)), design)


def test_two_unicode_spellings_are_one_level(Frame):
    design, encoding = frames.encode(Frame({"c": ["a", "\u00e9", "e\u0301", "a"]}))
    assert encoding.feature_names == ("c=\u00e9",) and design[:, 0].tolist() == [0, 1, 1, 0]
    assert frames.apply(frames.Encoding(("c",), {"c": ("a", "e\u0301")}), Frame({"c": ["\u00e9"]})) == 1


def declared(Frame, values, levels):
    return (
        pd.Categorical(values, levels) if Frame is pd.DataFrame else pl.Series(values, dtype=pl.Enum(levels))
    )


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_declared_level_without_rows_has_the_coefficient_zero(Frame, fit_intercept, tmp_path):
    levels = ["blue", "pink", "green", "red"]
    frame = Frame({"colour": declared(Frame, COLOURS, levels), "a": X[:, 0]})
    jl.ols(frame, y, fit_intercept=fit_intercept).save(tmp_path / "model")
    first = np.ones(8) if fit_intercept else np.array(COLOURS) == "blue"
    coef = np.linalg.lstsq(np.c_[first, ENCODED], y)[0]
    fit = jl.load(tmp_path / "model")
    assert_allclose(
        fit.predict(Frame({"colour": ["pink"], "a": [2]})), coef[0] * fit_intercept + 2 * coef[-1]
    )
    with pytest.raises(ValueError, match="'grey', a level that the fit has not seen"):
        fit.predict(Frame({"colour": declared(Frame, ["grey"], ["grey"]), "a": [2]}))


@pytest.mark.parametrize("form", [lambda column: column, lambda column: column.to_frame()])
@pytest.mark.parametrize("order", [["control", "case"], ["low", "mid", "high"]])
def test_classes_come_in_their_declared_order(Frame, form, order):
    codes, family = np.arange(8) % len(order), "binomial" if len(order) == 2 else "multinomial"
    labels = Frame({"y": declared(Frame, [order[k] for k in codes], ["unused", *order])})["y"]
    fit, expected = (jl.lasso(X, given, 0.01, family=family) for given in (form(labels), codes))
    assert fit.classes.tolist() == order and fit.coef.any()
    assert_array_equal(fit.coef, expected.coef)
    assert_array_equal(fit.predict(X, scale="class"), np.array(order)[expected.predict(X, scale="class")])


def test_a_declared_order_that_is_sorted_keeps_the_fingerprint():
    labels = ["u", "v"] * 4
    models = (check_model(X, given, {"family": "binomial"}) for given in (labels, pd.Categorical(labels)))
    first, second = (fingerprint({"model": model}) for model in models)
    assert first == second


BITS = [1, 0, 1, 1, 0, 0, 1, 0]
PANDAS_NUMBERS = (
    "Int8",
    "UInt64",
    "Float32",
    "boolean",
    "float16",
    "longdouble",
    "Sparse[int]",
    "Sparse[float]",
)
NUMBER_COLUMNS = [
    *(pd.Series(BITS).astype(dtype) for dtype in (*PANDAS_NUMBERS, pd.SparseDtype(float, 1), object)),
    *(pl.Series(BITS).cast(dtype) for dtype in (pl.Int128, pl.Decimal(5, 2), pl.Boolean, pl.Float32)),
]


@pytest.mark.parametrize("column", NUMBER_COLUMNS, ids=lambda column: str(column.dtype))
def test_numeric_dtypes_serve_as_columns_responses_and_classes(column):
    Frame = pl.DataFrame if isinstance(column, pl.Series) else pd.DataFrame
    assert_array_equal(frames.encode(Frame({"a": y, "c": column}))[0], np.c_[y, BITS])
    for family in ("gaussian", "binomial"):
        assert_array_equal(check_model(X, column, {"family": family}).y, BITS)


@pytest.mark.parametrize(
    ("column", "remedy"),
    [
        (pd.Series(pd.period_range("2020", periods=8, freq="M")), "days since a start"),
        (pd.Series(pd.date_range("2020", periods=8, tz="UTC")), "days since a start"),
        (pd.Series([datetime.timedelta(k) for k in BITS], dtype=object), "numbers, such as days[,.]"),
        (pd.Series(BITS) + 1j, "real and imaginary parts"),
        (pd.Series([(k, 1) for k in BITS]), "a column for each value inside"),
    ],
)
def test_other_dtypes_get_their_own_remedy(column, remedy):
    with pytest.raises(ValueError, match=remedy):
        jl.ols(pd.DataFrame({"c": column}), y)
    with pytest.raises(TypeError, match=remedy):
        jl.ols(X, column)


def test_arrow():
    pa = pytest.importorskip("pyarrow")
    order = ["red", "pink", "green", "blue"]
    table = pa.table({"colour": pd.Categorical(COLOURS, order, ordered=True), "a": X[:, 0]})
    backed = table.to_pandas(types_mapper=pd.ArrowDtype)
    for frame in (table, backed):
        fit = jl.ols(frame, y)
        assert fit.feature_names == ("colour=green", "colour=blue", "a")
        assert_allclose(fit.predict(frame), jl.ols(ENCODED, y).predict(ENCODED))
    assert check_model(X, backed.colour, {"family": "multinomial"}).outputs == ("red", "green", "blue")


@pytest.mark.parametrize("sparse", [False, True], ids=["categorical", "sparse"])
def test_memory_follows_the_frame(sparse):
    n, levels = 40_000, 400
    codes = np.arange(n) % levels
    frame = pd.DataFrame({"a": np.arange(n) / n, "c": pd.Categorical(codes)})
    frame = pd.get_dummies(frame, sparse=True, drop_first=True) if sparse else frame
    frames.encode(frame)  # for its imports
    tracemalloc.start()
    design = check_model(frame, codes, {}).X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * levels  # an eighth of the dense matrix
    assert_allclose(design @ np.r_[n, 1:levels], np.arange(n) + codes)


def test_a_sparse_encoding_changes_no_result_and_no_fingerprint(monkeypatch):
    monkeypatch.setattr("jaxlasso.assembly.SMALL", 0)
    monkeypatch.setattr("jaxlasso.assembly.SPARSITY", 0)
    frame = pd.DataFrame(MIXED)
    model = check_model(frame, y, {})
    assert model.X.nnz == np.count_nonzero(ENCODED) and fingerprint({"model": model})["X"] == digest(ENCODED)
    design = np.c_[np.ones(8), ENCODED]
    assert_allclose(jl.ols(frame, y).predict(frame), design @ np.linalg.lstsq(design, y)[0])
    assert_allclose(jl.lasso(frame, y, 0.1).coef, jl.lasso(ENCODED, y, 0.1).coef, atol=1e-10)
    assert_allclose(jl.tune(frame, y, "bic").values, jl.tune(ENCODED, y, "bic").values)


def test_sizes_past_the_limits():
    ids = np.arange(100_000)
    with pytest.raises(ValueError, match=r"'c' has 50,000 levels, and the limit is 10,000\. Drop the column"):
        jl.lasso(pd.DataFrame({"c": pd.Categorical(ids // 2)}), ids, 0.1)
    with pytest.raises(ValueError, match="ols works on dense columns, and X would have 100000 × 9999"):
        jl.ols(pd.DataFrame({"c": pd.Categorical(ids // 10)}), ids)


def test_gaps_in_a_sparse_column():
    frame = pd.DataFrame({"c": pd.arrays.SparseArray([1, np.nan] * 4)})
    with pytest.raises(ValueError, match=r"row 1, column 'c' is missing.*fillna\(0\)"):
        jl.ols(frame, y)
    assert frames.encode(frame.fillna(0))[0][:, 0].tolist() == [1, 0] * 4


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
        ([datetime.timedelta(1)] * 8, "column 'c' has dtype Duration.*such as days, or drop it"),
        (["10001", "02134"] * 4, "row 1, column 'c' is '02134', with a leading zero.*categorical"),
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
