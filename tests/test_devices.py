"""Several devices give the answers of one: with the members spread over them, or with X in shards."""

import re

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.engine import plan
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.path import programs
from jaxlasso.runtime import devices, memory, portable
from tests.designs import correlated
from tests.reference.objective import Objective
from tests.test_accelerator import spy

CPUS = jax.devices("cpu")
STUDIES = {
    "tall": (8, lambda X, y, **on: jl.bootstrap(X, y, n_resamples=37, n_lambdas=8, **on).samples),
    "wide": (600, lambda X, y, **on: jl.cross_validate(X, y, folds=7, n_lambdas=8, **on).fold_errors),
    "wild": (
        8,
        lambda X, y, **on: jl.bootstrap(X, y, None, 37, "wild", pilot=0.1, n_lambdas=8, **on).samples,
    ),
    "binomial": (
        8,
        lambda X, y, **on: jl.cross_validate(X, y > 1, [0.1, 0.05], 5, family="binomial", **on).mean,
    ),
}


@pytest.fixture
def used(monkeypatch):
    """For each solver's program that runs: on how many devices, and whether they all do the same."""
    found, compiled = set(), programs.compiled

    def noting(*key):
        def program(*arguments):
            solution = compiled(*key)(*arguments)
            found.add((len(solution.gap.devices()), solution.gap.sharding.is_fully_replicated))
            return solution

        return program

    monkeypatch.setattr(programs, "compiled", noting)
    return found


@pytest.mark.parametrize("study", STUDIES)
@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.slow
def test_members_spread_over_devices(study, count, rng, used):
    p, call = STUDIES[study]
    X, y = correlated(41, p, rng)
    assert_allclose(call(X, y, devices=CPUS[:count]), call(X, y, devices=CPUS[:1]), atol=1e-9)
    assert used == {(1, True), (count, False)}


@pytest.mark.parametrize("study", ["tall", "wide"])
@pytest.mark.slow
def test_all_accelerators_are_used_by_default(study, rng, used, monkeypatch):
    p, call = STUDIES[study]
    X, y = correlated(41, p, rng)
    expected = call(X, y)
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    with jax.default_device(None):
        assert_allclose(call(X, y), expected, atol=1e-9)
    assert (4, False) in used


@pytest.fixture
def shards(monkeypatch):
    """The shapes of the shards of each table. No program may gather them all on one device."""
    found, of = [], DenseMatrix.of

    def note(X, runtime):
        table = of(X, runtime)
        if runtime.split != "members":
            found.append([shard.data.shape for shard in table.padded.addressable_shards])
        return table

    def check(runtime, program, *arrays, **static):
        text = program.lower(*jax.tree.map(runtime.deal, arrays), **static).compile().as_text()
        for shape in re.findall(r"\[([\d,]+)\]\S* all-gather", text):
            assert np.prod(list(map(int, shape.split(",")))) < 0.9 * np.prod(found[-1], axis=1).sum(), shape

    monkeypatch.setattr(DenseMatrix, "of", note)
    for module in (portable, programs):
        spy(monkeypatch, module, "launch", check)
    return found


@pytest.mark.parametrize(
    ("shape", "shard", "dtype", "family"),
    [
        ((203, 8), (51, 8), float, "gaussian"),
        ((203, 8), (51, 8), float, "binomial"),
        ((41, 1202), (41, 301), np.int8, "gaussian"),
    ],
)
@pytest.mark.slow
def test_a_path_on_a_sharded_design(shape, shard, dtype, family, rng, shards):
    X, y = correlated(*shape, rng)
    X, y = X.astype(dtype), y if family == "gaussian" else y > 1
    options = {"n_lambdas": 8, "family": family, "weights": rng.uniform(size=len(y))}
    path, expected = jl.lasso_path(X, y, devices=CPUS, **options), jl.lasso_path(X, y, **options)
    assert shards == [[shard] * 4] and path.converged.all()
    assert_allclose(path.coef, expected.coef, atol=1e-9)
    assert_allclose(path.intercept, expected.intercept, atol=1e-9)
    if family == "gaussian":
        assert Objective(X, y, weights=options["weights"]).relative_gaps(path).max() < 1e-9


@pytest.mark.slow
def test_a_design_too_large_for_one_device_is_sharded_or_refused(rng, shards, monkeypatch):
    X, y = correlated(41, 1202, rng)
    expected = jl.cross_validate(X, y, folds=3, n_lambdas=8).fold_errors
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    monkeypatch.setattr(plan, "free_bytes", lambda device: X.nbytes)
    assert_allclose(jl.cross_validate(X, y, folds=3, n_lambdas=8, devices=CPUS).fold_errors, expected)
    assert shards == [[(41, 301)] * 4]
    with pytest.raises(MemoryError, match=r"needs 962.5 KiB.* 2 × 385.0 KiB are free. Use more devices"):
        jl.lasso_path(X, y, devices=CPUS[:2])


@pytest.mark.parametrize("method", ["pairs", "residual"])
@pytest.mark.slow
def test_a_tall_design_too_large_for_the_device_streams(method, rng, monkeypatch):
    X, y = correlated(203, 8, rng)
    options = {"n_resamples": 3, "n_lambdas": 8, "method": method, "devices": CPUS[:1]}
    expected = jl.bootstrap(X, y, **options).samples
    monkeypatch.setattr(devices, "HOST_PLATFORM", None)
    monkeypatch.setattr(plan, "free_bytes", lambda device: X.nbytes)
    monkeypatch.setattr("jaxlasso.engine.plan.LARGEST_SLAB", X.size // 2)
    sent = []
    spy(
        monkeypatch,
        portable,
        "launch",
        lambda _, __, *arrays, **___: sent.extend(map(np.shape, jax.tree.leaves(arrays))),
    )
    assert_allclose(jl.bootstrap(X, y, **options).samples, expected, atol=1e-9)
    assert sent and X.shape not in sent


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: jl.lasso_path(X, y, n_lambdas=10**13), "needs at least 1,164.2 TiB.*fewer penalties"),
        (lambda X, y: jl.bootstrap(X, y, n_resamples=10**12), "needs at least 2,910.4 TiB.*fewer resamples"),
    ],
)
def test_a_job_that_cannot_fit_is_refused_at_the_start(call, message, compilations):
    with pytest.raises(MemoryError, match=message):
        call(*jl.datasets.prostate())
    assert not compilations


def test_a_factorisation_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 10_000)
    with pytest.raises(MemoryError, match=r"97 × 8 X needs at least 12.1 KiB, but.* 9.8 KiB. Use lasso"):
        jl.ols(*jl.datasets.prostate())


@pytest.mark.parametrize(
    ("devices", "error"), [(2, TypeError), ("gpu", TypeError), ([], TypeError), (CPUS[:1] * 2, ValueError)]
)
def test_bad_devices(devices, error):
    with pytest.raises(error, match="devices is"):
        jl.lasso_path(*jl.datasets.prostate(), devices=devices)


def test_the_callers_own_mesh_is_left_alone(rng):
    (X, y), call = correlated(41, 8, rng), STUDIES["tall"][1]
    expected, mesh = call(X, y), jax.make_mesh((4,), ("theirs",))
    with jax.set_mesh(mesh):
        assert_allclose(call(X, y, devices=CPUS[:2]), expected, atol=1e-9)
        assert jax.sharding.get_mesh() == mesh
