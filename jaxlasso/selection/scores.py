"""The errors of members' estimates on their test rows."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.standardize import Draw


class Tests(NamedTuple):
    """Each member's test rows of `X`, as rectangles (B, m) that are padded with rows of weight zero."""

    X: Floats
    rows: Ints
    weights: Floats
    y: Floats

    @classmethod
    def counted(cls, model: Model, counts: Floats, draw: Draw, table: Floats | None = None) -> "Tests":
        """The rows of `draw` whose `counts` (B, n) are positive."""
        at = np.argsort(counts == 0, axis=1, kind="stable")[
            :, : max(np.count_nonzero(counts, axis=1).max(), 1)
        ]
        return cls(
            model.X if table is None else table,
            at if draw.rows is None else np.take_along_axis(draw.rows, at, 1),
            np.take_along_axis(counts, at, 1) * model.weights[at],
            model.y[at] if draw.y is None else np.take_along_axis(draw.y, at, 1),
        )

    def row_errors(self, estimates: Any) -> Floats:
        """(B, m, L): the squared errors."""
        X, rows = self.X, self.rows
        held = X[rows] if len(estimates.columns) == X.shape[1] else X[rows[:, :, None], estimates.columns]
        residual = held @ estimates.coef.mT
        residual += estimates.intercept[:, None]
        residual -= self.y[:, :, None]
        residual *= residual
        return residual

    def errors(self, estimates: Any) -> tuple[Floats, Floats]:
        """The weighted mean errors (B, L), and the weight (B,) that each rests on."""
        total = self.weights.sum(axis=1)
        shares = self.weights / np.where(total > 0, total, 1)[:, None]
        return (shares[:, None] @ self.row_errors(estimates))[:, 0], total
