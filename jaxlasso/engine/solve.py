"""Solve a batch of standardised problems, and bring the answers back to the user's units."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints
from jaxlasso.core import Solution
from jaxlasso.engine.copies import Copies, find_copies
from jaxlasso.engine.options import Settings
from jaxlasso.engine.solvers import choose_solvers
from jaxlasso.engine.standardize import Problems
from jaxlasso.engine.storage import Moments, take_members
from jaxlasso.engine.threads import one_blas_thread
from jaxlasso.engine.working_set import walk


class Solved(NamedTuple):
    """B members at L penalties. Columns that are zero throughout are left out of `coef`."""

    columns: Ints  # (u,)
    coef: Floats  # (B, L, u)
    intercept: Floats  # (B, L), like the next five
    lambdas: Floats
    t: Floats
    gap: Floats
    converged: Bools
    n_iter: Ints
    empty: Bools  # (B, p)
    lost_rank: Bools  # (B,): least squares was needed, for `s`, and was not unique
    copies: Copies | None

    @property
    def nonzero(self) -> Bools:
        return self.coef != 0

    @property
    def missed(self) -> int:
        return int((~self.converged).sum())

    def head(self, members: int) -> "Solved":
        return Solved(self.columns, *(field[:members] for field in self[1:-1]), None)  # type: ignore[call-arg,arg-type]

    def pick(self, settings: Ints) -> "Solved":
        """Each member's own `settings` (B, L')."""
        names, members = (
            ("coef", "intercept", "lambdas", "t", "gap", "converged", "n_iter"),
            np.arange(len(settings)),
        )
        return self._replace(**{name: getattr(self, name)[members[:, None], settings] for name in names})


class Evidence(NamedTuple):
    """What to keep of every member, whatever the batch is for."""

    gap: Floats  # (B, L), like converged
    converged: Bools
    lost: Ints  # (p,): members in which the column is constant
    lost_rank: int

    @classmethod
    def of(cls, solved: Solved) -> "Evidence":
        return cls(solved.gap, solved.converged, solved.empty.sum(axis=0), int(solved.lost_rank.sum()))

    @classmethod
    def exact(cls, members: int) -> "Evidence":
        """For what was found by a factorisation."""
        return cls(np.zeros((members, 1)), np.ones((members, 1), bool), np.zeros(members, int), 0)

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        gap, converged, lost, lost_rank = zip(*parts, strict=True)
        return cls(np.concatenate(gap), np.concatenate(converged), np.sum(lost, axis=0), sum(lost_rank))


def solve(
    problems: Problems, lambdas: Floats, width: int = 1, report: Callable[[float], None] = lambda share: None
) -> Solved:
    """Solve at `lambdas`: (L,), or (B, L), in any order. `report` hears what share of the path is done."""
    settings, L = problems.model.settings, lambdas.shape[-1]
    penalty: Any = problems.penalty(settings.l1_ratio)
    falling = lambdas = lambdas + np.zeros((len(problems.unit), 1))
    members = np.arange(len(lambdas))[:, None]
    if unsorted := (lambdas[:, 1:] > lambdas[:, :-1]).any():
        order = np.argsort(-lambdas, kind="stable")
        falling = lambdas[members, order]
    solution: Any = solve_in_turn(problems, penalty, falling, settings, width, lambda done: report(done / L))
    if unsorted:
        back = np.argsort(order)
        solution = Solution(*(field[members, back] for field in solution))

    coef = solution.coef
    if copies := find_copies(problems.storage, penalty):
        coef = np.require(coef, requirements="W")
        copies.share(coef)
    columns = np.arange(coef.shape[2])
    if len(columns) > 128:
        columns = np.flatnonzero(coef.any(axis=(0, 1)) | (problems.origin != 0))
        coef = coef.take(columns, axis=2)
    standardised, (_, coef, intercept) = coef, problems.in_user_units(columns, coef)
    if problems.model.bounds is not None:  # a coefficient at its bound equals it, to the last digit
        lower, upper = (bound[columns] for bound in problems.model.bounds)
        coef = np.clip(coef + problems.origin[columns], lower, upper)
        for bound, limit in ((lower, penalty.lower), (upper, penalty.upper)):
            coef = np.where((standardised == limit[:, None, columns]) & (standardised != 0), bound, coef)

    has_dual = lambdas * (penalty.l1 + penalty.l2).max(axis=1, keepdims=True) > 0
    return Solved(
        columns=columns,
        coef=coef,
        intercept=intercept,
        lambdas=lambdas,
        t=(np.abs(coef) @ problems.scale[:, columns, None])[:, :, 0],
        gap=solution.gap * np.where(has_dual, problems.y_length[:, None] ** 2, 1),
        converged=np.array(solution.converged),
        n_iter=np.array(solution.n_iter),
        empty=problems.empty,
        lost_rank=np.zeros(len(coef), bool),
        copies=copies,
    )


def solve_in_turn(
    problems: Problems,
    penalty: Any,
    lambdas: Floats,
    settings: Settings,
    width: int = 1,
    report: Callable[[int], None] = lambda done: None,
) -> Solution:
    """Give the batch to the first solver, and what is left uncertified to the next ones."""
    storage, (first, *others) = problems.storage, choose_solvers(settings, *problems.model.X.shape)
    with one_blas_thread if isinstance(storage, Moments) and not first.exact else nullcontext():
        best: Any = walk(storage, penalty, lambdas, first, settings, width, report=report)
    if best.converged.all():
        return best
    best = Solution(*(np.require(field, requirements="W") for field in best))
    for solver in others:
        for b in np.flatnonzero(~best.converged.all(axis=1)):
            left = np.flatnonzero(~best.converged[b])
            alone, own = take_members((storage, penalty), slice(b, b + 1))
            guess = None if solver.follows_path else best.coef[None, b, left]
            new: Any = walk(
                alone, own, lambdas[None, b, left], solver._replace(first=False), settings, guess=guess
            )
            best.n_iter[b, left] += new.n_iter[0]
            better = new.converged[0] | (new.gap[0] < best.gap[b, left]) | np.isnan(best.gap[b, left])
            for field, update in zip(best[:3], new[:3], strict=True):
                field[b, left[better]] = update[0, better]
    return best
