"""How many members of a long batch to solve at once, within a memory budget."""

from typing import NamedTuple

from jaxlasso.arrays import is_sparse
from jaxlasso.engine.backend import current_placement
from jaxlasso.engine.capacity import free_bytes, host_bytes
from jaxlasso.engine.choice import usual_solvers
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.solvers import LARGEST_NEWTON
from jaxlasso.engine.threads import available_threads

HOST_CHUNK = 2**25  # bytes; more members than fit in the cache only slow a CPU down
HOST_WIDTH, DEVICE_WIDTH = 128, 4096  # the most members in a chunk, for each device
FEW = 20  # members, such as folds, that are shared out evenly rather than in chunks of a usual width
MANY = 16  # the least of the usual widths; a CPU takes a narrower chunk's members in turn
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
    width: int  # one of a few, so that similar jobs share compiled programs
    in_flight: int


def plan_chunks(model: Model, n_lambdas: int, members: int) -> Chunks:
    if is_sparse(model.X):  # the members' entries differ in number, so they cannot be stacked
        return Chunks(1, MEMORY_BUDGET // member_bytes(model, n_lambdas))
    placement, each = current_placement(), member_bytes(model, n_lambdas)
    lanes, share = placement.lanes, -(-members // placement.lanes)
    per_thread = -(-share // available_threads())
    if placement.on_host:
        budget, fitting = MEMORY_BUDGET // lanes, min(HOST_CHUNK // each, HOST_WIDTH)
        few = min(per_thread, FEW // 2) if per_thread <= fitting else 1
    else:
        # Several chunks are in flight, so that the host works on one while the device has another.
        free = min(map(free_bytes, placement.devices)) * (len(placement.devices) // lanes)
        budget = int(min(free, host_bytes() / lanes) / 2)
        fitting, few = min(budget // 2 // each, DEVICE_WIDTH), share
    wanted = few if members <= FEW else max(1 << (per_thread - 1).bit_length(), MANY // lanes)
    width = wanted if wanted <= fitting else 1 << (max(fitting, 1).bit_length() - 1)
    return Chunks(width * lanes, budget // (width * each))
