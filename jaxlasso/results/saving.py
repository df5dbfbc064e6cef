"""Saved results: a zip of a JSON manifest and .npy arrays, without pickle. See `docs/saving.md`."""

import hashlib
import inspect
import io
import json
import math
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxlasso.files import File, replacing
from jaxlasso.version import __version__

FORMAT, VERSION, MANIFEST = "jaxlasso", 1, "jaxlasso.json"


def save(result: object, file: File, notation: dict[str, Any] | None = None) -> None:
    """Write `result` under exactly the name `file`, which is replaced whole or not at all.

    `notation` is the command's record of how its data file was written.
    """
    if not (is_stored_type(type(result)) and hasattr(result, "summary")):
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
        text = json.dumps(manifest, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(MANIFEST), text, zipfile.ZIP_DEFLATED)


def is_stored_type(kind: type) -> bool:
    """A result or one of its parts. `loading.TYPES` lists them."""
    return kind.__module__.startswith(("jaxlasso.results", "jaxlasso.frames"))


def field_names(kind: type) -> list[str]:
    """The constructor's parameters, each of which is also an attribute."""
    return list(inspect.signature(kind).parameters)


class Packer:
    """Fills `objects` and `arrays`. An object or array that is used twice is stored once."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []  # each after those that it holds
        self.arrays: dict[str, NDArray[Any]] = {}
        self.seen: dict[int, tuple[Any, Any]] = {}  # holds the value too, so that its id is not reused

    def pack(self, value: Any, where: str) -> Any:
        if is_stored_type(type(value)) or isinstance(value, np.ndarray):
            if id(value) not in self.seen:
                store = self._array if isinstance(value, np.ndarray) else self._object
                self.seen[id(value)] = value, store(value, where)
            return self.seen[id(value)][1]
        if isinstance(value, np.number | np.bool_):
            return {"scalar": [value.dtype.name, self.pack(value.item(), where)]}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in (tuple, list):
            return {type(value).__name__: [self.pack(item, where) for item in value]}
        if type(value) is dict:
            return {"dict": [[self.pack(part, where) for part in pair] for pair in value.items()]}
        if callable(value):  # one that may be costly says itself what to save
            return {"constant": self.pack(getattr(value, "saved_value", value)(), where)}
        raise TypeError(f"Cannot save {where}: the format has no place for a {type(value).__name__}.")

    def _object(self, value: Any, where: str) -> Any:
        names = field_names(type(value))
        fields = {name: self.pack(getattr(value, name), f"{where}.{name}") for name in names}
        self.objects.append({"type": type(value).__name__, "fields": fields})
        return {"object": len(self.objects) - 1}

    def _array(self, value: NDArray[Any], where: str) -> Any:
        array = np.array(value.tolist()) if value.dtype == object else value  # such as labels from pandas
        if array.dtype.kind not in "biufU" or (array is not value and array.tolist() != value.tolist()):
            raise TypeError(
                f"Cannot save {where}: an array must hold only numbers, booleans or strings. "
                "For classes of another kind, such as intervals, convert y to text and fit again."
            )
        name = f"{len(self.arrays)}.npy"
        self.arrays[name] = array
        return {"array": name}
