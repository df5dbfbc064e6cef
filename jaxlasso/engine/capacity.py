"""What fits where: the devices for a job and the place of X, or a refusal before any work is done."""

import math
import os
from functools import cache
from itertools import filterfalse
from typing import Any

import jax

from jaxlasso.arrays import is_sparse
from jaxlasso.engine.backend import Placement, current_placement, default_devices, has_float64, host
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.options import check_count
from jaxlasso.engine.resident import Resident

TABLE_SHARE = 0.4  # of a device's free memory; the rest is for working sets
SLAB_SHARE = 1 / 16  # of all of its memory


@cache
def host_bytes() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else math.inf


def total_bytes(device: Any) -> float:
    return (device.memory_stats() or {}).get("bytes_limit", host_bytes())


def free_bytes(device: Any) -> float:
    return total_bytes(device) - (device.memory_stats() or {}).get("bytes_in_use", 0)


def device_slab() -> int:
    """The float64 values to work on at once. It follows the card, not its free memory, so shapes recur."""
    return int(min(*map(total_bytes, current_placement().devices), 2**36) * SLAB_SHARE / 8)


def size(count: float) -> str:
    unit = min(int(math.log2(max(count, 1)) / 10), 4)
    return f"{count / 1024**unit:,.1f} {['bytes', 'KiB', 'MiB', 'GiB', 'TiB'][unit]}"


def place(model: Model, members: int, in_numpy: bool) -> tuple[Placement, bool]:
    """Where to solve, and whether X stays on the host. An accelerator then gets it a slab at a time."""
    (n, p), named = model.X.shape, model.settings.devices
    if in_numpy and not members:
        require_room(
            16 * n * p,
            f"Factorising a {n} × {p} X",
            "Use lasso or lasso_path, which do not copy X: lam=0 is least squares, and l1_ratio=0 ridge.",
        )
    if in_numpy or is_sparse(model.X):
        return host(), True
    devices = default_devices(n * p, members) if named is None else own_devices(named)
    # Several devices that are named for a single path can only be meant to share X.
    placement = Placement.of(*devices if members else devices[:1])
    wish = named is not None and len(devices) > 1 and not members
    if placement.on_host and not wish:
        return placement, placement.on_host

    stored, room = n * p * model.X.dtype.itemsize, TABLE_SHARE * min(map(free_bytes, devices))
    if isinstance(model.X, Resident):  # its memory is in use already
        room += TABLE_SHARE * stored
    if stored <= room and not wish:
        return placement, placement.on_host
    streams = model.holds_moments
    if len(devices) > 1 and (16 * n * p if streams else stored) <= room * len(devices):
        return Placement(tuple(devices), False, "rows" if n >= p else "columns"), False
    if streams:
        return placement, True
    raise MemoryError(
        f"X takes {size(stored)} and needs {size(stored / TABLE_SHARE)} of device memory "
        f"with its working sets, but {len(devices)} × {size(room / TABLE_SHARE)} are free. Use more devices, "
        'store X in a smaller dtype such as int8, or pass devices=jax.devices("cpu").'
    )


def own_devices(named: tuple[Any, ...]) -> list[Any]:
    own = [device for device in named if device.process_index == jax.process_index()]
    if not own:
        raise ValueError(
            f"devices names none of process {jax.process_index()}'s own. Add one of jax.local_devices(), or "
            "make this call only in the processes that are named."
        )
    for device in filterfalse(has_float64, own):
        raise ValueError(
            f"devices names a {device.device_kind}, which lacks the float64 that jaxlasso computes in. "
            'Leave it out, or pass devices=jax.devices("cpu").'
        )
    return own


def check_size(model: Model, n_resamples: int, n_lambdas: int) -> None:
    """What memory cannot hold is a `MemoryError`, even if it is past a limit too."""
    check_count("n_lambdas", n_lambdas, least=1, limited=False)
    require_room_for_results(model, n_resamples, n_lambdas)
    check_count("n_lambdas", n_lambdas, least=1)
    check_count("n_resamples", n_resamples, least=0)


def require_room_for_results(model: Model, members: int, n_lambdas: int) -> None:
    """The path is dense. A member's coefficients are not, but each of its fits has its evidence."""
    terms = model.X.shape[1] * len(model.outputs or [None])
    require_room(
        n_lambdas * (16 * terms + 32 * members),
        f"A path of {n_lambdas} penalties × {terms} coefficients"
        + f" on {members} data sets" * (members > 0),
        "Ask for fewer penalties" + ", or fewer resamples or folds" * (members > 0) + ".",
    )


def require_room(needed: float, what: str, remedy: str) -> None:
    if needed > host_bytes():
        raise MemoryError(
            f"{what} needs at least {size(needed)}, but this machine has {size(host_bytes())}. {remedy}"
        )
