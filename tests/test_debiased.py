"""The debiased lasso against least squares, the textbook's robust errors, a plain loop, and its promises."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import Lasso

import jaxlasso as jl
from bench import coverage
from jaxlasso.inference import regression_errors
from jaxlasso.inference.multiplicity import adjust_p_values, multiplier_bootstrap
from jaxlasso.inference.neighbours import significant
from tests.data.saved import FOLDER
from tests.designs import correlated


def textbook(A, residuals):
    """The robust errors and their degrees of freedom for each column of A, by n × n matrices."""
    (n, k), weights = A.shape, np.linalg.pinv(A)
    M = np.eye(n) - A @ weights
    m, squares = np.diag(M), weights**2
    alone = m < 1e-9
    # Row i's variance is estimated by `mix[i] @ residuals**2`.
    mix = np.where(alone[:, None], ~alone / (n - k), np.eye(n) / np.where(alone, 1, m))
    variances, average = mix @ residuals**2, residuals[~alone] @ residuals[~alone] / (n - k)
    stretch = np.minimum((1 - m) / np.maximum(m, 1e-9), 3) * (k > n / 5)
    se = np.sqrt(squares @ variances + np.maximum(squares @ (stretch * (variances - average)), 0))
    spectra = np.array([np.linalg.eigvalsh(M * a @ M) for a in squares @ mix])
    return se, spectra.sum(axis=1) ** 2 / (spectra**2).sum(axis=1)


def holds(result, truth):
    return (result.lower <= truth) & (truth <= result.upper)


def test_with_few_columns_it_is_least_squares(rng):
    (X, y), w = correlated(60, 8, rng), rng.uniform(1, 3, 60)
    ols, ours = jl.ols(X, y, weights=w), jl.debiased_lasso(X, y, 0.9, weights=w, robust=False)
    assert_allclose([ours.coef, ours.se, ours.p_value], [ols.coef, ols.se, ols.p_value], rtol=1e-8)
    assert_allclose(ours.upper, ols.coef + stats.t.ppf(0.95, 51) * ols.se)
    assert_allclose(ours.sigma**2, ols.sigma2)
    assert "equal noise variances" in repr(ours) and "near zero" not in repr(ours)


@pytest.mark.parametrize(("p", "intercept"), [(8, True), (8, False), (35, True)])
def test_default_errors_allow_for_unequal_variances_and_leverage(p, intercept, rng):
    (X, y), w = correlated(60, p, rng), rng.uniform(1, 3, 60)
    X[:, 6], X[:, 7] = np.arange(60) == 0, np.arange(60) > 56
    A = np.sqrt(w)[:, None] * (np.c_[X, np.ones(60)] if intercept else X)
    coef = np.linalg.lstsq(A, np.sqrt(w) * y)[0]
    se, df = textbook(A, np.sqrt(w) * y - A @ coef)
    for columns in (np.arange(p), [7], [6, 0]):
        ours = jl.debiased_lasso(X, y, columns=columns, weights=w, fit_intercept=intercept)
        assert_allclose([ours.se, ours.df], [se[columns], df[columns]], rtol=1e-5)
        assert_allclose(ours.upper, (coef + stats.t.ppf(0.975, df) * se)[columns], rtol=1e-5)
        assert_allclose(ours.p_value, 2 * stats.t.sf(abs(coef) / se, df)[columns], rtol=1e-4)


def test_two_groups_have_welchs_error(rng):
    group = np.arange(30) < 3
    y = rng.normal(size=30) * (1 + 4 * group)
    ours, welch = jl.debiased_lasso(group[:, None], y), stats.ttest_ind(y[:3], y[3:], equal_var=False)
    assert_allclose(ours.coef / ours.se, welch.statistic)
    assert_allclose(ours.df, (1 / 3 + 1 / 27) ** 2 / (1 / (9 * 2) + 1 / (27**2 * 26)))


def test_with_many_rows_a_bound_on_the_degrees_of_freedom_barely_widens_the_intervals(rng, monkeypatch):
    X, y = correlated(3000, 8, rng)
    X[:, 7] = np.arange(3000) < 3
    bounded = jl.debiased_lasso(X, y)
    monkeypatch.setattr(regression_errors, "ALWAYS_EXACT", 3000)
    exact = jl.debiased_lasso(X, y)
    assert (bounded.df[:7] < exact.df[:7]).all()
    assert_allclose(bounded.upper - bounded.coef, exact.upper - exact.coef, rtol=2e-4)


@pytest.mark.parametrize("robust", [True, False])
@pytest.mark.parametrize("copies", [1, 30], ids=["narrow", "wide"])
def test_identified_columns_keep_their_least_squares_intervals(copies, robust, rng):
    X = rng.standard_normal((100, 8))
    X[:, 1] = X[:, 0] + 1e-6 * X[:, 1]
    levels = np.eye(3)[np.arange(100) % 3]
    y = 5e5 * (X[:, 0] - X[:, 1]) + levels[:, 0] + rng.standard_normal(100)
    dependent = np.c_[np.ones(100), levels, -2 * X[:, 5], 1e6 * X[:, 6] + X[:, 7]]
    ours = jl.debiased_lasso(np.c_[X, np.tile(dependent, copies)], y, robust=robust)
    clean = jl.debiased_lasso(np.c_[X, levels[:, 1:]], y, robust=robust)
    assert_allclose([ours.lower[:5], ours.upper[:5]], [clean.lower[:5], clean.upper[:5]], rtol=1e-6)
    assert_allclose(ours.coef[:5], np.linalg.lstsq(np.c_[X, levels], y)[0][:5], rtol=1e-6)
    assert np.isinf(ours.upper[5:]).all() and (ours.p_adjusted[5:] == 1).all()
    assert "without an interval: x5, x6, x7, x8, x9" in repr(ours)


def test_on_ames_the_columns_outside_full_sets_of_dummies_have_least_squares(real_data):
    X, y = (part.astype(float) for part in real_data("ames"))
    ours, A = jl.debiased_lasso(X, y, robust=False), np.c_[(X - X.mean(axis=0)) / X.std(axis=0), 1 + 0 * y]
    inverse = np.linalg.pinv(A, 1e-10)
    known = np.diag(inverse @ A)[:-1] > 1 - 1e-9
    assert (np.isfinite(ours.se) == known).all() and ours.residual_df == 2930 - 271
    assert_allclose(ours.coef[known], ((inverse @ y)[:-1] / X.std(axis=0))[known], rtol=1e-7)


@pytest.mark.parametrize(("n", "least_squares"), [(95, True), (85, False)])
def test_least_squares_needs_enough_degrees_of_freedom_unless_it_is_asked_for(n, least_squares, rng):
    X, y = correlated(n, 64, rng)
    assert (jl.debiased_lasso(X, y, columns=0).fit.lam == 0) == least_squares
    for zero in ("lam", "node_lam"):
        assert_allclose(jl.debiased_lasso(X, y, robust=False, **{zero: 0}).se, jl.ols(X, y).se)


@pytest.mark.parametrize("p", [8, 600])
def test_each_estimate_is_a_lasso_that_does_not_penalise_its_column_or_its_neighbours(p, rng):
    X, y = correlated(40, p, rng)
    X[:, 5] += 2 * X[:, 2]
    columns, Z = [5, 0, p - 1], (X - X.mean(axis=0)) / X.std(axis=0)
    ours = jl.debiased_lasso(X, y, columns=columns, lam=0.4, node_lam=0.3)
    assert 2 in ours.neighbours[0]
    for i, j in enumerate(columns):
        free = np.c_[X[:, [j, *ours.neighbours[i]]], np.ones(40)]
        M = np.eye(40) - free @ np.linalg.pinv(free)
        rest = Lasso(0.4, fit_intercept=False, tol=1e-12, max_iter=10**5).fit(M @ Z, M @ y).coef_
        se, df = textbook(np.c_[free, Z[:, rest != 0]], M @ (y - Z @ rest))
        expected = np.linalg.lstsq(free, y - Z @ rest)[0][0], se[0], df[0]
        assert_allclose([ours.coef[i], ours.se[i], ours.df[i]], expected, rtol=1e-5)


def test_neighbours_are_pruned_as_by_backward_elimination(rng):
    Z = correlated(60, 20, rng)[0]
    y, residuals, kept = Z[:, :6] @ np.linspace(0.1, 1, 6) + rng.normal(size=60), np.ones(60), list(range(12))
    while True:
        weights = np.linalg.pinv(Z[:, kept])
        t = abs(weights @ y) / np.linalg.norm(weights, axis=1) / np.sqrt(60 / (59 - 12))
        if t.min() > stats.norm.isf(0.1 / 40):
            break
        del kept[t.argmin()]
    assert sorted(significant(Z, y, np.arange(20) < 12, residuals, 59)) == kept and 2 < len(kept) < 7


@pytest.mark.slow
def test_intervals_cover_with_more_columns_than_rows():
    study = jl.simulate(
        None, "debiased", n=50, coef=np.r_[2, 1, 0, 0, -1.5, np.zeros(59)], cov=0.5, n_replications=40
    )
    for coefficients in ("nonzero", "zero"):
        assert 0.92 <= study["coverage", coefficients].value <= 0.98


@pytest.mark.parametrize(
    ("design", "replications"),
    [
        ("1000 × 11, a near copy and a constant", 300),
        ("500 × 5, noise proportional to a column", 300),
        ("100 × 40, noise proportional to two columns", 300),
        ("100 × 40, dummies of 1 to 5 rows", 300),
        ("100 × 200, a treatment with 10 confounders", 60),
        ("100 × 200, those confounders", 40),
    ],
)
@pytest.mark.slow
def test_default_intervals_cover_on_hard_designs(design, replications):
    covered, width = coverage.measure(coverage.DESIGNS[design], replications)
    assert (covered.mean(axis=0) >= 0.9).all() and width < (6 if "dummies" in design else 1)


def test_the_study_prints_a_row_for_each_design(monkeypatch, capsys):
    for group in ("DESIGNS", "DENSE"):
        monkeypatch.setattr(coverage, group, {group: coverage.proportional_noise})
    coverage.coverage(3, None)
    names = [line.split(" | ")[0] for line in capsys.readouterr().out.splitlines()[2:]]
    assert names == ["| DESIGNS", "| Mean of the above", "| DENSE"]


def test_results_do_not_depend_on_units_or_on_a_strong_signal(rng):
    X, y = correlated(50, 64, rng)
    units = 10.0 ** rng.integers(-4, 4, 64)
    plain, scaled = jl.debiased_lasso(X, y), jl.debiased_lasso(X * units + 7, 1e5 * y, standardize=False)
    assert_allclose(scaled.p_value, plain.p_value, rtol=1e-5)
    assert_allclose(scaled.upper * units, 1e5 * plain.upper, rtol=1e-5)
    assert 0.5 < jl.debiased_lasso(X, 1e4 * X[:, 0] + rng.standard_normal(50)).sigma < 2


def test_dependent_columns_of_a_wide_design_get_no_interval_and_spoil_no_other(rng):
    X, y = correlated(50, 64, rng)
    clean = jl.debiased_lasso(X, y)
    X[:, 60], X[:, 7], X[:, 20:30] = -2 * X[:, 8], 3, np.eye(10)[np.arange(50) % 10]
    X[:, 50] = X[:, 9] + X[:, 35]
    result = jl.debiased_lasso(X, y, simultaneous=True, adjust="multiplier")
    assert set(np.flatnonzero(np.isinf(result.se))) >= {7, 8, 60, *range(20, 30), 50}
    assert np.isfinite(np.delete(result.se, [7, 8, 60, *range(20, 30), 9, 35, 50])).all()
    assert (result.p_adjusted[np.isinf(result.se)] == 1).all()
    assert (abs(result.coef - clean.coef) < 2 * clean.se)[:7].all()


def test_repeated_rows_of_a_wide_design_leave_its_intervals_finite(rng):
    X = rng.normal(size=(25, 64)).repeat(2, axis=0)
    result = jl.debiased_lasso(X, 2 * X[:, 0] + rng.normal(size=50))
    assert (result.se < 1).all() and holds(result, 2 * np.eye(64)[0]).mean() > 0.9


@pytest.mark.parametrize("p", [8, 64])
def test_columns_choose_what_is_reported_and_counted(p, rng, tmp_path):
    X, y = correlated(50, p, rng)
    every, some = jl.debiased_lasso(X, y), jl.debiased_lasso(X, y, columns=["x3", 1, -1], adjust="bonferroni")
    assert some.columns.tolist() == [3, 1, p - 1] and some.fit.coef.shape == (p,)
    assert_allclose([some.lower, some.p_value], np.array([every.lower, every.p_value])[:, some.columns])
    assert_allclose(some.p_adjusted, np.minimum(3 * some.p_value, 1))
    assert list(some.to_frame().term) == ["x3", "x1", f"x{p - 1}"] and "for 3 tests" in repr(some)
    some.save(tmp_path / "some")
    assert jl.load(tmp_path / "some").summary() == some.summary()


def test_a_categorical_column_stands_for_its_dummies(rng):
    frame = pd.DataFrame({"dose": rng.normal(size=30), "site": list("abc") * 10, "age": rng.normal(size=30)})
    result = jl.debiased_lasso(frame, rng.normal(size=30), columns=["site", "dose"])
    assert result.feature_names == ("site=b", "site=c", "dose")


def test_a_saved_result_without_the_newer_fields_claims_no_more_than_it_has():
    old = jl.load(FOLDER / "version-1" / "debiased.jaxlasso")
    assert old.columns.tolist() == [0, 1, 2] and old.df.tolist() == [4, 4, 4]
    assert "equal noise variances" in repr(old) and "95% intervals" in old.plot().get_title()
    wide = repr(replace(old, robust=True, fit=replace(old.fit, lam=0.1)))
    assert "no row of high leverage" in wide and "several confounders" in wide


def test_the_plot_says_what_it_chose_and_what_survives(rng):
    X = correlated(50, 64, rng)[0]
    result = jl.debiased_lasso(X, 3 * X[:, 40] + rng.normal(size=50))
    ax = result.plot()
    assert "the 30 most significant of 64" in ax.get_title()
    assert "1 (filled) survives Holm adjustment for 64 tests, at 5%" in ax.get_title()
    [[value, place]] = ax.lines[0].get_xydata()
    assert ax.get_yticklabels()[int(place)].get_text() == "x40"
    assert_allclose(value, result.coef[40] * X[:, 40].std())

    X[:, 7] = 1
    ax = jl.debiased_lasso(X, rng.normal(size=50), columns=[7, 20], simultaneous=True).plot()
    assert "simultaneous robust intervals\nNone survives" in ax.get_title()
    assert [text.get_text() for text in ax.texts] == ["not identified"]


def test_robust_and_simultaneous_intervals_hold_under_unequal_variances(rng):
    covered = []
    for _ in range(300):
        X = rng.standard_normal((300, 8))
        X[:, 7] = np.arange(300) < 3
        y = X[:, 0] + X[:, 0] * rng.standard_normal(300)
        results = (
            jl.debiased_lasso(X, y, robust=r, simultaneous=True, n_resamples=500) for r in (False, True)
        )
        covered.append([holds(result, np.eye(8)[0]).all() for result in results])
    plain, robust = np.mean(covered, axis=0)
    assert plain < 0.9 and 0.92 <= robust <= 0.98


def test_adjustments(rng):
    p = rng.random(20) ** 4
    for method in ("bh", "by"):
        assert_allclose(adjust_p_values(p, method), stats.false_discovery_control(p, method=method))
    assert_allclose(adjust_p_values(np.array([0.04, 0.01, 0.03]), "holm"), [0.06, 0.03, 0.06])
    assert_allclose(adjust_p_values(np.array([0.4, 0.01, 0.03]), "bonferroni"), [1, 0.03, 0.09])
    # For independent statistics the step-down is Šidák's.
    t = np.array([1.0, -3.0, 2.0])
    largest, stepped = multiplier_bootstrap(np.eye(10, 3), t, 1e9, 200_000, 0)
    assert_allclose(stepped, 1 - (1 - 2 * stats.norm.sf(abs(t))) ** [1, 3, 2], rtol=0.06)
    assert_allclose(np.quantile(largest, 0.95), stats.norm.isf((1 - 0.95 ** (1 / 3)) / 2), rtol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 95}, "level is 95"),
        ({"node_lam": 2}, "node_lam is 2"),
        ({"adjust": "sidak"}, "Choose from"),
        ({"node_lam": 0}, "too few for least squares"),
        ({"lam": 1e-7}, "nothing to estimate the noise"),
        ({"lam": -1}, "lam"),
        ({"columns": ["dose"]}, "no column .dose"),
        ({"columns": 8}, "Give 0 to 7"),
        ({"columns": []}, "names no column"),
        ({"columns": [[0, 1]]}, "flat list"),
        ({"columns": [True, False]}, "2 booleans"),
        ({"columns": [1, "x1"]}, "more than once"),
    ],
)
def test_bad_requests(options, message, rng):
    with pytest.raises(ValueError, match=message):
        jl.debiased_lasso(*correlated(7, 8, rng), **options)
