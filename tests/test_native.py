"""Loops that XLA compiles whole: their answers, with the mark and without, and that the mark still works."""

import re

import jax
import numpy as np
import pytest
from jax._src.config import enable_compilation_cache
from numpy.testing import assert_allclose

import jaxlasso as jl
from jaxlasso.core import native
from jaxlasso.engine import plan
from jaxlasso.engine.path import programs
from tests.data import family_data
from tests.test_accelerator import spy

pytestmark = pytest.mark.usefixtures("x64")


@pytest.mark.parametrize("marked", [True, False])
def test_a_solve_among_some_rows_is_that_of_their_block(marked, rng, monkeypatch):
    if not marked:
        monkeypatch.setattr(native, "set_xla_metadata", lambda result, **_: result)
    solve = jax.jit(lambda *arrays: native.solve_among(*arrays))
    for share in 0, 0.1, 0.5, 0.9, 1:
        root, (ridge, side) = rng.normal(size=(13, 20)), rng.random((2, 13))
        matrix, free, expected = root @ root.T, rng.random(13) < share, np.zeros(13)
        expected[free] = np.linalg.solve((matrix + np.diag(ridge))[free][:, free], side[free])
        assert_allclose(solve(matrix, ridge, free, side), expected, atol=1e-13)
    assert not np.isfinite(solve(matrix, ridge - 100, free, side)).all()


def test_xla_compiles_newtons_steps_whole_and_copies_no_factor(monkeypatch, tmp_path):
    """If this fails after an upgrade of JAX, the answers are still right, but several times slower."""
    calls, compiled = [], programs.compiled
    with jax.default_device("cpu"), enable_compilation_cache(False):  # a cached program is not dumped
        spy(monkeypatch, programs, "start", lambda *arguments: calls.append(arguments[-1]))
        jl.lasso_path(*family_data("binomial"), family="binomial")
        lowered = compiled(plan.NEWTON.native_kernel, None, True).lower(calls[0], 1e-6, 100)
        text = lowered.compile(plan.NATIVE_OPTIONS | {"xla_dump_to": str(tmp_path)}).as_text()
    functions = " ".join(file.name for file in tmp_path.glob("*.o"))
    assert "jit_proposal" in functions and "jit_verdict" in functions

    size = calls[0][2].start.shape[-1]
    factor = rf"f64\[{size + native.ROWS_AT_ONCE},{size}\]\S* "
    assert re.search(factor + r"fusion\(", text) and not re.search(factor + r"copy\(", text)
