"""Start a script: as a whole process, or again and again in one that has done its imports."""

import compileall
import contextlib
import importlib.util
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from bench.process import free_blas
from bench.scripts.peers import Peer

TIMED = Path(__file__).parent / "timed"
STORE = "JAXLASSO_CACHE"
PACKAGE = Path(importlib.util.find_spec("jaxlasso").origin).parent
IMPORT_LIMIT = 120  # seconds


def prepare() -> None:
    """Give every child what a user has: compiled byte code, and the BLAS kernel that suits the processor."""
    for folder in PACKAGE, TIMED:
        compileall.compile_dir(folder, quiet=1)
    free_blas()


def stop(child: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)  # with the workers that it may have forked
    child.communicate()


def whole(command: Sequence[str], limit: float, environment: dict[str, str] | None = None) -> float:
    """The seconds from a process's start to its end, or infinity if it overruns. A failure raises."""
    pipe, start = subprocess.PIPE, time.perf_counter()
    child = subprocess.Popen(command, cwd=TIMED, env=environment, stdout=pipe, stderr=pipe, process_group=0)
    try:
        _, complaint = child.communicate(timeout=limit)
        seconds = time.perf_counter() - start
    except subprocess.TimeoutExpired:
        return math.inf
    finally:
        if child.returncode is None:
            stop(child)
    if child.returncode:
        raise ChildProcessError(f"{' '.join(command)} failed:\n{complaint.decode(errors='replace')}")
    return seconds


def whole_jaxlasso(arguments: Sequence[str], store: Path, limit: float) -> float:
    """Python, with this very package on its path and its compiled programs in `store`."""
    path = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    return whole([sys.executable, *arguments], limit, os.environ | {STORE: str(store), "PYTHONPATH": path})


class Repeater:
    """A peer's process that runs its script on request. It starts when first needed, and after an overrun."""

    def __init__(self, peer: Peer) -> None:
        self.command = [peer.interpreter, "again.R" if peer.in_r else "again.py", peer.script]
        self.command.append(peer.library.replace("sklearn", "sklearn.linear_model"))
        self.child: subprocess.Popen | None = None

    def run(self, arguments: Sequence[str], limit: float) -> float:
        """As `whole`, without the start and the imports."""
        if self.child is None:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            self.child = subprocess.Popen(self.command, cwd=TIMED, bufsize=0, process_group=0, **pipes)
            if not self._wait(IMPORT_LIMIT):
                return math.inf
        start = time.perf_counter()
        self.child.stdin.write("\t".join(arguments).encode() + b"\n")
        return time.perf_counter() - start if self._wait(limit) else math.inf

    def _wait(self, limit: float) -> bool:
        """Whether it said in time that it is ready."""
        while select.select([self.child.stdout], [], [], limit)[0]:
            if (line := self.child.stdout.readline()).strip() == b"ready":
                return True
            if not line:
                self.close()
                raise ChildProcessError(f"{' '.join(self.command)} failed.")
        self.close()
        return False

    def close(self) -> None:
        if self.child:
            stop(self.child)
        self.child = None
