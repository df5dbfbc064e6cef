"""For each line of tab-separated arguments: fit with adelie, write the answer, and print the seconds."""

import sys
import time
import warnings

from adelie_solvers import solver
from by_hand import Task, table, write_answer
from exchange import Exchange
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore")
print("ready", flush=True)
for line in sys.stdin:
    files = Exchange(line.rstrip("\n").split("\t"))
    task = Task(files, solver(files), files.given["order"])
    with threadpool_limits(None if files.task in ("path", "cv") else 1):  # a bootstrap loops on one core
        start = time.perf_counter()
        fits = task.fits()
        seconds = time.perf_counter() - start
    write_answer(files, [table(fit) for fit in fits[: files.kept]])
    del task, fits  # or the next job's X would add to the peak memory
    print(seconds, flush=True)
