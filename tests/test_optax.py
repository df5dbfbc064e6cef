"""The optax transformations, against the kernels and in chains with optax's own."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from jaxlasso import core
from jaxlasso.optax import Constraint, fista, prox, proximal_gradient
from tests.designs import correlated
from tests.reference import quadratic_program
from tests.reference.objective import Objective

pytestmark = pytest.mark.usefixtures("x64")

X, y = correlated(40, 12, np.random.default_rng(0))
LAM, RATE = 0.3, 40 / np.linalg.norm(np.c_[X, np.ones(40)], 2) ** 2
L1, ZERO = core.ElasticNet(LAM), {"w": np.zeros(12), "b": np.zeros(())}
ON_W = {"w": L1, "b": None}


def loss(params):
    return optax.l2_loss(X @ params["w"] + params.get("b", 0), y).mean()


def train(optimiser, params, n_steps, loss=loss):
    def step(carry, _):
        updates, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1], carry[0])
        return (optax.apply_updates(carry[0], updates), state), None

    return jax.lax.scan(step, (params, optimiser.init(params)), length=n_steps)[0]


@pytest.fixture(scope="module")
def best():
    coef = quadratic_program.solve(Objective(X, y, standardize=False), LAM)
    return np.where(np.abs(coef) > 1e-7, coef, 0)


@pytest.mark.parametrize(
    "optimiser",
    [
        proximal_gradient(RATE, ON_W),
        fista(RATE, ON_W),
        fista(optax.linear_schedule(RATE / 100, RATE, 50), ON_W),
        optax.chain(optax.clip_by_global_norm(2.0), fista(RATE, ON_W)),
        optax.chain(optax.sgd(RATE), optax.masked(prox(RATE, L1), {"w": True, "b": False})),
        optax.partition({"w": fista(RATE, L1), "b": optax.sgd(RATE)}, {"w": "w", "b": "b"}),
        optax.inject_hyperparams(lambda lam: fista(RATE, {"w": core.ElasticNet(lam), "b": None}))(LAM),
    ],
    ids=["ista", "fista", "schedule", "clipped", "masked", "partition", "injected"],
)
def test_reaches_the_lasso_with_exact_zeros(optimiser, best):
    params, _ = train(optimiser, ZERO, 3000)
    assert_allclose(params["w"], best, atol=1e-7)
    assert_allclose(params["b"], np.mean(y - X @ best), atol=1e-7)
    assert_array_equal(params["w"] == 0, best == 0)
    assert 0 < np.count_nonzero(best) < 12


def test_fista_takes_the_kernels_steps():
    _, state = train(fista(RATE, L1, restart=False), {"w": np.zeros(12)}, 20)
    kernel = core.fista_history(core.Gram.of(X, y), L1, n_steps=20, step=RATE, restart=False)
    assert_allclose(optax.tree.get(state, "iterate")["w"], kernel.coef, atol=1e-12)


def test_restart_saves_steps(best):
    plain, restarted = (train(fista(RATE, ON_W, restart=r), ZERO, 150)[0]["w"] - best for r in (False, True))
    assert np.abs(restarted).max() < np.abs(plain).max() / 10


def test_a_schedule_sets_each_threshold():
    params, _ = train(prox(lambda k: k + 1.0, core.ElasticNet(1.0)), np.array([7.0, -5]), 3, lambda b: 0.0)
    assert_array_equal(params, [7 - (1 + 2 + 3), 0])


def test_adam_then_prox_gives_exact_zeros():
    optimiser = optax.chain(optax.adam(0.02), prox(0.02, ON_W))
    start = {"w": np.linspace(-0.05, 0.05, 12), "b": np.zeros(())}
    plain, shrunk = (train(each, start, 1)[0] for each in (optax.adam(0.02), optimiser))
    expected = np.sign(plain["w"]) * np.maximum(np.abs(plain["w"]) - 0.02 * LAM, 0)
    assert_allclose(shrunk["w"], expected)  # no absolute tolerance, so zeros are exact
    assert_allclose(shrunk["b"], plain["b"])
    assert 0 < np.count_nonzero(expected) < 12


def test_a_projection_solves_the_bound_form(best):
    ball = Constraint(lambda w: optax.projections.projection_l1_ball(w, np.abs(best).sum()))
    assert_allclose(train(fista(RATE, {"w": ball, "b": None}), ZERO, 500)[0]["w"], best, atol=1e-7)


@pytest.mark.parametrize("method", [proximal_gradient, fista])
def test_a_prefix_covers_its_branch_and_dtypes_stay(method):
    params = {"a": [jnp.ones((2, 3), "f4"), (jnp.ones(2, "bfloat16"),)], "b": [jnp.ones(1)], "c": None}
    optimiser = method(0.5, {"a": core.ElasticNet(np.float64(3)), "b": None, "c": None})
    after, _ = train(optimiser, params, 2, lambda _: 0.0)
    assert [float(leaf.max()) for leaf in jax.tree.leaves(after)] == [0, 0, 1]
    assert jax.tree.map(jnp.result_type, after) == jax.tree.map(jnp.result_type, params)


def test_mistakes_are_named():
    optimiser = fista(RATE, LAM)
    with pytest.raises(ValueError, match="needs the parameters"):
        optimiser.update(ZERO, optimiser.init(ZERO))
    with pytest.raises(TypeError, match="needs a prox method"):
        optimiser.update(ZERO, optimiser.init(ZERO), ZERO)


def test_importing_the_package_leaves_optax_alone():
    code = "import sys, jaxlasso; print('optax' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
