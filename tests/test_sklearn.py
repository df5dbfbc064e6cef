"""The scikit-learn estimators, against scikit-learn's own and against the plain functions."""

import inspect
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model as theirs
from sklearn import model_selection
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxlasso as jl
from jaxlasso import sklearn as ours
from jaxlasso.runtime.threads import available_threads
from tests.designs import correlated

# Four columns, like much of the data in scikit-learn's checks, so that they share compiled programs.
X, y = correlated(63, 4, np.random.default_rng(0), nonzeros=2)
Y = np.c_[y, X[:, 3] - y]
WEIGHTS = np.arange(63) % 4 * 1.5
GROUPS = np.arange(63) ** 2 % 5
EXACT = {"tol": 1e-14, "max_iter": 1_000_000}
REGRESSORS = ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"]
ESTIMATORS = [*REGRESSORS, "LogisticLasso", "LogisticLassoCV", "StabilitySelector"]

# For the classifiers, 60 rows, which 5 folds divide equally.
Z = StandardScaler().fit_transform(X[:60])
NOISY = y[:60] + 2 * np.random.default_rng(1).standard_normal(60)
TWO = np.where(np.quantile(NOISY, 2 / 3) < NOISY, "yes", "no")
THREE = np.array([7, 3, 5])[NOISY.argsort().argsort() // 20]


def assert_same(found, expected, atol=1e-9):
    assert np.shape(found) == np.shape(expected)
    assert_allclose(found, expected, rtol=0, atol=atol)


def assert_same_regressor(name, parameters, X=X, y=y, **fit):
    """Ours at the default `tol` and `max_iter`, and theirs run to rounding error."""
    found = getattr(ours, name)(**parameters).fit(X, y, **fit)
    expected = getattr(theirs, name)(**parameters, **EXACT).fit(X, y, **fit)
    fitted = {key for key in vars(expected) if key.endswith("_")}
    assert {key for key in vars(found) if key.endswith("_")} == fitted
    for key in fitted:
        assert type(getattr(found, key)) is type(getattr(expected, key)), key
    for key in fitted - {"n_iter_"}:
        assert_same(getattr(found, key), getattr(expected, key))
    assert np.shape(found.n_iter_) == np.shape(expected.n_iter_)
    assert_same(found.predict(X), expected.predict(X))
    return found, expected


def saga(**parameters):
    return theirs.LogisticRegression(
        solver="saga", tol=1e-12, max_iter=100_000, random_state=0, **{"l1_ratio": 1} | parameters
    )


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.slow
def test_passes_every_check_of_scikit_learn(name, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or else one check is skipped
    results = check_estimator(getattr(ours, name)(), on_fail=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"} == {}


@pytest.mark.parametrize("name", REGRESSORS)
def test_parameters_are_those_of_scikit_learn_and_threads(name):
    *inherited, own = inspect.signature(getattr(ours, name)).parameters.values()
    assert inherited == list(inspect.signature(getattr(theirs, name)).parameters.values())
    assert (own.name, own.default) == ("threads", None)


@pytest.mark.parametrize("name", [*ESTIMATORS, "lasso_path"])
def test_threads_caps_the_fit(name, monkeypatch):
    class Stop(Exception):
        pass

    def solve(batch, targets):
        raise Stop(available_threads())

    def fit(threads):
        if name == "lasso_path":
            return ours.lasso_path(Z, NOISY, threads=threads)
        estimator = pickle.loads(pickle.dumps(clone(getattr(ours, name)(threads=threads))))
        return estimator.fit(Z, TWO if "Logistic" in name else NOISY)

    monkeypatch.setattr("jaxlasso.engine.Batch.solve", solve)
    monkeypatch.setattr("jaxlasso.runtime.threads.cores", lambda: 8)
    for threads, expected in ((None, 8), (3, 3)):
        with pytest.raises(Stop, match=f"^{expected}$"):
            fit(threads)
    with pytest.raises(ValueError, match="threads is 0, but must be at least 1"):
        fit(0)


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet"])
@pytest.mark.parametrize(
    ("parameters", "data"),
    [
        ({}, {}),
        ({"alpha": 100}, {}),
        ({"alpha": 0.05, "positive": True}, {}),
        ({"alpha": 0.05, "fit_intercept": False}, {}),
        (
            {"alpha": 0.05, "precompute": True, "selection": "random", "random_state": 0, "warm_start": True},
            {},
        ),
        ({"alpha": 0.05}, {"sample_weight": WEIGHTS}),
        ({"alpha": 0.05}, {"sample_weight": 3.0}),
        ({"alpha": 0.05}, {"y": y[:, None]}),
        ({"alpha": 0.05}, {"y": Y, "sample_weight": WEIGHTS}),
        ({"alpha": 0.05, "fit_intercept": False, "positive": True}, {"y": Y}),
        ({"alpha": 0.05}, {"X": sparse.csc_matrix(X * (X > 0)), "y": Y, "sample_weight": WEIGHTS}),
    ],
)
def test_a_fit_equals_that_of_scikit_learn(name, parameters, data):
    found, expected = assert_same_regressor(name, parameters, **data)
    assert_same(found.sparse_coef_.toarray(), expected.sparse_coef_.toarray())
    assert_array_equal(found.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize(
    ("name", "parameters", "data"),
    [
        ("LassoCV", {}, {}),
        ("LassoCV", {"eps": 0.05, "fit_intercept": False, "cv": 4}, {"sample_weight": WEIGHTS}),
        ("LassoCV", {"positive": True, "alphas": np.linspace(0.01, 2, 100)}, {}),
        ("LassoCV", {"cv": model_selection.TimeSeriesSplit(3)}, {}),
        ("LassoCV", {"cv": model_selection.ShuffleSplit(1, test_size=0.3, random_state=0)}, {}),
        ("LassoCV", {"cv": model_selection.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)}, {}),
        ("LassoCV", {"cv": [(np.arange(60), np.arange(60, 63)), (np.arange(40, 63), np.arange(40))]}, {}),
        ("LassoCV", {}, {"X": sparse.coo_array(X * (X > 0))}),
        ("ElasticNetCV", {}, {"sample_weight": WEIGHTS}),
        ("ElasticNetCV", {"l1_ratio": [0.1, 1.0, 0.7]}, {}),
        ("ElasticNetCV", {"l1_ratio": [0.1, 0.7], "alphas": np.linspace(0.01, 2, 100)}, {}),
        ("ElasticNetCV", {"l1_ratio": [0.3], "alphas": 7}, {}),
        ("ElasticNetCV", {"l1_ratio": [0.3, 1], "eps": 1, "positive": True}, {"sample_weight": WEIGHTS}),
        ("ElasticNetCV", {"l1_ratio": [1e-4, 0.5]}, {}),
        ("LassoCV", {}, {"y": np.full(63, 5.0)}),
    ],
)
def test_tuning_equals_that_of_scikit_learn(name, parameters, data):
    assert_same_regressor(name, parameters, **data)


def test_cv_may_be_a_generator():
    folds = model_selection.KFold(3)
    found = ours.ElasticNetCV(l1_ratio=[0.5, 1], cv=folds.split(X)).fit(X, y)
    assert_array_equal(found.mse_path_, ours.ElasticNetCV(l1_ratio=[0.5, 1], cv=folds).fit(X, y).mse_path_)


def test_groups_are_routed_to_the_splitter():
    folds = model_selection.GroupKFold(3)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        ours.LassoCV(cv=folds).fit(X, y, groups=GROUPS)
    with sklearn.config_context(enable_metadata_routing=True):
        assert_same_regressor("LassoCV", {"cv": folds}, groups=GROUPS, sample_weight=WEIGHTS)
        routed = ours.LogisticLassoCV(cv=folds).fit(Z, TWO, groups=GROUPS[:60])
    listed = ours.LogisticLassoCV(cv=list(folds.split(Z, TWO, GROUPS[:60]))).fit(Z, TWO)
    assert_array_equal(routed.scores_, listed.scores_)


@pytest.mark.parametrize(
    ("name", "keywords", "response", "atol"),
    [
        *((name, {}, y, 1e-9) for name in REGRESSORS),
        ("LassoCV", {"alphas": np.linspace(0.01, 2, 100), "positive": True, "precompute": True}, y, 1e-9),
        ("LassoCV", {"eps": 0.1}, y[:, None], 1e-9),
        ("LassoCV", {"eps": 1}, y, 1e-9),
        ("ElasticNet", {"eps": 2}, y, 1e-9),
        ("ElasticNet", {"l1_ratio": 0.8}, Y, 1e-8),
    ],
)
def test_path_equals_that_of_scikit_learn(name, keywords, response, atol):
    found, expected = (
        getattr(module, name).path(X, response, return_n_iter=True, **keywords, **EXACT)
        for module in (ours, theirs)
    )
    for own, other in zip(found[:3], expected[:3], strict=True):
        assert_same(own, other, atol)
    assert len(found[3]) == len(expected[3])


def test_the_numbers_are_those_of_the_plain_functions():
    path = jl.lasso_path(X, y, standardize=False)
    tuned = ours.LassoCV().fit(X, y)
    assert_same(tuned.alphas_, path.lambdas, 1e-12)
    assert_same(tuned.coef_, path.coef[tuned.mse_path_.mean(axis=1).argmin()], 1e-12)
    assert_same(ours.Lasso(path.lambdas[40]).fit(X, y).coef_, path.coef[40], 1e-12)
    logistic = jl.lasso_path(Z, TWO, [1 / 30], family="binomial", standardize=False, tol=1e-14)
    assert_same(ours.LogisticLasso(C=0.5, tol=1e-14).fit(Z, TWO).coef_, logistic.coef, 1e-12)


def test_a_loose_tol_and_a_modest_max_iter_still_give_the_exact_fit():
    for model, data in ((ours.ElasticNet(0.01), (X, y)), (ours.LogisticLasso(), (Z, TWO))):
        loose = clone(model).set_params(tol=10.0, max_iter=11).fit(*data)
        assert_array_equal(loose.coef_, model.fit(*data).coef_)
        assert loose.n_iter_ < 11
        assert clone(model).set_params(tol=0).fit(*data).dual_gap_ < 1e-12


@pytest.mark.parametrize(
    ("model", "data"),
    [(ours.Lasso(0.01), (X, y)), (ours.LassoCV(), (X, y)), (ours.LogisticLasso(), (Z, TWO))],
)
def test_a_tiny_max_iter_stops_with_one_warning_that_either_filter_catches(model, data):
    stopped = clone(model).set_params(max_iter=1)
    with pytest.warns(ConvergenceWarning, match="^Objective did not converge.* max_iter is 1") as caught:
        stopped.fit(*data)
    assert [warning.filename for warning in caught] == [__file__]
    assert stopped.n_iter_ == 1 and np.abs(stopped.coef_ - model.fit(*data).coef_).max() > 1e-3
    for category in ConvergenceWarning, jl.ConvergenceWarning:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            warnings.simplefilter("ignore", category)
            stopped.fit(*data)
    with pytest.warns(jl.ConvergenceWarning, match="^jaxlasso"):
        jl.lasso(X, y, 0.01, max_iter=1)


def test_a_stopped_path_says_which_fits_are_unfinished():
    with pytest.warns(ConvergenceWarning):
        alphas, coefs, gaps, n_iter = ours.lasso_path(X, y, alphas=[0.01], max_iter=1, return_n_iter=True)
    stopped, exact = (
        np.mean((y - X @ coef[:, 0]) ** 2) / 2 + alphas[0] * np.abs(coef).sum()
        for coef in (coefs, theirs.lasso_path(X, y, alphas=alphas, **EXACT)[1])
    )
    assert n_iter == [1] and 1e-4 < stopped - exact <= gaps[0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_warm_starts_add_up_and_stay_at_the_optimum():
    model = ours.Lasso(0.01, max_iter=1, warm_start=True)
    fits = [model.fit(X, y).coef_ for _ in range(12)]
    assert_array_equal(fits[1], ours.Lasso(0.01, max_iter=2).fit(X, y).coef_)
    for coef in fits[-4:]:
        assert_same(coef, theirs.Lasso(0.01, **EXACT).fit(X, y).coef_)
    assert_array_equal(model.set_params(warm_start=False).fit(X, y).coef_, fits[0])


def test_a_new_penalty_or_number_of_rows_reuses_the_program(compilations):
    ours.Lasso().fit(X, y)
    compilations.clear()
    search = model_selection.GridSearchCV(ours.Lasso(), {"alpha": [0.01, 0.1], "positive": [False, True]})
    search.fit(X, y, sample_weight=WEIGHTS)
    assert not compilations


def test_float32_stays_float32_and_the_input_is_left_alone():
    single = X.astype(np.float32)
    model = ours.Lasso(0.1, copy_X=False).fit(single, y)
    assert model.coef_.dtype == model.intercept_.dtype == model.predict(single).dtype == np.float32
    assert_array_equal(single, X.astype(np.float32))


@pytest.mark.parametrize("labels", [TWO, THREE])
@pytest.mark.parametrize(
    ("parameters", "weights"),
    [
        ({}, None),
        ({"C": 0.2, "fit_intercept": False}, None),
        ({"C": 0.3, "l1_ratio": 0.5, "class_weight": "balanced"}, 1 + WEIGHTS[:60]),
        ({"class_weight": {"no": 0.5, "yes": 2, 3: 2, 5: 1, 7: 0.5}}, None),
    ],
)
def test_the_classifier_equals_logistic_regression(labels, parameters, weights):
    found = ours.LogisticLasso(tol=1e-12, **parameters).fit(Z, labels, weights)
    expected = saga(**parameters).fit(Z, labels, weights)
    assert_array_equal(found.classes_, expected.classes_)
    assert_array_equal(found.predict(Z), expected.predict(Z))
    assert_same(found.coef_, expected.coef_, 1e-8)
    assert_same(found.intercept_, expected.intercept_, 1e-8)
    for method in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_same(getattr(found, method)(Z), getattr(expected, method)(Z), 1e-8)


@pytest.mark.parametrize(
    ("labels", "scoring"),
    [(TWO, "neg_log_loss"), (TWO, "accuracy"), (TWO, "roc_auc"), (THREE, "neg_log_loss")],
)
def test_the_tuned_classifier_equals_a_grid_search(labels, scoring):
    Cs, ratios = [0.2, 1.0, 0.5], [1.0, 0.5]  # no probability falls below 1e-5, where ours are clipped
    found = ours.LogisticLassoCV(Cs=Cs, l1_ratios=ratios, scoring=scoring, tol=1e-12).fit(Z, labels)
    grid = [{"l1_ratio": [ratio], "C": Cs} for ratio in ratios]
    search = model_selection.GridSearchCV(saga(), grid, scoring=get_scorer(scoring)).fit(Z, labels)
    scores = [search.cv_results_[f"split{k}_test_score"] for k in range(5)]
    assert_same(found.scores_, np.reshape(scores, (5, 2, 3)), 1e-8)
    assert {"C": found.C_, "l1_ratio": found.l1_ratio_} == search.best_params_
    assert_same(found.coef_, search.best_estimator_.coef_, 1e-8)


def test_a_class_without_weight_is_left_out():
    labels, rows = np.r_[TWO, ["maybe"] * 3], np.r_[Z, Z[:3]]
    found = ours.LogisticLasso(class_weight={"maybe": 0}).fit(rows, labels)
    assert found.classes_.tolist() == ["no", "yes"]
    assert_same(found.coef_, ours.LogisticLasso().fit(Z, TWO).coef_)


def test_the_selector_equals_stability_selection():
    frame = pd.DataFrame(X, columns=list("abcd"))
    selector = ours.StabilitySelector(q=2, threshold=0.8, random_state=3).set_output(transform="pandas")
    kept = selector.fit_transform(frame, y, strata=GROUPS)
    expected = jl.stability_selection(frame, y, q=2, threshold=0.8, seed=3, strata=GROUPS)
    assert_array_equal(selector.frequency_, expected.frequency)
    assert selector.bound_ == expected.bound
    assert selector.stability_.feature_names == tuple("abcd")
    assert 0 < kept.shape[1] < 4
    assert kept.equals(frame.iloc[:, expected.selected])


@pytest.mark.parametrize(
    ("steps", "grid", "data"),
    [
        ([StandardScaler(), ours.ElasticNet()], {"elasticnet__alpha": [50, 0.01]}, (X, y)),
        ([ours.StabilitySelector(q=2), theirs.Ridge()], {"ridge__alpha": [1e6, 0.01]}, (X, y)),
        ([StandardScaler(), ours.LogisticLasso()], {"logisticlasso__C": [1e-3, 1]}, (Z, THREE)),
    ],
)
def test_a_searched_pipeline_survives_pickling(steps, grid, data):
    search = model_selection.GridSearchCV(make_pipeline(*steps), grid, cv=2, error_score="raise").fit(*data)
    assert search.best_index_ == 1
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(data[0]), search.predict(data[0]))


@pytest.mark.parametrize(("model", "response"), [(ours.LassoCV(), y[:60]), (ours.LogisticLasso(), TWO)])
def test_the_columns_of_a_frame_are_checked(model, response):
    frame = pd.DataFrame(Z, columns=list("abcd"))
    assert model.fit(frame, response).feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("bacd")])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ours.Lasso(alpha=-1).fit(X, y), "'alpha' parameter"),
        (lambda: ours.Lasso(selection="greedy").fit(X, y), "'selection' parameter"),
        (lambda: ours.Lasso().fit(np.where(X[5, 1] == X, np.nan, X), y), "row 5, column 1"),
        (lambda: ours.LassoCV().fit(X, Y), "1d array"),
        (lambda: ours.LassoCV(alphas=[1, -1]).fit(X, y), r"alphas\[1\] == -1"),
        (lambda: ours.LassoCV(alphas=[np.nan]).fit(X, y), r"alphas\[0\] is nan"),
        (lambda: ours.lasso_path(X, y, alphas=[np.inf]), r"alphas\[0\] == inf"),
        (lambda: ours.lasso_path(X, y, alphas=[]), "alphas has shape"),
        (lambda: ours.lasso_path(X, y, n_alphas=0), "n_alphas is 0"),
        (lambda: ours.lasso_path(X, y, eps=0), "eps == 0"),
        (lambda: ours.ElasticNetCV(l1_ratio=0).fit(X, y), "l1_ratio=0.*alphas="),
        (lambda: ours.Lasso().fit(X, y, -WEIGHTS), "sample_weight"),
        (lambda: ours.LassoCV().fit(X, y, WEIGHTS[1:]), "sample_weight"),
        (lambda: ours.LogisticLassoCV(l1_ratios=[1, 2]).fit(Z, TWO), r"l1_ratios\[1\] == 2"),
        (lambda: ours.LogisticLassoCV(Cs=[]).fit(Z, TWO), "Cs has shape"),
        (lambda: ours.LogisticLassoCV(scoring="roc_auc").fit(Z, THREE), "scoring is .* two classes"),
        (lambda: ours.lasso_path(X, y, alphas=0.1), "list of penalties"),
        (lambda: ours.lasso_path(X, y, fit_intercept=True), "takes no fit_intercept"),
        (lambda: ours.lasso_path(X, Y, positive=True), "flat y"),
        (lambda: ours.LogisticLasso(C=0).fit(Z, TWO), "'C' parameter"),
        (lambda: ours.LogisticLassoCV(Cs=[1, 0]).fit(Z, TWO), "must be positive"),
        (lambda: ours.LogisticLassoCV(scoring="f1").fit(Z, TWO), "'scoring' parameter"),
        (lambda: ours.StabilitySelector(threshold=0.4).fit(X, y), "above 0.5"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_scikit_learn_is_an_extra():
    program = (
        "import sys, jaxlasso; assert 'sklearn' not in sys.modules; "
        "sys.modules['sklearn'] = None; import jaxlasso.sklearn"
    )
    stderr = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert stderr.splitlines()[-1].startswith("ImportError: jaxlasso.sklearn needs scikit-learn")
    assert 'pip install "jaxlasso[sklearn]"' in stderr
