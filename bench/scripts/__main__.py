"""Time whole scripts of jaxlasso beside its peers', at one accuracy. docs/performance.md gives the method."""

import argparse
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bench.adelie_contender import add_python_option
from bench.measure import machine
from bench.problems import PROBLEMS
from bench.scripts import launch, peers, report
from bench.scripts.problems import draw_pair
from bench.scripts.race import OURS, race, time_command
from bench.scripts.record import Record
from bench.scripts.search import Search

COMMAND = "command"  # `jaxlasso fit`, as --only names it


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench.scripts", description=__doc__)
    add, names, contenders = parser.add_argument, [*PROBLEMS, COMMAND], [OURS, *peers.NAMES]
    add("--only", nargs="+", choices=names, default=names, metavar="PROBLEM", help=" ".join(names))
    add("--contenders", nargs="+", choices=contenders, default=contenders, help="jaxlasso always runs")
    add_python_option(parser)
    add("--seed", type=int, default=0, help="for the data, and the shapes of the other data")
    add("--vary", type=float, default=1, metavar="FACTOR", help="move n and p by up to this factor, 1 to 4")
    add("--repeats", type=int, default=3, help="of each script, whose median counts (default: 3)")
    add("--limit", type=float, default=20, help="seconds for a peer's work after its imports (default: 20)")
    add("--json", type=Path, metavar="FILE", help="save the results and the peers' settings")
    add("--settings", type=Path, metavar="FILE", help="take the peers' settings from what --json saved")
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.limit <= 0 or arguments.seed < 0 or not 1 <= arguments.vary <= 4:
        parser.error("Give a positive --repeats and --limit, a --seed from 0, and a --vary from 1 to 4.")
    if arguments.json and not arguments.json.parent.is_dir():
        parser.error(f"There is no folder {arguments.json.parent} for {arguments.json.name}. Make it first.")
    try:
        arguments.saved = arguments.settings and Record.read(arguments.settings)
    except OSError, ValueError, KeyError, TypeError:
        parser.error(f"{arguments.settings} cannot be read. --settings takes what --json saved.")
    return arguments


def measure(name: str, record: Record, search: Search, arguments: argparse.Namespace, folder: Path) -> None:
    """Add one problem to the record. Saved settings serve only the data that they were found for."""
    if name == COMMAND:
        record.command.update(time_command(arguments.repeats, folder))
        return
    jobs, earlier = draw_pair(name, arguments.seed, arguments.vary), arguments.saved
    saved = earlier.results.get(name) if earlier and earlier.seed == arguments.seed else None
    if saved and saved.shapes != {data: list(job.X.shape) for data, job in jobs.items()}:
        saved = None
    record.results[name] = race(jobs, PROBLEMS[name].grid, search, saved, arguments.repeats, folder)
    print(report.line(name, record.results[name]), flush=True)


def main() -> None:
    arguments = parse_arguments()
    launch.prepare()
    wanted = {
        k: peer for k, peer in peers.peers(arguments.adelie_python).items() if k in arguments.contenders
    }
    versions = {name: version for name, peer in wanted.items() if (version := peer.version())}
    record, failed = Record(machine(), versions, arguments.seed, {}, {}), []
    print(f"{record.machine}. Peers: {', '.join(map(' '.join, versions.items())) or 'none'}.")
    if absent := [name for name in wanted if name not in versions]:
        print(f"Not installed: {', '.join(absent)}. See --help for adelie; glmnet needs Rscript on the PATH.")
    print(f"\n{report.HEADER}")
    with closing(Search({name: wanted[name] for name in versions}, arguments.limit)) as search:
        for name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                try:
                    measure(name, record, search, arguments, Path(folder))
                except ChildProcessError as failure:
                    print(f"{name}: {failure}", file=sys.stderr)
                    failed.append(name)
            if arguments.json:
                record.save(arguments.json)
    print(f"\n{report.details(record.results)}\n\n{report.summary(record)}")
    if failed:
        sys.exit(f"jaxlasso failed on {', '.join(failed)}, which the tables leave out.")


if __name__ == "__main__":
    main()
