"""The engine's front door: one model, solved on its own data and under many rows of weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from copy import copy
from typing import Any

import numpy as np

from jaxlasso.arrays import Floats, is_sparse
from jaxlasso.engine.backend import engine_settings, host, is_on_device
from jaxlasso.engine.bound_form import solve_at_bounds
from jaxlasso.engine.capacity import check_size, place, require_room_for_results
from jaxlasso.engine.chunks import plan_chunks
from jaxlasso.engine.grid import automatic_grid
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.knots import find_knots
from jaxlasso.engine.least_squares import LeastSquaresSize, least_sizes
from jaxlasso.engine.members import NO_MEMBERS, Members, leave_out
from jaxlasso.engine.problems import Draw, Problems
from jaxlasso.engine.progress import progress_bar
from jaxlasso.engine.resident import Resident
from jaxlasso.engine.schedule import each_chunk, explaining_memory
from jaxlasso.engine.solve import Solved, solve
from jaxlasso.engine.sparse import SparseTable
from jaxlasso.engine.standardize import of_least_squares, standardize, with_responses
from jaxlasso.engine.table import Table
from jaxlasso.engine.targets import Targets
from jaxlasso.engine.threads import one_blas_thread
from jaxlasso.engine.two_stage import adapt
from jaxlasso.penalties import Relaxed
from jaxlasso.slabs import is_large

BRIEF = 2**21  # values in X


class Batch:
    """A model on its device, where X is copied once, and the members that are to follow it.

    For estimators that factorise in NumPy, `in_numpy` keeps everything on the host, and without
    members, `whole` keeps its rows.
    """

    def __init__(self, model: Model, members: Members = NO_MEMBERS, in_numpy: bool = False) -> None:
        self.device, stays_on_host = place(model, members.size, in_numpy)
        if stays_on_host or self.device.split != "members":
            model = model.in_host_memory()
        self.model, self.members, self.in_numpy = model, members, in_numpy
        with self._on_whole():
            self.table = self._table(stays_on_host)
            self.whole = adapt(self._standardize_whole())
        self.scale, self.empty = self.whole.scale[0], self.whole.empty[0]
        self.t_ols: Any = LeastSquaresSize(self.whole)

    @property
    def keeps_rows(self) -> bool:
        return self.in_numpy and not (self.members.size and self.model.holds_moments)

    @property
    def X(self) -> Any:
        """For reading rows: the device's copy if each device has all of it, and otherwise the model's."""
        resident = not is_sparse(self.model.X) and is_on_device(self.table.padded)
        return self.table.padded if resident and self.device.split == "members" else self.model.X

    @contextmanager
    def _on_whole(self) -> Iterator[None]:
        """After brief work, BLAS's threads would spin on the cores that the members then need."""
        brief = self.members.size and self.model.X.size <= BRIEF
        with engine_settings(self.device), explaining_memory(), one_blas_thread if brief else nullcontext():
            yield

    def _table(self, stays_on_host: bool) -> Any:
        model, X = self.model, self.model.X
        if is_sparse(X):
            return SparseTable.of(X)
        if stays_on_host and self.members.size and not is_large(X):  # members pick either rows or columns
            return Table.of(np.asarray(X, order="C" if model.holds_moments else "F"), host())
        if stays_on_host:
            return Table.of(X if model.holds_moments else np.asarray(X), host())
        return Table.of(X.array if isinstance(X, Resident) else np.asarray(X), self.device)

    def _standardize_whole(self) -> Problems:
        sums = self.members.fold_sums if self.device.on_host and not self.keeps_rows else None
        if sums and (found := sums().whole()):
            return of_least_squares(self.model, *found)
        return standardize(self.model, self.table, Draw(np.ones((1, len(self.model.y)))), self.keeps_rows)

    def with_members(self, members: Members) -> Batch:
        """Other members for the same model, without another pass over X."""
        batch = copy(self)
        batch.members = members
        return batch

    def grid(self, n_lambdas: int, min_ratio: float | None, depth: float = 1.0) -> Targets:
        check_size(self.model, 0, n_lambdas)
        require_room_for_results(self.model, self.members.size, n_lambdas)
        with self._on_whole():
            return Targets("lam", automatic_grid(self.whole, n_lambdas, min_ratio, depth))

    def knots(self) -> Targets:
        with engine_settings(self.device):
            return Targets("lam", find_knots(self.whole))

    def solve(self, targets: Targets) -> Solved:
        """Solve on the data themselves, with the compiled program that the members will use."""
        if targets.kind != "lam":
            self._check_bounds(targets.kind)
        L, members = len(targets.values), self.members.size
        require_room_for_results(self.model, members, L)
        show = False if members else self.model.settings.progress
        with self._on_whole(), progress_bar(show, L, "penalties") as report:
            return solve_at(
                self.whole, targets, plan_chunks(self.model, L, members).width if members else 1, report
            )

    def _check_bounds(self, kind: str) -> None:
        model, settings = self.model, self.model.settings
        if settings.l1_ratio == 0:
            raise ValueError(f"{kind} bounds the L1 norm, which l1_ratio=0 ignores. Use ridge(X, y, t=...).")
        if model.outputs or settings.natural_units or isinstance(settings.penalty, Relaxed):
            raise ValueError(
                f"{kind} bounds the L1 norm of one response's lasso, and does not order these fits. "
                "Give the penalty as lam or lambdas."
            )
        if kind == "s" and not settings.family.is_least_squares:
            raise ValueError(
                f"s refers to least squares, not to the {settings.family} family. Give t or lam."
            )
        if kind == "s" and np.isnan(self.t_ols()):
            raise ValueError(
                "s is a fraction of the least-squares fit's norm, and that fit is not unique here: X has too "
                "few rows, or dependent columns (ols names them). Give the bound as t, or a penalty as lam."
            )

    def solve_members[T](self, targets: Targets, digest: Callable[[Solved, range], T]) -> Iterator[T]:
        """Solve the members, each standardised afresh, and yield a digest of each chunk in order.

        On an accelerator, `digest` may find the coefficients still on the device.
        """

        def work(problems: Problems, width: int, chunk: range) -> T:
            return digest(solve_at(problems, targets, width, fetch=False).head(len(chunk)), chunk)

        return self.map_members(targets.n_fits, work)

    def map_members[T](self, settings: int, work: Callable[[Problems, int, range], T]) -> Iterator[T]:
        """Yield `work(problems, width, chunk)` in order, from several threads.

        `settings` is how many fits each member has. On an accelerator, the last chunk is padded to
        `width` with copies of its last member, so that it needs no programs of its own.
        """
        model, members, on_host = self.model, self.members, self.device.on_host
        with engine_settings(self.device):
            table = self.table if members.table is None else Table.of(members.table, self.device)
            sums = members.fold_sums() if on_host and members.fold_sums else None
            plan = plan_chunks(model, settings, members.size)

        def prepare(chunk: range, width: int) -> Problems:
            if sums and (found := sums.training(chunk)):
                return of_least_squares(model, *found)
            is_short = len(chunk) < width and not on_host
            padded = np.minimum(np.arange(width), len(chunk) - 1) if is_short else slice(None)
            if members.left_out:
                rows, weights = members.left_out(chunk)
                if problems := leave_out(self.whole, self.X, rows[padded], weights[padded]):
                    return problems
            draw = members.draw(chunk).take(padded)
            if draw.y is not None and draw.counts is None and draw.rows is None and not is_sparse(model.X):
                return with_responses(self.whole, table, draw.y)
            return standardize(model, table, draw, self.keeps_rows)

        def run(chunk: range, width: int) -> T:
            def draw_again(member: int) -> Draw:
                return members.draw(chunk[min(member, len(chunk) - 1) :][:1])

            with engine_settings(self.device):
                problems = prepare(chunk, width).drawn_by(draw_again, members.table)
                return work(adapt(problems, width), width, chunk)

        return each_chunk(model, members.size, plan, run)


def solve_at(
    problems: Problems,
    targets: Targets,
    width: int,
    report: Callable[[float], None] = lambda share: None,
    fetch: bool = True,
) -> Solved:
    if targets.kind == "lam":
        return solve(problems, targets.values, width, report, fetch)
    members = len(problems.unit)
    sizes, lost_rank = (
        least_sizes(problems, width) if targets.kind == "s" else (np.ones(members), np.zeros(members, bool))
    )
    bounds: Floats = sizes[:, None] * targets.values
    return solve_at_bounds(problems, bounds, width)._replace(lost_rank=lost_rank)
