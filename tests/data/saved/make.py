"""Write a small saved result of each type, with some of its numbers: python -m tests.data.saved.make

Files that exist are kept, since they stand for what users have on their disks.
"""

import json

import pandas as pd

import jaxlasso as jl
from jaxlasso.results.saving import VERSION
from tests.data.saved import FOLDER, recorded
from tests.designs import X, y

FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": ["ny"[int(v)] for v in X[:, 2]]})
FIT = "coef", "intercept", "t", "s", "gap", "converged", "feature_names"
LINEAR = *FIT, "se", "rss", "sigma2"


def examples():
    """For each name, a result and the attributes to record."""
    short = {"n_lambdas": 4}
    return {
        "fit": (jl.lasso(FRAME, y, 0.1), (*FIT, "lam", "context.encoding.columns")),
        "path": (jl.lasso_path(X, y, **short), (*FIT, "lambdas", "n_iter")),
        "knots": (jl.lasso_knots(X, y), (*FIT, "entry_order")),
        "ols": (jl.ols(X, y), (*LINEAR, "p_value")),
        "ridge-fit": (jl.ridge(X, y, 0.5), (*LINEAR, "cov", "loo")),
        "ridge-path": (jl.ridge(X, y, **short), (*LINEAR, "gcv")),
        "linear-fit": (jl.ridge_approximation(X, y, 0.1), (*LINEAR, "intercept_se")),
        "subset-fit": (jl.best_subset(X, y, 2), (*FIT, "support")),
        "subsets": (jl.best_subset(X, y), (*FIT, "chosen", "rss")),
        "cross-validation": (
            jl.cross_validate(X, y, folds=4, l1_ratio=[0.5, 1], **short),
            ("mean", "se", "fold_errors", "lam_1se", "l1_ratio", "fit_min.coef"),
        ),
        "criterion": (jl.tune(X, y, **short), ("name", "values", "sigma2", "lam_min")),
        "bootstrap": (
            jl.bootstrap(X, y, n_resamples=5, **short),
            ("coef", "se", "samples", "selection_frequency", "intercept_se", "lost"),
        ),
        "retuned": (
            jl.bootstrap(X, y, n_resamples=5, method="wild", retune=True, folds=4, **short),
            ("se", "lam_samples", "pilot.coef", "bias", "oob_error"),
        ),
        "multinomial": (
            jl.bootstrap(
                X, list("abcabcab"), lam=0.1, n_resamples=5, family="multinomial", method="subsample"
            ),
            ("coef", "intercept", "se", "samples", "estimate.classes", "oob_error", "lost_outcome"),
        ),
        "relaxed": (
            jl.cross_validate(X, y, folds=4, penalty="relaxed", **short),
            ("mean", "gamma", "measure", "fit_min.coef"),
        ),
        "debiased": (jl.debiased_lasso(X, y), ("coef", "se", "upper", "p_adjusted", "fit.coef")),
        "stability": (jl.stability_selection(X, y, [1, 0.1], 3), ("frequency", "selected", "bound")),
        "simulation": (
            jl.simulate(1, "ols", "formula", 3),
            ("estimates.ols", "se.ols.formula", "level"),
        ),
        "posterior": (jl.bayesian_lasso(X, y, n_draws=250), ("median", "ess", "rate", "intercept")),
        "comparison": (
            jl.compare(X, y, folds=4, n_resamples=5),
            ("n_folds", "entries.lasso.se", "entries.ridge.cv_error", "entries.ols.fit.coef"),
        ),
    }


def main():
    folder = FOLDER / f"version-{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, (result, attributes) in examples().items():
        if not (file := folder / f"{name}.jaxlasso").exists():
            result.save(file)
            values = {attribute: recorded(result, attribute) for attribute in attributes}
            record = json.dumps({"type": type(result).__name__, "values": values})
            file.with_suffix(".json").write_text(record + "\n")


if __name__ == "__main__":
    main()
