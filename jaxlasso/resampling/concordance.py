"""How often a score orders two rows rightly: the AUC, and Harrell's concordance."""

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints


def concordance(scores: Floats, rank: Ints, event: Bools, weights: Floats) -> Floats:
    """For each row of `scores` (L, m), the weighted share of pairs in which the earlier has the higher score.

    A pair counts if the one of lower `rank` is an `event`, and tied scores count half. NaN without pairs.
    Two ranks first differ in one bit, so a sort for each bit finds all pairs.
    """
    by_score, rank = np.argsort(scores, axis=1), np.unique(rank, return_inverse=True)[1]
    ordered, level = np.take_along_axis(scores, by_score, 1), np.zeros(scores.shape, int)
    np.put_along_axis(level, by_score[:, 1:], (np.diff(ordered) > 0).cumsum(axis=1), 1)
    right, pairs, m = np.zeros(len(scores)), 0.0, len(rank)
    for bit in range(int(rank.max()).bit_length()):
        group, late = rank >> (bit + 1), (rank >> bit) & 1 == 1
        early, later = weights * (event & ~late), weights * late
        totals = np.bincount(group, later)
        pairs += early @ totals[group]
        for i, own in enumerate(level):
            cell = np.unique(group * m + own, return_inverse=True)[1]
            sums = np.bincount(cell, later)
            right[i] += early @ ((sums.cumsum() - sums / 2)[cell] - (totals.cumsum() - totals)[group])
    return right / (pairs or np.nan)
