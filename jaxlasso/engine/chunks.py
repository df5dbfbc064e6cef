"""How many members of a long batch to solve at once, within a memory budget."""

import math
from typing import NamedTuple

from jaxlasso.arrays import is_sparse
from jaxlasso.core.conjugate import LANES
from jaxlasso.engine.backend import Placement, current_placement
from jaxlasso.engine.capacity import free_bytes, host_bytes
from jaxlasso.engine.choice import head_start, usual_solvers
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.solvers import LARGEST_NEWTON
from jaxlasso.engine.threads import available_threads

HOST_CHUNK = 2**25  # bytes; more members than fit in the cache only slow a CPU down
HOST_WIDTH, DEVICE_WIDTH = 128, 4096  # the most members in a chunk, for each device
FEW = 20  # members, such as folds, that are shared out evenly rather than in chunks of a usual width
MANY = 16  # the least of the usual widths; a CPU takes a narrower chunk's members in turn
DEVICE_CHUNKS, WORTH_A_CHUNK = 4, 500  # so that the host works on one while the device has another
LANE_VECTORS = 10  # of length n, that conjugate gradients hold for each λ in hand
MEMORY_BUDGET = 2**32  # for all chunks in flight on a CPU, unless a single member needs more


def member_bytes(model: Model, n_lambdas: int) -> int:
    """Roughly the memory that one member needs while it is solved."""
    (n, p), C = model.X.shape, len(model.outputs or [None])
    solver, used = usual_solvers(model.settings, n, p)[0], min(p, 2 * n)
    if is_sparse(model.X):
        hessians = 6 * min(p * C, n, LARGEST_NEWTON) ** 2
        return 64 * model.X.nnz + 8 * (40 * n * C + hessians + 2 * n_lambdas * p * C)
    if not model.settings.piecewise_linear or model.outputs:
        hessians = 6 * min(used * C, LARGEST_NEWTON) ** 2
        rows = n * (6 * C if model.holds_moments else used + (used + 20) * C)
        return 8 * (rows + hessians + 3 * n_lambdas * p * C)
    matrices = 3 * (solver.block_size(n_lambdas, p, p) if solver.exact and not solver.follows_path else 1)
    if model.holds_moments:
        return 8 * (6 * n + min(n, 4096) * p + matrices * p * p + 4 * n_lambdas * p)
    return 8 * (6 * n + 2 * n * used + matrices * used**2 + 2 * n_lambdas * p)


class Chunks(NamedTuple):
    width: int
    in_flight: int


def plan_chunks(model: Model, n_lambdas: int, members: int) -> Chunks:
    if is_sparse(model.X):  # the members' entries differ in number, so they cannot be stacked
        return Chunks(1, MEMORY_BUDGET // member_bytes(model, n_lambdas))
    placement = current_placement()
    plan = chunks_on_host if placement.on_host else chunks_on_device
    width, in_flight = plan(model, n_lambdas, members, placement)
    return Chunks(width * placement.lanes, in_flight)


def chunks_on_host(model: Model, n_lambdas: int, members: int, placement: Placement) -> Chunks:
    """For each device. The width is one of a few, so that similar jobs share compiled programs."""
    each, lanes = member_bytes(model, n_lambdas), placement.lanes
    per_thread, fitting = (
        math.ceil(members / lanes / available_threads()),
        min(HOST_CHUNK // each, HOST_WIDTH),
    )
    few = min(per_thread, FEW // 2) if per_thread <= fitting else 1
    wanted = few if members <= FEW else max(1 << (per_thread - 1).bit_length(), MANY // lanes)
    width = wanted if wanted <= fitting else 1 << (max(fitting, 1).bit_length() - 1)
    return Chunks(width, MEMORY_BUDGET // lanes // (width * each))


def chunks_on_device(model: Model, n_lambdas: int, members: int, placement: Placement) -> Chunks:
    """For each device. The chunks are equal where they can be, since a shorter one needs more programs."""
    lanes, (shared, each) = placement.lanes, device_bytes(model, n_lambdas)
    free = min(map(free_bytes, placement.devices)) * (len(placement.devices) // lanes)
    budget, share = int(min(free, host_bytes() / lanes) / 2), math.ceil(members / lanes)
    fitting = min(max((budget // 2 - shared) // each, 1), DEVICE_WIDTH)
    least = max(math.ceil(share / fitting), min(share // WORTH_A_CHUNK, DEVICE_CHUNKS), 1)
    count = next((count for count in range(least, 2 * least) if share % count == 0), least)
    width = math.ceil(share / count)
    return Chunks(width, budget // (shared + width * each))


def device_bytes(model: Model, n_lambdas: int) -> tuple[int, int]:
    """Roughly the memory that a chunk needs on an accelerator: for all of its members, and for each."""
    (n, p), C, settings = model.X.shape, len(model.outputs or [None]), model.settings
    results = 8 * 3 * n_lambdas * p * C
    one_design = (
        not settings.family.is_least_squares and settings.solver == "auto" and not settings.natural_units
    )
    if one_design and p <= n and head_start(settings, n, p * C, sparse=False):
        return 16 * n * p, 8 * LANE_VECTORS * LANES * n * C + results
    return 0, member_bytes(model, n_lambdas) + results
