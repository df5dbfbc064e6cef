import gc
import os
import sys
from pathlib import Path

import jax
import matplotlib
import numpy as np
import pytest

from jaxlasso.runtime import executables, store

matplotlib.use("agg")

# Compilation is most of the tests' time, so LLVM does not optimise here. The notebooks run without this.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")
jax.config.update("jax_num_cpu_devices", 4)  # for the tests that name several; the others keep to the first


def pytest_configure(config):
    """The workers share their compiled programs, and later runs reuse them. `--cache-clear` forgets them."""
    os.environ[store.VARIABLE] = store.OFF
    if cache := getattr(config, "cache", None):
        (folder := cache.mkdir("store")).chmod(0o700)
        os.environ[store.VARIABLE] = str(folder)
        jax.config.update("jax_compilation_cache_dir", str(cache.mkdir("programs")))  # for `core`'s own
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def pytest_collection_finish():
    """Tracing makes many objects, and each collection would go through all of the imported modules."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def on_the_default_device():
    """Left alone, the engine gives small jobs to the CPU, and a GPU would go untested."""
    with jax.default_device(jax.devices()[0]):
        yield


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def accelerator(monkeypatch):
    """Sends a CPU down the code path of a GPU."""
    monkeypatch.setattr("jaxlasso.runtime.devices.HOST_PLATFORM", None)


@pytest.fixture(params=["host", "accelerator"])
def either_path(request):
    if request.param == "accelerator":
        request.getfixturevalue("accelerator")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["auto", "homotopy", "fista", "ista"])
def solver(request):
    return request.param


@pytest.fixture
def compilations(monkeypatch):
    """A list that grows by one whenever XLA compiles, or a stored program is loaded instead."""
    events, load = [], executables.deserialize_and_load
    monkeypatch.setattr(
        executables, "deserialize_and_load", lambda *entry: events.append("load") or load(*entry)
    )

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            events.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield events
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def real_data():
    """Loads NAME.npz from the folder that JAXLASSO_DATA names."""
    if not (folder := os.environ.get("JAXLASSO_DATA")):
        pytest.skip("set JAXLASSO_DATA to the folder of real data sets")

    def load(name):
        with np.load(Path(folder, f"{name}.npz")) as archive:
            return archive["X"], archive["y"]

    return load
