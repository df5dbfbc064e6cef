"""A progress bar for long work."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

PATIENCE = 2.0  # seconds


@contextmanager
def progress_bar(show: bool | None, total: int, unit: str) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share of the work done so far.

    With `show=None` the bar appears only on a terminal or in a notebook, once the work has proved long.
    """
    started, first = time.monotonic(), math.inf
    bar: tqdm | None = None

    def report(share: float) -> None:
        nonlocal bar, first
        first = min(first, time.monotonic()) if share else first
        done = round(share * total)
        if bar is None and (show or (show is None and done < total and overdue(started, first))):
            bar = tqdm(total=total, initial=done, unit=f" {unit}", leave=bool(show))
        if bar is not None:
            bar.update(done - bar.n)

    report(0)
    try:
        yield report
        report(1)
    finally:
        if bar is not None:
            bar.close()


def overdue(started: float, first: float) -> bool:
    """The wait for the `first` progress is mostly compilation, and says little of what is left."""
    if time.monotonic() < min(first + PATIENCE, started + 3 * PATIENCE):
        return False
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
