"""Saved results: a zip of a JSON manifest and .npy arrays, without pickle. See `docs/saving.md`."""

import functools
import hashlib
import io
import json
import zipfile
import zlib
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxlasso.files import File, as_path, replacing
from jaxlasso.results.packing import Packer, Unknown, unpack
from jaxlasso.results.table import Summarised
lazy from jaxlasso import __version__

FORMAT, VERSION, MANIFEST = "jaxlasso", 1, "jaxlasso.json"
START = b"PK\x03\x04"  # of every zip

# What zipfile, json, NumPy and the result types raise when given something other than what was written.
BAD_BYTES = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError
DAMAGE = *BAD_BYTES, ValueError, LookupError, TypeError, AttributeError


class Foreign(Exception):
    """A file of another format."""


def save(result: Summarised, file: File, notation: dict[str, Any] | None = None) -> None:
    """Write `result` under exactly the name `file`, which is replaced whole or not at all.

    `notation` is the command's record of how its data file was written.
    """
    if not isinstance(result, Summarised):
        raise TypeError(f"Only results, such as a Fit, can be saved. This is a {type(result).__name__}.")
    packer, checksums = Packer(), {}
    packed = packer.pack(result, type(result).__name__)
    with replacing(file) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in packer.arrays.items():
            buffer = io.BytesIO()
            np.save(buffer, array, allow_pickle=False)
            checksums[name] = hashlib.sha256(buffer.getbuffer()).hexdigest()
            archive.writestr(zipfile.ZipInfo(name), buffer.getbuffer())
        manifest = {"format": FORMAT, "version": VERSION, "written_by": __version__, "result": packed}
        manifest |= {"objects": packer.objects, "sha256": checksums}
        manifest |= {"notation": notation} if notation else {}
        archive.writestr(
            zipfile.ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False), zipfile.ZIP_DEFLATED
        )


def load(file: File) -> Any:
    """Read what a result's `save` wrote. No code in the file is run.

    A file that is damaged, of another format or from a newer jaxlasso raises a ValueError that says which.
    """
    return load_with_notation(file)[0]


def load_with_notation(file: File) -> tuple[Any, dict[str, Any]]:
    with as_path(file).open("rb") as stream:
        try:
            return read(stream)
        except Foreign:
            raise ValueError(
                f"{file} is not a saved jaxlasso result. Give a file that save() or --save wrote."
            ) from None
        except Unknown as error:
            raise ValueError(
                f"{file} comes from a newer jaxlasso: this one does not know {error}. Upgrade jaxlasso."
            ) from None
        except DAMAGE as error:
            raise ValueError(
                f"{file} is damaged or cut short ({error}). Copy it again, or save the result again."
            ) from error


def read(stream: BinaryIO) -> tuple[Summarised, dict[str, Any]]:
    if not START.startswith(stream.read(len(START))):
        raise Foreign
    with zipfile.ZipFile(stream) as archive:
        manifest = json.loads(archive.read(MANIFEST)) if MANIFEST in archive.namelist() else {}
        if manifest.get("format") != FORMAT:
            raise Foreign
        if manifest["version"] > VERSION:
            raise Unknown(f"version {manifest['version']} of the format")

        @functools.cache
        def array(name: str) -> NDArray[Any]:
            content = archive.read(name)
            if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
                raise ValueError(f"{name} does not match its checksum")
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

        result = unpack(manifest["result"], manifest["objects"], array)
    if not isinstance(result, Summarised):
        raise ValueError("it holds no result")
    return result, dict(manifest.get("notation", {}))
