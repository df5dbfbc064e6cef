"""Compile a solver for a batch, and run it on the devices."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec

from jaxlasso.core import DataFit, ElasticNet, Penalty, Solution
from jaxlasso.core.newton import ran_out_of_slots
from jaxlasso.engine import plan
from jaxlasso.engine.design.base import take_members
from jaxlasso.engine.design.padding import padded, rows
from jaxlasso.engine.kernels import Block
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.compilation import bounded_jit
from jaxlasso.runtime.devices import AXIS, current_runtime
from jaxlasso.runtime.portable import launch, over_members, portable


def run(
    solver: plan.Solver, settings: Settings, width: int, fit: DataFit, penalty: Penalty, block: Block
) -> Solution:
    """Solve each member's block. On an accelerator, the solution stays there, and nothing waits for it.

    The batch is padded to `width`, so that one program serves all, unless that would copy many rows.
    On a CPU, each device takes its members in turn, unless they are many and small. Under vmap, all
    would wait for the slowest at every step, and each width would need a program of its own.
    """
    members, p, runtime = len(block.lambdas), block.start.shape[-1], current_runtime()
    if runtime.on_host and solver.slot_kernel and suits_slots(fit, penalty, block.start):
        in_slots = solver._replace(native_kernel=solver.slot_kernel, slot_kernel=None)
        solution = run(in_slots, settings, width, fit, penalty, block)
        if not ran_out_of_slots(solution).any():
            return solution
    if not runtime.on_host:
        has_rows = callable(fit) or rows(fit) > 0
        solution = start(solver, settings, 0 if has_rows else width, (fit, penalty, block))
        return solution if len(solution.gap) == members else _trimmed(solution, members=members, p=p)
    if in_turn := width < plan.NARROWEST or block.start[0].size > solver.side_by_side:
        width = runtime.lanes if width >= runtime.lanes else 1
    fit, penalty, starts = padded(fit, penalty, block.start, in_turn)
    parts = [batch := (fit, penalty, block._replace(start=starts))]
    if members > width:
        parts = [take_members(batch, slice(b, b + width)) for b in range(0, members, width)]
    solutions = [start(solver, settings, width, part) for part in parts]
    return _trimmed(type(solutions[0])(*map(joined, zip(*solutions, strict=True))), members=members, p=p)


def start(solver: plan.Solver, settings: Settings, width: int, batch: tuple[Any, Any, Block]) -> Solution:
    """Launch the program for at least `width` members, without waiting for it."""
    runtime = current_runtime()
    if len(batch[2].lambdas) < width:
        batch = _widened(batch, width=width)
    spread = runtime.lanes > 1 and len(batch[2].lambdas) % runtime.lanes == 0
    native = solver.native_kernel if runtime.on_host else None
    program = compiled(native or solver.kernel, runtime.sharding().mesh if spread else None, bool(native))
    limits = float(settings.tol), int(min(settings.max_iter, solver.budget))
    return program(batch, *limits) if runtime.on_host else launch(runtime, program, batch, *limits)


def joined(parts: tuple[Array, ...]) -> Any:
    return np.asarray(parts[0]) if len(parts) == 1 else np.concatenate([*map(np.asarray, parts)])


def suits_slots(fit: DataFit, penalty: Penalty, start: Any) -> bool:
    """Whether there are several classes, and so far clearly fewer nonzero coefficients than columns."""
    if not (hasattr(fit, "hessian_among") and isinstance(penalty, ElasticNet) and start.ndim == 4):
        return False
    p, in_use = start.shape[-1], np.count_nonzero(start, axis=(1, 2, 3)).max()
    return p >= plan.SLOTS_FROM and in_use < plan.SLOTS_FULL * p


@portable
def _widened(xp: Any, batch: Any, *, width: int) -> Any:
    members = len(batch[2].lambdas)
    if members == 1:
        return jax.tree.map(lambda field: field.repeat(width, axis=0), batch)
    return take_members(batch, xp.minimum(xp.arange(width), members - 1))


@portable
def _trimmed(xp: Any, solution: Solution, *, members: int, p: int) -> Solution:
    coef, *evidence = (field[:members] for field in solution)
    return type(solution)(coef[..., :p], *evidence)


@cache
def compiled(kernel: Callable[..., Solution], mesh: Mesh | None, is_native: bool) -> Callable[..., Solution]:
    """With a `mesh`, each of its devices takes an equal share of the members, and none waits for another."""

    def solve(batch: tuple[Any, ...], tol: Array, max_iter: Array) -> Solution:
        if callable(batch[0]):  # a fit that is yet to be built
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

    options = plan.NATIVE_OPTIONS if is_native else plan.COMPILER_OPTIONS
    return bounded_jit(solve if mesh is None else spread, large=True, options=options)
