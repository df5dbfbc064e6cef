"""Branch and bound for the best subsets of a batch of problems, thousands of nodes at a time.

A node is a model with some columns kept for good and the others undecided. Dropping columns can only
raise its RSS, by amounts that its coefficients and their covariance bound from below. The covariance
is held as a square root, so that collinear columns cost half as many digits as in a Gram matrix.
"""

from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import RESOLUTION, Bools, Floats, Ints, Root
from jaxlasso.runtime.threads import in_threads

TIE = 1e-13  # of the total sum of squares
NODES = 1024  # expanded together
TRY_ALL = 13  # undecided columns, at which bounds come from trying every subset


class Nodes(NamedTuple):
    """N nodes, each with d undecided columns."""

    member: Ints
    subset: Ints  # a bit for each column that is kept or undecided
    rss: Floats  # less that of the full model
    columns: Ints  # (N, d)
    root: Floats  # (N, d, p): the coefficients are root @ z, and their covariance is root @ root.T
    z: Floats  # (N, p)

    def pick(self, which: Ints | Bools | slice) -> Nodes:
        return Nodes(*(field[which] for field in self))  # type: ignore[arg-type]

    def costs(self) -> Floats:
        """(N, d): what dropping each undecided column alone adds to the RSS."""
        coef = np.einsum("ndp,np->nd", self.root, self.z)
        return coef**2 / np.einsum("ndp,ndp->nd", self.root, self.root)

    def branch(self, at: Ints) -> tuple[Nodes, Nodes]:
        """The nodes that keep, and that drop, the undecided column at position `at`."""
        rows, d = np.arange(len(at)), self.columns.shape[1]
        others = rows[:, None], np.arange(d - 1) + (np.arange(d - 1) >= at[:, None])
        kept = self._replace(columns=self.columns[others], root=self.root[others])
        axis = self.root[rows, at] / np.linalg.norm(self.root[rows, at], axis=1, keepdims=True)
        lost = (axis * self.z).sum(axis=1)
        return kept, kept._replace(
            subset=self.subset ^ (1 << self.columns[rows, at]),
            rss=self.rss + lost**2,
            root=kept.root - (kept.root @ axis[:, :, None]) * axis[:, None],
            z=self.z - lost[:, None] * axis,
        )


class Best:
    """The best subset so far for each member and size. A size that is not wanted cannot be beaten."""

    def __init__(self, members: int, p: int, sizes: Ints) -> None:
        self.rss, self.subset = np.full((members, p + 1), -np.inf), np.zeros((members, p + 1), np.int64)
        self.rss[:, sizes] = np.inf

    def offer(self, nodes: Nodes) -> None:
        cell = nodes.member, np.bitwise_count(nodes.subset)
        np.minimum.at(self.rss, cell, nodes.rss)
        won = self.rss[cell] == nodes.rss
        self.subset[cell[0][won], cell[1][won]] = nodes.subset[won]

    def promising(self, nodes: Nodes, least_costs: Floats) -> Bools:
        """Whether dropping m more columns, at `least_costs[:, m - 1]`, would beat the best of some size."""
        sizes = np.bitwise_count(nodes.subset).astype(int)[:, None] - 1 - np.arange(least_costs.shape[1])
        return (nodes.rss[:, None] + least_costs < self.rss[nodes.member[:, None], sizes] - TIE).any(axis=1)


def quick_bounds(nodes: Nodes, costs: Floats) -> Floats:
    """(N, d): lower bounds on the cost of dropping 1 to d columns.

    A set costs at least as much as any one of it, and at least the sum of their costs over the largest
    eigenvalue of their correlations, which the rows' sums bound.
    """
    costs, unit = np.sort(costs), nodes.root / np.linalg.norm(nodes.root, axis=2, keepdims=True)
    largest = np.sort(np.abs(unit @ unit.mT))[:, :, ::-1].cumsum(axis=2).max(axis=1)
    return np.maximum(costs, costs.cumsum(axis=1) / largest)


def sharp_bounds(nodes: Nodes) -> Floats:
    """As `quick_bounds`, by trying all 2^d sets on the covariance itself, at a few operations each.

    Where many subsets are about as good, this is what keeps the search to seconds.
    """
    N, d = nodes.columns.shape
    table = np.concatenate([nodes.root, nodes.z[:, None]], axis=1)
    moments = (table @ table.mT).transpose(1, 2, 0)
    # Row i of the upper triangle, for every choice of the columns before i: kept first, then dropped.
    rows = [np.empty((d + 1 - i, N << i)) for i in range(d + 1)]
    for i, row in enumerate(rows):
        row[:, :N] = moments[i, i:]
    for i, pivot in enumerate(rows[:d]):
        for k, row in enumerate(rows[i + 1 :], start=1):
            np.subtract(row[:, : N << i], pivot[k] / pivot[0] * pivot[k:], out=row[:, N << i : N << (i + 1)])
    left, dropped = rows[d].reshape(-1, N), np.bitwise_count(np.arange(2**d))
    return (moments[d, d] - np.array([left[dropped == m].max(axis=0) for m in range(1, d + 1)])).T


def search(root: Root, sizes: Ints) -> tuple[Bools, Root]:
    """(B, sizes, p): which columns each best subset holds. Also the problems, reduced to p rows."""
    B, rows, p = root.R.shape
    table = np.concatenate([root.R, root.z[:, :, None]], axis=2)
    table = np.pad(table, ((0, 0), (0, max(p - rows, 0)), (0, 0)))
    triangle = np.asarray(np.linalg.qr(table, mode="r"))[:, :p]
    reduced = Root(triangle[:, :, :p], triangle[:, :, p])
    U, d, Vt = np.linalg.svd(reduced.R)
    # Dependent columns get a covariance by raising the null singular values. The floor balances the
    # bias that this brings, (floor / least)², against the rounding error, eps / floor.
    real = d > RESOLUTION
    least = d.min(axis=1, keepdims=True, where=real, initial=1) / 30
    raised = np.where(real, d, np.cbrt(np.finfo(float).eps * least**2))
    z = (reduced.z[:, None] @ U)[:, 0] * real
    undecided = np.tile(np.arange(p), (B, 1))
    full = Nodes(np.arange(B), np.full(B, 2**p - 1), np.zeros(B), undecided, Vt.mT / raised[:, None], z)

    best, greedy = Best(B, p, sizes), full
    best.offer(full)
    for _ in range(p):  # backward elimination gives the first subsets to beat
        greedy = greedy.branch(greedy.costs().argmin(axis=1))[1]
        best.offer(greedy)

    stack, error = [full], 64 * np.finfo(float).eps * (raised.max(axis=1) / raised.min(axis=1)) ** 2
    while stack:
        nodes = stack.pop()
        costs = nodes.costs()
        alive = best.promising(nodes, quick_bounds(nodes, costs))
        if costs.shape[1] == TRY_ALL and len(tried := np.flatnonzero(alive & (error[nodes.member] < 1e-3))):
            groups = [nodes.pick(tried[i : i + 32]) for i in range(0, len(tried), 32)]
            bounds = np.concatenate(list(in_threads(sharp_bounds, groups))) - error[nodes.member[tried], None]
            alive[tried] = best.promising(nodes.pick(tried), bounds)
        kept, dropped = nodes.pick(alive).branch(costs[alive].argmax(axis=1))
        best.offer(dropped)
        if kept.columns.size:
            children = Nodes._make(map(np.concatenate, zip(dropped, kept, strict=True)))
            stack += [children.pick(slice(i, i + NODES)) for i in range(0, len(children.rss), NODES)]
    return (best.subset[:, sizes, None] >> np.arange(p)) & 1 == 1, reduced
