"""A run's results, and their JSON file."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from bench.measure import Timing
from bench.scripts.race import Result


class Record(NamedTuple):
    machine: str
    versions: dict[str, str]  # of the peers
    seed: int
    results: dict[str, Result]
    command: dict[str, float]  # the seconds of `jaxlasso fit`, "empty" and "again"

    def save(self, file: Path) -> None:
        file.write_text(json.dumps(plain(self), indent=1))

    @classmethod
    def read(cls, file: Path) -> Record:
        saved = json.loads(file.read_text())
        return cls(**saved | {"results": {name: result_of(row) for name, row in saved["results"].items()}})


def plain(value: Any) -> Any:
    """With dictionaries in place of named tuples."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    return {key: plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def result_of(row: dict[str, Any]) -> Result:
    heats = {data: {name: Timing(**each) for name, each in row[data].items()} for data in ("same", "other")}
    return Result(**row | heats | {"empty": Timing(**row["empty"])})
