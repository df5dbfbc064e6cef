"""Checks of shapes. They run while a kernel is traced, and cost nothing once it is compiled."""

from typing import Any

Shape = tuple[int, ...]


def shape_of(array: Any) -> Shape:
    return getattr(array, "shape", ())


def check_shape(name: str, array: Any, shape: Shape, remedy: str) -> None:
    if shape_of(array) != shape:
        raise ValueError(f"{name} has shape {shape_of(array)}, but needs {shape}. {remedy}")


def check_axes(name: str, array: Any, allowed: tuple[int, ...], remedy: str) -> None:
    """That `array` is not empty, and has one of the `allowed` numbers of axes."""
    if len(shape_of(array)) not in allowed or 0 in shape_of(array):
        raise ValueError(f"{name} has shape {shape_of(array)}. {remedy}")


def check_broadcasts(owner: str, shape: Shape, each: str, **fields: Any) -> None:
    """That the `fields` broadcast to `shape`, which would otherwise grow."""
    for name, field in fields.items():
        own = shape_of(field)
        pairs = zip(own[::-1], shape[::-1], strict=False)
        if len(own) > len(shape) or any(a not in (1, b) for a, b in pairs):
            raise ValueError(
                f"{owner}'s {name} has shape {own}, which does not fit {shape}. "
                f"Give one number, or one for each {each}."
            )


def check_numbers(**options: Any) -> None:
    for name, option in options.items():
        check_shape(name, option, (), "Give one number. For several problems, use jax.vmap.")


def check_part(part: Any, *arguments: Any) -> None:
    """Let a fit, a loss or a penalty check itself. A user's own need not be able to."""
    if hasattr(part, "check"):
        part.check(*arguments)
