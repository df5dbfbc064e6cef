"""Time jaxlasso beside its peers, at the same accuracy. docs/performance.md gives the method."""

import argparse
import multiprocessing
import os
from pathlib import Path

from bench import report
from bench.contenders import CONTENDERS, OURS
from bench.measure import isolated, measure_ours, measure_peer, prepare
from bench.workloads import WORKLOADS, Workload


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, names = parser.add_argument, [workload.name for workload in WORKLOADS]
    add("--data", type=Path, help="the folder of NAME.npz files; without it, their workloads are skipped")
    add("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD", help=" ".join(names))
    add("--contenders", nargs="+", choices=list(CONTENDERS), default=list(CONTENDERS))
    add("--seed", type=int, default=0, help="for the synthetic data and the resamples")
    add("--limit", type=float, default=30, help="seconds for one run (default: 30)")
    arguments = parser.parse_args()
    arguments.workloads = [
        w for w in WORKLOADS if w.name in arguments.only and (arguments.data or not w.needs_folder)
    ]
    for workload in arguments.workloads:
        if workload.needs_folder and not (arguments.data / f"{workload.data}.npz").is_file():
            parser.error(f"{arguments.data} has no {workload.data}.npz. Check --data, or choose with --only.")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    multiprocessing.set_forkserver_preload(["sklearn.linear_model", "celer", "bench.measure"])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    entered = [name for name in CONTENDERS if name in arguments.contenders and CONTENDERS[name].installed()]
    print(f"Contenders: {', '.join(entered)}. Cores: {cores}.")
    if not arguments.data:
        print(
            "Skipped without --data: "
            f"{', '.join(dict.fromkeys(w.data for w in WORKLOADS if w.needs_folder))}."
        )
    print(f"\n{report.DETAIL_HEADER}")

    table: dict[Workload, report.Results] = {}
    device = ""
    for workload in arguments.workloads:
        [(job, device)] = isolated(prepare, workload, arguments.data, arguments.seed, limit=1800)
        results = table[workload] = {}
        for name in entered:
            if name in OURS:
                results[name] = measure_ours(name, job, arguments.limit)
            elif not CONTENDERS[name].takes(job):
                continue
            else:  # a peer that is already far behind another cannot change the ratio
                best = None if workload.resamples else report.fastest_peer(results)
                limit = max(2, 5 * best[0]) if best else arguments.limit / (10 if workload.resamples else 1)
                results[name] = measure_peer(name, job, limit, cores)
            print(report.detail(workload, name, results[name]), flush=True)
    print(f"\n{device}\n\n{report.summary(table)}")


if __name__ == "__main__":
    main()
