"""A job as the files that a script reads, and the judgement of the file that it writes."""

import hashlib
import math
from pathlib import Path

import numpy as np
from scipy import sparse

from bench.contenders import Setting
from bench.family_job import AnyJob
from bench.job import CHECKED
from bench.job_files import answer_of, command_line, task_of, write_job


class Dataset:
    """The job must have its reference."""

    def __init__(self, job: AnyJob, folder: Path) -> None:
        self.job, self.folder, self.answer = job, folder, folder / "answer"
        self.sparse = sparse.issparse(job.X)
        self.task = task_of(job)
        self.family = getattr(job, "family", "gaussian")
        self.l1_ratio = getattr(job, "l1_ratio", 1.0)
        self._errors: dict[bytes, float] = {}
        folder.mkdir()
        write_job(job, folder)

    def arguments(self, setting: Setting) -> list[str]:
        """A script's command line."""
        return command_line(self.job, self.folder, setting)

    def judge(self) -> float:
        """The error of the answer, which is then removed. An absent or misshapen one is infinitely wrong."""
        written = self.answer.read_bytes() if self.answer.exists() else b""
        self.answer.unlink(missing_ok=True)
        if (key := hashlib.sha1(written).digest()) not in self._errors:  # most repeats give the same bits
            self._errors[key] = self._error(np.frombuffer(written))
        return self._errors[key]

    def _error(self, numbers: np.ndarray) -> float:
        job = self.job
        count = len(np.unique(job.y)) if self.family == "multinomial" else CHECKED if job.resampled else 1
        shape = count, len(job.lambdas), 1 + job.X.shape[1]
        if numbers.size != math.prod(shape) or not np.isfinite(numbers).all():
            return math.inf
        return job.error(answer_of(job, numbers))
