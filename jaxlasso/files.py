"""Names of files, and writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

File = str | os.PathLike[str]


def as_path(file: File) -> Path:
    """With a leading `~` for the home folder, as in a shell."""
    return Path(os.path.expanduser(file))


def check_name(name: str, file: object) -> None:
    if not isinstance(file, str | os.PathLike):
        raise TypeError(f"{name} is {file!r}, but must be the name of a file.")


def check_writable(file: File) -> Path:
    """The path to write, with links followed."""
    path = as_path(file).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {file}: there is no folder {path.parent}. Create it first.")
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write {file}: it is a folder or a device. Give the name of a file.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PermissionError(f"Cannot write {file}: it or its folder is read-only. Choose another place.")
    return path


@contextmanager
def replacing(file: File) -> Iterator[BinaryIO]:
    """A stream that takes the place of `file` once it is complete. After an error, `file` is as it was."""
    path = check_writable(file)
    draft = path.with_name(f".jaxlasso-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as stream:
            if path.exists():
                shutil.copymode(path, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
