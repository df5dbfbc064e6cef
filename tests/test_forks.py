"""A forked worker gives the parent's answer, or says to use spawn. It never hangs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.forked import NEED_JAX, NEED_NUMPY

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, workers are not forked")

REMEDY = 'multiprocessing.get_context("spawn")'
IMPORT_IN_THE_CHILD = """
import os, signal, jax
jax.devices()
if os.fork():
    os.wait()
else:
    signal.alarm(60)
    import jaxlasso as jl
    try:
        jl.lasso([[0.0], [2.0]], [1.0, 5.0], 0.5)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
"""


def python(*arguments):
    root, env = Path(__file__).parents[1], os.environ | {"JAX_PLATFORMS": "cpu"}
    return subprocess.check_output([sys.executable, *arguments], cwd=root, env=env, text=True, timeout=300)


def test_workers_forked_before_and_after_a_fit():
    seen = json.loads(python("-m", "tests.forked"))
    assert seen["early"] == seen["late"] == seen["parent"]["pickle"]
    for workers in seen["Pool"], seen["ProcessPoolExecutor"]:
        assert [name for name in NEED_JAX if REMEDY not in workers[name]] == []
        assert {name: workers[name] for name in NEED_NUMPY} == seen["parent"]


def test_a_worker_that_imports_the_package_only_after_the_fork():
    assert REMEDY in python("-c", IMPORT_IN_THE_CHILD)
