"""The engine solves one model on its own data, and on any number of members: folds or resamples.

`docs/engine.md` follows a path and a bootstrap through it. Code outside imports only these names.
"""

from jaxlasso.engine.batch import Batch
from jaxlasso.engine.design.fold_sums import FoldSums
from jaxlasso.engine.design.padding import padded_loss
from jaxlasso.engine.design.problems import Draw, Estimates, Problems
from jaxlasso.engine.design.roots import square_root
from jaxlasso.engine.members import Members
from jaxlasso.engine.path.bound_form import solve_at
from jaxlasso.engine.path.outcome import Status
from jaxlasso.engine.path.solve import Evidence, Solved
from jaxlasso.engine.study.job import Job

__all__ = [
    "Batch",
    "Draw",
    "Estimates",
    "Evidence",
    "FoldSums",
    "Job",
    "Members",
    "Problems",
    "Solved",
    "Status",
    "padded_loss",
    "solve_at",
    "square_root",
]
