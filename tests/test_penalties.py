"""The penalties against brute force, closed forms, skglm and loops."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxlasso as jl
from jaxlasso.penalties import MCP, SCAD, Adaptive, Custom, Group, Lr, Relaxed, SparseGroup
from tests.data import family_data, reference
from tests.designs import correlated
from tests.reference.likelihoods import assert_locally_least, mean_loss
from tests.reference.orthonormal import orthonormal_design

SKGLM = reference("skglm")
LAMBDAS, GROUPS = np.array(SKGLM["lambdas"]), np.array(SKGLM["groups"])
POWERS = [4, 2, 1.5, 0.5, 0.1]
RULES = [*map(Lr, POWERS), Lr(1.01), Lr(0.99), MCP(8), SCAD(9)]


def formula(rule, b, lam):
    size = np.abs(b)
    if isinstance(rule, Lr):
        return lam * size**rule.r
    a = rule.gamma
    if isinstance(rule, MCP):
        return np.where(size <= a * lam, lam * size - size**2 / (2 * a), a * lam**2 / 2)
    middle = (2 * a * lam * size - size**2 - lam**2) / (2 * (a - 1))
    return np.select([size <= lam, size <= a * lam], [lam * size, middle], lam**2 * (a + 1) / 2)


def brute_force(rule, z, lam, step=1):
    tried = z[:, None] * np.linspace(0, 1, 20_001)
    heights = (tried - z[:, None]) ** 2 / 2 + step * formula(rule, tried, lam)
    return tried[np.arange(len(z)), heights.argmin(axis=1)], heights.min(axis=1)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_the_prox_is_the_global_minimiser(rule, x64):
    z = np.r_[np.linspace(-6, 6, 41), 1e-9, 1e6]
    for lam, step in ((0.7, 1.0), (0.1, 0.3), (0.3, 12.0), (0.0, 1.0)):
        found = np.asarray(rule.prox(jnp.asarray(z), jnp.asarray(lam), step))
        least = brute_force(rule, z, lam, step)[1]
        assert ((found - z) ** 2 / 2 + step * formula(rule, found, lam) <= least * (1 + 1e-12)).all()
        assert_allclose(rule.value(jnp.asarray(z), lam), formula(rule, z, lam), atol=1e-12)


@pytest.mark.parametrize("rule", [Lr(4), Lr(2), Lr(0.5), Lr(0.1), MCP(8), SCAD(9)], ids=str)
def test_orthonormal_designs_give_the_global_optimum(rule, rng):
    X = orthonormal_design(40, 8, rng)
    y = X @ np.linspace(-2, 1.5, 8) + 0.1 * rng.standard_normal(40)
    path = jl.lasso_path(X, y, LAMBDAS, penalty=rule)
    assert_allclose(path.coef, [brute_force(rule, y @ X / 40, lam)[0] for lam in LAMBDAS], atol=1e-4)
    assert path.converged.all() and path.optimal.all() == rule.convex
    assert ("stationary point" in repr(path)) != rule.convex


def test_the_powers_one_and_two_are_the_lasso_and_ridge():
    X, y = jl.datasets.prostate()
    assert_array_equal(jl.lasso(X, y, 0.1, penalty=Lr(1)).coef, jl.lasso(X, y, 0.1).coef)
    assert_allclose(jl.lasso(X, y, 0.1, penalty=Lr(2)).coef, jl.ridge(X, y, 0.2).coef, atol=1e-9)


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.parametrize(("name", "penalty"), [("group", Group(GROUPS)), ("mcp", MCP(8)), ("scad", SCAD(9))])
def test_skglm(name, penalty, solver):
    X, y = jl.datasets.prostate()
    path = jl.lasso_path(X, y, LAMBDAS, penalty=penalty, solver=solver, tol=1e-11)
    assert_allclose(path.coef * X.std(axis=0), SKGLM[name], atol=1e-8)


def test_the_half_power_is_no_worse_than_skglms():
    X, y = jl.datasets.prostate()
    Z, ours = (
        (X - X.mean(axis=0)) / X.std(axis=0),
        jl.lasso_path(X, y, LAMBDAS, penalty=Lr(0.5)).coef * X.std(axis=0),
    )
    heights = [
        ((y - y.mean() - b @ Z.T) ** 2).mean(axis=1) / 2 + LAMBDAS * np.sqrt(abs(b)).sum(axis=1)
        for b in (ours, np.array(SKGLM["half"]))
    ]
    same = ((ours != 0) == np.not_equal(SKGLM["half"], 0)).all(axis=1)
    assert (heights[0] <= heights[1] + 1e-12).all() and same.sum() >= 4
    assert_allclose(ours[same], np.array(SKGLM["half"])[same], atol=1e-6)


def penalty_value(penalty, b, lam):
    if not isinstance(penalty, Group):
        return formula(penalty, b, lam).sum()
    labels = np.asarray(penalty.groups)
    norms = [np.sqrt((labels == g).sum()) * np.linalg.norm((lam * b)[labels == g]) for g in np.unique(labels)]
    return (1 - penalty.l1_share) * sum(norms) + penalty.l1_share * np.abs(lam * b).sum()


@pytest.mark.parametrize(
    ("family", "p", "penalty"),
    [
        *(("gaussian", 8, penalty) for penalty in (SparseGroup(GROUPS), MCP(8), Lr(4), Lr(0.5))),
        ("gaussian", 300, SparseGroup(np.arange(300) % 43, l1_share=0.3)),
        ("gaussian", 300, MCP(8)),
        ("binomial", 8, SparseGroup(GROUPS)),
        ("binomial", 8, Lr(0.5)),
    ],
    ids=lambda value: str(value),
)
@pytest.mark.slow
def test_options_and_working_sets_give_a_local_minimum(family, p, penalty, rng):
    X, y = correlated(120, p, rng, rho=0.3)
    y, w = (
        1.0 * (y + rng.normal(0, 2, 120) > np.median(y)) if family == "binomial" else y,
        rng.uniform(0.5, 2, 120),
    )
    labels = np.asarray(getattr(penalty, "groups", np.arange(p)))
    for standardize, ratio, factor in (
        (True, 1, np.ones(p)),
        (False, 0.8, np.where(labels == 1, 0, 1 + labels % 2)),
    ):
        options = {
            "standardize": standardize,
            "l1_ratio": ratio,
            "penalty_factor": factor,
            "weights": w,
            "tol": 1e-10,
        }
        path = jl.lasso_path(
            X, y, n_lambdas=8, lambda_min_ratio=0.03, family=family, penalty=penalty, **options
        )
        scale = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()) if standardize else 1
        if penalty != Lr(4):
            assert not path.coef[0, factor > 0].any() and path.coef[-1, factor > 0].any()
        for fit in (path[1], path[7]):

            def objective(b, lam=fit.lam * factor, scale=scale, ratio=ratio):
                rough = (
                    penalty_value(penalty, scale * b[1:], ratio * lam)
                    + (1 - ratio) * lam @ (scale * b[1:]) ** 2 / 2
                )
                return mean_loss(family, b[0] + X @ b[1:], y, w) + rough

            assert_locally_least(objective, np.r_[fit.intercept, fit.coef], 1e-5)


def test_the_grid_starts_where_the_first_group_enters():
    X, y = jl.datasets.prostate()
    pull = (y - y.mean()) @ X / X.std(axis=0) / 97
    path = jl.lasso_path(
        X, y, n_lambdas=8, penalty=Group(np.array(list("abcd"))[GROUPS], weights=[1, 2, 3, 4])
    )
    assert_allclose(path.lambdas[0], max(np.linalg.norm(pull[GROUPS == g]) / (g + 1) for g in range(4)))  # noqa: SIM300


@pytest.mark.parametrize("penalty", [Group(GROUPS), MCP(8), Adaptive(), Relaxed(0.25)], ids=str)
def test_folds_and_resamples_equal_a_loop(penalty, rng):
    (X, y), labels, indices = jl.datasets.prostate(), np.arange(97) % 5, rng.integers(97, size=(5, 97))
    options = {"lambdas": LAMBDAS, "penalty": penalty, "tol": 1e-10}
    cv, boot = (
        jl.cross_validate(X, y, folds=labels, **options),
        jl.bootstrap(X, y, indices=indices, **options),
    )
    for k, rows in enumerate(indices):
        predicted = jl.lasso_path(X[labels != k], y[labels != k], **options).predict(X[labels == k])
        assert_allclose(cv.fold_errors[k], ((predicted.T - y[labels == k]) ** 2).mean(axis=1), rtol=1e-7)
        assert_allclose(boot.samples[k], jl.lasso_path(X[rows], y[rows], **options).coef, atol=1e-7)


def test_the_adaptive_lasso_is_a_weighted_one(rng):
    for (X, y), first in ((jl.datasets.prostate(), 0), (correlated(40, 600, rng), 15)):
        factor = np.abs(jl.ridge(X, y, first).coef * X.std(axis=0)) ** -2.0
        ours = jl.lasso_path(X, y, n_lambdas=8, penalty=Adaptive(2), tol=1e-10)
        assert_allclose(ours.coef, jl.lasso_path(X, y, n_lambdas=8, penalty_factor=factor).coef, atol=1e-6)
    X, y = family_data("binomial")
    factor = 1 / np.abs(jl.lasso(X, y, 1 / 120, family="binomial", l1_ratio=0).coef * X.std(axis=0))
    ours = jl.lasso(X, y, 0.01, family="binomial", penalty="adaptive")
    assert_allclose(ours.coef, jl.lasso(X, y, 0.01, family="binomial", penalty_factor=factor).coef, atol=1e-5)


def test_cross_validation_chooses_gamma():
    X, y = jl.datasets.prostate()
    cv = jl.cross_validate(X, y, LAMBDAS, penalty="relaxed")
    assert [curve.gamma for curve in cv.curves] == [1, 0.75, 0.5, 0.25, 0]
    for curve in cv.curves:
        alone = jl.cross_validate(X, y, LAMBDAS, penalty=Relaxed(curve.gamma))
        assert_allclose(curve.mean, alone.mean)
        assert_allclose(curve.path.coef, alone.path.coef)
    assert cv.mean.min() == min(curve.mean.min() for curve in cv.curves)
    assert len(cv.to_frame().query("gamma == 0.5")) == 8 and len(cv.plot().lines) == 7


def test_a_custom_penalty_gets_paths_cross_validation_and_bootstraps():
    # The norm of all coefficients does not treat each alone, and must not see the intercept.
    norm = Custom(
        lambda b, lam: lam[0] * jnp.linalg.norm(b),
        lambda z, lam, step: z * jnp.maximum(1 - step * lam[0] / (jnp.linalg.norm(z) + 1e-300), 0),
    )
    X, y = family_data("binomial")
    ours, usual = (
        jl.bootstrap(X, y, n_resamples=5, n_lambdas=8, family="binomial", penalty=penalty, tol=1e-9)
        for penalty in (norm, Group(np.zeros(8), [1]))
    )
    assert_allclose(ours.lambdas, usual.lambdas)
    assert_allclose(ours.samples, usual.samples, atol=1e-6)
    cv = jl.cross_validate(X, y, ours.lambdas, family="binomial", penalty=norm)
    assert_allclose(
        cv.mean,
        jl.cross_validate(X, y, ours.lambdas, family="binomial", penalty=Group(np.zeros(8), [1])).mean,
        rtol=1e-4,
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (lambda: {"penalty": "ridge"}, "set l1_ratio"),
        (lambda: {"penalty": Lr(0)}, "above 0"),
        (lambda: {"penalty": SCAD(2)}, "above 2"),
        (lambda: {"penalty": Relaxed(2)}, "from 0"),
        (lambda: {"penalty": Relaxed([0, 1])}, "Only cross_validate"),
        (lambda: {"penalty": "mcp", "bounds": (0, None)}, "no longer exact"),
        (lambda: {"penalty": "mcp", "solver": "homotopy"}, "piecewise-linear"),
        (lambda: {"penalty": "mcp", "l1_ratio": 0}, "only the ridge term"),
        (lambda: {"penalty": "scad", "t": [1]}, "does not order"),
        (lambda: {"penalty": Group([0, 1])}, "one label"),
        (lambda: {"penalty": Group(GROUPS, [1, 1])}, "4 groups"),
        (lambda: {"penalty": Group(GROUPS), "penalty_factor": np.arange(8)}, "varies within"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jl.lasso_path(*jl.datasets.prostate(), **options())
