"""What a call may cost: absurd sizes are refused, and programs and saved results stay small."""

import pickle
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pytest
from jax.experimental.sparse import BCOO
from numpy.testing import assert_allclose

import jaxlasso as jl
import jaxlasso.sklearn
from jaxlasso.runtime import compilation
from tests.designs import X, correlated, y


@pytest.mark.parametrize(
    ("function", "name", "value"),
    [
        (jl.lasso_path, "n_lambdas", 10**7),
        (jl.lasso_path, "lambdas", np.ones(10**6)),
        (jl.ridge, "n_lambdas", 10**7),
        (jl.tune, "n_lambdas", 10**7),
        (jl.cross_validate, "repeats", 10**9),
        (jl.bootstrap, "n_resamples", 10**8),
        (jl.compare, "n_resamples", 10**8),
        (jl.stability_selection, "n_pairs", 10**8),
        (jl.bayesian_lasso, "n_warmup", 10**12),
        (jl.bayesian_lasso, "n_chains", 10**6),
    ],
)
def test_absurd_counts_are_refused(function, name, value):
    with pytest.raises(
        (ValueError, MemoryError), match=f"{name} (is|has) .* but the limit is|needs at least"
    ):
        function(*jl.datasets.prostate(), **{name: value})


def test_absurd_simulations_are_refused():
    with pytest.raises(ValueError, match="n_replications is 1,000,000,000"):
        jl.simulate(1, n_replications=10**9)
    with pytest.raises(ValueError, match="only 20 rows"):
        jl.simulate(1, folds=10**9)
    with pytest.raises(MemoryError, match="A design of"):
        jl.simulate(1, n=10**13)


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="counts Linux's memory maps")
@pytest.mark.slow
def test_old_programs_give_their_memory_maps_back(rng, monkeypatch):
    monkeypatch.setattr(compilation, "_large_programs", lru_cache(1)(compilation.Program))
    maps = []
    for p in (37, 38, 39, 41):
        jl.lasso(*correlated(50, p, rng), 0.1)
        maps.append(Path("/proc/self/maps").read_text().count("\n"))
    assert maps[-1] - maps[1] < 100  # each program has about 200


def test_saving_finds_s_only_if_that_is_quick(rng, tmp_path, monkeypatch):
    X, y = correlated(60, 8, rng)
    least = np.abs(np.linalg.lstsq(X - X.mean(axis=0), y)[0]) @ X.std(axis=0)

    def copies(fit):
        fit.save(tmp_path / "fit")
        return jl.load(tmp_path / "fit"), pickle.loads(pickle.dumps(fit))

    for copy in copies(jl.lasso(X, y, 0.1)):
        assert_allclose(copy.s, copy.t / least)
    monkeypatch.setattr("jaxlasso.engine.plan.QUICK_WORK", 0)
    fit = jl.lasso(X, y, 0.1)
    for copy in copies(fit):
        assert_allclose(copy.predict(X), fit.predict(X))
        with pytest.raises(ValueError, match="ask for s before you save"):
            _ = copy.s
    assert_allclose(fit.s, fit.t / least)
    assert [copy.s for copy in copies(fit)] == [fit.s] * 2


def test_scikit_learns_door_refuses_jaxs_sparse_matrices():
    fitted, foreign = jaxlasso.sklearn.Lasso().fit(X, y), BCOO.fromdense(X)
    for call in (partial(fitted.fit, y=y), fitted.predict, partial(jaxlasso.sklearn.lasso_path, y=y)):
        with pytest.raises(TypeError, match="X is a BCOO"):
            call(foreign)


def test_scikit_learns_door_names_its_own_counts():
    for name, estimator in (("Cs", jaxlasso.sklearn.LogisticLassoCV), ("alphas", jaxlasso.sklearn.LassoCV)):
        with pytest.raises(ValueError, match=f"{name} asks for 100,000,000 values"):
            estimator(**{name: 10**8}, cv=2).fit(X, y > 7)
