"""Compile a program for an H100 without having one, and read what the compiler says of it.

Nothing is autotuned, so the kernels may differ from those on a real card.
"""

import re
from functools import cache, partial
from typing import Any, NamedTuple

import jax
from jax.experimental import topologies

MEMORY = 85_049_802_752  # bytes
JAX_SHARE = 0.75  # of the memory, which is what JAX takes by default
H100 = {
    "cuda_compute_capability": "{ major: 9 minor: 0 }",
    "device_memory_size": MEMORY,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "clock_rate_ghz": 1.98,
    "core_count": 132,
    "fpus_per_core": 128,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "registers_per_block_limit": 2**16,
    "registers_per_core_limit": 2**16,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "shared_memory_per_core": 228 * 2**10,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
}
SOFTWARE = 'platform_name: "CUDA" runtime_version { major: 13 } dnn_version_info { major: 9 minor: 22 }'

COMPUTATION = re.compile(r"^(ENTRY|%[\w.\-]+) [^\n]*\{\n(.*?)^\}", re.DOTALL | re.MULTILINE)
LAUNCH = re.compile(r" (?:fusion|copy|custom-call|sort)\(")
LOOP = re.compile(r" while\(.*body=(%[\w.\-]+)(.*)")
BRANCHES = re.compile(r" conditional\(.*branch_computations=\{(.*?)\}")
KNOWN_TURNS = re.compile(r'known_trip_count":\{"n":"(\d+)')


class Launches(NamedTuple):
    """A loop is open if its length depends on the data. The device waits for the host at each turn of one."""

    once: int  # outside of open loops
    in_loops: int  # in one turn of each open loop


class Program(NamedTuple):
    launches: Launches
    scratch: int  # bytes, besides its arguments and results


@cache
def sharding() -> Any:
    facts = " ".join(f"{name}: {value}" for name, value in H100.items())
    config = f'gpu_device_info {{ {facts} }} {SOFTWARE} device_description_str: "NVIDIA H100 80GB HBM3"'
    [device] = topologies.get_topology_desc("h100", "cuda", target_config=config, topology="1x1x1").devices
    return jax.sharding.SingleDeviceSharding(device)


def outline(array: Any, where: Any = None) -> Any:
    """Its shape and dtype. A Python number stays as it is."""
    return (
        jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=where) if hasattr(array, "shape") else array
    )


def lower(function: Any, *arrays: Any, **static: Any) -> Any:
    """`function` for the card, with the precision that the engine sets on a GPU."""
    [device] = sharding().device_set
    with jax.default_matmul_precision("highest"), jax.default_device(device):
        return function.lower(*jax.tree.map(partial(outline, where=sharding()), arrays), **static)


def compile_for_card(lowered: Any) -> Program:
    compiled = lowered.compile()
    return Program(count_launches(compiled.as_text()), compiled.memory_analysis().temp_size_in_bytes)


def count_launches(text: str) -> Launches:
    """From a compiled program's HLO. Of the branches of a conditional, the longest counts."""
    bodies = dict(COMPUTATION.findall(text))

    def count(name: str) -> Launches:
        once, in_loops = len(LAUNCH.findall(bodies[name])), 0
        for names in BRANCHES.findall(bodies[name]):
            longest = max(map(count, names.split(", ")), key=sum)
            once, in_loops = once + longest.once, in_loops + longest.in_loops
        for body, details in LOOP.findall(bodies[name]):
            turn = count(body)
            in_loops += turn.in_loops
            if known := KNOWN_TURNS.search(details):
                once += int(known[1]) * turn.once
            else:
                in_loops += turn.once
        return Launches(once, in_loops)

    return count("ENTRY")
