"""JAX's compilation cache, which the command keeps between runs."""

import os
from contextlib import suppress
from pathlib import Path

import jax


def keep_compilations() -> None:
    """Use the user's cache folder, unless JAX has been given one. The command also works without any."""
    if not jax.config.values["jax_enable_compilation_cache"] or cache_folder() is not None:
        return
    with suppress(OSError, RuntimeError):  # a read-only home, or none
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jaxlasso")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds machine code
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def cache_folder() -> str | None:
    values = jax.config.values
    return values["jax_compilation_cache_dir"] if values["jax_enable_compilation_cache"] else None
