"""Solve a batch of standardised problems, and bring the answers back to the user's units."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxlasso.arrays import Bools, Floats, Ints, Tensor, Xp
from jaxlasso.core import ElasticNet, Penalty
from jaxlasso.engine.design.problems import Problems
from jaxlasso.engine.path.conversion import convert
from jaxlasso.engine.path.copies import Copies, find_copies
from jaxlasso.engine.path.fallback import solve_in_turn
from jaxlasso.engine.path.outcome import SOLVERS, Fits, Status
from jaxlasso.engine.path.penalties import penalty_of, strength
from jaxlasso.engine.path.two_stage import relax
from jaxlasso.penalties import Relaxed
from jaxlasso.runtime.devices import current_runtime, running_on
from jaxlasso.runtime.portable import to_host, where_stored
from jaxlasso.runtime.threads import in_threads


class Solved(NamedTuple):
    """B members at L penalties. Columns that are zero throughout are left out of `coef`.

    C outputs add a last axis to `coef` and `intercept`.
    """

    columns: Ints  # (u,)
    coef: Tensor  # (B, L, u); on the device, if it was not to be fetched
    intercept: Floats  # (B, L), like the next seven
    lambdas: Floats
    t: Floats
    gap: Floats
    converged: Bools
    n_iter: Ints
    solver: Ints  # places in SOLVERS
    status: Ints  # of `Status`
    empty: Bools  # (B, p)
    lost_rank: Bools  # (B,): least squares was needed, for `s`, and was not unique
    lost_outcome: Bools  # (B,)
    copies: Copies | None

    @property
    def nonzero(self) -> Bools:
        return np.asarray(_is_nonzero(self.coef))

    @property
    def missed(self) -> int:
        return int((~self.converged).sum())

    def outcomes(self) -> dict[str, Any]:
        """The first member's solvers and statuses, in words."""
        return {"solver": np.array(SOLVERS)[self.solver[0]], "status": Status.in_words(self.status[0])}

    def head(self, members: int) -> Solved:
        if members == len(self.coef):
            return self._replace(copies=None)
        fields = (_first(field, members=members) for field in self[1:-1])
        return Solved(self.columns, *fields, None)  # type: ignore[call-arg]

    def pick(self, settings: Ints) -> Solved:
        """Each member's own `settings` (B, L')."""
        names = "coef", "intercept", "lambdas", "t", "gap", "converged", "n_iter", "solver", "status"
        return self._replace(**{name: _picked(getattr(self, name), settings) for name in names})


class Evidence(NamedTuple):
    """What to keep of every member, whatever the batch is for."""

    gap: Floats  # (B, L), like converged
    converged: Bools
    lost: Ints  # (p,): members in which the column is constant
    lost_rank: int
    lost_outcome: int
    status: Ints  # (B, L), of `Status`

    @classmethod
    def of(cls, solved: Solved) -> Evidence:
        lost_rank, lost_outcome = int(solved.lost_rank.sum()), int(solved.lost_outcome.sum())
        lost, status = solved.empty.sum(axis=0), solved.status.astype(np.int8)
        return cls(solved.gap, solved.converged, lost, lost_rank, lost_outcome, status)

    @classmethod
    def join(cls, parts: Sequence[Evidence]) -> Evidence:
        """The `parts` may be plain tuples from a checkpoint. In one of version 0.3.0, they have no status."""
        gap, converged, lost, lost_rank, lost_outcome = zip(*(part[:5] for part in parts), strict=True)
        status = [part[5] if len(part) > 5 else Status.unrecorded(*part[:2]) for part in parts]
        totals = np.sum(lost, axis=0), sum(lost_rank), sum(lost_outcome)
        return cls(np.concatenate(gap), np.concatenate(converged), *totals, np.concatenate(status))


def solve(
    problems: Problems,
    lambdas: Floats,
    width: int = 1,
    report: Callable[[float], None] = lambda share: None,
    fetch: bool = True,
) -> Solved:
    """Solve at `lambdas`: (L,), or (B, L), in any order. `report` hears what share of the path is done.

    Without `fetch`, the coefficients may stay on the device.
    """
    if problems.apart:
        return solve_apart(problems, lambdas, width, report)
    settings, L = problems.model.settings, lambdas.shape[-1]
    penalty = penalty_of(problems, settings.l1_ratio)
    falling = lambdas = lambdas + np.zeros((len(problems.unit), 1))
    members = np.arange(len(lambdas))[:, None]
    if unsorted := (lambdas[:, 1:] > lambdas[:, :-1]).any():
        order = np.argsort(-lambdas, kind="stable")
        falling = lambdas[members, order]
    solution = solve_in_turn(
        problems, penalty, falling, settings, width, lambda done: report(min(done / L, 1))
    )
    if fetch or isinstance(settings.penalty, Relaxed):
        solution = to_host(solution)
    if unsorted:
        back = np.argsort(order)
        solution = Fits._make(_picked(field, back) for field in solution)
    return conclude(problems, penalty, lambdas, solution, width)


def conclude(problems: Problems, penalty: Penalty, lambdas: Floats, solution: Fits, width: int) -> Solved:
    """From the solvers' fits at `lambdas` (B, L) to the user's."""
    settings = problems.model.settings
    solution, copies = settle_choices(problems, penalty, lambdas, solution)
    if isinstance(settings.penalty, Relaxed):
        solution = relax(problems, solution, settings.penalty.gammas, width)
        lambdas = np.tile(lambdas, len(settings.penalty.gammas))
        if copies:
            copies.share(solution.coef)
    (columns, coef, intercept), t = convert(problems, penalty, solution.coef)
    has_dual = lambdas * strength(penalty).max(axis=1, keepdims=True) > 0
    return Solved(
        columns=columns,
        coef=coef,
        intercept=intercept,
        lambdas=lambdas,
        t=t,
        gap=solution.gap * np.where(has_dual, problems.y_length[:, None] ** 2, 1),
        converged=np.array(solution.converged),
        n_iter=np.array(solution.n_iter),
        solver=solution.solver,
        status=solution.status(settings.max_iter),
        empty=problems.empty,
        lost_rank=np.zeros(len(coef), bool),
        lost_outcome=problems.lost_outcome,
        copies=copies,
    )


def solve_apart(problems: Problems, lambdas: Floats, width: int, report: Callable[[float], None]) -> Solved:
    """Each response on its own. The objective is the sum of theirs, and so is the gap."""
    runtime, parts = current_runtime(), []

    def one(part: Problems) -> Solved:
        with running_on(runtime):
            return solve(part, lambdas, width)

    for part in in_threads(one, problems.apart):
        parts.append(part)
        report(len(parts) / len(problems.apart))
    columns = np.unique(np.concatenate([part.columns for part in parts]))
    coef = np.zeros((*parts[0].t.shape, len(columns), len(parts)))
    for c, part in enumerate(parts):
        coef[..., c][..., np.searchsorted(columns, part.columns)] = part.coef
    totals: Any = {name: sum(getattr(part, name) for part in parts) for name in ("t", "gap", "n_iter")}
    return parts[0]._replace(
        columns=columns,
        coef=coef,
        intercept=np.stack([part.intercept for part in parts], axis=2),
        converged=np.logical_and.reduce([part.converged for part in parts]),
        status=np.max([part.status for part in parts], axis=0),
        **totals,
    )


def settle_choices(
    problems: Problems, penalty: Penalty, lambdas: Floats, solution: Fits
) -> tuple[Fits, Copies | None]:
    """Where the problem leaves a choice, make the same one whatever the solver."""
    coef, model = solution.coef, problems.model
    if copies := find_copies(problems.design, penalty):
        coef = np.require(coef, requirements="W")
        copies.share(coef)
    if model.settings.family.ignores_shifts and model.bounds is None:
        coef, used = np.require(coef, requirements="W"), np.flatnonzero(coef.any(axis=(0, 1, 2)))
        free = lambdas[:, :, None] * strength(penalty)[:, None, used] == 0
        lasso = isinstance(penalty, ElasticNet) and model.settings.l1_ratio == 1
        coef[..., used] -= class_shift(coef[..., used], free, lasso)[:, :, None]
    return solution._replace(coef=coef), copies


def class_shift(coef: Floats, free: Bools, lasso: bool) -> Floats:
    """Adding one number to a column's coefficients changes no probability. Take those of least squares.

    Any shift is allowed in a `free` column, and under the `lasso`, any between the two middle values.
    """
    mean, C = coef.mean(axis=2), coef.shape[2]
    if not lasso:
        return mean * free
    rising = np.sort(coef, axis=2)
    return np.where(free, mean, np.clip(mean, rising[:, :, (C - 1) // 2], rising[:, :, C // 2]))


@where_stored
def _is_nonzero(xp: Xp, coef: Tensor) -> Tensor:
    return coef != 0 if coef.ndim == 3 else coef.any(axis=3)


@where_stored
def _first(xp: Xp, field: Tensor, *, members: int) -> Tensor:
    return field[:members]


@where_stored
def _picked(xp: Xp, field: Tensor, settings: Tensor) -> Tensor:
    return field[xp.arange(len(settings))[:, None], settings]
