"""`jaxlasso fit`."""

import os
from argparse import Namespace
from collections import Counter
from itertools import combinations
from typing import Any, cast

import numpy as np

import jaxlasso as jl
from jaxlasso.arrays import Bools, Floats
from jaxlasso.cli import output, reading
from jaxlasso.cli.request import Request
from jaxlasso.cli.spelling import check_labels
from jaxlasso.cli.study import Study
from jaxlasso.columns import ColumnError, are_codes
from jaxlasso.families.base import named
from jaxlasso.files import check_writable, replacing
from jaxlasso.results.saving import save
from jaxlasso.values import is_number, label
lazy from jaxlasso.cli.report import page

PASSED_ON = "family", "l1_ratio", "standardize", "fit_intercept", "solver", "tol", "max_iter", "threads"
STAGES = "folds", "resamples"


def fit(arguments: Namespace) -> None:
    check_files(arguments)
    roles = check_roles(arguments)
    others = arguments.categorical + arguments.numeric + arguments.distinct + arguments.unpenalized
    request = Request(roles + others, arguments.categorical, drop=arguments.drop, weights=arguments.weights)
    whole, notation = reading.read(arguments, request)
    frame = usable_rows(whole, roles, arguments)
    with reading.file_terms(frame, arguments):
        X, y = predictors(frame, roles, arguments), response(frame, arguments)
        options = model_options(frame, X, arguments)
        study = run(X, y, options, arguments, len(whole) - len(frame))

    if arguments.save:
        save(study.bootstrap or study.fit, arguments.save, notation._asdict())
        output.note(f"Saved the model to {arguments.save}")
    if arguments.report:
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
    for key in filter(vars(arguments).get, ("save", "report")):
        files[f"--{key}"] = check_writable(vars(arguments)[key])
    if folder := arguments.checkpoint:
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"--checkpoint takes a folder, and {folder} is a file. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        for stage in STAGES:
            files[f"the {stage}' checkpoint"] = check_writable(checkpoint(arguments, stage))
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
    uses.update(set(arguments.numeric) & {*arguments.categorical, *arguments.drop})
    uses.update(set(arguments.distinct) & set(arguments.drop))
    for name in (name for name, times in uses.items() if times > 1):
        raise ValueError(f"The options give column {name!r} two roles. Name it in only one of them.")
    family = named(arguments.family)
    given, needed = len(arguments.response), 2 if family.is_survival else 1
    if not family.is_least_squares and given != needed:
        form = "--response TIME --response STATUS" if needed == 2 else "one --response"
        raise ValueError(f"--family {arguments.family} takes {form}, but was given {given}.")
    return roles


def usable_rows(whole: Any, roles: list[str], arguments: Namespace) -> Any:
    """The complete rows, whose labels are checked, and the rows of weight zero, which the library ignores."""
    idle = reading.weighs_nothing(whole, arguments.weights)
    if idle.all():
        raise ValueError(f"{arguments.data}: all weights are zero. Give at least one row a positive weight.")
    used = reading.complete_rows(whole[~idle], arguments)
    classes = arguments.response if named(arguments.family).has_classes else []
    with reading.file_terms(used, arguments):
        for name in used.select_dtypes(["object", "string", "category"]):
            if name in classes or name not in roles:
                declared = name in (*arguments.categorical, *classes)
                check_labels(name, used[name], declared, name in arguments.distinct)
    frame = whole[idle | whole.index.isin(used.index)].copy()
    for name in {*roles, *arguments.numeric} - {arguments.weights}:  # the command itself converts these
        frame[name] = frame[name].where(frame.index.isin(used.index), used[name].iloc[0])
    return frame


def predictors(frame: Any, roles: list[str], arguments: Namespace) -> Any:
    X = frame.drop(columns=roles)
    if not X.shape[1]:
        raise ValueError(f"{arguments.data} has no column left to predict from. Drop fewer of them.")
    for name in arguments.categorical:
        X[name] = X[name].astype("category")
    for name in set(arguments.numeric) - set(roles):
        X[name] = reading.numbers(frame, name)
    return X


def response(frame: Any, arguments: Namespace) -> Any:
    names, family = arguments.response, named(arguments.family)
    if family.has_classes:
        labels = np.array(list(map(label, frame[names[0]].tolist())))
        distinct = np.unique(labels).tolist()
        if not all(map(is_number, distinct)) or are_codes(distinct):
            return labels
        values = labels.astype(float)
        return values.astype(int) if (values == values.round()).all() else values
    y = frame[names].assign(**{name: reading.numbers(frame, name) for name in names})
    last = y[names[-1]].to_numpy()
    refuse(names[-1], last, *family.faults(last))
    return y if len(names) > 1 else y[names[0]]


def refuse(column: str, values: Floats, wrong: Bools, fault: str) -> None:
    """The library would too, but with its own numbers for the rows."""
    for i in np.flatnonzero(wrong).tolist():
        raise ColumnError(column, i, f"is {values[i]:g}, {fault}", "value")


def model_options(frame: Any, X: Any, arguments: Namespace) -> dict[str, Any]:
    given = vars(arguments)
    options = {key: given[key] for key in PASSED_ON}
    options |= {key: reading.numbers(frame, given[key]) for key in ("weights", "offset") if given[key]}
    if arguments.weights:
        refuse(arguments.weights, options["weights"], options["weights"] < 0, "a negative weight")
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
    chosen = cast(jl.Fit, boot.estimate) if boot else jl.lasso(X, y, lam, **options)
    return Study(arguments, dropped, chosen, cv, boot)
