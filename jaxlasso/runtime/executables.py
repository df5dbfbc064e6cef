"""Compiled programs as entries of the store: the names that they go by, and their bytes."""

import hashlib
import io
import os
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import jax
import jaxlib
import numpy as np
from jax._src.lib import xla_client
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from jax.sharding import Mesh, Sharding
from jax.stages import Compiled
from jax.tree_util import PyTreeDef

from jaxlasso.runtime import store
from jaxlasso.runtime.devices import cpu_devices, current_runtime, on_host
from jaxlasso.runtime.lapack import start_lapack
from jaxlasso.version import __version__

# A name covers the source or the version of these, so it need only say where their functions stand.
COVERED = {"jaxlasso", "jax", "jaxlib", "numpy", "builtins", "functools", "copyreg"}
# What pickle and XLA raise, as for a callback to Python or a device without a topology.
UNSTORABLE = pickle.PickleError, TypeError, ValueError, RuntimeError


def hash_of_source() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


# This is taken on import, since an upgrade may later replace the files under a running process.
VERSIONS = hash_of_source(), __version__, sys.version, jax.__version__, jaxlib.__version__, np.__version__


class Describer(pickle.Pickler):
    """Writes what a value is, never to be read back. It refuses code that VERSIONS does not cover."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, FunctionType):
            code, module = value.__code__, value.__globals__
            require_covered(module.get("__name__") if code.co_filename == module.get("__file__") else None)
            place = module["__name__"], list(code.co_positions())
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return tuple, ((place, enclosed, value.__defaults__, value.__kwdefaults__),)
        if isinstance(value, ModuleType):
            require_covered(value.__name__)
            return str, (value.__name__,)
        if isinstance(value, Sharding):
            return tuple, ((repr(value), getattr(value, "mesh", None)),)
        if isinstance(value, Mesh | jax.Device):
            return str, (repr(value) + repr(getattr(value, "devices", "")),)
        require_covered((value if isinstance(value, type | BuiltinFunctionType) else type(value)).__module__)
        return NotImplemented


def require_covered(module: str | None) -> None:
    if (module or "").partition(".")[0] not in COVERED:
        raise pickle.PicklingError(f"The code in {module} may change between runs.")


def hardware() -> list[Any]:
    """The devices that a program may run on. A topology holds the processor's features, or the card's."""
    return [
        (device, device.client.platform_version, xla_client.get_topology_for_devices([device]).fingerprint())
        for device in (*current_runtime().devices, *jax.local_devices()[:1], *cpu_devices()[:1])
    ]


def name_of(recipe: Any) -> str | None:
    """For the program that `recipe` gives here and now. None if it holds a user's own code."""
    settings = jax.config.values, os.environ.get("XLA_FLAGS"), os.process_cpu_count(), on_host()
    description = io.BytesIO()
    describer = Describer(description)
    describer.fast = True  # equal values then read alike, whether or not they are one object
    with suppress(*UNSTORABLE):
        describer.dump((recipe, VERSIONS, settings, hardware()))
        return hashlib.sha256(description.getvalue()).hexdigest()
    return None


def save(name: str, program: Compiled, with_structure: bool) -> None:
    """`with_structure` stores that of the results too, for a caller who will not trace the function."""
    with suppress(*UNSTORABLE):
        code, _, results = serialize(program)
        executable: Any = program.runtime_executable()
        places = [(device.platform, device.id) for device in executable.local_devices()]
        store.write(name, pickle.dumps((code, places, results if with_structure else None)))


def load(name: str | None, arguments: PyTreeDef, results: PyTreeDef | None = None) -> Compiled | None:
    """`arguments` and `results` are their structures."""
    if name is None or not (entry := store.read(name)):
        return None
    with suppress(*UNSTORABLE):
        code, places, stored_results = pickle.loads(entry)
        platform = places[0][0]
        by_id = {device.id: device for device in jax.local_devices(backend=platform)}
        start_lapack()
        devices = [by_id[number] for _, number in places]
        return deserialize_and_load(code, arguments, results or stored_results, platform, devices)
    return None
