"""The command's subcommands and options."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import jaxlasso
from jaxlasso.cli.demo import demo
from jaxlasso.cli.fit import fit
from jaxlasso.cli.info import info
from jaxlasso.cli.notation import MISSING
from jaxlasso.cli.predict import predict
from jaxlasso.families.base import choices
from jaxlasso.files import as_path
from jaxlasso.inputs.options import Settings, SolverName
from jaxlasso.prediction import Scale
from jaxlasso.resampling.scores import Measure

DEFAULT = " (default: %(default)s)"
COLUMNS: dict[str, Any] = {"action": "append", "default": [], "metavar": "COLUMN"}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="jaxlasso", description=jaxlasso.__doc__)
    parser.add_argument("--version", action="version", version=f"jaxlasso {jaxlasso.__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")

    def command(run: Callable[[argparse.Namespace], None], about: str) -> argparse.ArgumentParser:
        own = commands.add_parser(run.__name__, help=about, description=about)
        own.set_defaults(run=run)
        return own

    add_fit(command(fit, "tune a lasso on a file by cross-validation; print estimates and standard errors"))
    add_predict(command(predict, "score the rows of a file with a saved model"))
    command(info, "show versions, devices and the compilation cache")
    about = "fit the prostate data's path and 2000 bootstrap paths; print two tables and save a figure"
    command(demo, about).add_argument(
        "--output", type=as_path, default=Path("jaxlasso-demo.png"), help="the figure's file" + DEFAULT
    )
    return parser


def add_fit(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("columns", "Every other column is a predictor.").add_argument
    add("--response", required=True, **COLUMNS, help="repeat it for several; for cox, time and then status")
    add("--drop", **COLUMNS, help="leave it out; may be repeated")
    add("--categorical", **COLUMNS, help="take its values as categories; may be repeated")
    add(
        "--numeric",
        **COLUMNS,
        help="take its values as numbers, though they look like codes; may be repeated",
    )
    add("--distinct", **COLUMNS, help="labels such as AA and Aa are different in it; may be repeated")
    add("--unpenalized", **COLUMNS, help="always keep it in the model; may be repeated")
    add("--weights", metavar="COLUMN", help="the rows' weights")
    add("--offset", metavar="COLUMN", help="a known part of each prediction")

    add = command.add_argument_group("model").add_argument
    add("--family", choices=choices(), default=str(Settings.family), help="the kind of response" + DEFAULT)
    add("--l1-ratio", type=float, default=Settings.l1_ratio, help="from 0 (ridge) to 1 (lasso)" + DEFAULT)
    add("--lower", type=float, help="a lower bound on every coefficient")
    add("--upper", type=float, help="an upper bound on every coefficient")
    add("--no-standardize", dest="standardize", action="store_false", help="penalise in the columns' units")
    add("--no-intercept", dest="fit_intercept", action="store_false", help="fix the intercept at 0")
    add("--solver", choices=get_args(SolverName), default=Settings.solver, help=DEFAULT)
    add("--tol", type=float, default=Settings.tol, help="the gap allowed, over the objective" + DEFAULT)
    add("--max-iter", type=int, default=Settings.max_iter, help="steps for each penalty" + DEFAULT)

    add = command.add_argument_group("tuning and standard errors").add_argument
    add("--folds", type=folds, default=10, help="a number, or loo for leave-one-out" + DEFAULT)
    add("--measure", choices=get_args(Measure), help="how held-out rows are scored (default: deviance)")
    add("--rule", choices=["min", "1se"], default="min", help="best score, or simplest within 1 se" + DEFAULT)
    add("--lam", type=float, help="use this penalty, without cross-validation")
    add("--resamples", type=resamples, default=1000, help="0 for no standard errors" + DEFAULT)
    add("--seed", type=int, default=0, help="of the folds and the resamples" + DEFAULT)
    add("--threads", type=int, help="the most threads to use (default: all cores)")
    add("--checkpoint", type=as_path, metavar="FOLDER", help="keep finished work there, and resume from it")

    add_reading(command)
    add = add_output(command, "table")
    add("--save", type=as_path, metavar="FILE", help="save the model, for predict or jaxlasso.load")
    add("--report", type=as_path, metavar="FILE", help="write one self-contained HTML page")


def add_predict(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", type=as_path, help="what fit --save, or save() in Python, wrote")
    add("--scale", choices=get_args(Scale), default="response", help="of the predictions" + DEFAULT)
    add("--offset", metavar="COLUMN", help="for a model that was fitted with an offset")
    add_reading(command)
    add_output(command, "csv")("--keep", **COLUMNS, help="copy it to the output; may be repeated")


def add_reading(command: argparse.ArgumentParser) -> None:
    command.add_argument("data", type=as_path, help="a CSV, TSV or Parquet file, with the columns' names")
    add = command.add_argument_group("reading").add_argument
    add("--drop-missing", action="store_true", help="leave out the rows that lack a value")
    usual = " ".join(MISSING)
    add("--missing", action="append", metavar="TEXT", help=f"marks a missing value (default: {usual})")
    add("--decimal", choices=["point", "comma"], help="the decimal mark (default: from the numbers)")
    add("--delimiter", metavar="CHARACTER", help="what parts the cells (default: from the file)")
    add("--encoding", type=encoding, default="utf-8", help="such as windows-1252 or utf-16" + DEFAULT)
    add("--no-totals", action="store_true", help="every row is data, even one that looks like the totals")


def add_output(command: argparse.ArgumentParser, default: str) -> Callable[..., Any]:
    add = command.add_argument_group("output").add_argument
    add("--format", choices=["table", "csv", "json"], default=default, help="of standard output" + DEFAULT)
    return add


def encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        message = f"{name!r} is not a text encoding; give one such as utf-8, windows-1252 or utf-16"
        raise argparse.ArgumentTypeError(message) from None
    return name


def folds(text: str) -> int | str:
    return text if text == "loo" else int(text)


def resamples(text: str) -> int:
    if (number := int(text)) < 0 or number == 1:
        raise argparse.ArgumentTypeError(f"{number} gives no standard error; use at least 2, or 0 for none")
    return number
