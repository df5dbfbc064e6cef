"""Default paths finish on awkward designs, and meet the optimality conditions as plain NumPy states them."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlasso as jl
from bench.family_job import half_deviance
from jaxlasso.penalties import MCP, Lr, SparseGroup

HARD_GROUPS = SparseGroup(np.arange(500) // 4)


def slopes(penalty, b, lam):
    """At coefficients `b` (p, outputs): the slope of the penalty's smooth part, and each one's threshold."""
    if isinstance(penalty, MCP):
        return 0, np.maximum(lam - np.abs(b) / penalty.gamma, 0)
    if isinstance(penalty, Lr):
        return 0, lam * penalty.r * np.maximum(np.abs(b), 1e-200) ** (penalty.r - 1)
    if penalty is None:
        return 0, lam
    same = np.equal.outer(penalty.groups, penalty.groups)
    norm = np.sqrt(same @ (b**2).sum(axis=1, keepdims=True))
    return lam * np.sqrt(same.sum(axis=1))[:, None] / 2 * b / np.where(norm > 0, norm, 1), lam / 2


def assert_stationary(path, X, y, family, penalty=None, fit_intercept=True):
    """A constant column is unpenalised, and no part of its group's norm."""
    assert path.converged.all()
    varies = np.ptp(X, axis=0)[:, None] > 0
    scale = np.where(varies, X.std(axis=0)[:, None], 1)
    for lam, coef, intercept in zip(path.lambdas, path.coef, path.intercept, strict=True):
        coef = coef.reshape(len(scale), -1)
        residual = half_deviance(family, X @ coef + intercept, y)[1]
        b, pull = coef * scale * varies, X.T @ residual / len(X) / scale
        smooth, threshold = slopes(penalty, b, lam)
        pull, threshold = pull - smooth, threshold * varies
        off = np.where(b == 0, np.maximum(np.abs(pull) - threshold, 0), pull - threshold * np.sign(b))
        if isinstance(penalty, SparseGroup):  # a group of zeros may exceed its thresholds by its weight
            same = np.equal.outer(penalty.groups, penalty.groups)
            beyond = np.sqrt(same @ (off * varies) ** 2) - lam * np.sqrt(same.sum(axis=1))[:, None] / 2
            off = np.where((same @ np.abs(b) == 0) & varies, np.maximum(beyond, 0), off)
        assert_allclose(off, 0, atol=1e-5 * path.lambdas[0])
        assert not fit_intercept or np.abs(residual.mean(axis=0)).max() < 1e-5 * np.abs(y).max()


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.slow
def test_wide_dummies_with_large_counts_and_constant_columns(form):
    with np.load(Path(__file__).with_name("data") / "hard_counts.npz") as data:
        X, y = data["X"].astype(float), data["y"]
    options = {"family": "poisson", "penalty": HARD_GROUPS, "fit_intercept": False}
    assert_stationary(jl.lasso_path(form(X), y, **options), X, y, **options)


def awkward_design(rng, n=120, p=8):
    """Dummies, correlated or heavy-tailed columns in mixed units, among them constants and copies."""
    X = [
        1.0 * (rng.random((n, p)) < rng.uniform(0.1, 0.6, p)),
        rng.normal(size=(n, 1)) + 0.1 * rng.normal(size=(n, p)),
        rng.standard_t(3, (n, p)) * 10 ** rng.uniform(-2, 2, p),
    ][rng.integers(3)]
    signal = X[:, :3] / X[:, :3].std(axis=0) @ rng.normal(size=3)
    X[:, 3 + rng.choice(p - 3, rng.integers(3))] = 1
    X[:, 3 + rng.choice(p - 3, 2)] = X[:, :2]
    return X, np.clip((signal - signal.mean()) / signal.std(), -2, 2)


def awkward_response(family, signal, rng):
    """Counts up to millions, rare classes, or many tied times."""
    noisy = signal + rng.logistic(size=len(signal))
    return {
        "gaussian": 50 + noisy * 10 ** rng.uniform(-2, 3),
        "poisson": 1.0 * rng.poisson(np.exp(signal + rng.choice([1, 6, 12]))),
        "binomial": 1.0 * (noisy > np.quantile(noisy, rng.choice([0.5, 0.96]))),
        "multinomial": np.digitize(noisy, np.quantile(noisy, [0.5, 0.96])),
        "cox": np.c_[np.ceil(3 * np.exp(-noisy / 2)), rng.random(len(signal)) < 0.5],
    }[family]


GROUPS = SparseGroup(np.arange(8) % 3)


@pytest.mark.parametrize(
    "family, penalty",
    [
        *((family, None) for family in ("gaussian", "binomial", "poisson", "multinomial", "cox")),
        *((family, GROUPS) for family in ("gaussian", "binomial")),
        ("gaussian", MCP(8)),
        ("poisson", MCP(8)),
        ("poisson", Lr(0.5)),
    ],
    ids=str,
)
@pytest.mark.slow
def test_awkward_designs(family, penalty):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, signal = awkward_design(rng)
        y, options = awkward_response(family, signal, rng), {"family": family, "penalty": penalty}
        if family != "cox":
            options["fit_intercept"] = bool(seed % 2)
        assert_stationary(jl.lasso_path(X, y, n_lambdas=16, **options), X, y, **options)


def test_a_ridge_path_on_wide_data_with_huge_counts(rng):
    X, y = rng.normal(size=(6, 14)), 1.0 * rng.poisson(np.geomspace(1e6, 1e7, 6))
    path = jl.lasso_path(X, y, np.geomspace(1e4, 0.1, 16), family="poisson", l1_ratio=0, standardize=False)
    pull = (y - np.exp(path.coef @ X.T + path.intercept[:, None])) @ X / 6
    assert path.converged.all()
    assert_allclose(pull / path.lambdas[:, None], path.coef, atol=1e-6)


def test_a_drift_that_the_penalty_will_end_is_not_taken_for_separation():
    X, rows = np.zeros((120, 8)), np.arange(120)
    X[:, 0], X[:, 1] = 1, rows > 2
    y = 1e9 * X[:, 1]
    options = {"family": "poisson", "penalty": MCP(8), "fit_intercept": False, "standardize": False}
    path = jl.lasso_path(X, y, n_lambdas=16, **options)
    assert path.converged.all()
    assert_allclose(np.exp(path.coef[1:].sum(axis=1)), 1e9 - path.lambdas[1:] * 120 / 117, rtol=1e-5)
