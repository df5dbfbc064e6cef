"""An R process that reads each job from a file, and times itself."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.server import Server


class RScript(Server):
    script: str

    def __init__(self) -> None:
        super().__init__(["Rscript", self.script], Path(__file__).parent)

    def ask(self, parts: list[Any]) -> tuple[np.ndarray, float]:
        """The numbers that the script writes back, and the seconds that it took."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "job")
            np.concatenate(parts, dtype=float).tofile(file)
            seconds = self.request(file)
            return np.fromfile(file), seconds


@cache
def has_glmnet() -> bool:
    probe = ["Rscript", "-e", "find.package('glmnet')"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0
