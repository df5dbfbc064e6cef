"""The engine's front door: one model, solved on its own data and under many rows of weights."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.backend import choose_device, engine_settings, on_host, to_device
from jaxlasso.engine.chunks import plan_chunks
from jaxlasso.engine.grid import automatic_grid
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.least_squares import LeastSquaresSize
from jaxlasso.engine.progress import progress_bar
from jaxlasso.engine.solve import Solved, solve
from jaxlasso.engine.standardize import standardize
from jaxlasso.engine.threads import in_threads

T = TypeVar("T")


class Batch:
    """A model on its device, where X is copied once. `members` is how many weighted problems will follow."""

    def __init__(self, model: Model, members: int = 0) -> None:
        self.model, self.members, self.device = model, members, choose_device(model.X.size, members)
        with engine_settings(self.device):
            self.X, self.on_host = to_device(model.X), on_host()
            self.whole = standardize(model, self.X, model.weights[None])
        self.scale, self.empty = self.whole.scale[0], self.whole.empty[0]

    def grid(self, n_lambdas: int, min_ratio: float | None) -> Floats:
        with engine_settings(self.device):
            return automatic_grid(self.whole, n_lambdas, min_ratio)

    def t_ols(self) -> Callable[[], float]:
        return LeastSquaresSize(self.whole)

    def solve(self, lambdas: Floats) -> Solved:
        """Solve on the data themselves, with the compiled program that the members will use."""
        show = False if self.members else self.model.settings.progress
        with engine_settings(self.device), progress_bar(show, len(lambdas), "penalties") as report:
            width = plan_chunks(self.model, len(lambdas), self.members).width if self.members else 1
            return solve(self.whole, lambdas, width, report)

    def solve_weighted(
        self, lambdas: Floats, counts: Callable[[range], Floats], digest: Callable[[Solved], T]
    ) -> Iterator[T]:
        """Solve the members, each standardised afresh, and yield a digest of each chunk in order.

        `counts` gives a chunk's multipliers of the model's weights, one row per member. It and
        `digest` are called from several threads.
        """
        model, members = self.model, self.members
        X = np.ascontiguousarray(self.X) if self.on_host else self.X  # members pick rows
        with engine_settings(self.device):
            width, in_flight = plan_chunks(model, len(lambdas), members)

        def work(chunk: range) -> T:
            with engine_settings(self.device):
                return digest(solve(standardize(model, X, counts(chunk) * model.weights), lambdas, width))

        chunks = [range(start, min(start + width, members)) for start in range(0, members, width)]
        with progress_bar(model.settings.progress, members, "resamples") as report:
            for i, result in enumerate(in_threads(work, chunks, in_flight)):
                report(chunks[i].stop / members)
                yield result
