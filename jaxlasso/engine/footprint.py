"""The memory that members need while they are solved. `make check-gpu` holds it against the compiler's."""

from jaxlasso.arrays import is_sparse
from jaxlasso.core.conjugate import LANES
from jaxlasso.engine import plan
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.memory import device_slab

ROW_VECTORS = 4  # of length n, for each member: its counts, weights and response
LANE_VECTORS = 10  # of length n, that conjugate gradients hold for each λ in hand
EXACT_MATRICES, OTHER_MATRICES = 5, 2  # of a working set's order, in the homotopy and in the other solvers
MARGIN = 1.1  # for the small arrays that are not counted


def member_bytes(model: Model, n_lambdas: int) -> int:
    """Roughly the memory that one member needs while it is solved."""
    (n, p), C = model.X.shape, model.n_outputs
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


def expected_shape(model: Model, width: int) -> plan.Shape:
    """The `shape` that a chunk's dense design will have. The chunks are planned before there is one."""
    (n, p), settings = model.X.shape, model.settings
    if not settings.family.is_least_squares:
        return plan.Shape(width, n, p + 1, model.n_outputs, False, False)
    together = model.n_outputs if settings.grouped else 1
    return plan.Shape(width, 0 if plan.prefers_gram(model) else n, p, together, False, True)


def first_round(model: Model, n_lambdas: int, width: int) -> tuple[plan.Solver, int]:
    """The solver that a chunk of dense members starts with, and the size of its working set."""
    settings, shape = model.settings, expected_shape(model, width)
    suits_head_start = not settings.natural_units or model.groups is not None
    solver, *_ = plan.choose_solvers(model, settings, shape, suits_head_start)
    return solver, solver.first_set(shape, n_lambdas)


def device_bytes(model: Model, n_lambdas: int, width: int) -> int:
    """What a chunk needs on an accelerator besides X: the most that any of its stages does."""
    (n, p), C = model.X.shape, model.n_outputs
    solver, size = first_round(model, n_lambdas, width)
    each_column = 8 * width * n_lambdas * C  # of the coefficients
    solving = solving_bytes(model, n_lambdas, width, solver, size) + each_column * size
    converting = 2 * each_column * p
    most = max(summing_bytes(model, width), solving, converting)
    return int(MARGIN * most) + 8 * ROW_VECTORS * width * n * C


def summing_bytes(model: Model, width: int) -> int:
    """A pass over X holds a slab of it twice, and for a Gram matrix, the sums so far and the slab's."""
    n, p = model.X.shape
    if not plan.prefers_gram(model):
        return 16 * min(n * p, plan.DEVICE_SLAB)
    centred, picked = min(width * n * p, device_slab()), min(n * p, device_slab())
    return 8 * centred + model.X.dtype.itemsize * picked + 24 * width * p * p


def solving_bytes(model: Model, n_lambdas: int, width: int, solver: plan.Solver, size: int) -> int:
    (n, p), C = model.X.shape, model.n_outputs
    if model.settings.piecewise_linear and not solver.takes_newton_steps:
        side_by_side = 1 if solver.follows_path else solver.block_size(n_lambdas, size, p)
        matrices = EXACT_MATRICES * side_by_side if solver.is_exact else OTHER_MATRICES
        columns = 0 if plan.prefers_gram(model) else n * size
        return 8 * width * C * max(columns + size**2, matrices * size**2)
    if solver.has_lanes:
        designs = 1 if size > p else width  # members share all columns, but not a set of them
        return 16 * designs * n * size + 8 * width * LANE_VECTORS * LANES * n * C
    return width * member_bytes(model, n_lambdas)  # a working set that starts small, and grows
