"""One call of a public function, whose batches may be checkpointed and shared among processes."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any

from jaxlasso.engine.study.fingerprints import differences, fingerprint
from jaxlasso.engine.study.processes import Processes, find_processes
from jaxlasso.files import File, check_name
from jaxlasso.inputs.options import check_devices
lazy from jaxlasso.engine.study.checkpoint import Checkpoint

Done = Iterator[tuple[int, Any]]  # for consecutive chunks: where each stops, and its result

RENUMBERED = 10**6  # the first stage of `renumber_stages`

current: ContextVar[Job | None] = ContextVar("current", default=None)  # whose stage a new batch is
nested = ContextVar("nested", default=False)  # inside a job or a chunk, where a new job stays local


@contextmanager
def outside_of_jobs() -> Iterator[None]:
    """What starts in here stays in this process, and is no stage of any job around it."""
    with current.set(None), nested.set(True):
        yield


class Job:
    """A context around the whole call, so that the other processes hear of any error, even in its checks.

    Each batch after `begin` is a stage. The same arguments always lead to the same stages.
    """

    def __init__(self, function: str, checkpoint: File | None, devices: object) -> None:
        self.function, self.file, self.stages = function, checkpoint, count()
        self.processes = None if nested.get() else find_processes(check_devices(devices))
        self.checkpoint: Checkpoint | None = None  # only the first process has it open
        self.cleanup = ExitStack()

    def __enter__(self) -> Job:
        if self.processes:  # gloo waits only 30 s for the first contact, so make it before any pass over X
            self.processes.exchange(None)
        self.cleanup.enter_context(outside_of_jobs())
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.cleanup.close()
        if self.processes:
            self.processes.leave(error)

    def begin(self, **arguments: Any) -> None:
        """`arguments` are all that affect the result, already checked."""
        if self.file is None and self.processes is None:
            return
        if self.file is not None:
            check_name("checkpoint", self.file)
        digests = fingerprint({"function": self.function, **arguments})
        if self.processes:
            check_agreement(self.processes, digests | {"checkpoint": str(self.file is not None)})
        if self.file is not None and (self.processes is None or self.processes.rank == 0):
            self.checkpoint = Checkpoint(self.file)
            self.cleanup.callback(self.checkpoint.close)
            self.checkpoint.claim(digests)
        current.set(self)

    def stage(self, size: int, solve: Callable[[range], Done], stride: int) -> Done:
        """All `size` members: those in the checkpoint, then the others, which are added to it.

        Between exchanges, a process would like to `solve` about `stride` members.
        """
        stage, start = next(self.stages), 0
        for start, result in self._saved(stage):
            yield start, result
        rest = range(start, size)
        for stop, result in in_rounds(self.processes, rest, solve, stride) if self.processes else solve(rest):
            if self.checkpoint:
                self.checkpoint.add(stage, start, stop, result)
            yield stop, result
            start = stop

    @staticmethod
    def renumber_stages() -> None:
        """Number the coming stages apart from the usual ones.

        A checkpoint of an earlier release may hold other work under the usual numbers. So a job calls this
        wherever it departs from the stages that `docs/long-studies.md` lists.
        """
        if job := current.get():
            job.stages = count(max(next(job.stages), RENUMBERED))

    @staticmethod
    def skip_stage() -> None:
        """Pass over a number, for one of the listed stages that now needs no checkpoint."""
        if job := current.get():
            next(job.stages)

    def _saved(self, stage: int) -> Done:
        saved = self.checkpoint.read(stage) if self.checkpoint else iter(())
        if self.processes is None or self.file is None:
            yield from saved
        else:
            while chunk := self.processes.exchange(next(saved, None))[0]:
                yield chunk


def check_agreement(processes: Processes, digests: dict[str, str]) -> None:
    first, *others = map(dict, processes.exchange(list(digests.items())))
    for process, other in zip(processes.ids[1:], others, strict=True):
        if different := differences(first, other):
            raise ValueError(
                f"Processes {processes.ids[0]} and {process} share this call, but differ in: {different}. "
                "Give all the same arguments, or pass devices=jax.local_devices() for a study on each."
            )


def in_rounds(processes: Processes, members: range, solve: Callable[[range], Done], stride: int) -> Done:
    """Each process solves an equal part of a round, in chunks of its own width, and then all exchange."""
    step = max(processes.exchange(stride)) * len(processes.ids)
    for start in range(0, len(members), step):
        for chunks in processes.exchange(list(solve(processes.share(members[start : start + step])))):
            yield from chunks
