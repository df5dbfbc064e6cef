"""`jax.jit` that forgets the programs which were used longest ago.

JAX keeps a program for every shape that a function has seen. Each of a solver's holds hundreds of memory
maps, and Linux ends a process at 65,530. So here each shape has a `jax.jit` of its own, which takes its
machine code with it when it is dropped.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, wraps
from itertools import count
from typing import Any

import jax
from jax._src.interpreters import partial_eval

type Options = dict[str, Any]

LEVEL = "xla_backend_optimization_level"
MOST_LARGE = 64  # programs of solvers and samplers, with up to about 500 maps each
MOST_SMALL = 256  # the others, with up to about 40


class bounded_jit:
    """Like `jax.jit(function, compiler_options=options)`. Keyword arguments of a call are static."""

    def __init__(
        self, function: Callable[..., Any], large: bool = False, options: Options | None = None
    ) -> None:
        self.function, self.large, self.options = function, large, options or {}

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        return self._jitted(*arrays, **static)(*arrays)

    def lower(self, *arrays: Any, **static: Any) -> Any:
        return self._jitted(*arrays, **static).lower(*arrays)

    def _jitted(self, *arrays: Any, **static: Any) -> Any:
        leaves, structure = jax.tree.flatten(arrays)
        shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
        programs = _large_programs if self.large else _small_programs
        return programs(self, tuple(static.items()), structure, shapes)


def new_program(owner: bounded_jit, static: tuple[tuple[str, Any], ...], *signature: Any) -> Any:
    @wraps(owner.function, updated=())
    def fresh(*arrays: Any) -> Any:  # JAX files its programs under the function, so this must be a new one
        return owner.function(*arrays, **dict(static))

    if owner.large and next(_large_so_far) % MOST_LARGE == 0:
        forget_traces()
    return jax.jit(fresh, compiler_options=owner.options)


def forget_traces() -> None:
    """JAX also keeps a trace of each `jax.numpy` function for every shape, about 0.5 MiB for a solver.

    The public `jax.clear_caches` would drop the caller's compiled programs too.
    """
    with suppress(AttributeError):  # a later JAX may keep them elsewhere
        partial_eval.trace_to_jaxpr.cache_clear()


_large_so_far = count(1)
_large_programs = lru_cache(MOST_LARGE)(new_program)
_small_programs = lru_cache(MOST_SMALL)(new_program)


@cache
def quick_compilation(lightly: bool = False) -> dict[str, Any]:
    """XLA fuses the solvers' short sums better than its YNNPACK library, which keeps the products.

    To optimise `lightly` saves a tenth of the compilation, unless the user has chosen a level.
    """
    options: dict[str, Any] = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
    if lightly and LEVEL not in os.environ.get("XLA_FLAGS", ""):
        options[LEVEL] = 2
    try:
        jax.jit(abs, compiler_options=options).lower(1).compile()
    except jax.errors.JaxRuntimeError:  # a later XLA may lack one
        return {}
    return options
