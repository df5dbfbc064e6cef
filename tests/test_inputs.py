"""Bad input gets its cause, its place and a remedy."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import jaxlasso as jl
from tests.designs import X, y


def changed(array, index, value, dtype=float):
    array = np.array(array, dtype)
    array[index] = value
    return array


BAD_MODELS = [
    ({"X": changed(X, (5, 1), np.nan)}, ValueError, "X, row 5, column 1 is nan. Drop or fill"),
    (
        {"X": pd.DataFrame(changed(X, (5, 1), np.nan), columns=list("abc"))},
        ValueError,
        "X, row 5, column 'b' is nan",
    ),
    ({"X": changed(X, (5, 1), np.nan), "weights": changed(y, 2, 0)}, ValueError, "X, row 5, column 1"),
    ({"X": changed(X, (2, 0), "18_24", str)}, TypeError, "row 2, column 0 is '18_24', not a.*data frame"),
    ({"X": changed(X, (2, 0), pd.NA, object)}, ValueError, "X, row 2, column 0 is nan. Drop or fill"),
    ({"X": {"a": y}}, TypeError, "named fields.*DataFrame"),
    ({"X": "data.csv"}, TypeError, "X is a str, not a table"),
    ({"X": pd.Series(y)}, ValueError, "to_frame"),
    ({"y": changed(y, 2, "1_0", object)}, TypeError, "y, row 2 is '1_0', not a number.*binomial"),
    ({"y": ["u", "v", np.nan, *"uvuvu"], "family": "multinomial"}, ValueError, "y, row 2 is nan"),
    ({"X": changed(X, (2, 0), "tall", object)}, TypeError, "X, row 2, column 0 is 'tall', not a number"),
    ({"X": changed(X, (2, 0), 1e200)}, ValueError, "X, row 2, column 0 is 1e.200.*units"),
    ({"X": X * [1, 1, 1e-170]}, ValueError, "X, column 2 has no value larger.*units"),
    ({"X": np.ma.masked_equal(X, 7)}, ValueError, "X, row 4, column 1 is masked"),
    ({"X": X + 1j}, TypeError, "complex128"),
    ({"y": sparse.csr_matrix(y)}, TypeError, "sparse.*toarray"),
    ({"X": [[1, 2], [3]]}, ValueError, "rows of X differ in length"),
    ({"X": X[:, 0]}, ValueError, r"shape \(8,\).*reshape"),
    ({"X": X.T}, ValueError, "3 rows but y has 8.*X.T"),
    ({"y": changed(y, 2, np.inf)}, ValueError, "y, row 2 is inf"),
    ({"y": y * 1e-170}, ValueError, "y has no value larger"),
    ({"y": y[:7]}, ValueError, "X has 8 rows but y has 7"),
    ({"y": None}, ValueError, "y has shape"),
    ({"weights": changed(y, 3, -1)}, ValueError, "weights, row 3 is -1"),
    ({"weights": changed(y, 3, np.nan)}, ValueError, "weights, row 3 is nan"),
    ({"weights": 0 * y}, ValueError, "All weights are zero"),
    ({"offset": y[:3]}, ValueError, "8 rows but offset has 3"),
    ({"penalty_factor": [1, 1]}, ValueError, "3 columns but penalty_factor has 2"),
    ({"penalty_factor": [1, -1, 1]}, ValueError, "penalty_factor, column 1 is -1"),
    ({"penalty_factor": [1, np.inf, 1]}, ValueError, "penalty_factor, column 1 is inf"),
    ({"X": pd.DataFrame(X), "y": pd.Series(y)[::-1]}, ValueError, "y has the labels of X in another order"),
    ({"X": pd.DataFrame(X), "bounds": (pd.Series([0, 0, -1])[::-1], 1)}, ValueError, "bounds has the labels"),
    ({"bounds": 0}, ValueError, r"pair \(lower, upper\)"),
    ({"bounds": ([0, 2, 0], 1)}, ValueError, "bounds, column 1: no number lies from 2.0 to 1.0"),
    ({"bounds": (np.nan, 1)}, ValueError, "bounds, column 0"),
    ({"feature_names": ["a"]}, ValueError, "3 columns but feature_names has 1"),
    ({"l1_ratio": 1.5}, ValueError, "l1_ratio is 1.5"),
    ({"l1_ratio": [0.5, 1]}, TypeError, "l1_ratio must be one real number"),
    ({"tol": 0}, ValueError, "tol is 0"),
    ({"max_iter": 0}, ValueError, "max_iter is 0"),
    ({"solver": "lars"}, ValueError, "solver is 'lars'. Choose from: 'auto'"),
    ({"family": "gamma"}, ValueError, "family is 'gamma'"),
    ({"standardize": "no"}, ValueError, "standardize is 'no'"),
    ({"standardise": False}, TypeError, "Did you mean 'standardize'"),
    ({"alpha": 0.5}, TypeError, "`lam`.*`l1_ratio`"),
]


@pytest.mark.parametrize("function", [lambda **k: jl.lasso(lam=0.1, **k), jl.lasso_path, jl.bootstrap])
@pytest.mark.parametrize(
    ("change", "error", "message"), BAD_MODELS, ids=[case[2][:30] for case in BAD_MODELS]
)
def test_bad_model(function, change, error, message):
    with pytest.raises(error, match=message):
        function(**{"X": X, "y": y} | change)


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (jl.lasso, {"lam": -1}, ValueError, "lam is -1"),
        (jl.lasso, {"lam": [1, 2]}, TypeError, "lasso_path"),
        (jl.lasso_path, {"lambdas": [1, np.nan]}, ValueError, r"lambdas\[1\] is nan"),
        (jl.lasso_path, {"lambdas": []}, ValueError, "at least one penalty"),
        (jl.lasso_path, {"n_lambdas": 2.5}, TypeError, "n_lambdas is 2.5"),
        (jl.lasso_path, {"lambda_min_ratio": 2}, ValueError, "lambda_min_ratio is 2"),
        (jl.bootstrap, {"lam": 1, "lambdas": [1]}, ValueError, "Both lambdas and lam"),
        (jl.bootstrap, {"n_resamples": 1}, ValueError, "n_resamples is 1, but must be at least 2"),
        (jl.bootstrap, {"seed": None}, TypeError, "seed is None"),
        (jl.bootstrap, {"method": "jackknife"}, ValueError, "method is 'jackknife'"),
        (jl.bootstrap, {"indices": np.arange(8)}, ValueError, r"shape \(B, 8\)"),
        (jl.bootstrap, {"indices": np.zeros((2, 8))}, TypeError, "pass integers"),
        (jl.bootstrap, {"indices": [[0, 1], [2, 8]]}, ValueError, "resample 1, position 1 is 8"),
        (jl.bootstrap, {"indices": [[0, -1], [2, 3]]}, ValueError, "resample 0, position 1 is -1"),
        (
            jl.bootstrap,
            {"indices": [[0, 1], [0, 0]], "weights": X[:, 2]},
            ValueError,
            "resample 1 holds only",
        ),
    ],
)
def test_bad_request(function, options, error, message):
    with pytest.raises(error, match=message):
        function(X, y, **options)


def test_bad_rows_to_predict():
    fit = jl.lasso(pd.DataFrame(X, columns=list("abc")), y, 0.1)
    with pytest.raises(ValueError, match="rows of 3 columns"):
        fit.predict(X[0])
    with pytest.raises(ValueError, match="X, row 5, column 'b' is nan"):
        fit.predict(changed(X, (5, 1), np.nan))
    with pytest.raises(ValueError, match=r"lacks 1 of the model's columns: \['b'\]"):
        fit.predict(pd.DataFrame(X[:, [2, 0, 1]], columns=list("cad")))
    with pytest.raises(ValueError, match="fitted with an offset"):
        jl.lasso(X, y, 0.1, offset=y / 2).predict(X)


def test_a_jax_sparse_matrix_is_refused_unread(monkeypatch):
    from jax.experimental.sparse import BCOO

    matrix, fit = BCOO((np.ones(1), np.zeros((1, 2), int)), shape=X.shape), jl.ols(X, y)
    monkeypatch.delattr(BCOO, "__getitem__")
    for call in (lambda: jl.lasso(matrix, y, 0.1), lambda: fit.predict(matrix), lambda: jl.ols(X, matrix)):
        with pytest.raises(TypeError, match=r"is a BCOO.*todense\(\)"):
            call()


def test_too_many_classes():
    labels = np.arange(100_000) // 2
    with pytest.raises(ValueError, match="50000 classes, and the limit is 1000"):
        jl.lasso(labels[:, None], labels, 0.1, family="multinomial")


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    boot = jl.bootstrap(X, y, lam=0.1, n_resamples=2, checkpoint="~/work")
    boot.save("~/model")
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model", "work"]
    assert (jl.load("~/model").se == boot.se).all()


def test_none_is_no_limit_for_a_single_column():
    coef = jl.lasso(X, -y, 0.1, bounds=([None, 0, None], None)).coef
    assert coef[0] < 0 and coef[1] == 0
