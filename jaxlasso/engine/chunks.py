"""How many members of a long batch to solve at once, within a memory budget."""

import math
from bisect import bisect
from functools import partial
from typing import NamedTuple

from jaxlasso.arrays import is_sparse
from jaxlasso.engine import plan
from jaxlasso.engine.footprint import device_bytes, first_round, member_bytes
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.devices import Runtime, current_runtime, on_host
from jaxlasso.runtime.memory import free_bytes, host_bytes
from jaxlasso.runtime.threads import available_threads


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
    usual = max(1 << (per_thread - 1).bit_length(), plan.NARROWEST // lanes)
    wanted = few if members <= plan.FEW_MEMBERS else usual
    width = wanted if wanted <= fitting else 1 << (max(fitting, 1).bit_length() - 1)
    return Chunks(width, plan.HOST_BUDGET // lanes // (width * each))


def chunks_on_device(model: Model, n_lambdas: int, members: int, runtime: Runtime) -> Chunks:
    """For each device. The chunks are equal where they can be, since a shorter one needs more programs."""
    lanes, needed = runtime.lanes, partial(device_bytes, model, n_lambdas)
    free = min(map(free_bytes, runtime.devices)) * (len(runtime.devices) // lanes)
    budget, share = int(min(free, host_bytes() / lanes) / 2), math.ceil(members / lanes)
    fitting = max(bisect(range(1, plan.DEVICE_WIDTH + 1), budget // 2, key=needed), 1)
    least = max(math.ceil(share / fitting), min(share // plan.WORTH_A_CHUNK, plan.DEVICE_CHUNKS), 1)
    count = next((count for count in range(least, 2 * least) if share % count == 0), least)
    width = math.ceil(share / count)
    return Chunks(width, budget // needed(width))


def own_width(model: Model, n_lambdas: int, members: int) -> int:
    """The members to pad the data's own path to, so that it needs no programs of its own."""
    if not members:
        return 1
    width = plan_chunks(model, n_lambdas, members).width
    shares_programs = on_host() or first_round(model, n_lambdas, 1) == first_round(model, n_lambdas, width)
    return width if shares_programs else 1
