"""The code path of a GPU, forced on a CPU. The tests against references take it too."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.core import proximal
from jaxlasso.engine import Batch, chunks, footprint, plan
from jaxlasso.engine.path import programs, working_set
from jaxlasso.inputs.model import check_model
from jaxlasso.runtime import devices, portable
from tests.designs import correlated, products_on, random_options
from tests.reference.objective import Objective


@pytest.mark.parametrize("shape", [(60, 8), (40, 600)])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_the_accelerators_code_path_gives_the_hosts_answers(shape, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    X, y = correlated(*shape, rng)
    X[:, 5] = -X[:, 0]
    options = random_options(*shape, rng) if seed else {}
    options |= {"penalty_factor": np.arange(shape[1]) != 2, "l1_ratio": 1, "n_lambdas": 8, "n_resamples": 3}
    with jax.default_device("cpu"):
        host = jl.bootstrap(X, y, **options)
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    device = jl.bootstrap(X, y, **options)
    assert_allclose(device.lambdas, host.lambdas, rtol=1e-10)
    assert_allclose(device.coef, host.coef, atol=1e-8)
    assert_allclose(device.samples, host.samples, atol=1e-8)


@pytest.mark.parametrize(
    ("p", "call"),
    [
        (8, lambda X, y: jl.bootstrap(X, y, n_resamples=3, n_lambdas=8, method="wild", retune=True).samples),
        (8, lambda X, y: jl.simulate(1, "lasso", "pairs", 3, lam=0.5, n_resamples=3).se["lasso"]["pairs"]),
        (8, lambda X, y: jl.debiased_lasso(X, y, node_lam=0.1).se),
        (200, lambda X, y: jl.cross_validate(X, y > 1, [0.2, 0.1], 3, family="binomial", tol=1e-10).mean),
        (
            200,
            lambda X, y: jl.lasso(X, y, 0.8, penalty=jl.penalties.Group(np.arange(200) // 3), tol=1e-10).coef,
        ),
    ],
)
@pytest.mark.slow
def test_other_batches_on_an_accelerator(p, call, rng, monkeypatch):
    X, y = correlated(40, p, rng)
    with jax.default_device("cpu"):
        host = call(X, y)
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    assert_allclose(call(X, y), host, atol=1e-7)


def spy(monkeypatch, owner, name, note):
    original = getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *args, **kwargs: note(*args, **kwargs) or original(*args, **kwargs)
    )


@pytest.mark.parametrize("solver", ["auto", "fista"])
@pytest.mark.slow
def test_x_is_sent_once_and_the_host_reads_three_numbers_a_round(solver, accelerator, rng, monkeypatch):
    """An array on two CPU devices cannot be viewed in place, so every read of one passes `_value`."""
    X, y = correlated(40, 600, rng)
    events, array = [], type(jnp.zeros(1))
    read = array._value.fget
    monkeypatch.setattr(array, "_value", property(lambda self: events.append(self.shape) or read(self)))
    spy(
        monkeypatch,
        jax,
        "device_put",
        lambda field, *_: events.append("X") if field.shape == X.shape else None,
    )
    spy(monkeypatch, working_set, "run", lambda *_: events.append("round"))
    spy(monkeypatch, jax, "device_get", lambda *_: events.append("end"))

    boot = jl.bootstrap(X, y, n_resamples=2, solver=solver, devices=jax.devices("cpu")[:2])
    assert boot.converged.all() and events.count("X") == 1
    assert events.index("round") <= 6  # X, and its columns' means, variances and products with y
    for _ in ("the data themselves", "the resamples"):
        first = events.index("round")
        end = events.index("end", first)
        rounds = events[first:end].count("round")
        assert events[first:end] == ["round", (3,)] * rounds and 3 <= rounds <= 12
        events = events[end + 1 :]


def test_only_fistas_steps_are_in_float32_and_none_is_rounded_further(accelerator, rng, monkeypatch):
    products = {}

    def note(placement, program, *arrays, **static):
        for line in products_on("cuda", jax.jit(partial(program.function, **static)), *arrays):
            dtype = line.rpartition("x")[2]
            assert dtype == "f64>" or "precision = [HIGHEST, HIGHEST]" in line
            products.setdefault(dtype, set()).add(program)

    for module in (portable, programs):
        spy(monkeypatch, module, "launch", note)
    jl.lasso_path(*correlated(150, 900, rng), n_lambdas=8, solver="fista")
    assert products.keys() == {"f32>", "f64>"} and len(products["f64>"]) > 4
    assert products["f32>"] == {programs.compiled(plan.FISTA.kernel, None, False)}


def test_poor_products_in_the_steps_cannot_spoil_the_certificate(rng, x64, monkeypatch):
    def rounded(fit):
        return lambda change: fit.image(change.astype(jnp.bfloat16).astype(float))

    monkeypatch.setattr(proximal, "cheap_image", rounded)
    X, y = correlated(31, 9, rng)
    plain = {"standardize": False, "fit_intercept": False}
    found = jl.core.fista(jl.core.Gram.of(X, y), jl.core.ElasticNet(0.1), tol=1e-10)
    fit = jl.lasso(X, y, 0.1, **plain)
    excess = np.diff([Objective(X, y, **plain).value(coef, 0, 0.1) for coef in (fit.coef, found.coef)])
    assert found.converged and excess <= found.gap + 1e-14 and found.gap < 1e-9


def test_chunks_follow_the_devices_free_memory(accelerator, rng, monkeypatch):
    model, plans = check_model(*correlated(1000, 100, rng), {}), []
    for free in (2**20, 2**28, 2**30):
        monkeypatch.setattr(chunks, "free_bytes", lambda device, free=free: free)
        plans.append(plan := chunks.plan_chunks(model, 100, 10_000))
        assert plan.width * plan.in_flight * chunks.member_bytes(model, 100) <= free
        assert plan.in_flight * chunks.device_bytes(model, 100, plan.width) <= free
        assert 10_000 % plan.width == 0  # a shorter last chunk would need programs of its own
    assert plans[0].width == 1 and plans[2].width > 2 * plans[1].width > 16


@pytest.mark.parametrize("p", [5, 500])
@pytest.mark.parametrize(
    ("outputs", "options"),
    [(1, {}), (3, {}), (3, {"grouped": True}), (1, {"family": "binomial"}), (1, {"family": "multinomial"})],
)
def test_chunks_are_planned_for_the_design_that_they_get(p, outputs, options, rng):
    model = check_model(rng.normal(size=(30, p)), rng.integers(2, size=(30, outputs)), options)
    assert footprint.expected_shape(model, 1) == Batch(model).whole.design.shape
