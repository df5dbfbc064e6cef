"""Large vmapped batches on a CPU, whose threads a batched LAPACK call could leave waiting for each other."""

import math
import re
import subprocess
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxlasso import core
from jaxlasso.core import gibbs, linalg

ON_ONE_DEVICE = """
import jax, numpy as np
from jaxlasso import core
rng = np.random.default_rng(0)
X, y = rng.normal(size=(1000, 32, 64)).astype("f4"), rng.normal(size=(1000, 32)).astype("f4")
coef = np.asarray(jax.jit(jax.vmap(core.lasso, (0, 0, None)))(X, y, 0.1))
pull = np.vecdot(X, (y - np.vecdot(X, coef[:, None]))[:, :, None], axis=1) / 32
print(len(jax.devices("cpu")), np.abs(pull).max(), np.abs(pull - 0.1 * np.sign(coef))[coef != 0].max())
"""


@pytest.mark.slow
def test_a_thousand_lassos_finish(request):
    """In a process of its own, since the tests' four devices bring enough threads to hide a deadlock."""
    command = [sys.executable, "-c", ON_ONE_DEVICE]
    printed = subprocess.check_output(command, cwd=request.config.rootpath, text=True, timeout=120)
    assert_allclose(np.array(printed.split(), float), [1, 0.1, 0], atol=1e-5)


def jacobians(X, y):
    return jax.jacrev(core.lasso, 1)(X, y, 0.1)


def by_newton(X, y):
    return core.newton(core.Gram.of(X, y), core.ElasticNet(), y[:1])


def a_gibbs_sweep(X, y):
    law = gibbs.marginal(gibbs.Regression(X, y, 1.0, 1.0), X @ X.T, 1.0)
    return gibbs.draw_coef(X, y, X[0], law.root, X.ravel()[: sum(X.shape)])


@pytest.mark.parametrize("function", [jacobians, by_newton, a_gibbs_sweep])
def test_lapack_gets_no_large_batch_on_any_number_of_cores(function):
    over_responses = jax.vmap(jax.vmap(function), (None, 0))
    shapes = jax.ShapeDtypeStruct((300, 50, 20), "f4"), jax.ShapeDtypeStruct((200, 300, 50), "f4")
    program = jax.jit(over_responses).trace(*shapes).lower(lowering_platforms=("cpu",)).as_text()
    matrices = re.findall(r"custom_call @lapack.*: \(tensor<([\dx]+)xf32>", program)
    assert matrices and all(math.prod(map(int, shape.split("x")[:-2])) == 1 for shape in matrices)


@pytest.mark.parametrize("inner, outer", [((0, None), (None, 0)), ((None, 0), (0, None)), ((0, 0), (0, 0))])
def test_nested_batches_solve_their_own_systems(inner, outer, rng, x64):
    upper, side = np.triu(rng.random((5, 5, 60, 60))) + 9 * np.eye(60), rng.random((5, 5, 60))
    both = upper, side
    if inner != outer:
        upper, side = upper[0], side[0]
        both = (upper[None], side[:, None]) if inner[0] == 0 else (upper[:, None], side[None])
    found = jax.jit(jax.vmap(jax.vmap(linalg.solve_upper, inner), outer))(upper, side)
    assert_allclose(found, np.linalg.solve(both[0], both[1][..., None])[..., 0], atol=1e-13)
