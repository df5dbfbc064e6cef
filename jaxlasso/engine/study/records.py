"""A chunk's result as bytes, for a checkpoint or for another process. See `docs/long-studies.md`."""

import io
import json
from typing import Any

import numpy as np


def to_bytes(value: Any) -> bytes:
    """`value` is made of tuples, arrays, numbers, text and None."""
    arrays: list[Any] = []

    def set_aside(array: Any) -> Any:
        if isinstance(array, np.generic):
            return array.item()
        arrays.append(array)
        return {"array": f"arr_{len(arrays) - 1}"}

    layout, buffer = json.dumps(value, default=set_aside), io.BytesIO()
    np.savez(buffer, *arrays, layout=np.frombuffer(layout.encode(), np.uint8))
    return buffer.getvalue()


def from_bytes(content: bytes) -> Any:
    """Lists and named tuples come back as plain tuples. No code in `content` is run."""
    with np.load(io.BytesIO(content), allow_pickle=False) as archive:

        def build(part: Any) -> Any:
            if isinstance(part, list):
                return tuple(map(build, part))
            return archive[part["array"]] if isinstance(part, dict) else part

        return build(json.loads(archive["layout"].tobytes()))
