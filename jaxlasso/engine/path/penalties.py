"""The members' penalties at λ = 1, with a row of each field per member."""

from typing import cast

import jax
import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, Tensor, Xp
from jaxlasso.core import ElasticNet, Elementwise, Groups, Penalty
from jaxlasso.core.groups import NumberedGroups
from jaxlasso.core.rules import Rule
from jaxlasso.engine.design.problems import Problems
from jaxlasso.penalties import Lr
from jaxlasso.runtime.portable import put


def penalty_of(problems: Problems, l1_ratio: float) -> ElasticNet | Elementwise | Groups:
    model = problems.model
    if not model.settings.natural_units:
        return problems.penalty(l1_ratio)
    # Like the lasso, these spare a constant column that stands in for the intercept.
    spared = (problems.scale == 0) & ~problems.empty
    factor = problems.with_intercept(model.penalty_factor * problems.adaptation * ~spared, 0)
    lam, l2 = l1_ratio * factor, (1 - l1_ratio) * factor
    if model.groups is None:
        has_intercept = not model.settings.family.is_least_squares
        return Elementwise(cast(Rule, model.settings.penalty), lam, l2, spare_last=has_intercept)
    labels, weights, share = model.groups
    rows = np.zeros((len(factor), 1), int)
    labels, weights = set_apart(labels + rows, spared), problems.with_intercept(weights + rows, 0)
    labels = problems.with_intercept(labels, labels.max() + 1)
    return NumberedGroups(labels, (1 - share) * weights * lam, share * lam, l2)


def set_apart(labels: Ints, spared: Bools) -> Ints:
    """Labels (B, p) with each `spared` column in a group of its own, since it is no part of any norm."""
    if not spared.any():
        return labels
    own = np.where(spared, -1 - np.arange(labels.shape[1]), labels)
    return np.array([np.unique(member, return_inverse=True)[1] for member in own])


def never_zero(penalty: Penalty) -> bool:
    """Whether all columns must be solved for, since nothing says which of them stay at zero."""
    if not isinstance(penalty, Elementwise):
        return False
    return not penalty.separable or (isinstance(penalty.rule, Lr) and penalty.convex)


def unpenalised(penalty: Penalty) -> Bools:
    """The columns (B, p) that nothing holds at zero."""
    if isinstance(penalty, Elementwise):
        return np.asarray(penalty.lam) == 0
    if isinstance(penalty, Groups):
        return np.add(penalty.weight, penalty.l1) == 0
    l1, _, lower, upper = map(np.asarray, cast(ElasticNet, penalty))
    return (l1 == 0) & (lower < upper)


def strength(penalty: Penalty) -> Floats:
    """(B, p): the size of the penalty's slope at zero, and of its ridge term."""
    if isinstance(penalty, Elementwise):
        return np.add(penalty.lam, penalty.l2)
    if isinstance(penalty, Groups):
        return np.add(penalty.l1, penalty.l2) + penalty.weight
    l1, l2, _, _ = cast(ElasticNet, penalty)
    return np.add(l1, l2)


def restrict_penalty(xp: Xp, penalty: Penalty, columns: Tensor) -> Penalty:
    """On each member's `columns` (B, m). It is portable."""
    (B, m), members = columns.shape, xp.arange(len(columns))[:, None]
    part = jax.tree.map(lambda field: field[members, columns], penalty)
    if not isinstance(part, Groups):
        return part
    # Each group is numbered anew, by the place of one of its columns.
    places = put(
        xp.zeros((B, cast(Groups, penalty).labels.shape[1]), int), (members, part.labels), xp.arange(m)
    )
    return part._replace(labels=places[members, part.labels])


def holds_back(penalty: Penalty, lambdas: Floats) -> bool:
    """Whether a likelihood has a minimiser at all `lambdas` if it has one on the unpenalised columns."""
    return bool(lambdas.all() and strength(penalty).any() and getattr(penalty, "convex", True))
