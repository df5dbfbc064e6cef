"""Cross-validation, the criteria, and the comparison of estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection

import jaxlasso as jl
from jaxlasso.resampling.folds import average_over_folds
from tests.data import reference
from tests.designs import X, correlated, random_options, y

PAIRS = np.arange(8) // 2
PROSTATE = jl.datasets.prostate()


@pytest.mark.parametrize("case", reference("glmnet")["cross_validation"], ids=lambda case: case["name"])
def test_glmnet(case):
    cv = jl.cross_validate(
        *PROSTATE, case["lambda"], case["args"]["foldid"], weights=case["args"].get("weights")
    )
    assert_allclose([cv.mean, cv.se], [case["cvm"], case["cvsd"]], rtol=1e-9)
    assert (cv.lam_min, cv.lam_1se) == (case["lambda.min"], case["lambda.1se"])
    assert_allclose(cv.fit_1se.coef, case["beta"][cv.index_1se], atol=1e-9)


def test_no_leak_between_folds():
    design = X.copy()
    design[7, 0] = 40
    errors = jl.cross_validate(design, y, [0.5], PAIRS).fold_errors[:, 0]
    assert_allclose(errors, [5.918808, 0.069170, 0.523080, 127.988999], atol=1e-6)


def test_constant_in_one_fold_only():
    d = np.eye(8)[7]
    cv = jl.cross_validate(np.c_[X[:, :2], d], y + 10 * d, [0.1], PAIRS)
    assert_allclose(cv.fold_errors[:, 0], [1.164656, 0.305053, 0.909763, 53.410961], atol=1e-6)
    assert "x2 in 1" in repr(cv)
    errors = jl.cross_validate(X, 5 * d, [0.1], PAIRS).fold_errors[:, 0]
    assert_allclose(errors, [2.769435, 1.299632, 2.019833, 12.5], atol=1e-6)


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [3, 0, 4, 2, 1]])
def test_one_standard_error_rule(order):
    cv = jl.cross_validate(X, y, np.array([2, 1, 0.5, 0.25, 0.1])[order], PAIRS, standardize=False)
    assert_allclose(cv.mean, np.array([5.899610, 1.969271, 0.894493, 0.579701, 0.469733])[order], atol=1e-6)
    assert (cv.lam_min, cv.lam_1se) == (0.1, 0.25)
    assert cv.se[cv.index_min] == pytest.approx(0.147522, abs=1e-6)


def test_rows_and_folds_of_zero_weight_have_no_effect():
    data, weights = (np.r_[X, [[1e6, -1e6, 1e6]]], np.r_[y, 1e9]), [1] * 8 + [0]
    for padded, plain in ((np.r_[PAIRS, 9], PAIRS), ("loo", model_selection.LeaveOneOut()), (4, 4)):
        cv, expected = (
            jl.cross_validate(*data, folds=padded, weights=weights),
            jl.cross_validate(X, y, folds=plain),
        )
        assert_allclose([cv.mean, cv.se], [expected.mean, expected.se])
    assert_allclose(jl.tune(*data, "bic", weights=weights).values, jl.tune(X, y, "bic").values)


def loop(design, response, splits, grid, options):
    errors, weights = [], options.get("weights", np.ones(len(response)))
    for train, test in splits:
        picked = {name: options[name][train] for name in ("weights", "offset") if name in options}
        path = jl.lasso_path(design[train], response[train], **grid, **options | picked)
        predicted = path.predict(design[test], options["offset"][test] if "offset" in options else None)
        errors.append(np.average((predicted - response[test, None]) ** 2, axis=0, weights=weights[test]))
    return errors


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("splitter", [model_selection.KFold(4), model_selection.TimeSeriesSplit(2)], ids=type)
def test_equals_a_loop_over_the_folds(splitter, seed):
    rng = np.random.default_rng(seed)
    data, options = correlated(60, 8, rng), random_options(60, 8, rng)
    cv = jl.cross_validate(*data, folds=splitter, n_lambdas=8, **options)
    assert_allclose(
        cv.fold_errors, loop(*data, splitter.split(*data), {"lambdas": cv.lambdas}, options), rtol=1e-8
    )


@pytest.mark.parametrize(("over", "p"), [("t", 8), ("s", 8), ("lam", 600), ("t", 600)])
def test_bounds_and_wide_data_equal_a_loop(over, p, rng):
    data, splitter = correlated(40, p, rng), model_selection.KFold(4)
    cv = jl.cross_validate(*data, folds=splitter, over=over, n_lambdas=8)
    grid = {"lambdas" if over == "lam" else over: cv.grid}
    assert_allclose(cv.fold_errors, loop(*data, splitter.split(*data), grid, {}), rtol=1e-8)
    assert cv.fit_1se.t <= cv.fit_min.t


@pytest.mark.parametrize("spoil", ["outlier", "timestamp"])
def test_folds_keep_their_precision(spoil, rng):
    (design, response), splitter = correlated(60, 8, rng), model_selection.KFold(4)
    design[: 1 if spoil == "outlier" else 60, 0] += 1e9
    expected = loop(design, response, splitter.split(design), {"lambdas": [0.1]}, {})
    assert_allclose(jl.cross_validate(design, response, [0.1], splitter).fold_errors, expected, rtol=1e-6)


def test_repeats_steady_the_error_without_shrinking_its_standard_error():
    once, often = (jl.cross_validate(*PROSTATE, [0.05], repeats=repeats) for repeats in (1, 20))
    assert often.fold_errors.shape == (200, 1) and 0.6 < often.se / once.se < 1.7
    assert_allclose(often.fold_errors[:10], once.fold_errors)
    assert not np.allclose(jl.cross_validate(*PROSTATE, [0.05], seed=1).fold_errors, once.fold_errors)
    repeated = jl.cross_validate(
        *PROSTATE, [0.05], model_selection.RepeatedKFold(n_splits=10, random_state=0)
    )
    assert 0.8 < repeated.se / often.se < 1.25


def test_groups_and_text_labels():
    by_group = jl.cross_validate(X, y, folds=model_selection.LeaveOneGroupOut(), groups=PAIRS)
    assert_array_equal(jl.cross_validate(X, y, folds=list("aabbccdd")).fold_errors, by_group.fold_errors)


@pytest.mark.parametrize("units", [1, 1e5])
def test_ridges_grid_reaches_past_its_best_penalty(units):
    cv = jl.cross_validate(PROSTATE.X, units * PROSTATE.y, l1_ratio=0)
    assert 0 < cv.index_min < 99 and "grid's end" not in repr(cv)
    assert "grid's end" in repr(jl.cross_validate(*PROSTATE, [1, 0.5]))


def test_a_grid_of_l1_ratio():
    cv = jl.cross_validate(*PROSTATE, l1_ratio=[1, 0.1, 0.5], n_lambdas=8)
    alone = {ratio: jl.cross_validate(*PROSTATE, l1_ratio=ratio, n_lambdas=8).mean for ratio in (1, 0.1, 0.5)}
    assert_allclose([curve.mean for curve in cv.curves], list(alone.values()))
    assert cv.l1_ratio == min(alone, key=lambda ratio: alone[ratio].min())
    assert_allclose(cv.fit_min.coef, jl.lasso(*PROSTATE, cv.lam_min, l1_ratio=cv.l1_ratio).coef, atol=1e-10)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 9}, "folds is 9, but there are only 8 rows"),
        ({"folds": 1}, "at least 2"),
        ({"folds": "all"}, "folds is 'all'"),
        ({"folds": [0, 1]}, "X has 8 rows"),
        ({"folds": np.zeros(8)}, "1 fold"),
        ({"folds": [0, 1, np.nan, 1, 0, 1, 0, 1]}, "folds, row 2 is nan"),
        ({"folds": "loo", "repeats": 2}, "repeats needs random folds"),
        ({"folds": 2, "groups": PAIRS}, "pass it as folds"),
        ({"folds": model_selection.KFold(2), "weights": PAIRS < 2}, "Fold 0 has no training row"),
        ({"folds": 2, "s": [0.5], "over": "t"}, "Leave over out"),
        ({"folds": 2, "l1_ratio": [0.5, 2]}, "l1_ratio is 2"),
    ],
)
def test_bad_folds(options, message):
    with pytest.raises(ValueError, match=message):
        jl.cross_validate(X, y, **options)


def test_aic_and_bic():
    aic, bic = (jl.tune(X, y, name, [1, 0.1, 0.01], standardize=False) for name in ("aic", "bic"))
    assert aic.sigma2 == pytest.approx(0.447240, abs=1e-6) and aic.lam_min == 0.1
    assert_allclose(
        [aic.values, bic.values], [[20.2222, 16.5425, 18.2745], [20.3811, 16.7014, 18.5128]], atol=1e-4
    )
    with pytest.raises(ValueError, match=r"4 rows and 3 columns.*sigma2"):
        jl.tune(X[:4], y[:4], "aic")
    assert np.isfinite(jl.tune(X[:4], y[:4], "aic", sigma2=0.5).values).all()


def test_cp_is_that_of_lars():
    lambdas = jl.lasso_knots(*PROSTATE).lambdas
    assert_allclose(jl.tune(*PROSTATE, "cp", lambdas).values, reference("lars")["paths"][0]["cp"], rtol=1e-8)


@pytest.mark.parametrize("p", [8, 600])
def test_the_ridge_approximation_by_its_formula(p, rng):
    design, response = correlated(40, p, rng)
    fit, sd = jl.ridge_approximation(design, response, 0.2), design.std(axis=0)
    on = fit.coef != 0
    Z = ((design - design.mean(axis=0)) / sd)[:, on]
    M = np.linalg.inv(Z.T @ Z + 40 * 0.2 * np.diag(1 / np.abs(fit.coef * sd)[on]))
    rss = ((response - fit.predict(design)) ** 2).sum()
    assert_allclose(
        fit.cov[np.ix_(on, on)], M @ Z.T @ Z @ M * rss / (39 - on.sum()) / np.outer(sd[on], sd[on])
    )
    assert not fit.se[~on].any()
    gcv = rss / 40 / (1 - np.trace(Z @ M @ Z.T) / 40) ** 2
    assert jl.tune(design, response, "gcv", [0.2]).values == pytest.approx([gcv])


def test_compare_tunes_inside_each_fold():
    (design, response), labels = PROSTATE, np.arange(97) % 4
    result = jl.compare(design, response, labels, n_resamples=20)
    lambdas, ridges = jl.lasso_path(design, response).lambdas, jl.ridge(design, response).lambdas
    fitters = {
        "ols": lambda *data: jl.ridge(*data, lambdas=[0]),
        "ridge": lambda *data: jl.ridge(*data, lambdas=ridges),
        "best_subset": jl.best_subset,
        "lasso": lambda *data: jl.lasso_path(*data, lambdas),
    }

    def squared_errors(fitter, rows, k):
        train, test = rows & (labels != k), labels == k
        return (
            (fitter(design[train], response[train]).predict(design[test]) - response[test, None]) ** 2
        ).sum(0)

    def tuned(fitter, rows):
        return sum(squared_errors(fitter, rows, k) for k in set(labels[rows])).argmin()

    for name, fitter in fitters.items():
        total = sum(squared_errors(fitter, labels >= 0, k)[tuned(fitter, labels != k)] for k in range(4))
        assert result[name].cv_error == pytest.approx(total / 97)
        assert_allclose(
            result[name].fit.coef, fitter(design, response).coef[tuned(fitter, labels >= 0)], atol=1e-10
        )


def test_compares_resamples_select_again():
    from tests.test_bootstrap import draw_pairs

    (design, response), result = PROSTATE, jl.compare(*PROSTATE, n_resamples=40)
    subset, lasso = result["best_subset"], result["lasso"]
    fits = [
        jl.best_subset(design[r], response[r], len(subset.fit.support)) for r in draw_pairs(97, 0, range(40))
    ]
    assert_allclose(subset.se, np.std([fit.coef for fit in fits], axis=0, ddof=1))
    assert_allclose(lasso.se, jl.bootstrap(design, response, lam=lasso.fit.lam, n_resamples=40).se)


def test_compare_skips_what_does_not_apply(rng):
    result = jl.compare(*correlated(40, 600, rng), folds=4, n_resamples=5)
    assert list(result.entries) == ["ridge", "lasso"] and "No ols: X has 40 rows" in repr(result)
    assert len(result.plot().get_yticks()) == 12


def test_a_list_of_splits_serves_as_a_splitter():
    X, y = jl.datasets.prostate()
    splits = list(model_selection.KFold(5).split(X))
    assert_allclose(
        jl.cross_validate(X, y, [0.1], splits).mean,
        jl.cross_validate(X, y, [0.1], model_selection.KFold(5)).mean,
    )


def test_an_infinite_error_in_one_fold_rules_out_only_that_penalty():
    mean, se = average_over_folds(np.array([[1.0, np.inf], [3.0, 2.0]]), np.ones(2))
    assert mean.tolist() == [2, np.inf] and se.tolist() == [1, np.inf]
