"""A job as files for another process, and its answer. `scripts/timed/exchange.py` describes the files."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from bench.family_job import AnyJob, FamilyJob
from bench.job import CHECKED


def task_of(job: AnyJob) -> str:
    if job.kind in ("residual", "retuned"):
        return job.kind
    return "bootstrap" if job.resampled else "path" if job.folds is None else "cv"


def write_job(job: AnyJob, folder: Path, orders: str = "CF") -> None:
    """A dense X is written in each of the memory orders."""
    X, arrays = job.X, {"y": np.asfortranarray(job.y), "lambdas": job.lambdas}
    if sparse.issparse(X):
        arrays |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        arrays |= {f"X_{order}": np.asarray(X, order=order) for order in orders}
    if job.folds is not None:
        arrays["folds"] = job.folds.astype(np.int32)
    if job.resampled:
        arrays["indices"] = np.asfortranarray(job.indices, np.int32)
    if job.kind == "residual":
        arrays["responses"] = job.responses[: len(job.indices)]
    if getattr(job, "weights", None) is not None:
        arrays["weights"] = job.weights / job.weights.sum()
    for name, values in arrays.items():
        np.save(folder / name, values)


def command_line(job: AnyJob, folder: Path, setting: dict[str, Any]) -> list[str]:
    words = {
        "folder": folder,
        "sparse": int(sparse.issparse(job.X)),
        "columns": job.X.shape[1],
        "task": task_of(job),
        "family": getattr(job, "family", "gaussian"),
        "l1_ratio": getattr(job, "l1_ratio", 1.0),
        "group_size": getattr(job, "group_size", 1),
        "positive": int(getattr(job, "positive", False)),
        "kept": CHECKED,
    }
    return [f"{key}={value}" for key, value in (words | setting).items()]


def answer_of(job: AnyJob, numbers: np.ndarray) -> np.ndarray:
    """From a table of L rows and 1 + p columns for each checked problem and each of its outputs."""
    problems = min(len(job.indices), CHECKED) if job.resampled else 1
    tables = numbers.reshape(problems, -1, len(job.lambdas), 1 + job.X.shape[1])
    return tables.transpose(0, 2, 3, 1) if isinstance(job, FamilyJob) else tables[:, 0, :, 1:]
