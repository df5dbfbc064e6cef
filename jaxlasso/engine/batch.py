"""The engine's front door: one model, solved on its own data and under many rows of weights."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import current_device, engine_settings, on_host, to_device
from jaxlasso.engine.chunks import chunk_width, chunks_in_flight
from jaxlasso.engine.grid import automatic_grid
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.least_squares import LeastSquaresSize
from jaxlasso.engine.progress import progress_bar
from jaxlasso.engine.solve import Solved, solve
from jaxlasso.engine.standardize import standardize
from jaxlasso.engine.threads import in_threads

T = TypeVar("T")


class Batch:
    """A model on its device, where X is copied once."""

    def __init__(self, model: Model) -> None:
        self.model, self.device = model, current_device()
        with engine_settings(self.device):
            self.X = to_device(model.X)
            self.whole = standardize(model, self.X, model.weights[None])
        self.scale, self.empty = self.whole.scale[0], self.whole.empty[0]

    def grid(self, n_lambdas: int, min_ratio: float | None) -> Floats:
        with engine_settings(self.device):
            return automatic_grid(self.whole, n_lambdas, min_ratio)

    def t_ols(self) -> Callable[[], float]:
        return LeastSquaresSize(self.whole)

    def solve(self, lambdas: Floats, members: int = 0) -> Solved:
        """Solve on the data themselves. If `members` are to follow, use the program that they will."""
        width = chunk_width(self.model, len(lambdas), members) if members else 1
        show = False if members else self.model.settings.progress
        with engine_settings(self.device), progress_bar(show, len(lambdas), "penalties") as report:
            return solve(self.whole, lambdas, width, report)

    def solve_weighted(
        self, lambdas: Floats, members: int, counts: Callable[[range], Floats], digest: Callable[[Solved], T]
    ) -> Iterator[T]:
        """Solve `members` problems, each standardised afresh, and yield a digest of each chunk in order.

        `counts` gives a chunk's multipliers of the model's weights, one row per member. It and
        `digest` are called from several threads.
        """
        model, width = self.model, chunk_width(self.model, len(lambdas), members)
        X = np.ascontiguousarray(self.X) if on_host() else self.X  # members pick rows

        def work(chunk: range) -> T:
            with engine_settings(self.device):
                return digest(solve(standardize(model, X, counts(chunk) * model.weights), lambdas, width))

        chunks = [range(start, min(start + width, members)) for start in range(0, members, width)]
        results = in_threads(work, chunks, chunks_in_flight(model, len(lambdas), width))
        with progress_bar(model.settings.progress, members, "resamples") as report:
            for i, result in enumerate(results):
                report(chunks[i].stop / members)
                yield result
