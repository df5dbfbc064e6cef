"""The histories of ISTA and FISTA, and steps that start far too long."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxlasso import core
from tests.designs import correlated
from tests.reference.objective import Objective

pytestmark = pytest.mark.usefixtures("x64")

STEPS, LAM = 35, 0.3


@pytest.mark.parametrize(
    "method, history_of",
    [(core.ista, core.ista_history), (core.fista, core.fista_history)],
    ids=["ista", "fista"],
)
def test_entry_k_is_the_solver_stopped_after_k_steps(method, history_of, rng):
    X, y = correlated(40, 12, rng)
    problem = core.Gram.of(X, y), core.ElasticNet(LAM), rng.standard_normal(12)
    history = history_of(*problem, n_steps=STEPS)
    stopped = jax.vmap(lambda k: method(*problem, tol=0, max_iter=k))(np.arange(STEPS + 1))
    coef, objective = np.asarray(stopped.coef), Objective(X, y, standardize=False, fit_intercept=False)
    assert_allclose(history.objective, [objective.value(b, 0, LAM) for b in coef], rtol=1e-12)
    assert_allclose(history.gap[1:], stopped.gap[1:], atol=1e-11)
    assert_array_equal(history.support_size, np.count_nonzero(coef, axis=1))
    assert_allclose(history.coef, coef[-1], atol=1e-12)
    assert history.support_size[-1] < history.support_size[0]


def test_fista_without_restart_takes_the_steps_of_beck_and_teboulle(rng):
    X, y = correlated(40, 12, rng)
    step, t, coef, point = 40 / np.linalg.norm(X, 2) ** 2, 1, np.zeros(12), np.zeros(12)
    for k in range(1, STEPS):
        z, last, last_t = point + step * X.T @ (y - X @ point) / 40, coef, t
        coef, t = np.sign(z) * np.maximum(np.abs(z) - step * LAM, 0), (1 + np.sqrt(1 + 4 * t**2)) / 2
        point = coef + (last_t - 1) / t * (coef - last)
        found = core.fista(core.Gram.of(X, y), core.ElasticNet(LAM), step=step, max_iter=k, restart=False)
        assert_allclose(found.coef, coef, atol=1e-13)


@pytest.mark.parametrize("size, step", [(1e100, 1.0), (1.0, 1e200)], ids=["curvature", "length-too"])
def test_a_step_that_overflows_is_shortened_and_not_lost(size, step):
    fit = core.Gram(size**2 * np.eye(2), size * np.array([3.0, 0.5]), np.array(10.0))
    solution = core.fista(fit, core.ElasticNet(size), step=step)
    assert solution.converged
    assert_allclose(solution.coef * size, [2, 0], atol=1e-5)
