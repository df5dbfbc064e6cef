"""The library is a good guest in a JAX program."""

import gc
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.engine.path import programs
from tests.designs import X, correlated, y


@pytest.mark.parametrize("solver", ["auto", "fista"])
def test_no_recompiling_and_no_growth(solver, compilations):
    def fit(seed):
        rng = np.random.default_rng(seed)
        options = {"weights": rng.uniform(size=25), "solver": solver, "tol": 10 ** -rng.uniform(6, 7)}
        data = correlated(25, 7, rng)
        jl.lasso(*data, rng.uniform(), **options)
        jl.bootstrap(*data, n_lambdas=5, n_resamples=9 + seed % 5, seed=seed, **options)

    def live():
        gc.collect()
        return len(compilations), len(jax.live_arrays())

    fit(0)
    jax.jit(lambda: 1)()  # shows that compilations are heard, also if other tests have made these
    before = live()
    for seed in range(1, 50):
        fit(seed)
    assert before[0] > 0 and live() == before


@pytest.mark.parametrize(
    ("p", "options"), [(8, {}), (600, {}), (600, {"solver": "fista"}), (600, {"family": "binomial"})]
)
def test_a_few_more_rows_and_resamples_reuse_the_solvers(p, options, rng, monkeypatch):
    shapes, compiled = [], programs.compiled

    def noting(*key):
        return lambda *batch: shapes[-1].add(str(jax.tree.map(np.shape, batch))) or compiled(*key)(*batch)

    monkeypatch.setattr(programs, "compiled", noting)
    X, y = correlated(43, p, rng)
    for n, size in ((40, 3), (43, 4)):
        shapes.append(set())
        jl.bootstrap(X[:n], 1.0 * (y[:n] > 1), np.geomspace(0.2, 0.1, 8), size, **options)
    assert shapes[0] and shapes[1] == shapes[0]


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("options", [{"family": "binomial"}, {"penalty": "mcp"}], ids=str)
def test_a_cpu_takes_the_members_of_newtons_method_in_turn(options, devices, monkeypatch):
    widths, compiled = set(), programs.compiled

    def noting(*key):
        return lambda batch, *limits: widths.add(len(batch[2].lambdas)) or compiled(*key)(batch, *limits)

    monkeypatch.setattr(programs, "compiled", noting)
    jl.bootstrap(X, 1.0 * (y > np.median(y)), [0.1], 70, devices=jax.devices("cpu")[:devices], **options)
    assert widths == {devices}


def test_folds_on_a_cpu_reuse_the_program_of_the_path(rng, compilations):
    data, on = correlated(60, 11, rng), jax.devices("cpu")[:1]
    jl.lasso_path(*data, devices=on)
    before = len(compilations)
    jl.cross_validate(*data, devices=on)
    assert len(compilations) == before


FRESH_PROCESS = """
import sys, jax, jax.numpy as jnp, numpy as np
def state():
    return jax.config.jax_enable_x64, jax.config.jax_default_matmul_precision, jnp.ones(1).dtype
before = state()
import jaxlasso as jl
from tests.designs import X, y
X = X + [1.7e9, 0, 0]
fit = jl.bootstrap(X, y, lam=0.1, standardize=False, n_resamples=300).estimate
assert np.allclose(fit.coef, [0.677922, 1.106494, 0]) and np.allclose(fit.predict(X)[0], 2.861039)
assert state() == before and "matplotlib" not in sys.modules
print(before[2])
"""


@pytest.mark.parametrize(("mode", "dtype"), [("0", "float32"), ("1", "float64")])
def test_global_settings_are_left_alone(mode, dtype, request):
    env = os.environ | {"JAX_ENABLE_X64": mode, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    command = [sys.executable, "-c", FRESH_PROCESS]
    assert subprocess.check_output(command, env=env, cwd=request.config.rootpath, text=True).strip() == dtype


def test_the_callers_strict_settings_and_jax_arrays_do_no_harm():
    expected = jl.lasso(X, y, 0.1).coef
    arrays = jnp.asarray(X), jnp.asarray(y), jnp.asarray(0.1)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"), jax.default_device("cpu"):
        fit = jl.lasso(*arrays)
    assert type(fit.coef) is np.ndarray and fit.coef.dtype == np.float64
    assert_allclose(fit.coef, expected, atol=1e-7)
