"""The script whose whole process is timed: python -m bench.script CONTENDER FILE

It reads a bootstrap from the file, and writes the checked paths back. Each side imports only what it needs.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

from bench import ours
from bench.job import Job


def bootstrap(contender: str, job: Job) -> np.ndarray:
    if contender in ours.SOLVERS:
        return ours.answer(job, ours.solve(job, solver=contender))
    from bench.contenders import lars_path_runner

    return lars_path_runner()(job, {"order": "C", "gram": True})[0]


if __name__ == "__main__":
    file = Path(sys.argv[2])
    file.write_bytes(pickle.dumps(bootstrap(sys.argv[1], pickle.loads(file.read_bytes()))))
