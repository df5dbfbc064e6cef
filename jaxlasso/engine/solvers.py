"""The kernels vmapped over λ and over a batch's members, and the order in which to try them."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxlasso import core
from jaxlasso.core import DataFit, ElasticNet, Gram, Solution
from jaxlasso.engine.backend import on_host, quick_compilation
from jaxlasso.engine.options import Settings
from jaxlasso.engine.padding import padded
from jaxlasso.engine.storage import over_members, take_members

LARGEST_HOMOTOPY = 12_288  # columns in play; it holds three float64 matrices of that order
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
        return self.kernel in (whole_path, by_newton)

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
        return self.exact or self.follows_path

    def block_size(self, n_lambdas: int, size: int, p: int) -> int:
        """The penalties to solve together on a set of `size` of the p columns."""
        if self.kernel is by_newton:  # padding costs it nothing
            return 100 if size == p and n_lambdas > self.block else self.block
        if self.follows_path and size == p:  # there is no reason to stop for a check
            return min(n_lambdas, 1024)
        if not self.first:  # however many are left over, one program serves
            return self.block
        return min(n_lambdas, max(self.block, 2**16 // size**2 if self.exact else 0))


PATH = Solver(whole_path, exact=True, block=25)
EXACT = Solver(each_exactly, exact=True, block=8)
NEWTON = Solver(by_newton, exact=False, block=17)
FISTA = Solver(partial(each_by_steps, core.fista), exact=False, block=16)
ISTA = Solver(partial(each_by_steps, core.ista), exact=False, block=16)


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


def run(
    solver: Solver, settings: Settings, width: int, fit: DataFit, penalty: ElasticNet, block: Block
) -> Solution:
    """Solve each member's block. The batch is padded to `width`, so that one program serves all."""
    members, p = len(block.lambdas), block.start.shape[-1]
    if on_host() and width < 16:  # a wide batch would pay for the padding many times over
        fit, penalty, start = padded(fit, penalty, block.start)
        block = block._replace(start=start)
    batch = (fit, penalty, block)
    if 1 < members < width:
        batch = take_members(batch, np.minimum(np.arange(width), members - 1))
    elif members < width:
        batch = jax.tree.map(lambda field: field.repeat(width, axis=0), batch)
    solution = compiled(solver.kernel)(batch, float(settings.tol), int(min(settings.max_iter, solver.budget)))
    coef, *evidence = (np.asarray(field)[:members] for field in solution)
    return Solution(coef[..., :p], *evidence)  # type: ignore[arg-type]


@cache
def compiled(kernel: Callable[..., Solution]) -> Callable[..., Solution]:
    return jax.jit(partial(_run, kernel), compiler_options=quick_compilation())


def _run(kernel: Callable[..., Solution], batch: tuple[Any, ...], tol: Array, max_iter: Array) -> Solution:
    solution = over_members(partial(kernel, tol=tol, max_iter=max_iter), *batch)
    # A breakdown shows in the gap, and must not spoil the next start.
    return solution._replace(coef=jnp.where(jnp.isfinite(solution.coef), solution.coef, 0))
