"""Cox's proportional hazards."""

from typing import Any

import numpy as np

from jaxlasso import core
from jaxlasso.arrays import Bools, Floats, Ints, as_array, as_floats, check_finite
from jaxlasso.families.base import Family, Losses, Response, Weighted, exponential


class Cox(Family):
    """y is a time and a status. The baseline hazard takes the intercept's place."""

    is_survival = is_on_log_scale = True
    measures = "deviance", "concordance"
    outcome = "every event"
    mean = staticmethod(exponential)

    @staticmethod
    def faults(y: Floats) -> tuple[Bools, str]:
        """Among the statuses."""
        return (y != 0) & (y != 1), "but the status is 1 for an event and 0 if censored"

    def response(self, given: Any, shape: tuple[int, ...], rows: Ints) -> Response:
        n, fields = shape[0], getattr(getattr(given, "dtype", None), "names", None)
        if fields:  # a record array, status first or last
            given = tuple(
                given[name] for name in sorted(fields, key=lambda name: given.dtype[name].kind == "b")
            )
        y = as_array("y", given)
        y = y.T if y.shape == (2, n) and (n != 2 or isinstance(given, tuple)) else y
        if y.shape != (n, 2):
            raise ValueError(
                f"y has shape {y.shape}, but the cox family needs two columns, time and status: ({n}, 2)."
            )
        names = "time", "status"
        y = as_floats("y", y, names, rows)
        check_finite("y", y, names, rows)
        for i in rows[self.faults(y[rows, 1])[0]]:
            raise ValueError(
                f"y, row {i} has the status {y[i, 1]:g}. Give the time first, "
                "then 1 for an event or 0 if censored."
            )
        if not y[rows, 1].any():
            raise ValueError("y has no event on rows with any weight. The status must be 1 for at least one.")
        return Response(y[rows])

    def strata(self, y: Floats) -> Floats:
        return y[:, 1]

    def residual_size(self, y: Floats) -> float:
        return 1.0

    def losses(self, data: Weighted) -> Losses:
        return Losses(cox_loss(data), np.zeros(len(data.counts)), data.weights @ data.y[:, 1] == 0)


def cox_loss(data: Weighted) -> core.Cox:
    """Under Efron's rule, a row that is drawn twice is two tied events."""
    y, offset, counts, weights = data[:4]
    (B, n), (time, status) = counts.shape, y.T
    order = np.argsort(-time, kind="stable")
    last_tied = np.searchsorted(-time[order], -time[order], side="right") - 1
    events = (weights * status)[:, order]
    totals = np.array([np.bincount(last_tied, own, n) for own in events])
    place, mass, fraction = last_tied[None], events, None
    if data.ties == "efron":
        copies = np.where((counts % 1 == 0).all(axis=1, keepdims=True), counts, counts > 0)[:, order] * (
            events > 0
        )
        size = n * int(np.ceil(max(copies.sum(axis=1).max(), 1) / n))
        place, (mass, fraction) = np.zeros((B, size), int), np.zeros((2, B, size))
        for b, own in enumerate(copies.astype(int)):
            at = last_tied.repeat(own)
            tied, used = np.bincount(at, minlength=n)[at], slice(len(at))
            place[b, used], mass[b, used] = at, totals[b, at] / tied
            fraction[b, used] = (np.arange(len(at)) - np.searchsorted(at, at)) / tied
    least = np.take_along_axis(totals, place, 1) * (1 if fraction is None else 1 - fraction)
    saturated = (mass * np.log(np.where(mass > 0, least, 1))).sum(axis=1)
    shared = (field[None] for field in (offset, status, order, last_tied))
    return core.Cox(weights, *shared, place, mass, fraction, saturated)  # type: ignore[arg-type,call-arg]
