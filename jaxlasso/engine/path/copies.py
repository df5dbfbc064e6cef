"""Exact copies of a column, which share its coefficient equally.

The solvers may put a coefficient on any of the copies. Averaging afterwards leaves the fitted
values as they are and cannot raise the penalty, so the certificate still holds.
"""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.core import ElasticNet, Groups, Penalty
from jaxlasso.engine.design.base import Design

SAME = 1e-12  # between columns of unit length


class Copies(NamedTuple):
    """One entry for each column that has a copy, with the entries of a group side by side."""

    member: Ints
    column: Ints
    sign: Floats
    starts: Ints  # where each group begins

    def groups(self) -> tuple[tuple[int, ...], ...]:
        groups = np.split(self.column, self.starts[1:])
        return tuple(sorted(tuple(sorted(group.tolist())) for group in groups))

    def share(self, coef: Floats) -> None:
        """Average `coef` (B, L, p) within each group, in place."""
        sizes = np.diff(self.starts, append=len(self.column))[:, None]
        coef = coef[:, :, None] if coef.ndim == 3 else coef
        signed = coef[self.member, ..., self.column].reshape(len(self.sign), -1) * self.sign[:, None]
        means = np.add.reduceat(signed, self.starts) / sizes
        shared = means.repeat(sizes[:, 0], axis=0) * self.sign[:, None] + 0.0
        coef[self.member, ..., self.column] = shared.reshape(-1, *coef.shape[1:-1])


def find_copies(design: Design, penalty: Penalty) -> Copies | None:
    """Columns that are equal up to sign, with the same penalty and bounds; None if there are none."""
    if isinstance(penalty, Groups):  # a column in a larger group is passed over, like the penalties below
        alone = np.array([np.bincount(labels)[labels] == 1 for labels in np.asarray(penalty.labels)])
        upper = np.where(alone, np.inf, 0) + np.zeros_like(penalty.l2)
        l1, l2, lower = np.add(penalty.weight, penalty.l1), np.asarray(penalty.l2), -upper
    elif isinstance(penalty, ElasticNet):
        l1, l2, lower, upper = map(np.asarray, penalty)
    else:  # sharing would cost something, or happens anyway
        return None
    usable = lower < upper
    xy = design.xy if design.xy.ndim == 2 else design.xy[:, 0]
    xy = xy / np.maximum(np.abs(xy).max(axis=1, keepdims=True), 1)
    key = np.sort(np.where(usable, np.abs(xy), np.nan), axis=1)
    if not (key[:, 1:] - key[:, :-1] <= SAME).any():
        return None

    first, second = design.fingerprints().swapaxes(0, 1) + np.zeros(usable.shape)
    sign = np.where(first < 0, -1.0, 1.0)
    below, above = np.where(sign > 0, [-lower, upper], [upper, -lower])
    sizes = [np.log(np.clip(size, 1e-300, 1e300)) for size in (l1, l2, below, above)]
    member, column = np.nonzero(usable)
    group = member
    for key in (sign * first, sign * second, sign * xy, *sizes):
        values = key[member, column]
        order = np.lexsort((values, group))
        begins = np.ones(len(order) + 1, bool)
        begins[1:-1] = (np.diff(group[order]) != 0) | (np.diff(values[order]) > SAME)
        shared = ~(begins[:-1] & begins[1:])
        member, column, group = member[order][shared], column[order][shared], begins[:-1].cumsum()[shared]
        if not len(group):
            return None
    return Copies(member, column, sign[member, column], np.flatnonzero(np.diff(group, prepend=-1)))
