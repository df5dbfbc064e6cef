"""The prostate study of Cederbaum (2009): its printed table, and the optima recomputed elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.lecture import LASSO_BOUND, lecture_columns, standardised_prostate
from tests.data import reference

TABLE = reference("prostate_table")
X, y = standardised_prostate()


def test_the_printed_table():
    for name, column in lecture_columns().items():
        printed = TABLE["printed"][name.lower()]
        assert_array_equal(column.coef.round(4), printed["coef"])
        if name == "lasso":
            assert_allclose(column.se, printed["se"], atol=2e-4)
        else:
            assert_array_equal(column.se.round(4), printed["se"])


@pytest.mark.parametrize("form", ["active_set", "moore_penrose"])
def test_both_ridge_approximations(form):
    fit = jl.ridge_approximation(X, y, t=LASSO_BOUND, form=form, sigma2="mle", standardize=False)
    expected = TABLE["ridge_approximation"][form]
    assert_allclose([*fit.se, fit.effective_df], [*expected["se_sigma2_lasso_rss_over_97"], expected["p_t"]])


def around(optimum, top):
    """The optimum first, then its neighbours and a coarse grid."""
    return np.r_[optimum + np.array([0, -1e-4, 1e-4]), np.linspace(top / 97, top, 97)]


@pytest.mark.parametrize("case", TABLE["loo"], ids=lambda case: f"{case['folds']}-{case['held_fixed']}")
def test_leave_one_out_optima(case):
    options = {
        "standardize": case["folds"] == "restandardise_x",
        "fit_intercept": case["folds"] != "no_intercept",
    }
    sd = np.sqrt(95 / 96) if options["standardize"] else 1  # ours over the reference's, on 96 rows
    grid = {
        "t": {"t": around(case["t"], 1.6) * sd},
        "s": {"s": around(case["s"], 1)},
        "lambda": {"lambdas": around(case["lambda"], 70) / 96 / sd},
    }
    cv = jl.cross_validate(X, y, folds="loo", **grid[case["held_fixed"]], **options)
    assert cv.index_min == 0 and cv.mean[0] == pytest.approx(case["mse"], rel=1e-10)


def test_the_lectures_069_is_the_best_s_of_its_grid():
    assert jl.cross_validate(X, y, folds="loo", over="s").fit_min.s == pytest.approx(68 / 99)


@pytest.mark.parametrize("case", TABLE["gcv"], ids=lambda case: case["p_t_variant"])
def test_gcv(case):
    form, curve = case["p_t_variant"], TABLE["gcv_curve"]
    along = jl.tune(X, y, "gcv", s=curve["s"], form=form, standardize=False)
    assert_allclose([along.df, along.values], [curve[f"p_t_{form}"], curve[f"gcv_{form}"]], rtol=1e-8)
    # GCV jumps at a knot, so an optimum there is a limit from one side.
    near = jl.tune(X, y, "gcv", s=np.r_[case["s"] + 1e-8, around(case["s"], 1)], form=form, standardize=False)
    assert near.index_min < 2 and near.values.min() == pytest.approx(case["gcv"], rel=1e-7)
