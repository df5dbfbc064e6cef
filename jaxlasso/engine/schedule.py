"""Work through the members of a batch, a chunk at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from jaxlasso.engine.chunks import Chunks
from jaxlasso.engine.inputs import Model
from jaxlasso.engine.progress import progress_bar
from jaxlasso.engine.threads import in_threads

T = TypeVar("T")


def each_chunk(model: Model, size: int, plan: Chunks, run: Callable[[range, int], T]) -> Iterator[T]:
    """Yield `run(chunk, width)` for consecutive chunks of the `size` members, in order."""
    chunks = [range(start, min(start + plan.width, size)) for start in range(0, size, plan.width)]
    with progress_bar(model.settings.progress, size, "data sets") as report:
        for i, result in enumerate(in_threads(lambda chunk: run(chunk, plan.width), chunks, plan.in_flight)):
            report(chunks[i].stop / size)
            yield result
