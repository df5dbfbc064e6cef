"""The kernels vmapped over λ and over a batch's members, and the order in which to try them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from jaxlasso import core
from jaxlasso.core import DataFit, ElasticNet, Gram, Solution
from jaxlasso.core.conjugate import conjugate_gradients
from jaxlasso.core.newton import ran_out_of_slots
from jaxlasso.engine.backend import AXIS, current_placement, launch, on_host, portable, quick_compilation
from jaxlasso.engine.options import Settings
from jaxlasso.engine.padding import padded
from jaxlasso.engine.storage import over_members, take_members

LARGEST_HOMOTOPY = 12_288  # columns in play; it holds three float64 matrices of that order
DEVICE_BLOCK = 34  # penalties that share a working set on an accelerator
LARGEST_NEWTON = 4096  # coefficients in play; every step factorises a matrix of that order


class Block(NamedTuple):
    """One member's K neighbouring penalties, each with a start and the λ at which that was found."""

    lambdas: Any  # (K,), falling
    start: Any  # (K, m), or (1, m) for a solver that follows one path
    start_lam: Any


def whole_path(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    return core.homotopy(fit, penalty, block.lambdas, block.start[0], block.start_lam[0], **limits)


def each_exactly(fit: Gram, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    def one(lam: Array, start: Array, start_lam: Array) -> Solution:
        solution = core.homotopy(fit, penalty, lam[None], start, start_lam, **limits)
        return jax.tree.map(lambda field: field[0], solution)

    return jax.vmap(one)(*block)


def by_newton(fit: DataFit, penalty: Any, block: Block, **limits: Array) -> Solution:
    return core.newton(fit, penalty, block.lambdas, block.start[0], **limits)


def by_newton_in_slots(fit: DataFit, penalty: Any, block: Block, **limits: Array) -> Solution:
    """For several classes, with room for as many nonzero coefficients as there are columns."""
    return core.newton(fit, penalty, block.lambdas, block.start[0], slots=block.start.shape[-1], **limits)


def by_conjugate_gradients(fit: DataFit, penalty: ElasticNet, block: Block, **limits: Array) -> Solution:
    return conjugate_gradients(fit, penalty, block.lambdas, block.start[0], **limits)


def each_by_steps(
    method: Callable[..., Solution], fit: DataFit, penalty: ElasticNet, block: Block, **limits: Array
) -> Solution:
    return jax.vmap(lambda lam, start: method(fit, penalty.times(lam), start, **limits))(*block[:2])


class Solver(NamedTuple):
    kernel: Callable[..., Solution]
    exact: bool  # it needs a Gram matrix and a start on the path, not just any near point
    block: int  # penalties solved together, on large sets
    budget: int = np.iinfo(np.int32).max  # steps, after which the next solver is the cheaper one
    first: bool = True  # or else it takes what another could not certify

    @property
    def follows_path(self) -> bool:
        return self.kernel in (whole_path, by_newton, by_conjugate_gradients)

    @property
    def in_lanes(self) -> bool:
        return self.kernel is by_conjugate_gradients

    @property
    def largest(self) -> float:
        """The most coefficients that it can have in play."""
        return LARGEST_NEWTON if self.kernel is by_newton else LARGEST_HOMOTOPY if self.exact else np.inf

    @property
    def least(self) -> int:
        """The smallest working set worth compiling for."""
        return 64 if self.kernel is by_newton else 128

    @property
    def needs_gram(self) -> bool:
        """For least squares."""
        return self.exact or self.kernel is by_newton

    def block_size(self, n_lambdas: int, size: int, p: int) -> int:
        """The penalties to solve together on a set of `size` of the p columns."""
        if self.in_lanes and n_lambdas == 1:
            return 1
        if self.kernel is by_newton or self.in_lanes:  # padding costs them nothing
            return 100 if size == p and n_lambdas > self.block else self.block
        if self.follows_path and size == p:  # there is no reason to stop for a check
            return min(n_lambdas, 1024)
        if not self.first:  # however many are left over, one program serves
            return self.block
        if not (self.exact or on_host()):  # a wider product costs an accelerator little more
            return min(n_lambdas, 1024 if size == p else DEVICE_BLOCK)
        if self.follows_path:  # a longer block saves rounds, but more often meets a violation
            return min(n_lambdas, 34 if size <= self.least else self.block)
        return min(n_lambdas, max(self.block, 2**16 // size**2 if self.exact else 34 * (size == p <= 128)))


PATH = Solver(whole_path, exact=True, block=25)
EXACT = Solver(each_exactly, exact=True, block=8)
NEWTON = Solver(by_newton, exact=False, block=17)
CONJUGATE = Solver(by_conjugate_gradients, exact=False, block=34)
FISTA = Solver(partial(each_by_steps, core.fista), exact=False, block=16)
ISTA = Solver(partial(each_by_steps, core.ista), exact=False, block=16)


def head_start(settings: Settings, n: int, p: int, sparse: bool) -> list[Solver]:
    """What goes before `choose_solvers` on a CPU, for an elastic net at positive λ on p coefficients."""
    # Beyond that many steps for one λ, factorising is cheaper.
    conjugate = CONJUGATE._replace(budget=max(min(n, p), 1000))
    if settings.family != "gaussian":  # a loss of the user's has no known scale for the trust region
        return [conjugate] if isinstance(settings.family, str) and min(n, p) >= 256 else []
    if settings.l1_ratio == 1:
        return [conjugate] if sparse and min(n, p) >= 1024 else []
    return [conjugate] if p > 128 else [NEWTON] if p > 32 else []


def choose_solvers(settings: Settings, n: int, p: int) -> list[Solver]:
    """The solvers in turn: each gets what those before it could not certify."""
    lasso = settings.l1_ratio == 1
    exact = [PATH, EXACT] if lasso else [EXACT]
    if settings.solver != "auto":
        return {"homotopy": exact, "newton": [NEWTON], "fista": [FISTA], "ista": [ISTA]}[settings.solver]
    if not settings.piecewise_linear:  # Newton's steps need a penalty that treats each coefficient alone
        return [FISTA] if getattr(settings.penalty, "entry", True) is None else [NEWTON, FISTA]
    # With a ridge term the homotopy starts anew at each λ. On a GPU, it pays a launch for each knot.
    if p <= 64 or (lasso and (on_host() or min(n, p) < 1536)):
        return [*exact, FISTA]
    return [FISTA._replace(budget=1000), *exact, FISTA]


def run(solver: Solver, settings: Settings, width: int, fit: Any, penalty: Any, block: Block) -> Solution:
    """Solve each member's block. On an accelerator, the solution stays there, and nothing waits for it.

    The batch is padded to `width`, so that one program serves all, unless that would copy many rows.
    """
    members, p, placement = len(block.lambdas), block.start.shape[-1], current_placement()
    if solver.kernel is by_newton and placement.on_host and suits_slots(fit, penalty, block.start):
        solution = run(solver._replace(kernel=by_newton_in_slots), settings, width, fit, penalty, block)
        if not ran_out_of_slots(solution).any():
            return solution
    if placement.on_host and width < 16:  # a wide batch would pay for the padding many times over
        fit, penalty, start = padded(fit, penalty, block.start)
        block = block._replace(start=start)
    batch = (fit, penalty, block)
    if members < width and (placement.on_host or isinstance(fit, Gram)):
        batch = _widened(batch, width=width)
    spread = placement.lanes > 1 and len(batch[2].lambdas) % placement.lanes == 0
    program = compiled(solver.kernel, placement.sharding().mesh if spread else None)
    limits = float(settings.tol), int(min(settings.max_iter, solver.budget))
    if not placement.on_host:
        return _trimmed(launch(placement, program, batch, *limits), members=members, p=p)
    return _trimmed(Solution(*map(np.asarray, program(batch, *limits))), members=members, p=p)  # type: ignore[arg-type]


def suits_slots(fit: Any, penalty: Any, start: Any) -> bool:
    """Whether there are several classes, and so far clearly fewer nonzero coefficients than columns."""
    if not (isinstance(fit, core.Dense) and isinstance(penalty, ElasticNet) and start.ndim == 4):
        return False
    return start.shape[-1] >= 64 and np.count_nonzero(start, axis=(1, 2, 3)).max() < 0.75 * start.shape[-1]


@portable
def _widened(xp: Any, batch: Any, *, width: int) -> Any:
    members = len(batch[2].lambdas)
    if members == 1:
        return jax.tree.map(lambda field: field.repeat(width, axis=0), batch)
    return take_members(batch, xp.minimum(xp.arange(width), members - 1))


@portable
def _trimmed(xp: Any, solution: Solution, *, members: int, p: int) -> Solution:
    coef, *evidence = (field[:members] for field in solution)
    return Solution(coef[..., :p], *evidence)


@cache
def compiled(kernel: Callable[..., Solution], mesh: Mesh | None) -> Callable[..., Solution]:
    """With a `mesh`, each of its devices takes an equal share of the members, and none waits for another."""

    def solve(batch: tuple[Any, ...], tol: Array, max_iter: Array) -> Solution:
        if callable(batch[0]):
            batch = batch[0](), *batch[1:]
        solution = over_members(partial(kernel, tol=tol, max_iter=max_iter), *batch)
        # A breakdown shows in the gap, and must not spoil the next start.
        return solution._replace(coef=jnp.where(jnp.isfinite(solution.coef), solution.coef, 0))

    def spread(batch: tuple[Any, ...], tol: Array, max_iter: Array) -> Solution:
        own, shared = PartitionSpec(AXIS), PartitionSpec()
        specs = jax.tree.map(lambda field: shared if len(field) == 1 else own, batch), shared, shared
        return jax.shard_map(solve, mesh=mesh, in_specs=specs, out_specs=own, check_vma=False)(
            batch, tol, max_iter
        )

    return jax.jit(solve if mesh is None else spread, compiler_options=quick_compilation())
