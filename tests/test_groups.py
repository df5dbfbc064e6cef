"""Conjugate gradients on groups, against the optimality conditions in plain NumPy."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import jaxlasso as jl
from bench.family_job import half_deviance
from jaxlasso import core
from jaxlasso.core.conjugate import conjugate_gradients
from jaxlasso.penalties import Group, SparseGroup
from tests.designs import correlated
from tests.test_newton import loss_of

pytestmark = pytest.mark.usefixtures("x64")


def proximal_step(z, labels, weight, l1, l2):
    """For a row of `z` for each output."""
    z = np.sign(z) * np.maximum(np.abs(z) - l1, 0)
    norms = np.sqrt(np.bincount(labels, (z**2).sum(axis=0)))[labels]
    return z * np.maximum(1 - weight / np.maximum(norms, 1e-300), 0) / (1 + l2)


@pytest.mark.parametrize("family", ["binomial", "multinomial"])
def test_random_groups_reach_the_optimum(family):
    solve = jax.jit(conjugate_gradients)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, labels = rng.normal(size=(60, 24)) + rng.normal(size=(60, 1)), rng.integers(1 + 2 * seed, size=24)
        y = np.argmax(X[:, : 2 + (family == "multinomial")] + rng.gumbel(size=(60, 1)) * X[:, -1:], axis=1)
        held = np.arange(24) > 0  # the first column is a group of its own, without a penalty
        labels = (labels + 1) * held
        weight = rng.uniform(0.5, 2, 25)[labels] * held
        l1, l2 = seed % 2 * 0.4 * held, (seed % 3 == 0) * 0.2 * held
        fit, lambdas = core.Dense(X, loss_of(family, y)), np.geomspace(0.5, 0.005, 20)
        penalty = core.Groups(labels, weight, l1, l2).numbered()
        path = solve(fit, penalty, lambdas, fit.zeros(), tol=1e-9, max_iter=2000)
        assert path.converged.all() and np.count_nonzero(path.coef[-1]) > np.count_nonzero(path.coef[0])
        for lam, coef in zip(lambdas, np.asarray(path.coef), strict=True):
            coef = np.atleast_2d(coef)
            z = coef + half_deviance(family, X @ coef.T, y)[1].T @ X / len(y)
            assert_allclose(proximal_step(z, labels, lam * weight, lam * l1, lam * l2), coef, atol=1e-8)


@pytest.mark.parametrize(("kind", "is_sparse"), [(Group, False), (SparseGroup, True)])
@pytest.mark.slow
def test_a_wide_group_lasso_needs_no_fallback(kind, is_sparse, rng):
    X, y = correlated(70, 600, rng, rho=0.2, nonzeros=12)
    X, penalty = X * (rng.random(X.shape) < 0.5), kind(rng.permutation(600) // 6)
    path = jl.lasso_path(sparse.csc_array(X) if is_sparse else X, y, n_lambdas=30, penalty=penalty, tol=1e-9)
    assert path.converged.all() and set(path.solver) == {"conjugate"} and path.df[-1] > 70

    Z, share = (X - X.mean(axis=0)) / X.std(axis=0), penalty.l1_share
    for lam, coef in zip(path.lambdas, path.coef * X.std(axis=0), strict=True):
        z = coef + (y - y.mean() - Z @ coef) @ Z / len(y)
        stepped = proximal_step(z[None], penalty.groups, (1 - share) * lam * np.sqrt(6), share * lam, 0)
        assert_allclose(stepped[0], coef, atol=1e-7)
