"""How many members of a long batch to solve at once, within a memory budget."""

import math
from typing import NamedTuple

from jaxlasso.arrays import is_sparse
from jaxlasso.core.conjugate import LANES
from jaxlasso.engine import plan
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.devices import Runtime, current_runtime
from jaxlasso.runtime.memory import free_bytes, host_bytes
from jaxlasso.runtime.threads import available_threads

LANE_VECTORS = 10  # of length n, that conjugate gradients hold for each λ in hand


def member_bytes(model: Model, n_lambdas: int) -> int:
    """Roughly the memory that one member needs while it is solved."""
    (n, p), C = model.X.shape, len(model.outputs or [None])
    solver, used = plan.usual_solvers(model.settings, p)[0], min(p, 2 * n)
    if is_sparse(model.X):
        hessians = 6 * min(p * C, n, plan.LARGEST_NEWTON) ** 2
        return 64 * model.X.nnz + 8 * (40 * n * C + hessians + 2 * n_lambdas * p * C)
    if not model.settings.piecewise_linear or model.outputs:
        hessians = 6 * min(used * C, plan.LARGEST_NEWTON) ** 2
        rows = n * (6 * C if plan.prefers_gram(model) else used + (used + 20) * C)
        return 8 * (rows + hessians + 3 * n_lambdas * p * C)
    matrices = 3 * (solver.block_size(n_lambdas, p, p) if solver.is_exact and not solver.follows_path else 1)
    if plan.prefers_gram(model):
        return 8 * (6 * n + min(n, 4096) * p + matrices * p * p + 4 * n_lambdas * p)
    return 8 * (6 * n + 2 * n * used + matrices * used**2 + 2 * n_lambdas * p)


class Chunks(NamedTuple):
    width: int
    in_flight: int


def plan_chunks(model: Model, n_lambdas: int, members: int) -> Chunks:
    if is_sparse(model.X):  # the members' entries differ in number, so they cannot be stacked
        return Chunks(1, plan.HOST_BUDGET // member_bytes(model, n_lambdas))
    runtime = current_runtime()
    divide = chunks_on_host if runtime.on_host else chunks_on_device
    width, in_flight = divide(model, n_lambdas, members, runtime)
    return Chunks(width * runtime.lanes, in_flight)


def chunks_on_host(model: Model, n_lambdas: int, members: int, runtime: Runtime) -> Chunks:
    """For each device. The width is one of a few, so that similar jobs share compiled programs."""
    each, lanes = member_bytes(model, n_lambdas), runtime.lanes
    per_thread = math.ceil(members / lanes / available_threads())
    fitting = min(plan.HOST_CHUNK // each, plan.HOST_WIDTH)
    few = min(per_thread, plan.FEW_MEMBERS // 2) if per_thread <= fitting else 1
    wanted = (
        few
        if members <= plan.FEW_MEMBERS
        else max(1 << (per_thread - 1).bit_length(), plan.NARROWEST // lanes)
    )
    width = wanted if wanted <= fitting else 1 << (max(fitting, 1).bit_length() - 1)
    return Chunks(width, plan.HOST_BUDGET // lanes // (width * each))


def chunks_on_device(model: Model, n_lambdas: int, members: int, runtime: Runtime) -> Chunks:
    """For each device. The chunks are equal where they can be, since a shorter one needs more programs."""
    lanes, (shared, each) = runtime.lanes, device_bytes(model, n_lambdas)
    free = min(map(free_bytes, runtime.devices)) * (len(runtime.devices) // lanes)
    budget, share = int(min(free, host_bytes() / lanes) / 2), math.ceil(members / lanes)
    fitting = min(max((budget // 2 - shared) // each, 1), plan.DEVICE_WIDTH)
    least = max(math.ceil(share / fitting), min(share // plan.WORTH_A_CHUNK, plan.DEVICE_CHUNKS), 1)
    count = next((count for count in range(least, 2 * least) if share % count == 0), least)
    width = math.ceil(share / count)
    return Chunks(width, budget // (shared + width * each))


def device_bytes(model: Model, n_lambdas: int) -> tuple[int, int]:
    """Roughly the memory that a chunk needs on an accelerator: for all of its members, and for each."""
    (n, p), C, settings = model.X.shape, len(model.outputs or [None]), model.settings
    results = 8 * 3 * n_lambdas * p * C
    one_design = (
        not settings.family.is_least_squares and settings.chooses_solver and not settings.natural_units
    )
    if one_design and p <= n and plan.head_start(settings, n, p * C, sparse=False):
        return 16 * n * p, 8 * LANE_VECTORS * LANES * n * C + results
    return 0, member_bytes(model, n_lambdas) + results
