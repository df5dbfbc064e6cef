"""The peers' scripts, and the ways to call each."""

import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

from bench.contenders import Setting
from bench.process import CORES
from bench.scripts.dataset import Dataset

NAMES = ("scikit-learn", "glmnet", "adelie")

type Ladder = list[Setting]  # one method, from a loose tolerance to a tight one


class Peer(NamedTuple):
    interpreter: str
    script: str  # in the folder `timed`
    library: str
    ladders: Callable[[Dataset], list[Ladder]]  # none, if it cannot do the problem

    @property
    def in_r(self) -> bool:
        return self.script.endswith(".R")

    def on_all_cores(self, data: Dataset) -> Setting:
        """What to add to a setting so that it uses every core; empty if nothing would."""
        option = "workers" if data.task != "path" else None if self.in_r else "threads"
        return {option: CORES} if option and CORES > 1 else {}

    def version(self) -> str | None:
        """None if it cannot run here."""
        if self.in_r:
            probe = ["-e", f"cat(format(packageVersion('{self.library}')))"]
        else:
            probe = ["-c", f"import {self.library}; print({self.library}.__version__)"]
        try:
            found = subprocess.run([self.interpreter, *probe], capture_output=True, text=True, check=True)
        except OSError, subprocess.CalledProcessError:
            return None
        return found.stdout.strip()


def ladder(method: str, loosest: int, tightest: int) -> Ladder:
    return [{"method": method, "tol": float(f"1e-{k}")} for k in range(loosest, tightest + 1)]


def gram_choices(data: Dataset) -> list[bool]:
    """Whether to work from the Gram matrix. Both are tried unless the shape settles it."""
    n, p = data.job.X.shape
    return [False] if data.sparse or p > n else [True] if n >= 5 * p else [True, False]


def sklearn_ladders(data: Dataset) -> list[Ladder]:
    endings = ["-gram" * gram for gram in gram_choices(data)]
    if data.family == "cox":
        return []
    if data.family != "gaussian":
        return [ladder(f"newton-cd{ending}", 3, 9) for ending in endings]
    lars = [[{"method": f"lars{ending}"}] for ending in endings if data.l1_ratio == 1 and not data.sparse]
    return lars + [ladder(f"enet{ending}", 2, 9) for ending in endings]


def descent_ladders(data: Dataset, loosest: int) -> list[Ladder]:
    covariance = data.family == "gaussian" and True in gram_choices(data)
    return [ladder(method, loosest, 14) for method in ["covariance"] * covariance + ["naive"]]


def glmnet_ladders(data: Dataset) -> list[Ladder]:
    return descent_ladders(data, 6)


def adelie_ladders(data: Dataset) -> list[Ladder]:
    if data.family == "multinomial":  # it has only the penalty that groups the classes
        return []
    return descent_ladders(data, 6 if data.family == "gaussian" else 5)


def peers(adelie_python: str | None = None) -> dict[str, Peer]:
    return {
        "scikit-learn": Peer(sys.executable, "with_sklearn.py", "sklearn", sklearn_ladders),
        "glmnet": Peer("Rscript", "with_glmnet.R", "glmnet", glmnet_ladders),
        "adelie": Peer(adelie_python or sys.executable, "with_adelie.py", "adelie", adelie_ladders),
    }
