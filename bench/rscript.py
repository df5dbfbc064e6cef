"""An R process that reads each job from a file, and times itself."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


class RScript:
    script: str

    def __init__(self) -> None:
        command, pipe = ["Rscript", Path(__file__).with_name(self.script)], subprocess.PIPE
        self.r = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.r.stdout.readline()
        self.pid = self.r.pid

    def ask(self, parts: list[Any]) -> tuple[np.ndarray, float]:
        """The numbers that the script writes back, and the seconds that it took."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "job")
            np.concatenate(parts, dtype=float).tofile(file)
            print(file, file=self.r.stdin)
            seconds = float(self.r.stdout.readline())
            return np.fromfile(file), seconds


def has_glmnet() -> bool:
    probe = ["Rscript", "-e", "library(glmnet)"]
    return bool(shutil.which("Rscript")) and subprocess.run(probe, capture_output=True).returncode == 0
