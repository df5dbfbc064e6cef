"""The grid that a caller asks to tune on."""

from typing import Literal, NamedTuple

import numpy as np

from jaxlasso.engine import Batch
from jaxlasso.inputs.options import check_choice
from jaxlasso.inputs.targets import Targets

Over = Literal["lam", "t", "s"] | None

ROOM_FOR_FOLDS = 1.1  # a deeper grid of t goes so far past the path's end, since a fold's norm may be larger


class Grid(NamedTuple):
    given: Targets | None = None
    over: Over = None
    size: int = 100
    min_ratio: float | None = None

    @property
    def is_automatic(self) -> bool:
        """Whether its end is ours to choose. A grid of s always ends at least squares."""
        return self.given is None and self.min_ratio is None and self.over != "s"

    def targets(self, batch: Batch, depth: float = 1.0) -> Targets:
        """The values given, or `size` of them: λ as for a path, t as far as that goes, or s from 0 to 1."""
        given, over = self.given, self.over
        check_choice("over", over, [None, "lam", "t", "s"])
        if given:
            if over not in (None, given.kind):
                raise ValueError(
                    f"over is {over!r}, but the values given are of {given.kind}. Leave over out."
                )
            return given
        grid = batch.grid(self.size, self.min_ratio, depth)
        if over is None or over == "lam":
            return grid
        t = batch.solve(grid).t[0]
        if t[0] > t[-1] * (1 + 1e-9):
            raise ValueError(
                f"With these unpenalised columns, t falls from {t[0]:.4g} to {t[-1]:.4g} along the path, "
                'so it does not order the models. Use over="lam".'
            )
        if over == "t":
            return Targets(over, np.linspace(t[0], t[-1] * (ROOM_FOR_FOLDS if depth < 1 else 1), self.size))
        return Targets(over, np.linspace(np.nan_to_num(t[0] / (batch.t_ols() or 1)), 1, self.size))
