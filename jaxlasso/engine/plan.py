"""Every choice that the engine makes, and every threshold that it rests on.

A choice changes how long a fit takes, and never what it must be: each route answers to the same certificate.
The thresholds for a CPU were timed on two cores. Those for a GPU follow from counts of launches and products.
"""

import math
from collections.abc import Callable
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from jaxlasso.arrays import Ints, is_sparse
from jaxlasso.core import Solution, native
from jaxlasso.core.newton import MOST_STEPS
from jaxlasso.engine import kernels
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.devices import Runtime, current_runtime, default_devices, host, on_host, own_devices
from jaxlasso.runtime.memory import free_bytes, in_words, require_room

# Devices
SMALL_JOB = 500_000  # values in X; below this, a GPU spends longer on launches than a CPU on the work
MEMBERS_PER_PATH = 16  # so many folds or resamples count as much work as one path
MATRIX_SHARE = 0.4  # of a device's free memory, for X; the rest is for working sets
MANY_DRAWS = 2**22  # rows times resamples; fewer do not repay the programs that draw them on a GPU

# A Gram matrix of all columns is cheaper than working sets on the columns themselves:
GRAM_ALWAYS = 448  # up to so many columns, whatever the rows
GRAM_IF_SQUARE, GRAM_IF_TALL = 1536, 8192  # and up to these; the larger takes 512 MiB
ASPECT = 2.5  # X is tall from this many rows to a column, and square down to as many columns to a row
ONE_FIT_COLUMNS, ONE_FIT_VALUES = 768, 2**25  # but one λ on more columns of a smaller X may need few of them
GRAM_OF_SET = 2  # columns to a row, up to which a working set's Gram matrix is the cheaper to multiply by

# Solvers. Sizes are rows or coefficients, whichever are fewer, unless they say columns.
LARGEST_HOMOTOPY = 12_288  # columns in play; it holds three float64 matrices of that order
LARGEST_NEWTON = 4096  # coefficients in play; every step factorises a matrix of that order
TINY = 32  # columns, on which nothing beats the homotopy
FEW_FOR_RIDGE = 64  # columns; with a ridge term the homotopy starts anew at each λ, so on more it goes second
FEW_FOR_NEWTON = 128  # columns or rows, on which Newton's method beats conjugate gradients on the elastic net
WEAK_RIDGE = 16  # rows times (1 - l1_ratio); less leaves few coefficients, and a badly conditioned system
MANY_FOR_HESSIANS = 128  # from here on, a likelihood's Hessians cost more than conjugate gradients
MANY_KNOTS, MANY_SPARSE_KNOTS = 1536, 1024  # too many for the homotopy: on a GPU, and on a sparse X
STEPS_BEFORE_FACTORISING = 1000  # after so many, a factorisation is the cheaper way on
SLOTS_FROM, SLOTS_FULL = 64, 0.75  # columns, and their share in use, for which several classes share slots
QUICK_TO_FACTORISE = 512  # so a failure of the homotopy or of Newton's method goes straight to refinement
LARGEST_ROOT, ROOT_VALUES = 2048, 2**27  # the most that is factorised to settle a doubt
QUICK_WORK = 2**32  # multiplications, about a quarter of a second, for an answer that nobody may ask for
NEARLY_DEPENDENT = 1e-3  # an eigenvalue of the columns' correlations; above it, Newton's steps need no check

# The search for a bound's λ
PROBES, LEAST_PROBES = 24, 4  # in a pass, for all bounds together and for each
PROBE_DEPTH_FOR_ONE, PROBE_DEPTH_FOR_MANY = 0.2, 0.01  # of λ_max, for a first pass on many columns
PROBE_DEPTH_IF_CHEAP = 1e-5  # and on few, where the path's end is cheap to reach

# Working sets. Each size costs a compilation. A GPU compiles more slowly and feels spare columns less.
HOST_SIZES = (64, 128, 256, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288)
DEVICE_SIZES = (128, 512, 2048, 4096, 8192, 12288)  # sparse columns are as cheap
NEARLY_ALL = 1.3  # a set takes all columns if they are at most so many times its size
ROOM, SPARE = 1.2, 16  # it holds so many times the columns known to be needed, and so many more
PATIENCE = 5  # rounds without progress before it doubles; a λ far from its start takes several
FEW_COLUMNS = 128  # so few are never screened, nor left out of the estimates
NEWTON_UNSCREENED, NEWTON_UNSCREENED_ON_DEVICE = 130, 512  # coefficients
SET_BYTES = 24  # for each value of a working set, with the solver's copies
GRAM_WORK = 2**43  # multiplications, which take a GPU less time than the programs for another size
BLOCK, NEWTON_BLOCK, WHOLE_GRID = 34, 26, 100  # penalties; the usual grid takes three blocks, or four
LARGE_SET_BLOCK, LONGEST_BLOCK = 25, 1024  # the homotopy's: on more than a few columns, and on all
LEAST_DEVICE_SET = 32  # columns whose curvature is checked; each size would need a program
# A grid that falls to this share of its first λ ends with about as many columns in use as rows; or, for a
# likelihood, with the given share of that. A CPU starts with room for them, and so compiles one program.
DEEP_GRID, LIKELIHOOD_SHARE = 0.02, 0.78
GROUP_POWER = 0.6  # of the mean size of a group, by which groups bring in more

# A CPU pads rows and columns to the rungs of a ladder, so that similar problems share programs. Many data
# sets have a round size, give or take an intercept or a few rows, so each rung lies a little above one.
ROUND_SIZES, ABOVE_ROUND = (10, 12.5, 15, 20, 25, 30, 40, 50, 60, 80), 1.12  # times any power of ten
SMALL_COLUMNS, SMALL_ROWS = (8, 16, 32), (256, 512, 784, 1120)  # coarser; XLA is quickest up to 512 × 16
SMALL_COEFFICIENTS = 64  # for all classes together; more would make a likelihood's padding costly
LEAST_ENTRIES, LEAST_SET_ENTRIES = 2**12, 2**16  # of a sparse X, and of a working set that leaves some out
VECTOR = 16  # values; a CPU is quickest on a multiple of this
MOST_PADDED = 2**22  # values; on more, spare ones cost more than a compilation

COMPILER_OPTIONS: dict[str, Any] = {
    # XLA fuses the solvers' short sums better than its YNNPACK library, which keeps the products.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",  # sums that are split into trees are not vectorised
}
NATIVE_OPTIONS: dict[str, Any] = COMPILER_OPTIONS | native.OPTIONS
# This pass would join a loop's native functions into one, which only one thread can compile.
NATIVE_OPTIONS["xla_disable_hlo_passes"] += ",small-while-loop-hoisting"

# Chunks of members
HOST_CHUNK = 2**25  # bytes; more members than fit in the cache only slow a CPU down
HOST_BUDGET = 2**32  # bytes for all chunks in flight on a CPU, unless a single member needs more
HOST_WIDTH, DEVICE_WIDTH = 128, 4096  # the most members in a chunk, for each device
FEW_MEMBERS = 20  # such as folds, which are shared out evenly rather than in chunks of a usual width
NARROWEST = 16  # of the usual widths; a CPU takes a narrower chunk's members in turn
DEVICE_CHUNKS, WORTH_A_CHUNK = 4, 500  # so that the host works on one while the device has another
BRIEF = 2**21  # values in X; after a path on fewer, BLAS's threads would spin on the cores that members need
TURNS = 4  # chunks for each thread, before processes exchange their results
UNBATCHED_WIDTH = 8  # members in a chunk, and so between checkpoints, if each is solved by a call of its own

# Passes over X, in values
HOST_SLAB, DEVICE_SLAB = 2**17, 2**27  # at once: a CPU's cache, and a share of a GPU's memory
LARGEST_SLAB = 2**24  # on the host, or on their way from it
LEAST_SLAB = 64  # rows or columns, below which a product is slow
WORTH_GUESSING = 2**15  # the exact means of fewer cost less than a guess at them
WORTH_DROPPING = 2**13  # a copy of fewer costs a result less than the proof that it can do without X
WORTH_THREADS, WORTH_ONE_BLAS = (
    2**26,
    4096,
)  # multiplications that repay our threads; values that repay a limit
MANY_COLUMNS = 2048  # beyond, a p × p sum for each thread is too much memory, and BLAS shares the work
TABULATED_COLUMNS = 20  # with so few, a product for each member costs more in calls than in arithmetic
LEAST_FOLD, FOLD_SUMS = 2**13, 2**26  # smaller folds are quicker to subtract many at a time; the most in all

# How many standard deviations a centre may be from a column's mean, before a slower and exact pass:
GUESS_TOO_FAR = 4  # for a Gram matrix, which loses a digit
FAR = 32  # for products with X itself
TOO_FAR = 1024  # for what is only compared with a threshold, and for subtracting rows
GLANCE = 31  # rows from which such a centre is guessed
NEARLY_FULL = 0.9  # a sparse column so full may have a mean that dwarfs its spread, and is centred in fact
LEAST_LEFT = 1e-2  # of the weight and of each variance; with less, subtracting rows would lose digits


class Plan(NamedTuple):
    """Where a model is solved, and in what form its columns are held."""

    runtime: Runtime
    x_stays_on_host: bool  # an accelerator then gets it a slab at a time
    uses_gram: bool
    keeps_rows: bool  # each member has its standardised columns, for an estimator that factorises them
    draws_on_device: bool  # if the members can be drawn there

    @classmethod
    def of(cls, model: Model, members: int, in_numpy: bool) -> Plan:
        if in_numpy and not members:
            require_room(
                16 * math.prod(model.X.shape),
                "Factorising a {} × {} X".format(*model.X.shape),
                "Use lasso or lasso_path, which do not copy X: lam=0 is least squares, and l1_ratio=0 ridge.",
            )
        uses_gram = prefers_gram(model) and (members > 0 or not in_numpy)
        runtime, x_stays = (host(), True) if in_numpy or is_sparse(model.X) else place(model, members)
        sums_on_device = uses_gram and not x_stays and runtime.split == "members"
        draws_on_device = sums_on_device and members * len(model.y) >= MANY_DRAWS
        return cls(runtime, x_stays, uses_gram, in_numpy and not uses_gram, draws_on_device)


def prefers_gram(model: Model) -> bool:
    n, p = model.X.shape
    if model.one_fit and p > ONE_FIT_COLUMNS and model.X.size <= ONE_FIT_VALUES:
        return False
    is_square = p <= ASPECT * n and p <= GRAM_IF_SQUARE
    is_tall = n >= ASPECT * p and p <= GRAM_IF_TALL and not is_sparse(model.X)
    return model.settings.family.is_least_squares and (p <= GRAM_ALWAYS or is_square or is_tall)


def devices_for(values: int, members: int) -> list[Any]:
    return default_devices(is_small_job=values * max(members / MEMBERS_PER_PATH, 1) < SMALL_JOB)


def place(model: Model, members: int) -> tuple[Runtime, bool]:
    """Where to solve, and whether X stays on the host."""
    (n, p), named = model.X.shape, model.settings.devices
    devices = devices_for(n * p, members) if named is None else own_devices(named)
    runtime = Runtime.of(*devices if members else devices[:1])
    # Several devices that are named for a single path can only be meant to share X.
    must_share = named is not None and len(devices) > 1 and not members
    if runtime.on_host and not must_share:
        return runtime, True

    stored, room = n * p * model.X.dtype.itemsize, MATRIX_SHARE * min(map(free_bytes, devices))
    if model.is_resident:  # its memory is in use already
        room += MATRIX_SHARE * stored
    if stored <= room and not must_share:
        return runtime, False
    streams = prefers_gram(model)
    if len(devices) > 1 and (16 * n * p if streams else stored) <= room * len(devices):
        return Runtime(tuple(devices), False, "rows" if n >= p else "columns"), False
    if streams:
        return runtime, True
    raise MemoryError(
        f"X takes {in_words(stored)} and needs {in_words(stored / MATRIX_SHARE)} of device memory with its "
        f"working sets, but {len(devices)} × {in_words(room / MATRIX_SHARE)} are free. Use more devices, "
        'store X in a smaller dtype such as int8, or pass devices=jax.devices("cpu").'
    )


class Shape(NamedTuple):
    """What a choice may know of a design."""

    members: int
    n: int  # zero for a Gram matrix, which has no rows
    p: int  # with the intercept of a likelihood
    outputs: int
    is_sparse: bool
    is_least_squares: bool


def set_size(wanted: float, p: int, coarse: bool = False) -> int:
    """Round up to one of a few sizes, or to all p columns."""
    sizes = HOST_SIZES if on_host() and not coarse else DEVICE_SIZES
    size = next((size for size in sizes if size >= wanted), 1 << int(wanted).bit_length())
    return p if NEARLY_ALL * size >= p else size


@cache
def rung(size: float) -> int:
    """Round up to the ladder, whose steps are about a quarter.

    >>> [rung(size) for size in (8, 97, 100, 101, 900, 1000, 1100, 1200)]
    [8, 112, 112, 112, 1120, 1120, 1120, 1408]
    """
    for power in count(-1):
        for round_size in ROUND_SIZES:
            above = round(ABOVE_ROUND * round_size * 10**power)
            if (above := multiple(above, VECTOR if above > 100 else 4)) >= size:
                return above
    raise AssertionError


def multiple(size: int, step: int) -> int:
    return step * math.ceil(size / step)


def strip_length(mean_entries: float) -> int:
    """For the rows of a sparse matrix. Longer strips need fewer scatters, but more padding."""
    return 16 if mean_entries > 12 else 8 if mean_entries > 4 else 4


def padded_shape(n: int, p: int, outputs: int, values: int, in_turn: bool) -> tuple[int, int]:
    """For a fit that holds so many dense `values`. A Gram matrix has no rows."""
    if values > MOST_PADDED:  # the rows grow by at most a sixteenth
        return multiple(n, max(1 << n.bit_length() >> 5, VECTOR)), p
    is_small = in_turn and p <= SMALL_COLUMNS[-1] and p * outputs <= SMALL_COEFFICIENTS
    if is_small and n <= SMALL_ROWS[-1]:
        columns = SMALL_COLUMNS[1:] if n else SMALL_COLUMNS
        return min(size for size in SMALL_ROWS if size >= n), min(size for size in columns if size >= p)
    is_working_set = p in HOST_SIZES
    return multiple(rung(n), VECTOR), p if is_working_set else rung(p)


def most_in_use(rows: int, labels: Ints | None) -> int:
    """About how many columns a deep path ends with. Groups, which `labels` number, bring in more."""
    group_size = 1 if labels is None else labels.shape[-1] / (labels.max() + 1)
    return round(rows * group_size**GROUP_POWER)


def last_set(shape: Shape, solver: Solver, rows: int, depth: float) -> int:
    """The set that a walk will probably need by its end; zero if there is no telling.

    `rows` is `most_in_use` for those with any weight, and `depth` is the last λ over the first.
    """
    if not (on_host() and solver.foresees and shape.outputs == 1 and depth <= DEEP_GRID):
        return 0
    size = rung((rows or shape.p) + SPARE if shape.is_least_squares else LIKELIHOOD_SHARE * rows)
    return int(min(shape.p if NEARLY_ALL * size >= shape.p else size, solver.largest))


def first_set(shape: Shape, solver: Solver, n_lambdas: int, last: int) -> int:
    least = solver.first_set(shape, n_lambdas)
    most = max(least, solver.foresees)
    return max(least, last) if last <= NEARLY_ALL * most else most


def next_set(shape: Shape, size: int, needed: int, failures: int, last: int) -> int:
    """A member that keeps failing at one λ doubles the set, so every walk ends."""
    least = max(ROOM * needed + SPARE, size * (1 + (failures > PATIENCE)))
    if failures <= PATIENCE and needed + SPARE <= last:  # it goes there in few steps, and no further
        if size >= min(least, last):
            return size
        larger = rung(max(least, 2 * size))
        return last if NEARLY_ALL * larger >= last else larger
    return set_size(least, shape.p, coarse=shape.is_sparse) if size < min(least, shape.p) else size


def homotopy_set(shape: Shape, n_lambdas: int) -> int:
    if not on_host():
        return set_on_device(shape, most=2048)
    if n_lambdas == 1:
        return steps_set(shape, n_lambdas)
    return set_for_rows(shape, most=512) if shape.n else shape.p


def each_exactly_set(shape: Shape, n_lambdas: int) -> int:
    return homotopy_set(shape, n_lambdas) if shape.n or not on_host() else set_for_rows(shape, FEW_COLUMNS)


def newton_set(shape: Shape, n_lambdas: int) -> int:
    unscreened = NEWTON_UNSCREENED if on_host() else NEWTON_UNSCREENED_ON_DEVICE
    return shape.p if shape.p * shape.outputs <= unscreened else set_size(1, shape.p, coarse=shape.is_sparse)


def conjugate_set(shape: Shape, n_lambdas: int) -> int:
    """Spare sparse columns cost it little."""
    return set_size(4096 if shape.is_sparse else 256, shape.p) if on_host() else steps_set(shape, n_lambdas)


def steps_set(shape: Shape, n_lambdas: int) -> int:
    if on_host():
        return set_for_rows(shape, most=256)
    affordable = (
        math.sqrt(GRAM_WORK / (shape.members * max(shape.n, 1))) if shape.is_least_squares else math.inf
    )
    return set_on_device(shape, most=2048 if n_lambdas == 1 else affordable)


def set_for_rows(shape: Shape, most: int) -> int:
    """A dense path ends with nearly as many columns as rows. Room for those saves compilations."""
    return set_size(min(max(0 if shape.is_sparse else shape.n, FEW_COLUMNS), most), shape.p)


def set_on_device(shape: Shape, most: float) -> int:
    """The same where compilations cost seconds. Folds and resamples have fewer distinct rows."""
    if not shape.n:
        return shape.p
    fitting = min(map(free_bytes, current_runtime().devices)) / (SET_BYTES * shape.n)
    wanted = min(ROOM * shape.n + SPARE if shape.members == 1 else shape.n, most, fitting)
    size = FEW_COLUMNS * math.ceil(wanted / FEW_COLUMNS)
    return shape.p if NEARLY_ALL * size >= shape.p else size


def homotopy_block(n_lambdas: int, size: int, p: int) -> int:
    """On all columns, nothing needs a check. Otherwise a longer block more often meets a violation."""
    stretch = 4 if n_lambdas >= 4 * WHOLE_GRID else 1
    screened = stretch * (BLOCK if size <= FEW_COLUMNS else LARGE_SET_BLOCK)
    return min(n_lambdas, LONGEST_BLOCK if size == p else screened)


def each_exactly_block(n_lambdas: int, size: int, p: int) -> int:
    """Each λ has a matrix of its own, and these should fit in the cache."""
    return min(n_lambdas, max(8, 2**16 // size**2))


def newton_block(n_lambdas: int, size: int, p: int) -> int:
    """Repeats of the last λ cost nothing, so two lengths serve all grids."""
    return WHOLE_GRID if size == p and n_lambdas > NEWTON_BLOCK else NEWTON_BLOCK


def conjugate_block(n_lambdas: int, size: int, p: int) -> int:
    return 1 if n_lambdas == 1 else WHOLE_GRID if size == p and n_lambdas > BLOCK else BLOCK


def steps_block(n_lambdas: int, size: int, p: int) -> int:
    """A CPU gains from near starts. An accelerator multiplies by more vectors at little more cost."""
    if on_host():
        return min(n_lambdas, BLOCK if size == p <= FEW_COLUMNS else 16)
    return min(n_lambdas, LONGEST_BLOCK if size == p else BLOCK)


class Solver(NamedTuple):
    """A kernel, how much to give it at a time, and what the walk down the grid must know of it."""

    name: str  # as results report it
    kernel: Callable[..., Solution]
    first_set: Callable[[Shape, int], int]  # the size of the first working set, for so many penalties
    block: Callable[[int, int, int], int]  # the penalties to solve together on `size` of the p columns
    follows_path: bool = False  # it takes one start for a block, not one for each λ
    needs_gram: bool = False  # or a Hessian; and its start must be a solution, not just any near point
    is_exact: bool = False
    takes_newton_steps: bool = False  # which show where there is no optimum, or no more to gain
    gives_up: bool = False  # on all smaller penalties, once one is over its budget
    has_lanes: bool = False  # it works on several λ at once, with vectors as long as a column for each
    largest: float = math.inf  # the most coefficients that it can have in play
    foresees: int = 0  # the most columns that it takes from the start, if the walk will come to need them
    budget: int = 2**31 - 1  # steps for one λ
    side_by_side: int = 0  # the most values in a member's starts at which a CPU gains from vmap over members
    native_kernel: Callable[..., Solution] | None = None  # for a CPU, with the loops of `core/native.py`
    slot_kernel: Callable[..., Solution] | None = None  # to try first there, on classes with few nonzeros
    is_fallback: bool = False  # it takes what another could not certify

    def block_size(self, n_lambdas: int, size: int, p: int) -> int:
        """However many fits another solver leaves over, one program serves."""
        return self.block(BLOCK if self.is_fallback else n_lambdas, size, p)


HOMOTOPY = Solver(
    "homotopy",
    kernels.whole_path,
    homotopy_set,
    homotopy_block,
    follows_path=True,
    needs_gram=True,
    is_exact=True,
    largest=LARGEST_HOMOTOPY,
    foresees=1120,
    side_by_side=128,
)
UP_TO_BOUNDS = HOMOTOPY._replace(kernel=kernels.up_to_bounds)
EACH_EXACTLY = HOMOTOPY._replace(
    kernel=kernels.each_exactly,
    first_set=each_exactly_set,
    block=each_exactly_block,
    follows_path=False,
    foresees=0,
)
NEWTON = Solver(
    "newton",
    kernels.by_newton,
    newton_set,
    newton_block,
    follows_path=True,
    needs_gram=True,
    takes_newton_steps=True,
    largest=LARGEST_NEWTON,
    foresees=224,
    budget=MOST_STEPS,
    native_kernel=kernels.by_newton_natively,
    slot_kernel=kernels.by_newton_in_slots,
)
CONJUGATE = Solver(
    "conjugate",
    kernels.by_conjugate_gradients,
    conjugate_set,
    conjugate_block,
    follows_path=True,
    gives_up=True,
    has_lanes=True,
    foresees=1120,
)
FISTA = Solver("fista", kernels.by_fista, steps_set, steps_block, side_by_side=512)
ISTA = FISTA._replace(name="ista", kernel=kernels.by_ista)


def choose_solvers(model: Model, settings: Settings, shape: Shape, suits_head_start: bool) -> list[Solver]:
    """Each gets what those before it could not certify.

    A head start needs an elastic net or groups, at positive λ.
    """
    n, p = model.X.shape
    usual = usual_solvers(settings, p)
    if not (settings.chooses_solver and suits_head_start) or (settings.piecewise_linear and p <= TINY):
        return usual
    in_use = most_in_use(n, None if model.groups is None else model.groups[0])
    return head_start(settings, in_use, shape.p * shape.outputs, shape.is_sparse) + usual


def usual_solvers(settings: Settings, p: int) -> list[Solver]:
    """These take any problem, on any device."""
    is_lasso = settings.l1_ratio == 1
    exact = [HOMOTOPY, EACH_EXACTLY] if is_lasso else [EACH_EXACTLY]
    if not settings.chooses_solver:
        return {"homotopy": exact, "newton": [NEWTON], "fista": [FISTA], "ista": [ISTA]}[settings.solver]
    if not settings.piecewise_linear:  # Newton's steps need a penalty that treats each coefficient alone
        return [FISTA] if getattr(settings.penalty, "entry", True) is None else [NEWTON, FISTA]
    if is_lasso or p <= FEW_FOR_RIDGE:
        return [*exact, FISTA]
    return [FISTA._replace(budget=STEPS_BEFORE_FACTORISING), *exact, FISTA]


def head_start(settings: Settings, n: int, p: int, sparse: bool) -> list[Solver]:
    """What is faster than the usual solvers on p coefficients, of which n may be in use, if anything is."""
    conjugate = [CONJUGATE._replace(budget=max(min(n, p), STEPS_BEFORE_FACTORISING))]
    if not settings.piecewise_linear:
        has_known_scale = settings.family.is_least_squares or settings.family.is_on_log_scale  # for its steps
        return conjugate if has_known_scale and min(n, p) >= MANY_FOR_HESSIANS else []
    if settings.l1_ratio == 1:
        many = MANY_SPARSE_KNOTS if sparse else math.inf if on_host() else MANY_KNOTS
        return conjugate if min(n, p) >= many else []
    if not on_host():
        return conjugate if p > FEW_FOR_RIDGE else []
    has_few_in_use = n <= FEW_FOR_NEWTON and n * (1 - settings.l1_ratio) <= WEAK_RIDGE
    return [NEWTON] if p <= FEW_FOR_NEWTON or has_few_in_use else conjugate
