"""Read saved results. See `docs/saving.md`."""

import functools
import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from jaxlasso import results
from jaxlasso.files import File, as_path
from jaxlasso.frames import Encoding
from jaxlasso.lazy import Lazy
from jaxlasso.results.bootstrap import Retuning
from jaxlasso.results.comparison import Entry
from jaxlasso.results.context import Context
from jaxlasso.results.linear import Sandwich
from jaxlasso.results.samples import Piece, Samples
from jaxlasso.results.saving import FORMAT, MANIFEST, VERSION, field_names
from jaxlasso.results.simulation import Finding
from jaxlasso.results.table import Summarised

RESULTS = [kind for name in results.__all__ if issubclass(kind := getattr(results, name), Summarised)]
PARTS = [Context, Encoding, Entry, Finding, Piece, Retuning, Samples, Sandwich]
# Files hold these names and those of the fields, so neither may change. A new field needs a default.
TYPES: dict[str, type] = {kind.__name__: kind for kind in RESULTS + PARTS}
START = b"PK\x03\x04"  # of every zip

# What zipfile, json, NumPy and the result types raise when given something other than what was written.
BAD_BYTES = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError
DAMAGE = *BAD_BYTES, ValueError, LookupError, TypeError, AttributeError


class Foreign(Exception):
    """A file of another format."""


class Unknown(Exception):
    """A type or a field that this version does not have."""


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


def unpack(result: Any, objects: list[dict[str, Any]], array: Callable[[str], NDArray[Any]]) -> Any:
    """Undo `Packer.pack`. `array` reads one by its name. A field that is absent takes its default."""
    built: list[Any] = []

    def value(packed: Any) -> Any:
        if not isinstance(packed, dict):
            return packed
        ((form, content),) = packed.items()
        if form not in forms:
            raise Unknown(f"a value of the form {form!r}")
        return forms[form](content)

    forms: dict[str, Callable[[Any], Any]] = {
        "object": built.__getitem__,
        "array": array,
        "scalar": lambda pair: np.dtype(pair[0]).type(value(pair[1])),
        "float": float,
        "tuple": lambda items: tuple(map(value, items)),
        "list": lambda items: list(map(value, items)),
        "dict": lambda pairs: {value(key): value(item) for key, item in pairs},
        "constant": lambda content: Lazy.known_as(value(content)),
    }
    for entry in objects:
        name, fields = entry["type"], entry["fields"]
        if name not in TYPES:
            raise Unknown(f"the type {name!r}")
        for extra in fields.keys() - field_names(TYPES[name]):
            raise Unknown(f"the field {extra!r} of {name}")
        built.append(TYPES[name](**{key: value(item) for key, item in fields.items()}))
    return value(result)
