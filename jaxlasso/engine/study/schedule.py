"""Work through the members of a batch, a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import jax

from jaxlasso.engine import plan
from jaxlasso.engine.chunks import Chunks
from jaxlasso.engine.study.job import Done, current, outside_of_jobs
from jaxlasso.inputs.model import Model
from jaxlasso.runtime.memory import is_out_of_memory
from jaxlasso.runtime.progress import progress_bar
from jaxlasso.runtime.threads import available_threads, in_threads


def each_chunk[T](model: Model, size: int, chunks: Chunks, run: Callable[[range, int], T]) -> Iterator[T]:
    """Yield `run(chunk, width)` for consecutive chunks of the `size` members, in order.

    Within a `Job`, a result may come from a checkpoint or from another process. It must then be made of
    tuples, arrays and numbers, and its named tuples come back as plain ones.
    """
    return in_order(size, Runner(run, chunks.width, chunks.in_flight), model.settings.progress)


def each_member[T](size: int, work: Callable[[int], T], devices: Sequence[jax.Device] | None) -> list[T]:
    """`work(i)` for each member, as `each_chunk` would give it, for what cannot be solved as a batch."""
    runner = Runner(lambda chunk, _: [work(i) for i in chunk], width=plan.UNBATCHED_WIDTH, in_flight=1)
    own = [device for device in devices or () if device.process_index == jax.process_index()]
    with jax.default_device(own[0] if own else jax.default_device.value):
        return [result for chunk in in_order(size, runner, progress=False) for result in chunk]


def in_order[T](size: int, runner: Runner[T], progress: bool | None) -> Iterator[T]:
    job = current.get()
    with progress_bar(progress, size, "data sets") as report:
        done = job.stage(size, runner.solve, runner.stride) if job else runner.solve(range(size))
        for stop, result in done:
            report(stop / size)
            yield result


@dataclass
class Runner[T]:
    """Runs chunks in this process. Once memory has run out, all later chunks are narrower."""

    run: Callable[[range, int], T]
    width: int
    in_flight: int

    @property
    def threads(self) -> int:
        return max(min(self.in_flight, available_threads()), 1)

    @property
    def stride(self) -> int:
        return plan.TURNS * self.threads * self.width

    def solve(self, members: range) -> Done:
        while members:
            chunks = [members[at : at + self.width] for at in range(0, len(members), self.width)]
            try:
                for stop, result in in_threads(self._one, chunks, self.in_flight):
                    yield stop, result
                    members = range(stop, members.stop)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                self._shrink(error)

    def _one(self, chunk: range) -> tuple[int, T]:
        with outside_of_jobs():
            return chunk.stop, self.run(chunk, self.width)

    def _shrink(self, error: Exception) -> None:
        if self.width > 1:
            self.width //= 2
        elif self.threads > 1:  # the other threads' chunks may have taken the memory
            self.in_flight = 1
        else:
            raise MemoryError(
                f"Memory ran out with only one fold or resample at a time ({error!r}). "
                "Ask for fewer penalties, use fewer columns, or free memory on the device."
            ) from error
