"""The grid to tune on. An automatic one is stretched for as long as that improves the best score."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxlasso.arrays import Floats
from jaxlasso.engine import Batch, Job
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import check_choice
from jaxlasso.inputs.targets import Targets
from jaxlasso.results import Path
from jaxlasso.results.fit import Fit
from jaxlasso.results.tuning import choose

Over = Literal["lam", "t", "s"] | None

ROOM_FOR_FOLDS = 1.1  # a deeper grid of t goes so far past the path's end, since a fold's norm may be larger

NEAR_THE_END = 1.25  # times the least penalty; curves are bumpy, so a best score within this is at the end
STRETCH = 3.0  # the ratio of penalties over which a curve's slope is measured
WORTHWHILE = 1e-3  # the share of the error by which it must fall, for a factor e in the penalty
LEVEL = 1.1  # times the least error; an end of the curve below this has not begun to overfit
STEP, WIDE_STEP = 1e-2, 1e-1  # for each round; on wide data, small penalties cost much and seldom help
MOST_ROUNDS = 8
LEAST_GAIN = 1e-3  # of the loss
SPARE = 10  # noise variances, beyond the two for each coefficient that Cp charges
# Of the empty model's error. Less is rounding error; or for classes, a sign that they are separated.
NEGLIGIBLE, NEGLIGIBLE_FOR_CLASSES = 1e-14, 1e-3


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


class Scores(NamedTuple):
    """Errors, which are never negative, at falling penalties."""

    lambdas: Floats
    errors: Floats
    can_go_on: bool = True  # all fits converged, and the path was not cut short
    has_more_to_find: Callable[[], bool] = lambda: False  # even if the errors have levelled off

    def stretch_before(self, i: int) -> int:
        return max(min(int(np.sum(self.lambdas >= STRETCH * self.lambdas[i])), i) - 1, 0)

    def still_improve(self) -> bool:
        """Whether the best error is at the end, and falls there either steeply or ever faster."""
        lambdas, errors = self.lambdas, self.errors
        best = int(choose(errors, lambdas))
        if not 0 < lambdas[best] <= NEAR_THE_END * lambdas[-1] or lambdas[best] >= lambdas[0]:
            return False
        starts = [self.stretch_before(best), 0]
        lately, overall = (errors[starts] - errors[best]) / np.log(lambdas[starts] / lambdas[best])
        return bool(lately > min(WORTHWHILE * errors[best], 2 * overall))

    def further(self, model: Model) -> float:
        """The share of the least penalty to go on to; 1 to stop."""
        n, p = model.X.shape
        has_classes = model.settings.family.has_classes
        negligible = self.errors[0] * (NEGLIGIBLE_FOR_CLASSES if has_classes else NEGLIGIBLE)
        if not self.can_go_on or len(self.errors) < 2 or self.errors.min() <= negligible:
            return 1.0
        if self.still_improve():
            return WIDE_STEP if p > n else STEP
        return STEP if self.has_more_to_find() else 1.0


def scores_of(batch: Batch, path: Path, errors: Floats, can_go_on: bool | np.bool_ = True) -> Scores:
    scores = Scores(path.lambdas, errors, bool(can_go_on and path.converged.all()))

    def has_more_to_find() -> bool:
        last = len(path) - 1
        if (known := unpenalised_fit_is_better(batch, path[last])) is not None:
            return known
        # Below the level of the noise, columns keep entering. So a path that is idle has not reached it.
        entered = (path.coef[last] != 0) & (path.coef[scores.stretch_before(last)] == 0)
        is_idle = not entered.any() and batch.model.bounds is None
        has_room = path[last].df < min((~batch.empty).sum(), len(batch.model.y) / 2)
        return bool(is_idle and has_room and errors[last] <= LEVEL * errors.min())

    return scores._replace(has_more_to_find=has_more_to_find)


def unpenalised_fit_is_better(batch: Batch, fit: Fit) -> bool | None:
    """Whether it beats `fit` by more than its further coefficients would by chance. None if unknown.

    A path can rest for decades of λ: between a huge effect and the others under MCP or the adaptive lasso,
    between columns in very different units, or before the difference of two nearly equal columns.
    """
    model, usable = batch.model, int((~batch.empty).sum())
    n, outputs = len(model.y), model.n_outputs
    if model.bounds is not None or not 0 < usable < n - SPARE:
        return None
    if (found := batch.unpenalised_gain(fit.coef, fit.intercept)) is None:
        return None
    loss, gain = found
    is_sparse_fit = model.settings.l1_ratio == 1 and fit.df < usable
    further = (usable - fit.df * is_sparse_fit) * outputs
    return bool(gain > (loss - gain) * max((2 * further + SPARE) / (n - usable), LEAST_GAIN))


def deep_enough[T](attempt: Callable[[float], tuple[T, Sequence[Scores]]], model: Model) -> T:
    """The best of `attempt(depth)`, which tunes on a grid that ends at `depth` times its usual end."""
    depth = 1.0
    result, curves = attempt(depth)
    least = least_error(curves)
    for _ in range(MOST_ROUNDS):
        if (further := min(curve.further(model) for curve in curves)) == 1:
            break
        Job.renumber_stages()
        deeper, curves = attempt(depth := depth * further)
        if least_error(curves) < least:
            result, least = deeper, least_error(curves)
    return result


def stretched(lambdas: Floats, depth: float) -> Floats:
    """A grid that is even in the logarithm, with its end at `depth` times the present one."""
    return lambdas * depth ** np.linspace(0, 1, len(lambdas))


def least_error(curves: Sequence[Scores]) -> float:
    return min(curve.errors.min() for curve in curves)
