"""The adaptive and the relaxed lasso, which solve a second problem before or after the lasso's."""

from dataclasses import replace

import numpy as np

from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.fallback import solve_in_turn
from jaxlasso.engine.path.outcome import Fits
from jaxlasso.engine.path.penalties import penalty_of, unpenalised
from jaxlasso.engine.path.screening import in_use
from jaxlasso.penalties import Adaptive
from jaxlasso.runtime.portable import to_host

LEAST_SIZE = 1e-9  # of the largest first estimate; anything smaller is as good as left out


def adapt(problems: Problems, width: int = 1) -> Problems:
    """Under `Adaptive`, the problems with each member's own penalty factors."""
    model, settings = problems.model, problems.model.settings
    if not isinstance(settings.penalty, Adaptive):
        return problems
    if problems.apart:
        parts = tuple(adapt(part, width) for part in problems.apart)
        return replace(parts[0], apart=parts)
    (n, p), ridge = model.X.shape, settings.penalty.ridge
    if ridge is None:
        ridge = p / n if p + 1 >= n else 0 if settings.family.is_least_squares else 1 / n
    lambdas = np.full((len(problems.unit), 1), float(ridge))
    first = replace(settings, solver="auto", l1_ratio=0.0)
    coef = np.asarray(solve_in_turn(problems, penalty_of(problems, 0.0), lambdas, first, width).coef)[..., :p]
    steps = coef.reshape(len(coef), -1, p) * problems.unit[:, None]
    size = np.linalg.norm(problems.origin + steps, axis=1) * problems.scale
    size = np.maximum(size, LEAST_SIZE * size.max(axis=1, keepdims=True))
    return replace(problems, adaptation=np.where(size > 0, size, 1) ** -settings.penalty.power)


def relax(problems: Problems, lasso: Fits, gammas: list[float], width: int) -> Fits:
    """The L fits of `lasso` blended with their refits, for each of G `gammas` in turn: G * L in all."""
    settings = problems.model.settings.exactly()
    used = in_use(lasso.coef) | unpenalised(penalty_of(problems, 1.0))[:, None]
    # Neighbours on the path mostly have the same columns, and then the same refit.
    number = np.c_[np.zeros(len(used), int), (used[:, 1:] != used[:, :-1]).any(axis=2).cumsum(axis=1)]
    members, zero = np.arange(len(used)), np.zeros((len(used), 1))
    boxes = (problems.free_within(used[members, (number == k).argmax(axis=1)]) for k in np.unique(number))
    refits = [solve_in_turn(problems, box, zero, settings, width) for box in boxes]
    fields = zip(*to_host(refits), strict=True)
    refit = Fits._make(np.concatenate(field, axis=1)[members[:, None], number] for field in fields)

    def blend(gamma: float) -> Fits:
        sound = refit.converged | (gamma == 1)
        mixed = gamma * lasso.coef + (1 - gamma) * refit.coef
        return lasso._replace(
            coef=np.where(lasso.coef == refit.coef, lasso.coef, mixed),
            gap=np.where(sound, lasso.gap, refit.gap),
            converged=lasso.converged & sound,
            n_iter=lasso.n_iter + refit.n_iter,
        )

    return Fits._make(np.concatenate(field, axis=1) for field in zip(*map(blend, gammas), strict=True))
