"""Time jaxlasso beside its peers, at the same accuracy. docs/performance.md gives the method."""

import argparse
from pathlib import Path

from bench import ours, report
from bench.adelie_contender import add_python_option, use_python
from bench.contenders import PEERS, installed, roll_call
from bench.measure import Effort, machine, measure_ours, race
from bench.process import fork_with, free_blas
from bench.record import Record
from bench.workloads import LARGE, WORKLOADS, Workload, load

OUR_EFFORT = Effort(limit=300)
LIMIT, LARGE_LIMIT = 10, 40  # seconds for one run of a peer


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, names, contenders = parser.add_argument, [w.name for w in WORKLOADS], [*ours.SOLVERS, *PEERS]
    add("--data", type=Path, help="the folder of NAME.npz files; without it, their workloads are skipped")
    add("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD", help=" ".join(names))
    add("--contenders", nargs="+", choices=contenders, default=contenders, help="auto always runs")
    add_python_option(parser)
    add("--fista-everywhere", action="store_true", help="not only on the smaller least-squares paths")
    add("--seed", type=int, default=0, help="for the synthetic data and the resamples")
    add(
        "--limit",
        type=float,
        help=f"seconds for a peer's run (default: {LIMIT}; {LARGE_LIMIT} on large data)",
    )
    add("--json", type=Path, metavar="FILE", help="save the results and the peers' settings")
    add("--settings", type=Path, metavar="FILE", help="take the peers' settings from what --json saved")
    add(
        "--load",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="report what this command and bench.unseen saved; later files take precedence",
    )
    add("--plot", type=Path, metavar="FILE", help="draw the ratios")
    arguments = parser.parse_args()
    arguments.workloads = [
        w for w in WORKLOADS if w.name in arguments.only and (arguments.data or not w.needs_folder)
    ]
    for workload in arguments.workloads:
        if workload.needs_folder and not (arguments.data / f"{workload.data}.npz").is_file():
            parser.error(f"{arguments.data} has no {workload.data}.npz. Check --data, or choose with --only.")
    for file in arguments.load or []:
        if not file.is_file():
            parser.error(f"There is no file {file}. --load takes what --json saved.")
    for file in filter(None, [arguments.json, arguments.plot]):
        if not file.parent.is_dir():
            parser.error(f"There is no folder {file.parent} for {file.name}. Make it first.")
    try:
        arguments.earlier = arguments.settings and Record.read(arguments.settings)
    except OSError, ValueError, KeyError, TypeError:
        parser.error(f"{arguments.settings} cannot be read. --settings takes what --json saved.")
    if arguments.earlier and arguments.earlier.seed != arguments.seed:
        parser.error(
            f"{arguments.settings} is not of seed {arguments.seed}. Give its --seed, or no --settings."
        )
    return arguments


def measure(workload: Workload, peers: list[str], arguments: argparse.Namespace) -> report.Results:
    job = workload.job(*load(workload.data, arguments.data, arguments.seed), arguments.seed)
    timing, job = measure_ours("auto", job, OUR_EFFORT)
    results = {"auto": timing}
    if job.optimum is None:
        return results
    if "fista" in arguments.contenders and (report.suits_fista(workload) or arguments.fista_everywhere):
        results["fista"], _ = measure_ours("fista", job, OUR_EFFORT)
    limit = arguments.limit or (LARGE_LIMIT if workload.data in LARGE else LIMIT)
    earlier = arguments.earlier and arguments.earlier.table.get(workload)
    return results | race(peers, job, Effort(limit), earlier)


def run(arguments: argparse.Namespace) -> Record:
    """Print each workload's timings as they come, and keep the saved file up to date."""
    use_python(arguments.adelie_python)
    free_blas()
    fork_with()
    record, peers = Record(machine(), arguments.seed, {}), installed(arguments.contenders)
    print(roll_call(arguments.contenders, peers))
    if not arguments.data:
        skipped = dict.fromkeys(w.data for w in WORKLOADS if w.needs_folder)
        print(f"Skipped without --data: {', '.join(skipped)}.")
    print(f"\n{report.DETAIL_HEADER}")
    for workload in arguments.workloads:
        record.table[workload] = measure(workload, peers, arguments)
        for name, timing in record.table[workload].items():
            print(report.detail(workload, name, timing), flush=True)
        if arguments.json:
            record.save(arguments.json)
    return record


def main() -> None:
    arguments = parse_arguments()
    record = Record.read(*arguments.load) if arguments.load else run(arguments)
    print(f"\n{record.machine}\n\n{report.summary(record.table)}")
    if arguments.json:
        record.save(arguments.json)
    if arguments.plot:
        from bench.plot import draw

        draw(record.table, record.machine, arguments.plot)


if __name__ == "__main__":
    main()
