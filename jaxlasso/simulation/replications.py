"""Many data sets of one shape as the members of a batch, with their folds and resamples."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax import Device

from jaxlasso.arrays import Floats
from jaxlasso.engine import Batch, Draw, Members, Problems
from jaxlasso.inference.leverage import leverage_factor
from jaxlasso.inputs.model import Model, check_model
from jaxlasso.resampling.pilot import Pilot
from jaxlasso.resampling.schemes import Scheme, check_scheme
from jaxlasso.results.tuning import choose
from jaxlasso.selection.grids import Scores, deep_enough, stretched
from jaxlasso.selection.retuning import InnerFolds
from jaxlasso.simulation.estimators import Estimator


@dataclass
class Replications:
    """One estimator on R data sets, X (R, n, p) and y (R, n)."""

    X: Floats
    y: Floats
    estimator: Estimator
    grid: Floats  # the settings to choose from
    folds: int
    seed: int
    devices: Sequence[Device] | None
    missed: int = 0  # fits that did not converge
    model: Model = field(init=False)

    def __post_init__(self) -> None:
        options = {"l1_ratio": self.estimator.l1_ratio, "progress": False, "devices": self.devices}
        self.model = check_model(self.X[0], self.y[0], options)

    def members(self, scheme: Scheme | None = None, pilot: Pilot | None = None) -> Members:
        """The data sets themselves, or the resamples of each in turn."""
        (R, n, p), each = self.X.shape, scheme.size if scheme else 1

        def draw(chunk: range) -> Draw:
            r = np.array(chunk) // each
            change = scheme.draw(chunk, pilot and pilot.take(r)) if scheme else Draw()
            y = self.y[r] if change.y is None else change.y
            return Draw(change.counts, y, r[:, None] * n + np.arange(n))

        return Members(R * each, draw, own_rows=self.X.reshape(-1, p))

    def estimates(self) -> tuple[Floats, Floats]:
        """Each data set's setting, and its coefficients there. A grid is first made deep enough."""
        members, first = self.members(), self.grid

        def attempt(depth: float) -> tuple[tuple[Floats, Floats, int], list[Scores]]:
            grid = stretched(first, depth)
            errors, missed = self.curves(members, grid)
            return (grid, errors, missed), [Scores(grid, errors.mean(axis=0), can_go_on=not missed)]

        if len(first) > 1 and self.estimator.has_penalty:
            self.grid, errors, missed = deep_enough(attempt, self.model)
            settings = self.choose(errors, missed)
        else:
            settings = self.tune(members)
        return settings, self.fit(members, settings)

    def tune(self, members: Members) -> Floats:
        """Each member's setting, by cross-validation."""
        if len(self.grid) == 1:
            return self.grid.repeat(members.size)
        return self.choose(*self.curves(members, self.grid))

    def curves(self, members: Members, grid: Floats) -> tuple[Floats, int]:
        """Each member's cross-validated errors, and how many fits did not converge."""
        folds = InnerFolds(self.model, members, np.arange(self.y.shape[1]), self.folds, self.seed)
        errors, _, missed = folds.curves(
            lambda problems, width: self.estimator.fit(problems, width, grid),
            len(grid),
            self.estimator.in_numpy,
        )
        return errors, missed

    def choose(self, errors: Floats, missed: int) -> Floats:
        self.missed += missed
        return self.grid[choose(errors, -np.arange(float(len(self.grid))))]

    def fit(self, members: Members, settings: Floats) -> Floats:
        """Each member's coefficients at its own setting."""

        def work(problems: Problems, width: int, chunk: range) -> tuple[Floats, int]:
            own = settings[problems.numbers(chunk)]
            found = self.estimator.fit(problems, width, own[:, None]).head(len(chunk))
            coef = np.zeros((len(chunk), self.X.shape[2]))
            coef[:, found.columns] = found.coef[:, 0]
            return coef, found.missed

        batch = Batch(self.model, members, self.estimator.in_numpy)
        coef, missed = zip(*batch.map_members(1, work), strict=True)
        self.missed += sum(missed)
        return np.concatenate(coef)

    def standard_errors(
        self, method: Any, settings: Floats, coef: Floats, tuned: Floats, n_resamples: int
    ) -> Floats:
        """(R, p), for the estimates `coef` at `settings`. The `tuned` coefficients are any pilot's."""
        R = len(settings)
        if formula := self.estimator.formulas.get(method):
            se = Batch.each_member(R, lambda r: formula(self.X[r], self.y[r], settings[r]).se, self.devices)
            return np.array(se)
        scheme = check_scheme(self.model, "pairs" if method == "retuned" else method, n_resamples, self.seed)
        pilot = Pilot.of(self.model, self.X, self.y, tuned) if scheme.keeps_design else None
        if pilot and method == "thresholded":
            pilot = Pilot.of(self.model, self.X, self.y, pilot.thresholded(self.X.std(axis=1), None))
        members = self.members(scheme, pilot)
        own = self.tune(members) if method == "retuned" else settings.repeat(n_resamples)
        samples = self.fit(members, own).reshape(R, n_resamples, -1)
        leverage = leverage_factor(self.model, scheme, coef) if self.estimator.counts_df else 1.0
        rescaling = scheme.rescaling * np.reshape(leverage, (-1, 1))
        return rescaling * samples.std(axis=1, ddof=1)
