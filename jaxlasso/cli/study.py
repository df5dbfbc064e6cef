"""What `jaxlasso fit` found, in the forms that it prints."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxlasso.cli.output import plain
from jaxlasso.results import Bootstrap, CrossValidation, Fit, Table
from jaxlasso.results.convergence import Certified, certificates, describe_convergence
from jaxlasso.results.table import count, listing, percentages

RULES = {"min": "the best", "1se": "the simplest model within one standard error of the best"}


def output_names(fit: Fit) -> list[str]:
    """Of the responses or classes, if there are several."""
    return list(map(str, fit.context.outputs or ()))


@dataclass(frozen=True)
class Study:
    arguments: Namespace
    dropped: int  # rows with a missing value
    fit: Fit
    cv: CrossValidation | None  # None with --lam
    bootstrap: Bootstrap | None  # None with --resamples 0

    def estimates(self) -> dict[str, Any]:
        """A row for each term, and for each response or class."""
        fit, boot, outputs = self.fit, self.bootstrap, output_names(self.fit)
        first = int(fit.context.kind.is_survival)  # which has no intercept
        terms = ["(intercept)", *fit.feature_names][first:]

        def column(intercept: Any, coef: Any) -> Any:
            return np.insert(coef, 0, intercept, axis=0)[first:].ravel(order="F")

        columns: dict[str, Any] = {"output": [name for name in outputs for _ in terms]} if outputs else {}
        columns |= {"term": terms * (len(outputs) or 1), "coef": column(fit.intercept, fit.coef)}
        if boot:
            columns["se"] = column(boot.intercept_se, boot.se)
            columns["selected"] = column(np.nan, boot.selection_frequency)
        return columns

    def stages(self) -> dict[str, Certified]:
        """The results that were solved for, each with its `gap` and `converged`."""
        path = self.cv.path if self.cv else None
        stages = {"fit": self.fit, "path": path, "folds": self.cv, "resamples": self.bootstrap}
        return {name: result for name, result in stages.items() if result is not None}

    def tuning(self) -> dict[str, Any] | None:
        if (cv := self.cv) is None:
            return None
        rule, family = self.arguments.rule, self.fit.context.kind
        measure, i = self.arguments.measure or "deviance", cv.choices[rule]
        return {
            "folds": len(cv.fold_errors),
            "rule": rule,
            "measure": "mean squared error" if measure == "deviance" and family.is_least_squares else measure,
            "mean": plain(float(cv.mean[i])),
            "se": plain(float(cv.se[i])),
            "lam_min": cv.lam_min,
            "lam_1se": cv.lam_1se,
        }

    def facts(self) -> dict[str, Any]:
        gap, converged = certificates(self.stages().values())
        asked = "response", "family", "l1_ratio", "seed", "resamples"
        return {
            **{key: vars(self.arguments)[key] for key in asked},
            "rows": self.fit.context.n,
            "dropped_rows": self.dropped,
            "lam": self.fit.lam,
            "cross_validation": self.tuning(),
            "converged": bool(converged.all()),
            "worst_gap": plain(float(gap.max())),
            "status": self.fit.status,
            "solver": self.fit.solver,
            "device": self.fit.device,
        }

    def headline(self) -> str:
        context, nonzero = self.fit.context, np.count_nonzero(self.fit.coef)
        what = f"{context.model} of {listing(self.arguments.response)} on {context.shape}"
        return f"{what} at lam = {self.fit.lam:.4g}: {nonzero} nonzero"

    def notes(self) -> list[str]:
        context, cv, boot, notes = self.fit.context, self.cv, self.bootstrap, []
        if cv and (tuning := self.tuning()):
            i = cv.choices[tuning["rule"]]
            notes.append(
                f"lam gives {RULES[tuning['rule']]} {tuning['measure']} over {tuning['folds']} folds: "
                f"{cv.mean[i]:.4g} ± {cv.se[i]:.2g}."
            )
        if boot:
            notes.append(
                f"se and selected come from {boot.n_resamples} pairs resamples at that lam. "
                "The lasso is biased, so coef ± 2 se is not a confidence interval."
            )
            notes += context.lost_notes(boot.lost, "Resamples")
        encoding = context.encoding
        if encoding and (based := [c for c in encoding.levels if c not in encoding.complete]):
            notes.append(f"Baseline levels: {listing([f'{c}={encoding.levels[c][0]}' for c in based], 20)}.")
        if self.dropped:
            notes.append(f"Left out {count(self.dropped, 'row')} with missing values.")
        return [*notes, *context.notes()]

    def table(self) -> Table:
        columns = self.estimates()
        if self.bootstrap:
            columns["selected"] = percentages(columns["selected"])
        verdict = describe_convergence(*certificates(self.stages().values()))
        return Table.of(f"{self.headline()}, {verdict}", columns, self.notes())
