"""A run's results, and their JSON file."""

import json
from pathlib import Path
from typing import NamedTuple

from bench.measure import Timing
from bench.report import Table
from bench.workloads import WORKLOADS, Workload

UNSEEN = "draw-"  # how the names of the draws of `bench.unseen` start


class Record(NamedTuple):
    machine: str
    seed: int | None  # None if the rows do not share one
    table: Table

    def save(self, file: Path) -> None:
        rows = {
            w.name: {name: t._asdict() for name, t in results.items()} for w, results in self.table.items()
        }
        file.write_text(json.dumps({"machine": self.machine, "seed": self.seed, "results": rows}, indent=1))

    @classmethod
    def read(cls, *files: Path) -> Record:
        """Later files take precedence."""
        saved = [json.loads(file.read_text()) for file in files]
        rows = {name: results for each in saved for name, results in each["results"].items()}
        draws = [Workload(name, "unseen") for name in rows if name.startswith(UNSEEN)]
        found = [w for w in WORKLOADS + draws if w.name in rows]
        table = {w: {name: Timing(**timing) for name, timing in rows[w.name].items()} for w in found}
        machines, seeds = (
            dict.fromkeys(each["machine"] for each in saved),
            {each.get("seed") for each in saved},
        )
        return cls("; ".join(machines), seeds.pop() if len(seeds) == 1 else None, table)


def unseen_draw(seed: int, number: int, option: str) -> Workload:
    return Workload(f"{UNSEEN}{seed}.{number}-{option}", "unseen")
