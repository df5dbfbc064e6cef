"""Cross-validation inside every member of a batch, as one batch of members × folds × settings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxlasso.arrays import Floats, Ints
from jaxlasso.engine import Batch, Draw, Estimates, Members, Problems, Solved
from jaxlasso.inputs.model import Model
from jaxlasso.models.saturation import past_the_end
from jaxlasso.resampling.folds import average_over_folds
from jaxlasso.resampling.scores import Tests
from jaxlasso.resampling.stream import uniforms

FOLDS = 1  # the random stream's purpose


class InnerFolds(NamedTuple):
    """Member b * K + k is fold k of `outer`'s member b.

    Folds are made of the original units, so that no test row has a copy among the training rows.
    """

    model: Model
    outer: Members
    unit_of_row: Ints
    K: int
    seed: int

    def members(self) -> Members:
        size = self.outer.size * self.K
        return Members(size, lambda chunk: self.split(chunk)[0], own_rows=self.outer.own_rows)

    def assign(self, members: range, counts: Floats) -> Ints:
        """(B, n): each row's fold. The units that a member holds are dealt out evenly, in random order."""
        size = int(self.unit_of_row.max()) + 1
        present, (member, row) = np.zeros((len(members), size)), counts.nonzero()
        present[member, self.unit_of_row[row]] = 1
        ranks = np.argsort(np.argsort(uniforms(self.seed, members, size, FOLDS) - present))
        return (ranks % self.K)[:, self.unit_of_row]

    def split(self, chunk: range) -> tuple[Draw, Floats]:
        """The training rows, and the counts of the test rows."""
        members = range(chunk.start // self.K, (chunk.stop - 1) // self.K + 1)
        b, k = np.divmod(np.array(chunk) - members.start * self.K, self.K)
        draw = self.outer.draw(members)
        counts = np.ones((len(members), len(self.unit_of_row))) if draw.counts is None else draw.counts
        tested = counts[b] * (self.assign(members, counts)[b] == k[:, None])
        trained = counts[b] - tested
        tested *= (enough := trained.any(axis=1, keepdims=True))  # a member of one unit has no test
        return draw.take(b)._replace(counts=np.where(enough, trained, counts[b])), tested

    def curves(
        self, estimator: Callable[[Problems, int], Estimates | Solved], settings: int, in_numpy: bool = False
    ) -> tuple[Floats, Floats, int]:
        """Each member's mean errors (B, L) and their standard errors, and how many fits did not converge."""

        def score(problems: Problems, width: int, chunk: range) -> tuple[Floats, Floats, int]:
            estimates, (draw, tested) = estimator(problems, width).head(len(chunk)), self.split(chunk)
            table = batch.X if self.outer.own_rows is None else self.outer.own_rows
            errors, weights = Tests.counted(self.model, tested, draw, table).errors(estimates)
            ended = past_the_end(getattr(estimates, "gap", np.zeros(errors.shape)))  # these cannot be chosen
            return np.where(ended, np.nan, errors), weights, estimates.missed - int(ended.sum())

        batch = Batch(self.model, self.members(), in_numpy)
        errors, weights, missed = zip(*batch.map_members(settings, score), strict=True)
        by_fold = np.concatenate(errors).reshape(self.outer.size, self.K, -1)
        mean, se = average_over_folds(by_fold, np.concatenate(weights).reshape(-1, self.K))
        return np.where(np.isnan(mean), np.inf, mean), se, sum(missed)
