"""The folder that keeps compiled programs between runs. Whatever goes wrong with it costs a compilation.

An entry is machine code, so only what nobody but its owner could have written is read.
"""

import gzip
import os
import stat
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path

import jax

from jaxlasso.files import as_path

VARIABLE, OFF = "JAXLASSO_CACHE", "off"
SUFFIX = ".jaxlasso-program"  # no other file in the folder is counted or deleted
MOST_BYTES = 2**28  # about a thousand solvers


def chosen_folder() -> Path | None:
    """None if the store is turned off, or if there is no home for it."""
    named = os.environ.get(VARIABLE, "")
    if named.lower() in (OFF, "0", "false") or not jax.config.jax_enable_compilation_cache:
        return None
    folder = as_path(named or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "jaxlasso"))
    return folder if named or folder.is_absolute() else None


def is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):  # Windows has access lists instead, which keep a home folder private
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def read(name: str) -> bytes | None:
    folder = chosen_folder()
    with suppress(OSError, EOFError, zlib.error):  # gzip's checksum shows any damage
        if folder is None or not is_private(folder.stat()):
            return None
        with open(folder / (name + SUFFIX), "rb") as stream:
            if not is_private(os.fstat(stream.fileno())):  # the folder may have been swapped since its check
                return None
            content = gzip.decompress(stream.read())
        with suppress(OSError):  # a read-only folder still serves
            os.utime(stream.name)
        return content
    return None


def write(name: str, content: bytes) -> None:
    """Other processes see all of the entry or none of it."""
    if (folder := chosen_folder()) is None:
        return
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not is_private(folder.stat()):
            return
        with tempfile.NamedTemporaryFile(dir=folder, suffix=SUFFIX, delete_on_close=False) as draft:
            draft.write(gzip.compress(content, compresslevel=1))
            draft.close()
            os.replace(draft.name, folder / (name + SUFFIX))
        prune(folder)


def entries(folder: Path) -> list[tuple[Path, int]]:
    """With their sizes, from the one that was used last."""
    found = {}
    for path in folder.glob("*" + SUFFIX):
        with suppress(OSError):  # another process has pruned it
            found[path] = path.stat()
    latest_first = sorted(found, key=lambda path: found[path].st_mtime_ns, reverse=True)
    return [(path, found[path].st_size) for path in latest_first]


def prune(folder: Path) -> None:
    total = 0
    for path, size in entries(folder):
        total += size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)


def summary() -> str:
    """Where the store is and what it holds, or why it is not used."""
    if (folder := chosen_folder()) is None:
        return OFF
    if os.path.exists(folder) and not is_private(folder.stat()):
        return (
            f"{folder} is not used, since others can write to it. "
            f"Run chmod go-w on it, or set {VARIABLE} to a folder of your own."
        )
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    sizes = [size for _, size in entries(folder)]
    programs = "1 program" if len(sizes) == 1 else f"{len(sizes)} programs"
    held = f"{programs}, {sum(sizes) / 2**20:.1f} of {MOST_BYTES // 2**20} MiB"
    can_grow = nearest.is_dir() and os.access(nearest, os.W_OK)
    return f"{folder} ({held})" if can_grow else f"{folder} ({held}; it cannot be written to)"
