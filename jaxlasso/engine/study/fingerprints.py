"""Digests of a call's data and settings, which tell whether two calls are the same study.

Checkpoints hold them, so a change to a name or to a digest makes users' files unusable.
"""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, cast

import numpy as np

from jaxlasso import families, penalties
from jaxlasso.arrays import is_sparse
from jaxlasso.inputs.model import Model
from jaxlasso.inputs.options import Settings
from jaxlasso.runtime.user_code import UserFunction
from jaxlasso.slabs import KeptRows, pick, slabs

BLOCK = 2**20  # values that are converted and hashed at once


class AsDense:
    """A sparse matrix with the digest of the dense one. A frame has the same digest however it is encoded."""

    def __init__(self, X: Any) -> None:
        self.X, self.shape, self.dtype = X, X.shape, X.dtype

    def __getitem__(self, rows: slice) -> Any:
        return self.X[rows].toarray()


def fingerprint(arguments: Mapping[str, Any]) -> dict[str, str]:
    """A digest of each argument that is not None. A model stands for its data and options."""
    named: dict[str, Any] = {}
    for name, value in arguments.items():
        named |= describe(value) if isinstance(value, Model) else {name: value}
    return {name: digest(value) for name, value in named.items() if value is not None}


def differences(first: Mapping[str, str], second: Mapping[str, str]) -> str:
    """The names of the arguments that differ; empty if none does."""
    names = [name for name in {**first, **second} if first.get(name) != second.get(name)]
    return "the function called" if "function" in names else ", ".join(names)


def describe(model: Model) -> dict[str, Any]:
    """Options at their defaults are left out, so that a later release's new options change nothing."""
    settings = model.settings
    options = {
        field.name: value
        for field in fields(Settings)
        if field.name not in ("progress", "devices")
        and (value := getattr(settings, field.name)) != field.default
    }
    options["family"] = None if settings.family.is_least_squares else str(settings.family)
    if isinstance(settings.family, families.Custom):
        options["family"] = settings.family.name, program(settings.family.loss)
    if isinstance(settings.penalty, penalties.Custom):
        options["penalty"] = describe_custom(settings.penalty)
    if model.groups is not None:
        other = None if isinstance(settings.penalty, penalties.Group) else settings.penalty
        options["penalty"] = model.groups, other
    return options | {
        "X": AsDense(model.X) if model.is_compact_frame else model.in_host_memory().X,
        "y": (model.y, model.outputs, model.classes),
        "weights": (model.weights, model.rows),
        "offset": model.offset if model.has_offset else None,
        "penalty_factor": model.penalty_factor,
        "bounds": model.bounds,
        "feature_names": model.names,
    }


def describe_custom(penalty: penalties.Custom) -> tuple[Any, ...]:
    programs = (function and program(function) for function in (penalty.value, penalty.prox, penalty.entry))
    return penalty.name, penalty.convex, *programs


def program(function: Callable[..., Any]) -> str:
    return cast(UserFunction, function).computes


def digest(value: Any) -> str:
    total = hashlib.sha256()
    for piece in pieces(value):
        total.update(piece)
    return total.hexdigest()


def pieces(value: Any) -> Iterator[Any]:
    """Bytes that depend on the values alone, not on their dtype or their order in memory."""
    if is_sparse(value):
        yield from pieces(("sparse", value.shape, value.indptr, value.indices, value.data))
    elif isinstance(value, np.ndarray | KeptRows | AsDense) and value.shape and value.dtype.kind in "biuf":
        yield f"array{value.shape}".encode()
        for part in slabs(value.shape[0], math.prod(value.shape[1:]), BLOCK):
            yield np.ascontiguousarray(pick(value, part), "<f8")
    elif isinstance(value, tuple | list | Iterator):
        yield b"("
        for item in value:
            yield from pieces(item)
        yield b")"
    elif is_dataclass(value):
        yield from pieces((type(value).__name__, *(getattr(value, field.name) for field in fields(value))))
    elif hasattr(value, "tolist"):
        yield from pieces(value.tolist())
    else:
        yield f"{int(value) if isinstance(value, float) and value.is_integer() else value!r},".encode()
