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
from jaxlasso.runtime.lapack import start_lapack

# A name covers the source or the version of these, so it need only say where their functions stand.
COVERED = {"jaxlasso", "jax", "jaxlib", "numpy", "builtins", "functools", "copyreg"}


def hash_of_source() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


# This is taken on import, since an upgrade may later replace the files under a running process.
VERSIONS = hash_of_source(), sys.version, jax.__version__, jaxlib.__version__, np.__version__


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


def name_of(recipe: Any, devices: list[Any]) -> str | None:
    """For the program that `recipe` gives here and now. None if it holds a user's own code."""
    surroundings = VERSIONS, jax.config.values, os.environ.get("XLA_FLAGS"), os.process_cpu_count()
    description = io.BytesIO()
    describer = Describer(description)
    describer.fast = True  # equal values then read alike, whether or not they are one object
    try:
        # The topology holds the processor's features, or the card's.
        hardware = xla_client.get_topology_for_devices(devices).fingerprint()
        describer.dump((recipe, surroundings, devices, devices[0].client.platform_version, hardware))
    except pickle.PicklingError, TypeError, ValueError, RuntimeError:
        return None
    return hashlib.sha256(description.getvalue()).hexdigest()


def save(name: str | None, program: Compiled, with_structure: bool) -> None:
    """`with_structure` stores that of the results too, for a caller who will not trace the function."""
    if name is None or store.chosen_folder() is None:
        return
    with suppress(pickle.PicklingError, TypeError, ValueError, RuntimeError):  # as with a callback to Python
        code, _, results = serialize(program)
        store.write(name, pickle.dumps((code, results if with_structure else None)))


def load(
    name: str | None, devices: list[Any], arguments: PyTreeDef, results: PyTreeDef | None = None
) -> Compiled | None:
    """`arguments` and `results` are their structures."""
    if name is None or not (entry := store.read(name)):
        return None
    with suppress(pickle.UnpicklingError, ValueError, RuntimeError):
        code, stored_results = pickle.loads(entry)
        start_lapack()
        return deserialize_and_load(code, arguments, results or stored_results, devices[0].client, devices)
    return None
