"""The engine's entry point: one model, solved on its own data and under many rows of weights."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any, cast

import numpy as np

from jaxlasso.arrays import Floats, is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.chunks import own_width, plan_chunks
from jaxlasso.engine.design.fold_sums import FoldSums
from jaxlasso.engine.design.matrix import DenseMatrix
from jaxlasso.engine.design.problems import Draw, Problems
from jaxlasso.engine.design.roots import square_root
from jaxlasso.engine.design.sparse import SparseMatrix
from jaxlasso.engine.design.standardize import of_least_squares, standardize, with_responses
from jaxlasso.engine.members import NO_MEMBERS, Members, leave_out
from jaxlasso.engine.path.bound_form import solve_at
from jaxlasso.engine.path.grid import automatic_grid
from jaxlasso.engine.path.knots import find_knots
from jaxlasso.engine.path.solve import Solved
from jaxlasso.engine.path.two_stage import adapt
from jaxlasso.engine.path.unpenalised import LeastSquaresSize, unpenalised_gain
from jaxlasso.engine.study.schedule import each_chunk, each_member
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.targets import Targets, check_size, require_room_for_results
from jaxlasso.penalties import Relaxed
from jaxlasso.runtime.devices import Runtime, host, running_on
from jaxlasso.runtime.memory import explaining_memory
from jaxlasso.runtime.portable import is_on_device
from jaxlasso.runtime.progress import progress_bar
from jaxlasso.runtime.threads import one_blas_thread
from jaxlasso.slabs import is_large


class Batch:
    """A model on its device, where X is copied once, and the members that are to follow it.

    For estimators that factorise in NumPy, `in_numpy` keeps everything on the host, and without
    members, `whole` keeps its rows.
    """

    def __init__(self, model: Model, members: Members = NO_MEMBERS, in_numpy: bool = False) -> None:
        self.plan = plan.Plan.of(model, members.size, in_numpy)
        self.runtime = self.plan.runtime
        if self.plan.x_stays_on_host or self.runtime.split != "members":
            model = model.in_host_memory()
        self.model, self.members = model, members
        with self._on_whole():
            self.matrix = self._matrix()
            self.whole = adapt(self._standardize_whole())
            self.t_ols = LeastSquaresSize(self.whole)
        self.scale, self.empty = self.whole.scale[0], self.whole.empty[0]

    @property
    def Z(self) -> Floats:
        """(n, p): with `in_numpy`, the standardised columns, with the roots of the weights folded in."""
        return square_root(self.whole).R[0]

    @property
    def y(self) -> Floats:
        """The response that goes with `Z`."""
        return square_root(self.whole).z[0]

    @property
    def X(self) -> Any:
        """For reading rows: the device's copy if each device has all of it, and otherwise the model's."""
        X = self.model.X if is_sparse(self.model.X) else cast(DenseMatrix, self.matrix).padded
        return X if is_on_device(X) and self.runtime.split == "members" else self.model.X

    @contextmanager
    def _on_whole(self) -> Iterator[None]:
        brief = self.members.size > 0 and self.model.X.size <= plan.BRIEF
        with running_on(self.runtime), explaining_memory(), one_blas_thread(brief):
            yield

    def _matrix(self) -> DenseMatrix | SparseMatrix:
        X, uses_gram = self.model.X, self.plan.uses_gram
        if is_sparse(X):
            return SparseMatrix.of(X)
        if not self.plan.x_stays_on_host:
            return DenseMatrix.of(X.array if self.model.is_resident else np.asarray(X), self.runtime)
        if self.members.size and not is_large(X):  # members pick either rows or columns
            return DenseMatrix.of(np.asarray(X, order="C" if uses_gram else "F"), host())
        return DenseMatrix.of(X if uses_gram else np.asarray(X), host())

    def _fold_sums(self) -> FoldSums | None:
        sums = self.members.fold_sums
        return sums() if sums and self.runtime.on_host and self.plan.uses_gram else None

    def _standardize_whole(self) -> Problems:
        if (sums := self._fold_sums()) and (found := sums.whole()):
            return of_least_squares(self.model, *found)
        return standardize(self.model, self.matrix, Draw(np.ones((1, len(self.model.y)))), self.plan)

    each_member = staticmethod(each_member)

    @staticmethod
    def runtime_for(values: int, members: int) -> Runtime:
        """One device for work of the caller's own, on so many values for each member."""
        return Runtime.of(plan.devices_for(values, members)[0])

    def unpenalised_gain(self, coef: Floats, intercept: Floats | float) -> tuple[float, float] | None:
        with running_on(self.runtime), one_blas_thread():
            return unpenalised_gain(self.whole, coef, intercept)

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
        with running_on(self.runtime):
            return Targets("lam", find_knots(self.whole))

    def solve(self, targets: Targets) -> Solved:
        """Solve on the data themselves, with the compiled program that the members will use."""
        if targets.kind != "lam":
            self._check_bounds(targets.kind)
        if targets.kind == "s":
            targets = Targets("t", targets.values * self.t_ols())
        L, members = len(targets.values), self.members.size
        require_room_for_results(self.model, members, L)
        show = False if members else self.model.settings.progress
        with self._on_whole(), progress_bar(show, L, "penalties") as report:
            return solve_at(self.whole, targets, own_width(self.model, L, members), report)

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
        model, members, on_host = self.model, self.members, self.runtime.on_host
        with running_on(self.runtime):
            own_rows = members.own_rows
            matrix = self.matrix if own_rows is None else DenseMatrix.of(own_rows, self.runtime)
            sums, chunks = self._fold_sums(), plan_chunks(model, settings, members.size)

        def prepare(chunk: range, width: int) -> Problems:
            if sums and (found := sums.training(chunk)):
                return of_least_squares(model, *found)
            is_short = len(chunk) < width and not on_host
            padded = np.minimum(np.arange(width), len(chunk) - 1) if is_short else slice(None)
            if members.left_out:
                rows, weights = members.left_out(chunk)
                if problems := leave_out(self.whole, self.X, rows[padded], weights[padded]):
                    return problems
            if members.counts_on_device and self.plan.draws_on_device:
                return standardize(model, matrix, Draw(members.counts_on_device(chunk, padded)), self.plan)
            draw = members.draw(chunk).take(padded)
            if draw.y is not None and draw.counts is None and draw.rows is None and not is_sparse(model.X):
                return with_responses(self.whole, cast(DenseMatrix, matrix), draw.y)
            return standardize(model, matrix, draw, self.plan)

        def run(chunk: range, width: int) -> T:
            def draw_again(member: int) -> Draw:
                return members.draw(chunk[min(member, len(chunk) - 1) :][:1])

            with running_on(self.runtime):
                problems = prepare(chunk, width).drawn_by(draw_again, own_rows)
                return work(adapt(problems, width), width, chunk)

        return each_chunk(model, members.size, chunks, run)
