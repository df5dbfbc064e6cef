"""What a resample draws: rows, clusters or blocks, within strata."""

from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.inputs.model import Model, check_groups
from jaxlasso.inputs.options import check_count


class Units(NamedTuple):
    """U units, numbered stratum by stratum. Blocks count as the consecutive ones that tile the rows."""

    noun: str
    of_row: Ints  # (n,)
    first: Ints  # (U,): the first unit of each unit's stratum
    peers: Ints  # (U,): how many units that stratum has
    block_length: int = 1

    @property
    def size(self) -> int:
        return len(self.first)

    @property
    def description(self) -> str:
        """Such as " of 20 clusters within 2 strata"; empty for plain rows."""
        what = {"cluster": f" of {self.size} clusters", "block": f" in blocks of {self.block_length}"}
        strata = len(np.unique(self.first))
        return what.get(self.noun, "") + f" within {strata} strata" * (strata > 1)

    def share(self, m: int) -> Bools:
        """Marks about m units: the same share of each stratum, and at least one of each."""
        return np.arange(self.size) - self.first < np.maximum(np.round(m * self.peers / self.size), 1)

    def with_replacement(self, chance: Floats) -> Ints:
        """For each unit, one of its stratum."""
        return self.first + (chance * self.peers).astype(np.intp)

    def shuffled(self, chance: Floats) -> Ints:
        """All units, in random order within their strata."""
        return np.argsort(self.first + chance, axis=1)

    def moving_blocks(self, chance: Floats) -> Ints:
        """For each row, the one that takes its place: stretches that may start at any row."""
        n = len(self.of_row)
        starts = (chance * (n - self.block_length + 1)).astype(np.intp)
        return starts[:, self.of_row] + np.arange(n) % self.block_length

    def swapped_rows(self, drawn: Ints) -> Ints:
        """For each row, the one that takes its place. The units must be of one size."""
        if self.noun == "row" and not self.first.any():
            return drawn
        rows = np.argsort(self.of_row, kind="stable")
        return rows.reshape(self.size, -1)[drawn].reshape(len(drawn), -1)[:, np.argsort(rows)]


def check_units(model: Model, clusters: Any = None, strata: Any = None, block_length: Any = None) -> Units:
    n, noun, length = len(model.rows), "row", 1
    of_row: Ints = np.arange(n)
    if block_length is not None:
        check_count("block_length", block_length, least=1)
        if clusters is not None or strata is not None:
            raise ValueError(
                "Blocks follow the order of all rows. Pass block_length without clusters or strata."
            )
        if block_length > n // 2:
            raise ValueError(f"block_length is {block_length}, but {n} rows allow at most {n // 2}.")
        noun, length, of_row = "block", int(block_length), of_row // int(block_length)
    if clusters is not None:
        noun, of_row = "cluster", check_groups(model, "clusters", clusters)
        if not of_row.any():
            raise ValueError("All rows are in one cluster, so every resample is the same. Give at least two.")

    stratum = np.zeros(of_row.max() + 1, int)
    if strata is not None:
        given = check_groups(model, "strata", strata)
        stratum[of_row] = given
        for i in np.flatnonzero(stratum[of_row] != given):
            raise ValueError(
                f"The cluster of row {model.rows[i]} lies in several strata. "
                "Give all of its rows one stratum."
            )
        if stratum.max() + 1 == len(stratum):
            raise ValueError(f"Each stratum has one {noun}, so every resample is the same. Use fewer strata.")
        of_row = np.argsort(np.argsort(stratum, kind="stable"))[of_row]
    sizes = np.bincount(stratum)
    return Units(noun, of_row, (sizes.cumsum() - sizes).repeat(sizes), sizes.repeat(sizes), length)
