"""Stretch an automatic grid toward smaller penalties, for as long as that improves the best score."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine.batch import Batch
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.job import renumber_stages
from jaxlasso.results import Path
from jaxlasso.results.tuning import choose

T = TypeVar("T")

NEAR_THE_END = 1.25  # times the least penalty; curves are bumpy, so a best score within this is at the end
STRETCH = 3.0  # the ratio of penalties over which a curve's slope is measured
WORTHWHILE = 1e-3  # the share of the error by which it must fall, for a factor e in the penalty
MOST_ROUNDS = 10
# Of the empty model's error. Less is rounding error; or for classes, a sign that they are separated.
NEGLIGIBLE, NEGLIGIBLE_FOR_CLASSES = 1e-14, 1e-3


class Scores(NamedTuple):
    """Errors, which are never negative, at falling penalties."""

    lambdas: Floats
    errors: Floats
    can_go_on: bool = True  # all fits converged, and the path was not cut short
    waits_for: float = 1.0  # the path is idle, and a column may enter at this share of its least penalty

    def stretch_before(self, i: int) -> int:
        return max(min(int(np.sum(self.lambdas >= STRETCH * self.lambdas[i])), i) - 1, 0)

    def still_improve(self, model: Model) -> bool:
        """Whether the best error is at the end, and falls there either steeply or ever faster."""
        lambdas, errors = self.lambdas, self.errors
        best = int(choose(errors, lambdas))
        has_classes = model.settings.family in ("binomial", "multinomial")
        if errors[best] <= errors[0] * (NEGLIGIBLE_FOR_CLASSES if has_classes else NEGLIGIBLE):
            return False
        if not 0 < lambdas[best] <= NEAR_THE_END * lambdas[-1] or lambdas[best] >= lambdas[0]:
            return False
        starts = [self.stretch_before(best), 0]
        lately, overall = (errors[starts] - errors[best]) / np.log(lambdas[starts] / lambdas[best])
        return bool(lately > min(WORTHWHILE * errors[best], 2 * overall))

    def further(self, model: Model) -> float:
        """The share of the least penalty to go on to; 1 to stop."""
        n, p = model.X.shape
        step = 1e-1 if p > n else 1e-2  # on wide data, small penalties cost much and seldom help
        return min(step if self.still_improve(model) else 1.0, self.waits_for) if self.can_go_on else 1.0


def scores_of(batch: Batch, path: Path, errors: Floats, can_go_on: Any = True) -> Scores:
    """Columns in very different units, or with very different factors, enter far apart on the path."""
    scores = Scores(path.lambdas, errors, bool(can_go_on and path.converged.all()))
    if not scores.can_go_on:
        return scores
    weights = (batch.model.penalty_factor * batch.scale / batch.whole.x_length[0])[~batch.empty]
    weights, df, last = weights[(weights > 0) & (weights < np.inf)], path.df, len(path) - 1
    is_idle = last > 0 and df[last] == df[scores.stretch_before(last)]
    if is_idle and len(weights) and df[last] < min((~batch.empty).sum(), len(batch.model.y) / 2):
        if df[last] == df[0] and not path.context.convex:  # λ_max was only a guess, and nothing has entered
            return scores._replace(waits_for=float(path.lambdas[last] / path.lambdas[0]))
        # The most heavily penalised column has its turn where the others' ratio is made up.
        turn = weights.min() / weights.max() * path.lambdas[0]
        if turn < 10 * path.lambdas[last]:
            return scores._replace(waits_for=float(turn / path.lambdas[last] / 100))
    return scores


def deep_enough(attempt: Callable[[float], tuple[T, Sequence[Scores]]], model: Model) -> T:
    """The best of `attempt(depth)`, which tunes on a grid that ends at `depth` times its usual end."""
    depth = 1.0
    result, curves = attempt(depth)
    for _ in range(MOST_ROUNDS):
        if (further := min(curve.further(model) for curve in curves)) == 1:
            break
        renumber_stages()
        least = least_error(curves)
        deeper, curves = attempt(depth := depth * further)
        if least_error(curves) < least:
            result = deeper
        elif not np.isclose(least_error(curves), least, rtol=1e-9, atol=0):
            break
    return result


def stretched(lambdas: Floats, depth: float) -> Floats:
    """A grid that is even in the logarithm, with its end at `depth` times the present one."""
    return lambdas * depth ** np.linspace(0, 1, len(lambdas))


def least_error(curves: Sequence[Scores]) -> float:
    return min(curve.errors.min() for curve in curves)
