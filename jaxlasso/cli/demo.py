"""`jaxlasso demo`."""

import time
from argparse import Namespace

lazy from matplotlib.figure import Figure

import jaxlasso as jl
from jaxlasso.lecture import lecture_table


def demo(arguments: Namespace) -> None:
    data = jl.datasets.prostate()
    started = time.perf_counter()
    boot = jl.bootstrap(data.X, data.y, n_resamples=2000, feature_names=data.feature_names)
    seconds = time.perf_counter() - started
    print(f"Prostate data (Stamey et al. 1989), response {data.response_name}\n\n{boot.summary()}\n")
    print(f"The path and its resamples took {seconds:.1f} s, compilation included.")
    print(f"\n{lecture_table()}\n")

    figure = Figure(figsize=(8, 5), layout="constrained")
    boot.plot(figure.add_subplot())
    try:
        figure.savefig(arguments.output, dpi=150)
    except (OSError, ValueError) as error:
        raise ValueError(f"{error}. Choose another --output.") from error
    print(f"Saved the path with its bands to {arguments.output}")
