"""The jobs that the scripts do, drawn from a seed."""

import zlib

import numpy as np
from numpy.random import Generator

from bench.family_job import AnyJob, FamilyJob
from bench.problems import PROBLEMS, Problem
from bench.workloads import Workload

NEARBY = 0.1  # the other data's n and p each differ by up to this share
RESAMPLES = 200


def draw(problem: Problem, rng: Generator) -> AnyJob:
    X, y = problem.data(rng)
    if problem.per_row or problem.family != "gaussian":
        return FamilyJob(X, y, None, problem.family)
    workload = Workload("", problem.task, RESAMPLES * (problem.task == "bootstrap"))
    return workload.job(X, y, int(rng.integers(2**32)))._replace(l1_ratio=problem.l1_ratio)


def draw_pair(name: str, seed: int, vary: float = 1.0) -> dict[str, AnyJob]:
    """A problem's data, with n and p moved by a factor of up to `vary`, and other data of a nearby shape."""
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    same = PROBLEMS[name].resized(vary ** rng.uniform(-1, 1, 2))
    other = same.resized(1 + rng.uniform(-NEARBY, NEARBY, 2))
    return {"same": draw(same, rng), "other": draw(other, rng)}
