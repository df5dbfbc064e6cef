"""A peer in another interpreter, which does a job on each request and times itself."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


class Server:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, bufsize=1, cwd=folder)
        self.child.stdout.readline()  # once it has done its imports
        self.pid = self.child.pid

    def request(self, line: object) -> float:
        """The seconds that the job took."""
        print(line, file=self.child.stdin)
        return float(self.child.stdout.readline())
