"""Parts of a result that cost something, and that few callers want."""

from collections.abc import Callable
from typing import Any


class Lazy[T]:
    """Call it for the value. It is computed once, and what it was computed from is then let go."""

    value: T

    def __init__(self, compute: Callable[[], T]) -> None:
        self.compute: Callable[[], T] | None = compute

    @classmethod
    def known_as(cls, value: T) -> Lazy[T]:
        lazy = cls(lambda: value)
        lazy()
        return lazy

    @property
    def known(self) -> bool:
        return self.compute is None

    def __call__(self) -> T:
        if compute := self.compute:
            self.value, self.compute = compute(), None
        return self.value

    def saved_value(self) -> T | None:
        """What a file or a pickle holds in its place."""
        return self()

    def __getstate__(self) -> dict[str, Any]:
        return {"value": self.saved_value(), "compute": None}
