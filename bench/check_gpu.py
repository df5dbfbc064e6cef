"""Count what jobs would ask of an H100, without one, and fail if a count is over its budget.

docs/performance.md explains the columns.
"""

import argparse
import csv
import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax

from bench import card, report
from bench.dry_run import DryRun
from bench.gpu_jobs import Job, jobs
from bench.ledger import Ledger
from jaxlasso.runtime.memory import in_words

BUDGETS = Path(__file__).with_name("gpu_budgets.csv")
HEADROOM = 1.2  # of a new budget over its count, for changes in the compiler
LOOSEST_PLAN = 1.5  # the memory that the plan expects, over what the compiler reports


class Counts(NamedTuple):
    programs: int
    launches: int
    launches_in_loops: int
    reads: int
    passes_over_x: int
    bytes_sent: int
    bytes_received: int
    peak_bytes: int

    def in_words(self, name: str) -> str:
        count = getattr(self, name)
        return in_words(count) if "bytes" in name else f"{count:,}"


class Finding(NamedTuple):
    counts: Counts
    plan_ratio: float | None
    host_seconds: float


def examine(job: Job, programs: dict[str, card.Program]) -> Finding:
    """`programs` has those that were compiled before, by their text, and gains this job's."""
    ledger = (DryRun if job.is_dry else Ledger)(job.X.shape)
    with ledger.watching():
        began = time.perf_counter()
        job.function(job.X, job.y)
        host_seconds = time.perf_counter() - began - ledger.device_seconds

    texts = [call.lowered.as_text() for call in ledger.calls]
    new = {text: call.lowered for text, call in zip(texts, ledger.calls, strict=True) if text not in programs}
    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        programs.update(zip(new, pool.map(card.compile_for_card, new.values()), strict=True))
    ran = [programs[text] for text in texts]
    counts = Counts(
        programs=len(set(texts)),
        launches=sum(program.launches.once for program in ran),
        launches_in_loops=max(program.launches.in_loops for program in ran),
        reads=ledger.reads,
        passes_over_x=round(ledger.passes),
        bytes_sent=ledger.sent,
        bytes_received=ledger.received,
        peak_bytes=max(call.held + program.scratch for call, program in zip(ledger.calls, ran, strict=True)),
    )
    plan_ratio = ledger.planned / (counts.peak_bytes - job.X.nbytes) if ledger.planned else None
    return Finding(counts, plan_ratio, host_seconds)


def faults(finding: Finding, budget: Counts | None) -> list[str]:
    if budget is None:
        return ["it has no budget"]
    counts, ratio = finding.counts, finding.plan_ratio
    found = [
        f"{name} is {counts.in_words(name)}, but its budget is {budget.in_words(name)}"
        for name, count, most in zip(Counts._fields, counts, budget, strict=True)
        if count > most
    ]
    if ratio is not None and not 1 <= ratio <= LOOSEST_PLAN:
        found.append(f"the plan expects {ratio:.2f} times the compiler's memory, not 1 to {LOOSEST_PLAN}")
    return found


def read_budgets() -> dict[str, Counts]:
    with BUDGETS.open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return {name: Counts(*map(int, counts)) for name, *counts in rows}


def write_budgets(budgets: dict[str, Counts]) -> None:
    with BUDGETS.open("w", encoding="utf-8", newline="") as file:
        rows = [[name, *counts] for name, counts in budgets.items()]
        csv.writer(file, lineterminator="\n").writerows([["job", *Counts._fields], *rows])


def table_row(name: str, finding: Finding, is_dry: bool) -> str:
    counts = [finding.counts.in_words(field) for field in Counts._fields]
    plan = "" if finding.plan_ratio is None else f"{finding.plan_ratio:.2f}"
    return report.row([name, *counts, plan, "" if is_dry else f"{1000 * finding.host_seconds:.0f}"])


def main() -> None:
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    known, budgets = jobs(), read_budgets()
    parser = argparse.ArgumentParser(prog="python -m bench.check_gpu", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(known), default=list(known), metavar="JOB")
    parser.add_argument("--set-budgets", action="store_true", help="to a fifth above these counts")
    arguments = parser.parse_args()

    titles = [field.replace("_", " ").capitalize().replace(" x", " X") for field in Counts._fields]
    print(report.header("Job", *titles, "Plan over compiler", "Host ms"), flush=True)
    programs, found = {}, []
    for name in arguments.only:
        finding = examine(known[name], programs)
        print(table_row(name, finding, known[name].is_dry), flush=True)
        if arguments.set_budgets:
            budgets[name] = Counts(*(math.floor(HEADROOM * count) for count in finding.counts))
            write_budgets(budgets)
        found += [f"{name}: {fault}." for fault in faults(finding, budgets.get(name))]
    if found:
        sys.exit("\n".join([*found, "If a larger count is meant, run this with --set-budgets."]))


if __name__ == "__main__":
    main()
