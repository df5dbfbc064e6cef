"""Which penalties go with which options, and the groups of columns that a penalty needs."""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints, as_floats, check_finite, check_not_negative, number_labels
from jaxlasso.frames import Encoding
from jaxlasso.inputs.options import Settings
from jaxlasso.penalties import Adaptive, Group, Relaxed


class Grouping(NamedTuple):
    labels: Ints  # (p,), from 0
    weights: Floats  # (p,): of each column's group
    l1_share: float


def check_combination(settings: Settings, several_outputs: bool, bounded: bool) -> None:
    penalty = settings.penalty
    if settings.grouped and not several_outputs:
        raise ValueError(
            "grouped=True ties a column's coefficients across several responses or classes, and "
            "there is only one. To group columns, pass penalty=jaxlasso.penalties.Group(labels)."
        )
    if settings.grouped and not isinstance(penalty, Adaptive | Relaxed | Group | None):
        raise ValueError(f"{penalty} treats each coefficient alone, so it cannot be grouped. Leave one out.")
    if bounded and settings.natural_units:
        raise ValueError(
            f"Within bounds, the proximal step of {penalty or 'a grouped penalty'} is no longer exact. "
            "Leave bounds out, or use the lasso or the elastic net."
        )
    if penalty is not None and settings.l1_ratio == 0:
        raise ValueError(f"l1_ratio=0 leaves only the ridge term, and none of {penalty}. Leave one out.")
    if isinstance(penalty, Relaxed) and len(penalty.gammas) > 1:
        raise ValueError("Only cross_validate chooses among several gamma. Give Relaxed one number here.")


def check_grouping(settings: Settings, factor: Floats, encoding: Encoding | None) -> Grouping | None:
    """A label for each column of a data frame serves for all the columns that encode it."""
    penalty, p = settings.penalty, len(factor)
    if not isinstance(penalty, Group):
        return Grouping(np.arange(p), np.ones(p), 0.0) if settings.grouped else None
    given = np.asarray(penalty.groups if encoding is None else encoding.spread(penalty.groups))
    if given.shape != (p,):
        raise ValueError(
            f"groups has shape {given.shape}, but X has {p} columns. Give each column one label."
        )
    names, labels = number_labels("groups", given)
    usual = np.sqrt(np.bincount(labels))
    weights = usual if penalty.weights is None else as_floats("weights", penalty.weights)
    if weights.shape != names.shape or not weights.all():
        raise ValueError(
            f"There are {len(names)} groups, so they need as many positive weights, in the order of "
            "their sorted labels. To leave a group unpenalised, set its penalty_factor to 0."
        )
    check_finite("The groups' weights", weights)
    check_not_negative("The groups' weights", weights, "group")
    for j in np.flatnonzero(factor != factor[np.unique(labels, return_index=True)[1]][labels]):
        raise ValueError(f"penalty_factor varies within the group {given[j]}. Give its columns one value.")
    return Grouping(labels, weights[labels], float(penalty.l1_share))
