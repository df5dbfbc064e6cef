"""The lasso at a bound t or a fraction s, and at its knots."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import make_interp_spline
from scipy.optimize import linprog
from scipy.sparse import csr_array
from sklearn.linear_model import lars_path

import jaxlasso as jl
from jaxlasso.engine.path import bound_form
from tests.data import reference
from tests.designs import correlated, degenerate, random_options
from tests.reference import quadratic_program
from tests.reference.objective import Objective

X, y = jl.datasets.prostate()


@pytest.mark.parametrize("case", reference("lasso2")["cases"], ids=lambda case: case["name"])
def test_lasso2(case):
    design = X if case["prep"] == "raw" else (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    response = (y - y.mean()) / y.std(ddof=1) if case["prep"] == "xy_std" else y
    options = {"standardize": case["standardize"], "form": "moore_penrose"}
    stretch = np.sqrt(97 / 96) if case["standardize"] else 1  # lasso2 divides by n - 1
    bound = {"t" if case["absolute.t"] else "s": case["bound"]}
    fit = jl.ridge_approximation(design, response, sigma2=1, **bound, **options)
    assert_allclose(fit.coef, case["beta"], atol=1e-11)
    assert_allclose([fit.intercept, fit.t * stretch], [case["intercept"], case["t"]], atol=1e-10)
    assert_allclose([97 * fit.lam / stretch, fit.rss], [case["lagrangian"], case["rss"]], rtol=1e-9)
    assert_allclose(fit.se, case["se_unit_sigma_moore_penrose"], rtol=1e-8)
    assert_allclose(
        fit.rss / 97 / (1 - (fit.effective_df + 1) / 97) ** 2, case["gcv_moore_penrose"], rtol=1e-9
    )


@pytest.mark.parametrize(("solver", "atol"), [("auto", 1e-7), ("fista", 1e-4)])
@pytest.mark.parametrize("seed", range(8))
def test_the_constrained_quadratic_program(solver, atol, seed):
    rng = np.random.default_rng(seed)
    design, response = correlated(30, 8, rng)
    options = {k: v for k, v in random_options(30, 8, rng).items() if k not in ("l1_ratio", "penalty_factor")}
    objective = Objective(design, response, **options)
    bounds = objective.s @ np.abs(np.clip(0, objective.lower, objective.upper)) + np.array(
        [0.3, 2, 1, 3.5, 100]
    )
    path = jl.lasso_path(design, response, t=bounds, solver=solver, **options)
    assert_allclose(path.coef, [quadratic_program.solve(objective, t=t) for t in bounds], atol=atol)
    assert_allclose(jl.lasso_path(design, response, path.lambdas, **options).coef, path.coef, atol=atol)


@pytest.mark.parametrize("shape", [(30, 8), (40, 600)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"penalty_factor": "rising"}], ids=str)
def test_the_bound_of_a_fit_gives_that_fit(shape, options, rng):
    data = correlated(*shape, rng)
    options = {"penalty_factor": np.linspace(1, 1.5, shape[1])} if "penalty_factor" in options else options
    path = jl.lasso_path(*data, n_lambdas=5, tol=1e-11, **options)
    assert_allclose(jl.lasso_path(*data, t=path.t, tol=1e-11, **options).lambdas, path.lambdas, rtol=1e-7)


@pytest.mark.parametrize("share", [0.5, 0.1, 0.015, 0.001])
def test_a_wide_path_is_searched_no_further_than_its_bound_needs(share, rng, monkeypatch):
    data, probed, probe = correlated(40, 600, rng), [], bound_form.probe
    options = {"penalty_factor": np.linspace(1, 1.01, 600)}
    expected = jl.lasso(*data, share * jl.lasso_path(*data, n_lambdas=5).lambdas[0], **options)
    monkeypatch.setattr(bound_form, "probe", lambda *given: probed.append(given[1].min()) or probe(*given))
    fit = jl.lasso(*data, t=expected.t, **options)
    assert_allclose(fit.coef, expected.coef, atol=1e-10)
    assert expected.lam / 10 < min(probed) <= expected.lam * (1 + 1e-9)


@pytest.fixture
def without_search(monkeypatch):
    monkeypatch.delattr(bound_form, "neighbours")


@pytest.mark.parametrize(
    "options",
    [{}, {"bounds": (0, None)}, {"bounds": (-0.2, 0.3)}, {"standardize": False, "penalty_factor": 3}],
    ids=str,
)
def test_the_homotopy_stops_at_each_bound(options, rng, without_search, either_path):
    data, bounds = correlated(30, 8, rng), [0.7, 0, 100, 0.05, 1.5, 0.7]
    path, objective = jl.lasso_path(*data, t=bounds, **options), Objective(*data, **options)
    assert_allclose(path.coef, [quadratic_program.solve(objective, t=t) for t in bounds], atol=1e-7)
    assert_allclose(jl.lasso_path(*data, path.lambdas, **options).coef, path.coef, atol=1e-11)
    assert path.converged.all() and path.lambdas[2] == 0 and not path.coef[1].any()


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("n_bounds", [1, 60])
def test_the_homotopy_stops_at_bounds_on_working_sets(convert, n_bounds, rng, without_search, either_path):
    design, response = correlated(40, 900, rng)
    Z = (design - design.mean(axis=0)) / design.std(axis=0)
    lambdas, _, coef = lars_path(Z, response - response.mean(), method="lasso", alpha_min=1e-4)
    norms = np.abs(coef).sum(axis=0)
    bounds = np.linspace(0.95, 0.01, n_bounds) * norms[-1]
    path = jl.lasso_path(convert(design), response, t=bounds)
    assert_allclose(path.lambdas, np.interp(bounds, norms, lambdas), rtol=1e-8)
    assert_allclose(path.coef * design.std(axis=0), make_interp_spline(norms, coef.T, 1)(bounds), atol=1e-9)


@pytest.mark.parametrize("shape", [(30, 8), (40, 600)])
@pytest.mark.slow
def test_resamples_stop_at_their_own_penalties(shape, rng, without_search, either_path):
    (design, response), indices = correlated(*shape, rng), rng.integers(shape[0], size=(24, shape[0]))
    t = jl.lasso_path(design, response).t[60]
    boot = jl.bootstrap(design, response, t=t, indices=indices)
    for rows, coef in zip(indices, boot.samples, strict=True):
        own, centred = design[rows] - design[rows].mean(axis=0), response[rows] - response[rows].mean()
        knots = lars_path(own / own.std(axis=0), centred, method="lasso", alpha_min=1e-10)[2]
        expected = [np.interp(t, np.abs(knots).sum(axis=0), column) for column in knots]
        assert_allclose(coef * own.std(axis=0), expected, atol=1e-6)


@pytest.mark.parametrize("p", [200, 600, 3000])
def test_a_wide_path_ends_at_the_fit_of_least_norm(p, rng):
    design, response = correlated(30, p, rng)
    Z = (design - design.mean(axis=0)) / design.std(axis=0)
    least = linprog(np.ones(2 * p), A_eq=np.c_[Z, -Z][1:], b_eq=(response - response.mean())[1:]).fun
    ends = (
        jl.lasso(design, response, 0).t,
        jl.lasso_path(design, response, [0, 0.5, 0.1]).t[0],
        jl.lasso(design, response, t=2 * least).t,
    )
    assert_allclose(ends, least, rtol=1e-9)


@pytest.mark.parametrize("l1_ratio", [0.1, 0.5])
def test_the_elastic_net_passes_the_norm_of_the_lassos_interpolant(l1_ratio, rng):
    data = correlated(6, 8, rng)
    fit = jl.lasso(*data, 0.002, l1_ratio=l1_ratio)
    assert fit.t > jl.lasso(*data, 0).t
    assert_allclose(jl.lasso(*data, t=fit.t, l1_ratio=l1_ratio).coef, fit.coef, atol=1e-7)


@pytest.mark.parametrize("p", [30, 70])
@pytest.mark.slow
def test_elastic_net_bounds_that_some_folds_never_reach(p, rng):
    assert jl.cross_validate(
        *correlated(10, p, rng), folds=5, over="t", l1_ratio=0.5, n_lambdas=30
    ).converged.all()


def test_a_norm_that_falls_along_the_path(rng):
    design = rng.normal(size=(50, 3)) @ [[1, 0, 1], [0, 1, 1], [0, 0, 0.3]]
    data, options = (design, design[:, 2] + 0.1 * rng.normal(size=50)), {"penalty_factor": [0, 0, 1]}
    path = jl.lasso_path(*data, **options)
    lowest = path[path.t.argmin() - 5]
    assert lowest.t < path.t[0]
    assert jl.lasso(*data, t=lowest.t, **options).t <= lowest.t + 1e-12
    assert_allclose(jl.lasso(*data, s=1, **options).coef, jl.ols(*data).coef, atol=1e-10)
    with pytest.raises(ValueError, match="does not order the models"):
        jl.cross_validate(*data, over="s", **options)


def test_both_ends():
    full, none = jl.ols(X, y), jl.lasso(X, y, t=0)
    assert not none.coef.any() and none.lam == pytest.approx(jl.lasso_path(X, y).lambdas[0])
    for bound in ({"s": 1}, {"s": 3}, {"t": full.t}, {"t": 1e9}):
        fit = jl.lasso(X, y, **bound)
        assert_allclose(fit.coef, full.coef, atol=1e-11)
        assert fit.lam == 0 and fit.s == pytest.approx(1)
    assert_allclose(jl.lasso_path(X, y, s=[1e-9, 0.44, 1 - 1e-9]).s, [1e-9, 0.44, 1 - 1e-9], atol=1e-12)


def test_awkward_designs():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        data = degenerate(10, 8, rng)
        most = jl.lasso(*data, 0).t
        bounds = np.array([0, 0.3, 0.5, 0.9, 2]) * most
        assert_allclose(jl.lasso_path(*data, t=bounds).t, np.minimum(bounds, most), atol=1e-9)


def test_a_bootstrap_holds_the_fraction_in_each_resample(rng):
    design = np.c_[X[:, :7], X[:, 0] + (np.arange(97) == 0)]  # only row 0 tells two columns apart
    indices = rng.integers(97, size=(12, 97))
    boot, lost = jl.bootstrap(design, y, s=0.9, indices=indices), (indices != 0).all(axis=1)
    assert 0 < boot.lost_rank == lost.sum() and f"{lost.sum()} resamples lost rank" in repr(boot)
    for rows, coef in zip(indices, boot.samples, strict=True):
        least_norm = jl.lasso(design[rows], y[rows], 0).t
        assert_allclose(coef, jl.lasso(design[rows], y[rows], t=0.9 * least_norm).coef, atol=1e-9)


@pytest.mark.parametrize(
    ("request_", "error", "message"),
    [
        ({}, TypeError, "Give one of lam, t, s"),
        ({"lam": 1, "t": 1}, ValueError, "Both lam and t"),
        ({"t": -1}, ValueError, "t is -1.0, but a bound"),
        ({"s": [0.1, 0.2]}, TypeError, "lasso_path"),
        ({"s": 0.5, "X": np.c_[X[:, :7], X[:, 0]]}, ValueError, "not unique.*as t"),
        ({"t": 0.5, "l1_ratio": 0}, ValueError, "Use ridge"),
        ({"t": 0.1, "penalty_factor": np.arange(8)}, ValueError, "cannot be met.*0.843"),
    ],
)
def test_bad_bounds(request_, error, message):
    with pytest.raises(error, match=message):
        jl.lasso(**{"X": X, "y": y} | request_)


@pytest.mark.parametrize("case", reference("lars")["paths"], ids=lambda case: case["data"])
def test_knots_and_their_order_are_those_of_lars(case):
    data = getattr(jl.datasets, case["data"])()
    knots = jl.lasso_knots(*data)
    assert_allclose(knots.lambdas * np.sqrt(len(data.y)), case["lambda"], rtol=1e-9)
    assert_allclose(knots.coef, case["beta"], rtol=1e-7)
    assert [(1 if e.enters else -1) * (e.column + 1) for e in knots.events] == case["actions"]
    assert [e.knot for e in knots.events] == list(range(len(knots) - 1))


@pytest.mark.parametrize(("shape", "seed"), [((30, 8), 1), ((30, 8), 2), ((30, 8), 3), ((40, 600), 0)])
def test_the_path_is_straight_between_its_knots(shape, seed):
    rng = np.random.default_rng(seed)
    data = correlated(*shape, rng)
    options = {k: v for k, v in random_options(*shape, rng).items() if seed and k != "l1_ratio"}
    knots, path = jl.lasso_knots(*data, **options), jl.lasso_path(*data, **options)
    lines = [np.interp(-path.lambdas, -knots.lambdas, column) for column in knots.coef.T]
    assert_allclose(np.transpose(lines), path.coef, atol=1e-8)
