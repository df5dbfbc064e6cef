"""Time jaxlasso beside its peers, at the same accuracy. docs/performance.md gives the method."""

import argparse
import json
from pathlib import Path

from bench import ours, report
from bench.contenders import PEERS, installed
from bench.measure import Effort, Timing, machine, measure_ours, race
from bench.process import fork_with
from bench.workloads import WORKLOADS, Workload, load

OUR_EFFORT = Effort(limit=120)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    add, names, contenders = parser.add_argument, [w.name for w in WORKLOADS], [*ours.SOLVERS, *PEERS]
    add("--data", type=Path, help="the folder of NAME.npz files; without it, their workloads are skipped")
    add("--only", nargs="+", choices=names, default=names, metavar="WORKLOAD", help=" ".join(names))
    add("--contenders", nargs="+", choices=contenders, default=contenders, help="auto always runs")
    add("--fista-everywhere", action="store_true", help="not on the gaussian paths alone")
    add("--seed", type=int, default=0, help="for the synthetic data and the resamples")
    add("--limit", type=float, default=10, help="seconds for one run of a peer (default: 10)")
    add("--json", type=Path, metavar="FILE", help="save the results")
    add(
        "--load",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="report saved results; later files take precedence",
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
    return arguments


def measure(workload: Workload, peers: list[str], arguments: argparse.Namespace) -> report.Results:
    job = workload.job(*load(workload.data, arguments.data, arguments.seed), arguments.seed)
    timing, job = measure_ours("auto", job, OUR_EFFORT)
    results = {"auto": timing}
    if job.optimum is None:
        return results
    if "fista" in arguments.contenders and (workload.kind == "path" or arguments.fista_everywhere):
        results["fista"], _ = measure_ours("fista", job, OUR_EFFORT)
    return results | race(peers, job, Effort(arguments.limit))


def run(arguments: argparse.Namespace) -> tuple[str, report.Table]:
    """Print each workload's timings as they come, and keep the saved file up to date."""
    fork_with()
    device, peers = machine(), installed(arguments.contenders)
    print(f"Peers: {', '.join(peers) or 'none'}.")
    if not arguments.data:
        skipped = dict.fromkeys(w.data for w in WORKLOADS if w.needs_folder)
        print(f"Skipped without --data: {', '.join(skipped)}.")
    print(f"\n{report.DETAIL_HEADER}")
    table: report.Table = {}
    for workload in arguments.workloads:
        table[workload] = measure(workload, peers, arguments)
        for name, timing in table[workload].items():
            print(report.detail(workload, name, timing), flush=True)
        if arguments.json:
            save(arguments.json, device, table)
    return device, table


def save(file: Path, device: str, table: report.Table) -> None:
    rows = {w.name: {name: t._asdict() for name, t in results.items()} for w, results in table.items()}
    file.write_text(json.dumps({"machine": device, "results": rows}, indent=1))


def read(files: list[Path]) -> tuple[str, report.Table]:
    saved = [json.loads(file.read_text()) for file in files]
    rows = {name: results for each in saved for name, results in each["results"].items()}
    table = {w: {name: Timing(**t) for name, t in rows[w.name].items()} for w in WORKLOADS if w.name in rows}
    return "; ".join(dict.fromkeys(each["machine"] for each in saved)), table


def main() -> None:
    arguments = parse_arguments()
    device, table = read(arguments.load) if arguments.load else run(arguments)
    print(f"\n{device}\n\n{report.summary(table)}")
    if arguments.json:
        save(arguments.json, device, table)
    if arguments.plot:
        from bench.plot import draw

        draw(table, device, arguments.plot)


if __name__ == "__main__":
    main()
