"""How many members of a long batch to solve at once, within a memory budget."""

from typing import NamedTuple

from jaxlasso.arrays import is_sparse
from jaxlasso.engine.backend import on_host
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.solvers import LARGEST_NEWTON, choose_solvers
from jaxlasso.engine.standardize import holds_moments
from jaxlasso.engine.threads import available_threads

HOST_CHUNK = 2**25  # bytes; more members than fit in the cache only slow a CPU down
DEVICE_CHUNK = 2**28  # several are in flight, so that the host works on one while the device has another
FEW = 5  # the width for a handful of members, such as 5 or 10 folds
MEMORY_BUDGET = 2**32  # for all chunks in flight, unless a single member needs more


def member_bytes(model: Model, n_lambdas: int) -> int:
    """Roughly the memory that one member needs while it is solved."""
    n, p = model.X.shape
    solver = choose_solvers(model.settings, n, p)[0]
    C = len(model.outputs or [None])
    if is_sparse(model.X):
        return 64 * model.X.nnz + 8 * (
            40 * n * C + 6 * min(p * C, n, LARGEST_NEWTON) ** 2 + 2 * n_lambdas * p * C
        )
    if not model.settings.piecewise_linear or model.outputs:
        rows = n * (p + (min(p, 2 * n) + 20) * C)
        return 8 * (rows + 6 * min(min(p, 2 * n) * C, LARGEST_NEWTON) ** 2 + 3 * n_lambdas * p * C)
    matrices = 3 * (solver.block_size(n_lambdas, p, p) if solver.exact and not solver.follows_path else 1)
    if holds_moments(n, p):
        return 8 * (6 * n + min(n, 4096) * p + matrices * p * p + 4 * n_lambdas * p)
    return 8 * (6 * n + n * p + matrices * min(p, 2 * n) ** 2 + 2 * n_lambdas * p)


class Chunks(NamedTuple):
    width: int  # one of a few, so that similar jobs share compiled programs
    in_flight: int


def plan_chunks(model: Model, n_lambdas: int, members: int) -> Chunks:
    budget, most = (HOST_CHUNK, 128) if on_host() else (DEVICE_CHUNK, 512)
    each = member_bytes(model, n_lambdas)
    fitting = max(budget // each, 1)
    per_thread = 1 << (-(-members // available_threads()) - 1).bit_length()
    # With many columns or with Newton's steps, vmap saves a CPU less than padding costs.
    few = 1 if on_host() and (model.X.shape[1] > 32 or not model.settings.piecewise_linear) else FEW
    width = min(1 << (fitting.bit_length() - 1), most, few if members <= 4 * FEW else max(per_thread, 16))
    width = 1 if is_sparse(model.X) else width  # the members' entries differ in number
    return Chunks(width, MEMORY_BUDGET // (width * each))
