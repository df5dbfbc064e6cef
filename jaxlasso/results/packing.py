"""Results as JSON values and arrays, and back. `docs/saving.md` defines the forms."""

import dataclasses
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxlasso.frames import Encoding
from jaxlasso.results import (
    bootstrap,
    comparison,
    context,
    debiased,
    fit,
    linear,
    posterior,
    samples,
    simulation,
    stability,
    supports,
    tuning,
)

# Files hold these names and those of the fields, so neither may change. A new field needs a default.
TYPES: dict[str, type] = {
    "Bootstrap": bootstrap.Bootstrap,
    "Comparison": comparison.Comparison,
    "Context": context.Context,
    "Criterion": tuning.Criterion,
    "CrossValidation": tuning.CrossValidation,
    "Debiased": debiased.Debiased,
    "Encoding": Encoding,
    "Entry": comparison.Entry,
    "Finding": simulation.Finding,
    "Fit": fit.Fit,
    "Knots": supports.Knots,
    "LinearFit": linear.LinearFit,
    "OLSFit": linear.OLSFit,
    "Path": fit.Path,
    "Piece": samples.Piece,
    "Posterior": posterior.Posterior,
    "Retuning": bootstrap.Retuning,
    "RidgeFit": linear.RidgeFit,
    "RidgePath": linear.RidgePath,
    "Samples": samples.Samples,
    "Sandwich": linear.Sandwich,
    "Simulation": simulation.Simulation,
    "Stability": stability.Stability,
    "SubsetFit": supports.SubsetFit,
    "Subsets": supports.Subsets,
}
NAMES = {kind: name for name, kind in TYPES.items()}


class Unknown(Exception):
    """A type or a field that this version does not have."""


@dataclasses.dataclass(frozen=True)
class Constant:
    """Stands for a function of no arguments, whose value was saved."""

    value: Any

    def __call__(self) -> Any:
        return self.value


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
        if type(value) in NAMES or isinstance(value, np.ndarray):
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
        fields = {
            name: self.pack(getattr(value, name), f"{where}.{name}") for name in field_names(type(value))
        }
        self.objects.append({"type": NAMES[type(value)], "fields": fields})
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
        "constant": lambda content: Constant(value(content)),
    }
    for entry in objects:
        name, fields = entry["type"], entry["fields"]
        if name not in TYPES:
            raise Unknown(f"the type {name!r}")
        for extra in fields.keys() - field_names(TYPES[name]):
            raise Unknown(f"the field {extra!r} of {name}")
        built.append(TYPES[name](**{key: value(item) for key, item in fields.items()}))
    return value(result)
