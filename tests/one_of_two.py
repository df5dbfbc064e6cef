"""What each of the two processes of `test_processes.py` does. It writes what it saw to RANK.json."""

import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import jax

import jaxlasso as jl
from tests.designs import X, y
from tests.studies import STUDIES, Interrupted, folds, numbers, pairs, simulation, stop_at, watching


def observe(study, **how):
    try:
        with watching(**how) as solved:
            found = numbers(study()).tolist()
    except (Exception, Interrupted) as error:
        return {"error": f"{type(error).__name__}: {error}"}
    return {"numbers": found, "solved": sorted(member for chunk in solved for member in chunk)}


def noise_with_a_study(rng, rows):
    if jax.process_index() == 0:
        pairs()
    return rng.standard_normal(len(rows))


def alone():
    jl.debiased_lasso(X, y, node_lam=0.1)
    jl.compare(X, y, folds=4, n_resamples=5)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(pairs).result()
    return pairs(devices=jax.local_devices())


def main():
    runpy.run_path("study.py")
    rank = jax.process_index()
    seen = {name: observe(study, width=[5, 1][rank]) for name, study in STUDIES.items()}
    seen["other data"] = observe(partial(pairs, y=y + rank))
    seen["other function"] = observe([pairs, folds][rank])
    seen["bad argument"] = observe(partial(pairs, seed=-rank))
    seen["bad chunk"] = observe(pairs, before=lambda chunk, width: 1 / (1 - rank))
    seen["alone"] = observe(partial(pairs, devices=jax.local_devices(0)) if rank else alone)
    seen["nested"] = observe(partial(simulation, noise=noise_with_a_study))

    long = partial(pairs, n_resamples=101, checkpoint=f"{rank}.checkpoint")
    seen["interrupted"] = observe(long, before=stop_at(100), width=1)
    seen["resumed"] = observe(long, width=5)
    seen["refused"] = observe(partial(long, seed=1))
    Path(f"{sys.argv[3]}.json").write_text(json.dumps(seen))


if __name__ == "__main__":
    main()
