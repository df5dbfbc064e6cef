"""The families against glmnet, R's coxph, plain NumPy, and loops."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.metrics import log_loss, mean_poisson_deviance, roc_auc_score

import jaxlasso as jl
from bench.family_job import FamilyJob, table_of
from bench.workloads import FAMILIES as REAL_FAMILIES
from jaxlasso.resampling.concordance import concordance
from tests import designs
from tests.data import family_data, reference
from tests.reference.likelihoods import assert_locally_least, mean_loss, partial_likelihood

CASES = reference("glmnet_families")["cases"]
FAMILIES = ["binomial", "poisson", "multinomial", "cox", "gaussian"]
LAMBDAS = np.geomspace(0.2, 0.005, 8)
LABELS = np.arange(120) % 4


def translate(case):
    args = case["args"]
    options = {
        "family": args["family"].replace("mgaussian", "gaussian"),
        "l1_ratio": args.get("alpha", 1),
        "standardize": args.get("standardize", True),
        "fit_intercept": args.get("intercept", True),
        "grouped": args["family"] == "mgaussian" or args.get("type.multinomial") == "grouped",
    }
    return family_data(case["data"]), options | {
        key: args[key] for key in ("weights", "offset") if key in args
    }


def of_kind(kind, condition=lambda case: True):
    cases = [case for case in CASES if case["kind"] == kind and condition(case)]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def assert_matches(path, expected, rows=slice(None), atol=1e-7):
    assert_allclose(path.coef, np.array(expected["beta"])[rows], atol=atol)
    assert_allclose(
        path.intercept, np.array(expected["intercept"])[rows] if expected["intercept"] else 0, atol=atol
    )


@of_kind("path")
def test_glmnet(case):
    data, options = translate(case)
    for first in range(0, len(case["lambda"]), 10):
        rows = slice(first, first + 10)
        assert_matches(jl.lasso_path(*data, case["lambda"][rows], tol=1e-9, **options), case, rows)


@of_kind("path", lambda case: len(case["lambda"]) <= 10 and "alpha" not in case["args"])
@pytest.mark.slow
def test_fista_solves_every_family(case):
    data, options = translate(case)
    assert_matches(
        jl.lasso_path(*data, case["lambda"][:7], solver="fista", tol=1e-10, **options), case, slice(7), 1e-6
    )


@of_kind("path", lambda case: "lambda" not in case["args"])
def test_glmnets_grid(case):
    data, options = translate(case)
    expected = np.array(case["lambda"][:8])
    path = jl.lasso_path(*data, n_lambdas=8, lambda_min_ratio=expected[-1] / expected[0], **options)
    assert_allclose(path.lambdas, expected, rtol=1e-7)
    assert path.df[0] == 0 < path.df[1]


@of_kind("relaxed")
def test_glmnets_relaxed_fits(case):
    data, options = translate(case)
    for gamma, expected in ((0, case["refit"]), (0.5, case["relaxed"][1]), (1, case)):
        path = jl.lasso_path(*data, case["lambda"], penalty=jl.penalties.Relaxed(gamma), tol=1e-9, **options)
        assert_matches(path, expected)


@of_kind("cv")
def test_glmnets_cross_validation(case):
    (data, options), args = translate(case), case["args"]
    measure = args["type.measure"].replace("class", "misclassification")
    cv = jl.cross_validate(*data, case["lambda"], args["foldid"], measure=measure, tol=1e-9, **options)
    assert_allclose([cv.mean, cv.se], [case["cvm"], case["cvsd"]], rtol=1e-7)
    assert (cv.index_min, cv.index_1se) == (case["index.min"], case["index.1se"])


def test_efrons_rule_against_coxph():
    known, data = reference("coxph"), family_data("cox")
    for name, weights in (("plain", None), ("weighted", known["weights"])):
        assert_allclose(
            jl.lasso(*data, 0, family="cox", ties="efron", weights=weights).coef, known[name], atol=1e-7
        )


def objective_of(family, X, y, lam, w, offset, l1_ratio=1.0, penalty_factor=1.0):
    sd = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())

    def objective(flat):
        table = flat.reshape(X.shape[1] + 1, *offset.shape[1:])
        scaled = table[1:].T * sd
        penalty = np.sum(penalty_factor * (l1_ratio * abs(scaled) + (1 - l1_ratio) * scaled**2 / 2))
        return mean_loss(family, table[0] + X @ table[1:] + offset, y, w) + lam * penalty

    return objective


@pytest.mark.parametrize("family", FAMILIES)
def test_random_options_give_an_optimum_that_the_gap_bounds(family, rng):
    X, y = family_data(family)
    shape = (120, 3) if family in ("multinomial", "gaussian") else (120,)
    for _ in range(3):
        w, offset = rng.uniform(0.2, 2, 120), rng.normal(0, 0.3, shape)
        options = {"l1_ratio": rng.choice([1, 0.4]), "penalty_factor": rng.choice([0, 1, 1, 2.0], 8)}
        objective = objective_of(family, X, y, 0.03, w, offset, **options)
        fit = jl.lasso(X, y, 0.03, family=family, weights=w, offset=offset, tol=1e-10, **options)
        best = np.r_[[fit.intercept], fit.coef].ravel()
        assert_locally_least(objective, best)
        with pytest.warns(jl.ConvergenceWarning):
            rough = jl.lasso(X, y, 0.03, family=family, weights=w, offset=offset, max_iter=1, **options)
        assert 0 < objective(np.r_[[rough.intercept], rough.coef].ravel()) - objective(best) <= rough.gap


def test_bounds_and_the_bound_form():
    X, y = family_data("binomial")
    lower, upper = np.r_[0.1, np.full(7, -0.1)], np.full(8, 0.3)
    fit, objective = (
        jl.lasso(X, y, 0.01, family="binomial", bounds=(lower, upper), tol=1e-10),
        objective_of("binomial", X, y, 0.01, np.ones(120), np.zeros(120)),
    )
    assert fit.coef.max() == 0.3 and fit.coef.min() == -0.1
    inside = lambda b: objective(b) if ((lower <= b[1:]) & (b[1:] <= upper)).all() else np.inf  # noqa: E731
    assert_locally_least(inside, np.r_[fit.intercept, fit.coef])
    bounded = jl.lasso(X, y, t=1.5, family="binomial")
    assert_allclose(bounded.t, 1.5, rtol=1e-6)
    assert_allclose(bounded.coef, jl.lasso(X, y, bounded.lam, family="binomial").coef, atol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
@pytest.mark.slow
def test_working_sets_find_the_whole_problems_optimum(family, rng):
    X, y = family_data(family)
    X = np.c_[rng.standard_normal((120, 300)), X, X[:, 0]]
    path = jl.lasso_path(X, y, n_lambdas=8, lambda_min_ratio=0.25, family=family, tol=1e-10)
    objective = objective_of(
        family, X, y, path.lambdas[-1], np.ones(120), np.zeros((120, *path.coef.shape[2:]))
    )
    assert_locally_least(objective, np.r_[path.intercept[-1:], path.coef[-1]].ravel())
    assert path.copies == ((300, 308),) and path.df[-1] > 3
    assert_array_equal(path.coef[:, 300], path.coef[:, 308])


def test_several_responses_apart_equal_a_loop():
    X, Y = family_data("gaussian")
    path, cv = jl.lasso_path(X, Y, n_lambdas=8), jl.cross_validate(X, Y, LAMBDAS, LABELS)
    assert path.coef.shape == (8, 8, 3) and path.df[0] == 0 and path.predict(X).shape == (120, 8, 3)
    for c in range(3):
        assert_allclose(
            path.predict(X)[..., c], jl.lasso_path(X, Y[:, c], path.lambdas).predict(X), atol=1e-10
        )
    assert_allclose(cv.mean, sum(jl.cross_validate(X, y, LAMBDAS, LABELS).mean for y in Y.T))


@pytest.mark.parametrize(
    "options", [{"family": f} for f in FAMILIES] + [{"family": "cox", "ties": "efron"}], ids=str
)
def test_the_bootstrap_equals_a_loop_and_has_its_summaries(options, rng):
    (X, y), indices = family_data(options["family"]), rng.integers(120, size=(5, 120))
    boot = jl.bootstrap(X, y, LAMBDAS, indices=indices, tol=1e-10, **options)
    loop = [jl.lasso_path(X[rows], y[rows], LAMBDAS, tol=1e-10, **options) for rows in indices]
    samples = np.array([path.coef for path in loop])
    assert_allclose(boot.samples, samples, atol=1e-7)
    assert_allclose(boot.se, samples.std(axis=0, ddof=1), atol=1e-7)
    assert_allclose(boot.quantile(0.3, [2, 0]), np.quantile(samples, 0.3, axis=0)[:, [2, 0]], atol=1e-7)
    assert_allclose(boot.cov([0, 1])[-1], np.cov(samples[:, -1, :2].reshape(5, -1).T), atol=1e-7)
    responses = [path.predict(X[:3], scale="response") for path in loop]
    if options["family"] == "cox":  # all are relative to one row
        responses = np.exp((X[:3] - X.mean(axis=0)) @ samples.mT)
    assert_allclose(boot.predict_se(X[:3], scale="response"), np.std(responses, axis=0, ddof=1), atol=1e-6)
    assert boot.se_error.shape == boot.se.shape and np.isnan(boot.oob_error).all() == (
        options["family"] == "cox"
    )
    for result in (boot, boot.estimate, boot.estimate[5]):
        assert "converged" in repr(result) and result.plot().get_title()
    frame = boot.to_frame().query("term == 'x2'")
    assert_array_equal(frame.se, boot.se[:, 2].ravel())


def harrell(eta, y, w):
    first = (y[:, 1, None] == 1) & ((y[:, 0, None] < y[:, 0]) | ((y[:, 0, None] == y[:, 0]) & (y[:, 1] == 0)))
    return np.average((np.sign(eta[:, None] - eta) + 1) / 2, weights=first * np.outer(w, w))


@pytest.mark.parametrize(
    ("family", "measure", "score"),
    [
        ("binomial", "auc", lambda eta, y, w: roc_auc_score(y, eta, sample_weight=w)),
        ("poisson", "deviance", lambda eta, y, w: mean_poisson_deviance(y, np.exp(eta), sample_weight=w)),
        ("multinomial", "deviance", lambda eta, y, w: 2 * log_loss(y, softmax(eta, axis=1), sample_weight=w)),
        (
            "multinomial",
            "misclassification",
            lambda eta, y, w: np.average(eta.argmax(axis=1) != y, weights=w),
        ),
        ("cox", "concordance", harrell),
        ("cox", "deviance", None),
    ],
)
def test_measures(family, measure, score, rng):
    (X, y), w = family_data(family), rng.uniform(0.5, 1, 120)
    offset = rng.normal(0, 0.2, (120, 3) if family == "multinomial" else 120)
    options = {"family": family, "offset": offset, "tol": 1e-10}
    cv = jl.cross_validate(X, y, LAMBDAS, LABELS, measure=measure, weights=w, **options)
    for k in range(4):
        test = LABELS == k  # noqa: SIM300
        eta = jl.lasso_path(X, y, LAMBDAS, weights=np.where(test, 1e-30, w), **options).predict(X, offset)[
            :, 4
        ]
        added = (
            2 * (partial_likelihood(eta, y, w) - partial_likelihood(eta, y, w * ~test))
            if score is None
            else 0
        )
        assert_allclose(
            cv.fold_errors[k, 4],
            score(eta[test], y[test], w[test]) if score else added / w[test].sum(),
            rtol=1e-6,
        )
    assert cv.index_min == (cv.mean.argmax() if measure in ("auc", "concordance") else cv.mean.argmin())
    assert cv.measure_name in repr(cv) and cv.measure_name in cv.plot().get_ylabel()


def test_concordance_with_ties(rng):
    y, scores, w = rng.integers(0, [7, 2], (50, 2)), rng.integers(4, size=(3, 50)), rng.random(50)
    assert_allclose(
        concordance(scores, 2 * y[:, 0] + 1 - y[:, 1], y[:, 1] == 1, w), [harrell(s, y, w) for s in scores]
    )


def test_labels_and_scales():
    X, y = family_data("binomial")
    fit = jl.lasso(X, y, 0.02, family="binomial")
    for labels in (y == 1, 2 * y - 1, np.array(["no", "yes"])[y], np.array(["no", "yes"], object)[y]):
        other = jl.lasso(X, labels, 0.02, family="binomial")
        assert_array_equal(other.coef, fit.coef)
        assert_array_equal(other.predict(X, scale="class") == labels[y.argmax()], fit.predict(X) > 0)
    assert_allclose(fit.predict(X, scale="response"), expit(fit.intercept + X @ fit.coef))
    X, y = family_data("multinomial")
    fit = jl.lasso(X, np.array(list("cab"))[y], 0.02, family="multinomial")
    assert fit.classes.tolist() == list("abc") and "x0 [b]" in fit.summary()
    assert_array_equal(
        fit.predict(X, scale="class"), fit.classes[fit.predict(X, scale="response").argmax(axis=1)]
    )


def test_retuning_and_stability_selection_take_a_family():
    X, y = family_data("binomial")
    boot = jl.bootstrap(X, y, LAMBDAS, 2, retune=True, folds=5, family="binomial")
    assert_allclose(
        boot.samples,
        jl.bootstrap(X, y, LAMBDAS, 2, family="binomial").samples[
            [0, 1], np.searchsorted(-LAMBDAS, -boot.lam_samples)
        ],
    )
    first = jl.lasso_path(X, y, LAMBDAS, family="binomial").coef[1].nonzero()[0]
    assert jl.stability_selection(X, y, LAMBDAS, 5, q=3, family="binomial").frequency.argmax() in first


@pytest.mark.parametrize("solver", ["auto", "fista"])
def test_perfect_separation(solver):
    data, options = (
        (np.c_[[-1, -1, 1, 1]], [0, 0, 1, 1]),
        {"family": "binomial", "standardize": False, "solver": solver},
    )
    fit = jl.lasso(*data, 0.1, **options)
    assert_allclose([fit.coef[0], fit.intercept], [np.log(9), 0], atol=1e-5)
    assert_array_equal(fit.predict([[1e4], [-1e4]], scale="response"), [1, 0])
    for more in ({"lam": 0}, {"lam": 0.1, "penalty_factor": 0}):
        with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
            fit = jl.lasso(*data, **more, **options)
        assert not fit.converged and np.isfinite(fit.coef).all()


def test_one_rare_column_that_separates_is_noticed_on_the_whole_path():
    X, y = family_data("binomial")
    X = np.c_[X[:, :7], (y == 1) & (np.arange(120) < 9)]
    with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
        path = jl.lasso_path(X, y, LAMBDAS, family="binomial", penalty_factor=np.arange(8) < 7)
    assert not path.converged.any()
    with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
        assert jl.lasso_path(X, y, [1e-3, 0], family="binomial").converged.tolist() == [True, False]


def test_one_class():
    with pytest.raises(ValueError, match="two classes are needed"):
        jl.lasso(designs.X, np.ones(8), 0.1, family="binomial")
    with pytest.raises(ValueError, match="two classes are needed"):
        jl.lasso(designs.X, np.eye(8)[7], 0.1, family="binomial", weights=1 - np.eye(8)[7])


@pytest.mark.parametrize("family", FAMILIES[:4])
def test_folds_and_resamples_that_lose_an_outcome_are_counted(family):
    X, rare = family_data("binomial")[0], np.arange(120) == 7
    y = {"multinomial": np.where(rare, 2, np.arange(120) % 2), "cox": np.c_[np.arange(120) % 50, rare]}.get(
        family, 1 * rare
    )
    cv = jl.cross_validate(X, y, LAMBDAS, family=family)
    indices = np.where(np.arange(5)[:, None] < 2, np.arange(120) | 8, np.arange(120)) % 120
    indices[:2][indices[:2] == 7] = 0
    boot = jl.bootstrap(X, y, LAMBDAS, indices=indices, family=family)
    assert (cv.lost_outcome, boot.lost_outcome) == (1, 2) and "Resamples that lost" in repr(boot)
    assert all(np.isfinite(field).all() for field in (cv.mean, cv.se, boot.se, boot.intercept_se))


def test_poisson_with_zeros_and_large_counts():
    fit = jl.lasso(
        np.c_[[0, 0, 50, 50]], [0, 2, 9000, 11000], 1, family="poisson", standardize=False, tol=1e-10
    )
    assert_allclose([fit.coef[0], fit.intercept], [0.183422, 0.039221], atol=1e-6)


def test_units_do_not_matter():
    X, y = family_data("poisson")
    units, fit = 10.0 ** np.arange(-8, 8, 2), jl.lasso(X, y, 0.05, family="poisson")
    for size in (1e-8, 1e8):
        scaled = jl.lasso((X + 1e5) * units, y * size, 0.05 * size, family="poisson")
        assert_allclose(scaled.coef * units, fit.coef, atol=1e-6)


SQUARES = jl.families.Custom(lambda y, eta: (y - eta) ** 2 / 2)


def test_a_custom_loss_gets_paths_cross_validation_and_bootstraps():
    X, Y = family_data("gaussian")
    y = 1e6 + Y[:, 0]
    assert_allclose(
        jl.lasso_path(X, y, n_lambdas=8, family=SQUARES).coef,
        jl.lasso_path(X, y, n_lambdas=8).coef,
        atol=1e-6,
    )
    ours, usual = (jl.cross_validate(X, y, LAMBDAS, family=family) for family in (SQUARES, "gaussian"))
    assert_allclose(ours.mean, usual.mean, rtol=1e-6)
    ours, usual = (jl.bootstrap(X, y, LAMBDAS, 5, family=family) for family in (SQUARES, "gaussian"))
    assert_allclose(ours.samples, usual.samples, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "data", "options", "message"),
    [
        (jl.lasso_path, "multinomial", {"family": "binomial"}, 'family="multinomial"'),
        (jl.lasso_path, "gaussian", {"family": "poisson"}, "takes one"),
        (jl.lasso_path, "poisson", {"family": "cox"}, "time and status"),
        (jl.lasso_path, "binomial", {"family": "binomial", "solver": "homotopy"}, "piecewise-linear"),
        (jl.lasso_path, "binomial", {"family": "binomial", "ties": "efron"}, "event times"),
        (jl.lasso_path, "binomial", {"family": "binomial", "grouped": True}, "only one"),
        (jl.lasso_path, "binomial", {"family": "binomial", "s": [0.5]}, "s refers to least squares"),
        (
            jl.lasso_path,
            "multinomial",
            {"family": "multinomial", "offset": np.ones(120)},
            "each response or class",
        ),
        (
            jl.lasso_path,
            "poisson",
            {"family": jl.families.Custom(lambda y, eta: jnp.exp(eta) - 2)},
            "never negative",
        ),
        (jl.cross_validate, "poisson", {"family": "poisson", "measure": "auc"}, "choose from: deviance"),
        (jl.bootstrap, "binomial", {"family": "binomial", "method": "wild"}, "for least squares"),
        (jl.ols, "binomial", {"family": "binomial"}, "for least squares"),
        (jl.tune, "gaussian", {}, "takes one response"),
    ],
)
def test_what_makes_no_sense_is_refused(call, data, options, message):
    with pytest.raises(ValueError, match=message):
        call(*family_data(data), **options)


def test_bad_responses():
    X, y = family_data("cox")
    with pytest.raises(ValueError, match="row 0 has the status"):
        jl.lasso(X, y[:, ::-1] + [0, 2], 0.1, family="cox")
    with pytest.raises(ValueError, match="y, row 0 is -1"):
        jl.lasso(X, np.arange(120) - 1, 0.1, family="poisson")
    with pytest.raises(ValueError, match="y, row 3 is None"):
        jl.lasso(X, ["a", "b", "a", None] * 30, 0.1, family="binomial")


@pytest.mark.parametrize("family", ["binomial", "cox"])
def test_separation_under_a_penalty_that_goes_flat(family):
    X = family_data("binomial")[0]
    y = X[:, 0] > np.median(X[:, 0]) if family == "binomial" else np.c_[X[:, 0], np.ones(120)]
    with pytest.warns(jl.ConvergenceWarning, match="no optimum exists"):
        assert not jl.lasso(X, y, 0.1, family=family, penalty="mcp").converged


@pytest.mark.parametrize(("family", "y"), [("cox", np.ones((120, 2))), ("poisson", np.full(120, 3e5))])
def test_nothing_to_explain(family, y):
    X = family_data("binomial")[0]
    assert jl.lasso_path(X, y, n_lambdas=8, family=family).lambdas[0] == 1
    assert_allclose(jl.lasso_path(X, y, [1, 0], family=family).coef, 0, atol=1e-12)


@pytest.mark.parametrize("name", ["saheart", "leukemia", "nmes1988", "nki70", "vowel"])
def test_real_data(name, real_data):
    """`python -m bench.studies` does the same for the larger sets."""
    (X, y), family = (array.astype(float) for array in real_data(name)), REAL_FAMILIES[name]["family"]
    cv = jl.cross_validate(X, y, folds=2, family=family)
    primal, dual = FamilyJob(X, y, cv.lambdas, family, False).bounds(table_of(cv.path))
    assert cv.converged.all() and (primal - dual <= 1e-6 * primal).all()


def test_an_old_hessian_does_not_pass_for_rounding_error(real_data):
    assert jl.lasso_path(*real_data("srbct"), family="multinomial", tol=1e-9).converged.all()


def test_relative_risks_are_relative_to_the_mean_training_row(rng, tmp_path):
    X, weights, offset = rng.normal(size=(60, 3)), rng.uniform(size=60), rng.normal(size=60) / 4
    y = np.c_[rng.exponential(np.exp(-X[:, 0])), rng.random(60) < 0.8]
    options, later = (
        {"family": "cox", "lam": 0.02, "weights": weights, "n_resamples": 4},
        X + np.r_[2015, 0, 0],
    )
    boot = jl.bootstrap(later, y, offset=offset + 900, **options)
    eta = X @ np.asarray(boot.samples).T + offset[:, None]
    risks = np.exp(eta - np.average(eta, axis=0, weights=weights))
    assert_allclose(boot.predict_se(later, offset + 900, "response"), risks.std(axis=1, ddof=1), rtol=1e-6)
    boot.save(tmp_path / "cox")
    eta, loaded = X @ boot.coef + offset, jl.load(tmp_path / "cox")
    expected = np.exp(eta - np.average(eta, weights=weights))
    assert_allclose(loaded.predict(later, offset + 900, "response"), expected, rtol=1e-6)
    assert_allclose(loaded.predict(X, offset), eta)
