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


@pytest.mark.parametrize("size, step", [(1e100, 1.0), (1.0, 1e200)], ids=["curvature", "length-too"])
def test_a_step_that_overflows_is_shortened_and_not_lost(size, step):
    fit = core.Gram(size**2 * np.eye(2), size * np.array([3.0, 0.5]), np.array(10.0))
    solution = core.fista(fit, core.ElasticNet(size), step=step)
    assert solution.converged
    assert_allclose(solution.coef * size, [2, 0], atol=1e-5)
