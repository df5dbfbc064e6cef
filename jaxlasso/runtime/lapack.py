"""SciPy's LAPACK, with which JAX factorises on a CPU."""

import sys
import threading
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np
from jaxlib.lapack import prepare_lapack_call

EXTENSIONS = "scipy.linalg.cython_blas", "scipy.linalg.cython_lapack"

_starting = threading.Lock()


@cache
def start_lapack() -> None:
    """JAX does this when it lowers a factorisation. A stored program is not lowered, and would crash.

    JAX needs only two extension modules. Left to import them itself, it would import all of `scipy.linalg`,
    which takes longer than most fits. They are unlisted afterwards, so that a later import is a usual one.
    """
    with _starting:
        package: Any = find_spec("scipy.linalg")
        missing = [] if "scipy.linalg" in sys.modules else EXTENSIONS
        try:
            for name in missing:
                spec: Any = PathFinder.find_spec(name, package.submodule_search_locations)
                sys.modules[name] = module_from_spec(spec)
                spec.loader.exec_module(sys.modules[name])
            prepare_lapack_call("potrf_ffi", np.float64)
        finally:
            for name in missing:
                sys.modules.pop(name, None)
