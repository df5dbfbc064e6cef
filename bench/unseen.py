"""Time jaxlasso beside the fastest accurate peer on random shapes, correlations and options.

A peer is dropped once it is far behind jaxlasso, and the ratio is then a lower bound. The bounds are
0 from below, which every peer can do. For t=, peers are handed the matching penalty. The peers run
the first eight resamples of a bootstrap. Of the peers, only glmnet and adelie fit the binomial draws.
"""

import argparse
import math
from pathlib import Path
from typing import Any

import numpy as np

from bench import report
from bench.adelie_contender import add_python_option, use_python
from bench.contenders import PEERS, installed, roll_call, standardized
from bench.family_job import FamilyJob
from bench.job import CHECKED, Job
from bench.measure import Effort, machine, measure_ours, race
from bench.process import fork_with, free_blas
from bench.record import Record, unseen_draw
from bench.synthetic import STRUCTURES, Synthetic, classes
from bench.workloads import Workload

OPTIONS = ("none", "weights", "bounds", "l1_ratio", "t", "lam", "cv", "bootstrap", "binomial")
RESAMPLES = 50
COST = {"cv": 4, "binomial": 4, "bootstrap": 16}  # these draw smaller designs, by this factor
QUICK = Effort(limit=30, enough=0.05, resamples=CHECKED)


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def draw_design(rng: np.random.Generator, most_values: float) -> Synthetic:
    n = p = math.inf
    while n * p > most_values:
        n, p = round(log_uniform(rng, 30, 200_000)), round(log_uniform(rng, 5, 50_000))
    nonzeros = round(log_uniform(rng, 2, min(p, n / 3, 200)))
    return Synthetic(n, p, nonzeros, str(rng.choice(list(STRUCTURES))), round(rng.uniform(0.2, 0.95), 2))


def draw_job(rng: np.random.Generator, design: Synthetic, option: str) -> Any:
    seed = int(rng.integers(2**32))
    X, y = design.draw(seed)
    if option == "binomial":
        return FamilyJob(X, classes(y), None, "binomial")
    if option in ("cv", "bootstrap"):
        return Workload("unseen", option, RESAMPLES * (option == "bootstrap")).job(X, y, seed)
    pulls = y @ standardized(X)[0] / len(y)
    lam_max = np.abs(pulls).max()
    fields = {
        "none": {},
        "weights": {"weights": rng.uniform(0.2, 5, len(y))},
        "bounds": {"positive": True, "y": y if pulls.max() == lam_max else -y},  # so that a column enters
        "l1_ratio": {"l1_ratio": rng.uniform(0.1, 0.9)},
        # Least squares has an L1 norm of at least its fit's variance over λ_max, so this bound binds.
        "t": {"t": rng.uniform(0.3, 0.9) * max(lam_max, 0.8 * y.var() / lam_max)},
        "lam": {"lambdas": np.array([lam_max * log_uniform(rng, 0.01, 0.5)])},
    }
    return Job(X, y)._replace(**fields[option])


def measure(job: Any, peers: list[str]) -> report.Results:
    timing, job = measure_ours("auto", job, QUICK._replace(enough=0.3), fresh=False)
    if timing.unfinished:
        return {"auto": timing}
    limit = max(0.2, min(8 * timing.warm, 2), 2 * timing.warm)
    return {"auto": timing} | race(peers, job, QUICK._replace(limit=limit))


def urgency(results: report.Results) -> float:
    """Our failures sort first, then the ratios, then the draws that no peer did."""
    if found := report.ratio(results):
        return found.value
    return 0 if results["auto"].unfinished else math.inf


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.unseen", description=__doc__)
    add, quick = parser.add_argument, [name for name in PEERS if name != "skglm"]  # it compiles for 10 s
    add("--seed", type=int, default=0)
    add("--count", type=int, default=18, help="of draws (default: 18)")
    add("--only", type=int, nargs="+", metavar="DRAW", help="repeat these draws")
    add("--options", nargs="+", choices=OPTIONS, default=OPTIONS, help="the draws take these in turn")
    add("--values", type=float, default=1e7, help="the most entries of X (default: 1e7)")
    add("--peers", nargs="+", choices=list(PEERS), default=quick)
    add_python_option(parser)
    add("--json", type=Path, metavar="FILE", help="save the results, for `python -m bench --load`")
    arguments = parser.parse_args()
    if arguments.values < 5000:
        parser.error(f"--values is {arguments.values:g}, which leaves too few shapes. Give at least 5000.")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"There is no folder {arguments.json.parent} for {arguments.json.name}. Make it first.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    use_python(arguments.adelie_python)
    free_blas()
    fork_with("jaxlasso", "bench.report")
    record, peers, rows = Record(machine(), arguments.seed, {}), installed(arguments.peers), []
    header = report.header("Draw", "n × p", "Nonzeros", "Columns", "Option", *report.COMPARISON)
    print(f"{roll_call(arguments.peers, peers)}\n\n{header}")
    for number in arguments.only or range(arguments.count):
        rng, option = (
            np.random.default_rng([arguments.seed, number]),
            arguments.options[number % len(arguments.options)],
        )
        design = draw_design(rng, arguments.values / COST.get(option, 1))
        results = measure(draw_job(rng, design, option), peers)
        columns = design.structure + f" {design.rho}" * (design.structure != "independent")
        cells = [str(number), f"{design.n} × {design.p}", str(design.nonzeros), columns, option]
        rows.append((urgency(results), report.row([*cells, *report.comparison(results)])))
        print(rows[-1][1], flush=True)
        record.table[unseen_draw(arguments.seed, number, option)] = results
        if arguments.json:
            record.save(arguments.json)
    print(f"\nWorst first:\n\n{header}", *(line for _, line in sorted(rows)), sep="\n")
    print(f"\n{report.standings(record.table)}")


if __name__ == "__main__":
    main()
