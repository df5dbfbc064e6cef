"""A job as the files that a script reads, and the judgement of the file that it writes."""

import hashlib
import math
from pathlib import Path

import numpy as np
from scipy import sparse

from bench.contenders import Setting
from bench.family_job import FamilyJob
from bench.job import CHECKED
from bench.scripts.problems import AnyJob


class Dataset:
    """`timed/exchange.py` describes the files. The job must have its reference."""

    def __init__(self, job: AnyJob, folder: Path) -> None:
        self.job, self.folder, self.answer = job, folder, folder / "answer"
        self.sparse = sparse.issparse(job.X)
        self.task = "bootstrap" if job.resampled else "path" if job.folds is None else "cv"
        self.family = getattr(job, "family", "gaussian")
        self.l1_ratio = getattr(job, "l1_ratio", 1.0)
        self._errors: dict[bytes, float] = {}
        folder.mkdir()
        for name, values in self._arrays().items():
            np.save(folder / name, values)

    def _arrays(self) -> dict[str, np.ndarray]:
        job, X = self.job, self.job.X
        arrays = {"y": np.asfortranarray(job.y), "lambdas": job.lambdas}
        if self.sparse:
            arrays |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
        else:
            arrays |= {"X_C": np.ascontiguousarray(X), "X_F": np.asfortranarray(X)}
        if self.task == "cv":
            arrays["folds"] = job.folds.astype(np.int32)
        if self.task == "bootstrap":
            arrays["indices"] = np.asfortranarray(job.indices, np.int32)
        return arrays

    def arguments(self, setting: Setting) -> list[str]:
        """A script's command line."""
        model = {"task": self.task, "family": self.family, "l1_ratio": self.l1_ratio, "kept": CHECKED}
        words = {"folder": self.folder, "sparse": int(self.sparse)} | model | setting
        return [f"{key}={value}" for key, value in words.items()]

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
        tables = numbers.reshape(shape)
        return job.error(tables.transpose(1, 2, 0)[None] if isinstance(job, FamilyJob) else tables[..., 1:])
