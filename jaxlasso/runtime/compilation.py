"""`jax.jit` that keeps its programs between runs, and holds only those in memory that were used lately.

JAX holds a program for every shape that a function has seen. Each of a solver's has hundreds of memory
maps, and Linux ends a process at 65,530. So here each shape has a `Program` of its own, which takes its
machine code with it when it is dropped.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from itertools import count
from typing import Any

import jax
import numpy as np
from jax._src.config import enable_compilation_cache, trace_context
from jax._src.interpreters import partial_eval
from jax.stages import Compiled, Lowered

from jaxlasso.runtime import executables, store
from jaxlasso.runtime.user_code import computation

type Options = dict[str, Any]

MOST_LARGE = 64  # programs of solvers and samplers, with up to about 500 maps each
MOST_SMALL = 256  # the others, with up to about 40


class bounded_jit:
    """Like `jax.jit(function, compiler_options=options)`. Keyword arguments of a call are static."""

    def __init__(
        self, function: Callable[..., Any], large: bool = False, options: Options | None = None
    ) -> None:
        self.function, self.large, self.options = function, large, options or {}

    def __call__(self, *arrays: Any, **static: Any) -> Any:
        leaves, structure = jax.tree.flatten(arrays)
        if jax.config.jax_disable_jit or any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self.function(*jax.tree.map(jax.numpy.asarray, arrays), **static)
        programs = _large_programs if self.large else _small_programs
        signature = tuple(static.items()), structure, tuple(map(type_of, leaves))
        with _looking_up:
            program = programs(self, signature, trace_context())
        return program.compiled(arrays)(*arrays)

    def lower(self, *arrays: Any, **static: Any) -> Lowered:
        @wraps(self.function, updated=())
        def fresh(*arrays: Any) -> Any:  # JAX files its traces under the function, so this must be a new one
            return self.function(*arrays, **static)

        return jax.jit(fresh).lower(*arrays)


def type_of(leaf: Any) -> Any:
    """All that a program depends on."""
    if isinstance(leaf, np.ndarray):
        return leaf.shape, leaf.dtype
    if isinstance(leaf, jax.Array):
        return leaf.shape, str(leaf.dtype), leaf.weak_type, leaf.sharding if leaf.committed else None
    return type(leaf)


class Program:
    """A function for one signature. The first thread to need it loads or compiles it, and the others wait."""

    def __init__(self, owner: bounded_jit, signature: tuple[Any, ...], jax_settings: Any) -> None:
        self.owner, self.signature, self.lock = owner, signature, threading.Lock()
        self.executable: Compiled | None = None

    def compiled(self, arrays: tuple[Any, ...]) -> Compiled:
        with self.lock:
            if self.executable is None:
                self.executable = self._load_or_compile(arrays)
            return self.executable

    def _load_or_compile(self, arrays: tuple[Any, ...]) -> Compiled:
        owner, arguments = self.owner, jax.tree.structure((arrays, {}))
        name = executables.name_of((owner.function, owner.options, self.signature))
        if program := executables.load(name, arguments):
            return program

        if owner.large and next(_large_so_far) % MOST_LARGE == 0:
            forget_traces()
        lowered = owner.lower(*arrays, **dict(self.signature[0]))
        if is_users := name is None:  # a user's function is known by what it computes, with its constants
            name = executables.name_of((computation(lowered), owner.options, self.signature[2]))
            if program := executables.load(name, arguments, lowered.out_tree):
                return program
        if name is None or store.chosen_folder() is None:
            return compile_with(lowered, owner.options)
        with enable_compilation_cache(False):  # what JAX reads from its own cache cannot be stored again
            program = compile_with(lowered, owner.options)
        executables.save(name, program, with_structure=not is_users)
        return program


def compile_with(lowered: Lowered, options: Options) -> Compiled:
    """An option that the user has set is left out, and so is one that a later XLA lacks."""
    options = {name: value for name, value in options.items() if name not in os.environ.get("XLA_FLAGS", "")}
    try:
        return lowered.compile(options)
    except jax.errors.JaxRuntimeError as error:
        known = {name: value for name, value in options.items() if name not in str(error)}
        if known == options:
            raise
        return compile_with(lowered, known)


def forget_traces() -> None:
    """JAX also keeps a trace of each `jax.numpy` function for every shape, about 0.5 MiB for a solver.

    The public `jax.clear_caches` would drop the caller's compiled programs too.
    """
    with suppress(AttributeError):  # a later JAX may keep them elsewhere
        partial_eval.trace_to_jaxpr.cache_clear()


_looking_up = threading.Lock()
_large_so_far = count(1)
_large_programs = lru_cache(MOST_LARGE)(Program)
_small_programs = lru_cache(MOST_SMALL)(Program)
