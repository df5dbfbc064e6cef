"""`jaxlasso fit`."""

import os
from argparse import Namespace
from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np

import jaxlasso as jl
from jaxlasso.arrays import is_number
from jaxlasso.cli import output, reading
from jaxlasso.cli.study import Study
from jaxlasso.columns import ColumnError, label
from jaxlasso.files import check_writable, replacing

PASSED_ON = "family", "l1_ratio", "standardize", "fit_intercept", "solver", "tol", "max_iter"
STAGES = "folds", "resamples"


def fit(arguments: Namespace) -> None:
    check_files(arguments)
    roles = check_roles(arguments)
    wanted = [*roles, *arguments.categorical, *arguments.unpenalized]
    whole = reading.read(arguments, wanted, arguments.categorical, arguments.drop)
    frame = reading.complete_rows(whole, arguments)
    X = frame.drop(columns=roles)
    if not X.shape[1]:
        raise ValueError(f"{arguments.data} has no column left to predict from. Drop fewer of them.")
    X = X.astype(dict.fromkeys(arguments.categorical, "category")) if arguments.categorical else X
    with reading.file_terms(frame, arguments):
        y, options = response(frame, arguments), model_options(frame, X, arguments)
        study = run(X, y, options, arguments, len(whole) - len(frame))

    if arguments.save:
        (study.bootstrap or study.fit).save(arguments.save)
        output.note(f"Saved the model to {arguments.save}")
    if arguments.report:
        from jaxlasso.cli.report import page

        path = study.cv.path if study.cv else jl.lasso_path(X, y, **options)
        with replacing(arguments.report) as stream:
            stream.write(page(study, path).encode(errors="replace"))
        output.note(f"Wrote the report to {arguments.report}")
    if arguments.format == "json":
        output.print_json(study.facts() | {"estimates": output.records(study.estimates())})
    elif arguments.format == "csv":
        output.print_csv(study.estimates())
    else:
        print(study.table())


def check_files(arguments: Namespace) -> None:
    """Before the work is done: the outputs can be written, and replace neither the data nor each other."""
    files = {"the data": arguments.data.resolve()}
    files |= {
        f"--{key}": check_writable(file) for key in ("save", "report") if (file := vars(arguments)[key])
    }
    if folder := arguments.checkpoint:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"--checkpoint takes a folder, and {folder} is a file. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        files |= {
            f"the {stage}' checkpoint": check_writable(checkpoint(arguments, stage)) for stage in STAGES
        }
    for (first, a), (second, b) in combinations(files.items(), 2):
        if a == b or (a.exists() and b.exists() and os.path.samefile(a, b)):
            raise ValueError(f"{second} would overwrite {first}, {a}. Choose another name.")


def checkpoint(arguments: Namespace, stage: str) -> Any:
    """The file for one of `STAGES`, or None without --checkpoint."""
    return arguments.checkpoint and arguments.checkpoint / f"{stage}.checkpoint"


def check_roles(arguments: Namespace) -> list[str]:
    """The columns that are read, but are not predictors."""
    roles = [*arguments.response, *(name for name in (arguments.weights, arguments.offset) if name)]
    uses = Counter([*roles, *set(arguments.drop), *{*arguments.categorical, *arguments.unpenalized}])
    for name in (name for name, times in uses.items() if times > 1):
        raise ValueError(f"The options give column {name!r} two roles. Name it in only one of them.")
    given, needed = len(arguments.response), 2 if arguments.family == "cox" else 1
    if arguments.family != "gaussian" and given != needed:
        form = "--response TIME --response STATUS" if needed == 2 else "one --response"
        raise ValueError(f"--family {arguments.family} takes {form}, but was given {given}.")
    return roles


def response(frame: Any, arguments: Namespace) -> Any:
    names = arguments.response
    if arguments.family in ("binomial", "multinomial"):
        labels = np.array(list(map(label, frame[names[0]].tolist())))
        if not all(map(is_number, np.unique(labels))):
            return labels
        values = labels.astype(float)
        return values.astype(int) if (values == values.round()).all() else values
    y = frame[names].assign(**{name: reading.numbers(frame, name) for name in names})
    return y if len(names) > 1 else y[names[0]]


def model_options(frame: Any, X: Any, arguments: Namespace) -> dict[str, Any]:
    given = vars(arguments)
    options = {key: given[key] for key in PASSED_ON}
    options |= {key: reading.numbers(frame, given[key]) for key in ("weights", "offset") if given[key]}
    for i in np.flatnonzero(np.less(options.get("weights", 0), 0)).tolist():
        raise ColumnError(arguments.weights, i, f"is {options['weights'][i]:g}, a negative weight", "weight")
    if arguments.unpenalized:
        options["penalty_factor"] = ~X.columns.isin(arguments.unpenalized)
    if (arguments.lower, arguments.upper) != (None, None):
        options["bounds"] = arguments.lower, arguments.upper
    return options


def run(X: Any, y: Any, options: dict[str, Any], arguments: Namespace, dropped: int) -> Study:
    cv, boot, lam, seed = None, None, arguments.lam, arguments.seed
    folds, resamples = (checkpoint(arguments, stage) for stage in STAGES)
    if lam is None:
        measure: dict[str, Any] = {"measure": arguments.measure} if arguments.measure else {}
        cv = jl.cross_validate(X, y, folds=arguments.folds, seed=seed, checkpoint=folds, **measure, **options)
        lam = cv.lam_min if arguments.rule == "min" else cv.lam_1se
    if arguments.resamples:
        boot = jl.bootstrap(
            X, y, lam=lam, n_resamples=arguments.resamples, seed=seed, checkpoint=resamples, **options
        )
    chosen: Any = boot.estimate if boot else jl.lasso(X, y, lam, **options)
    return Study(arguments, dropped, chosen, cv, boot)
