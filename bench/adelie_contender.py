"""adelie as a peer. It has no build for our Python, so it runs in the one that --adelie-python names."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench.family_job import AnyJob
from bench.job_files import answer_of, command_line, task_of, write_job
from bench.process import CORES
from bench.server import Server

VARIABLE = "BENCH_ADELIE_PYTHON"  # how the choice reaches the processes that run the peers
SCRIPTS = Path(__file__).parent / "scripts" / "timed"
THREADED_VALUES = 2**14  # adelie gives an operation on fewer values to one thread
# A likelihood has a second tolerance, for its reweighting, which is tried at these multiples of the first.
# The loose one saves steps. Cox's reweighting converges slowly, and needs the tight one.
IRLS_FACTORS = (100, 0.01)


def add_python_option(parser: argparse.ArgumentParser) -> None:
    def program(name: str) -> str:
        if not (found := shutil.which(name)):
            raise argparse.ArgumentTypeError(f"There is no program {name}.")
        return os.path.abspath(found)  # it starts in another folder

    purpose = f"a Python that has adelie (default: ${VARIABLE}, or this one)"
    parser.add_argument("--adelie-python", type=program, default=python(), metavar="PATH", help=purpose)


def python() -> str:
    return os.environ.get(VARIABLE) or sys.executable


def use_python(path: str) -> None:
    """To be called before any child process starts."""
    os.environ[VARIABLE] = path


def has_adelie() -> bool:
    return subprocess.run([python(), "-c", "import adelie"], capture_output=True).returncode == 0


def adelie_takes(job: AnyJob) -> bool:
    """For classes, it has only the penalty that groups them."""
    return job.kind != "family" or job.family != "multinomial" or job.grouped


def adelie_variants(job: AnyJob) -> list[dict[str, Any]]:
    """Its methods and memory orders, on one core and on all. A bootstrap is credited with all cores later."""
    (n, p), task = job.X.shape, task_of(job)
    variants = [{"method": "naive", "order": "F"}]
    if job.kind != "family" and p <= n:
        orders = "F" if task in ("path", "residual") else "CF"  # rows are picked faster in C order
        variants = [{"method": "covariance", "order": order} for order in orders] + variants
    if job.kind == "family" and job.family != "gaussian" and task == "path":
        variants = [variants[0] | {"irls_factor": factor} for factor in IRLS_FACTORS]
    values = job.X.nnz if sparse.issparse(job.X) else n * p
    if CORES > 1 and task == "cv":
        return variants + [variant | {"workers": CORES} for variant in variants]
    if CORES > 1 and task == "path" and values >= THREADED_VALUES:
        return variants + [variant | {"threads": CORES} for variant in variants]
    return variants


class Adelie(Server):
    def __init__(self) -> None:
        super().__init__([python(), "serve_adelie.py"], SCRIPTS)
        self.files = tempfile.TemporaryDirectory()
        self.job: AnyJob | None = None  # whose files are there, with X in `order`
        self.order = ""

    def __call__(self, job: AnyJob, setting: dict[str, Any]) -> tuple[np.ndarray, float]:
        if job is not self.job or setting["order"] != self.order:
            self.files.cleanup()
            self.files, self.job, self.order = tempfile.TemporaryDirectory(), job, setting["order"]
            write_job(job, Path(self.files.name), self.order)
        folder = Path(self.files.name)
        seconds = self.request("\t".join(command_line(job, folder, setting)))
        return answer_of(job, np.fromfile(folder / "answer")), seconds
