"""`jaxlasso demo`."""

import time
from pathlib import Path

import jaxlasso as jl
from jaxlasso.lecture import lecture_table


def demo(output: Path) -> None:
    from matplotlib.figure import Figure

    data = jl.datasets.prostate()
    started = time.perf_counter()
    boot = jl.bootstrap(data.X, data.y, n_resamples=2000, feature_names=data.feature_names)
    seconds = time.perf_counter() - started
    print(f"Prostate data (Stamey et al. 1989), response {data.response_name}\n\n{boot.summary()}\n")
    print(f"The path and its resamples took {seconds:.1f} s, compilation included.")
    print(f"\n{lecture_table()}\n")

    figure = Figure(figsize=(8, 5), layout="constrained")
    boot.plot(figure.add_subplot())
    figure.savefig(output, dpi=150)
    print(f"Saved the path with its bands to {output}")
