"""Calls from several Python threads leave the process as they found it."""

import os
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_limits

import jaxlasso as jl
from jaxlasso.resampling.schemes import Scheme
from jaxlasso.runtime.forks import OWN_THREADS
from jaxlasso.runtime.threads import blas, in_threads, one_blas_thread

X, y = jl.datasets.prostate()
USUAL = 2


def blas_threads():
    return {library["num_threads"] for library in blas().info()}


def set_blas_threads(count):
    """A context that ends gives up threadpoolctl's claim for this thread, which a plain call would keep."""
    blas().limit(limits=count)
    with blas().limit():
        pass


@pytest.fixture(autouse=True)
def several_blas_threads():
    if not (before := blas_threads()):
        pytest.skip("threadpoolctl controls no BLAS here")
    set_blas_threads(USUAL)
    yield
    set_blas_threads(max(before))


@pytest.mark.parametrize("leaves_first", [0, 1])
def test_the_limit_is_lifted_whichever_thread_leaves_last(leaves_first):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads, limits = (first, second), (one_blas_thread(), one_blas_thread())
        for thread, limit in zip(threads, limits, strict=True):
            thread.submit(limit.__enter__).result()
        assert first.submit(blas_threads).result() == {1}
        for k in leaves_first, 1 - leaves_first:
            threads[k].submit(limits[k].__exit__, None, None, None).result()
        assert [thread.submit(blas_threads).result() for thread in threads] == [{USUAL}, {USUAL}]
    assert blas_threads() == {USUAL}


def test_another_thread_can_set_its_own_limit_afterwards():
    def limited():
        with threadpool_limits(1, "blas"):
            return blas_threads()

    with one_blas_thread():
        with one_blas_thread():
            pass
        assert blas_threads() == {1}
    with ThreadPoolExecutor(1) as other:
        assert other.submit(limited).result() == {1}


@pytest.mark.parametrize(("work", "consume"), [(int, str), (str, int)])
def test_an_error_lifts_the_limit_even_while_its_traceback_is_kept(work, consume):
    with pytest.raises(ValueError, match="invalid literal") as caught:
        for result in in_threads(work, "12x456789"):
            consume(result)
    assert caught.traceback and blas_threads() == {USUAL}


def test_eight_threads_get_the_answers_of_one_and_change_no_setting():
    def settings():
        return blas_threads(), list(warnings.filters), np.geterr(), jax.config.jax_enable_x64

    def refused():
        with pytest.raises(ValueError, match="cannot be met"):
            jl.cross_validate(X, y, t=[0.0], bounds=(0.1, None))
        return 0

    calls = [
        lambda: jl.lasso_path(X, y).coef,
        lambda: jl.cross_validate(X, y).mean,
        lambda: jl.bootstrap(X, y, n_resamples=20).se,
        refused,
    ]
    expected, before = [call() for call in calls], settings()
    with ThreadPoolExecutor(8) as pool:
        for k, found in enumerate(pool.map(lambda call: call(), calls * 8)):
            assert_allclose(found, expected[k % len(calls)], rtol=0, atol=1e-12)
        assert settings() == before


@pytest.mark.parametrize("cap", [1, 3])
def test_threads_caps_our_workers_and_blas(cap, monkeypatch):
    workers, limits, counts = set(), set(), Scheme.counts

    def noting(*arguments):
        workers.add(threading.get_ident())
        limits.update(blas_threads())
        return counts(*arguments)

    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    expected = jl.bootstrap(X, y, n_resamples=128).se
    monkeypatch.setattr(Scheme, "counts", noting)
    assert_allclose(jl.bootstrap(X, y, n_resamples=128, threads=cap).se, expected, atol=1e-12)
    assert len(workers) <= cap and limits == {1} and blas_threads() == {USUAL}


@pytest.mark.parametrize(("threads", "error"), [(0, ValueError), (1.5, TypeError), ("2", TypeError)])
def test_threads_must_be_a_count(threads, error):
    with pytest.raises(error, match="threads is"):
        jl.ols(X, y, threads=threads)


@pytest.mark.skipif(sys.platform != "linux" or os.process_cpu_count() < 2, reason="needs cores to give up")
def test_threads_confines_xla_for_the_call_alone(monkeypatch):
    def cores_of_xla():
        tasks = [task for task in OWN_THREADS.iterdir() if (task / "comm").read_text().startswith("tf_XLA")]
        return {len(os.sched_getaffinity(int(task.name))) for task in tasks} | {os.process_cpu_count()}

    seen, counts = set(), Scheme.counts
    monkeypatch.setattr(Scheme, "counts", lambda *given: seen.update(cores_of_xla()) or counts(*given))
    before = cores_of_xla()
    jl.bootstrap(X, y, n_resamples=128, threads=1)
    assert seen == {1} and cores_of_xla() == before != {1}
