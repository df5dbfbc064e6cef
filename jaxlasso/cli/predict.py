"""`jaxlasso predict`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import jaxlasso as jl
from jaxlasso.cli import output, reading
from jaxlasso.cli.notation import Notation
from jaxlasso.cli.request import Request
from jaxlasso.cli.study import output_names
from jaxlasso.frames import Encoding, apply
from jaxlasso.results import Table
from jaxlasso.results.loading import load_with_notation
from jaxlasso.results.table import count
from jaxlasso.results.tuning import Curve


def predict(arguments: Namespace) -> None:
    fit, notation = saved_fit(arguments.model)
    if fit.context.has_offset and not arguments.offset:
        raise ValueError(f"{arguments.model} was fitted with an offset. Name its column with --offset.")
    encoding = fit.context.encoding or Encoding(fit.feature_names)
    needed = list(dict.fromkeys([*encoding.columns, *filter(None, [arguments.offset])]))
    labels = [name for name in arguments.keep if name not in needed]
    request = Request([*needed, *labels], {*encoding.levels, *labels}, verbatim=labels, earlier=notation)
    whole, _ = reading.read(arguments, request)
    frame = reading.complete_rows(whole[needed], arguments)
    with reading.file_terms(frame, arguments):
        options = {"offset": reading.numbers(frame, arguments.offset)} if arguments.offset else {}
        values = fit.predict(apply(encoding, frame), scale=arguments.scale, **options)
    if fit.context.kind.has_one_odds and arguments.scale != "class":
        quantity = "probability" if arguments.scale == "response" else "log-odds"
        output.note(f"The prediction is the {quantity} of {fit.classes[1]}.")

    columns: dict[str, Any] = {"prediction": values}
    if values.ndim == 2:
        columns = {f"prediction_{name}": each for name, each in zip(output_names(fit), values.T, strict=True)}
    kept = {name: whole.loc[frame.index, name].tolist() for name in arguments.keep}
    for name in kept.keys() & {"row", *columns}:
        raise ValueError(f"The output has its own column {name!r}. Rename the one to keep.")
    columns = {"row": frame.index.to_numpy()} | kept | columns
    if arguments.format == "json":
        output.print_json(output.records(columns))
    elif arguments.format == "csv":
        output.print_csv(columns)
    else:
        print(Table.of(f"Predictions for {count(len(frame), 'row')}", columns))


def saved_fit(file: Path) -> tuple[jl.Fit, Notation]:
    """The one fit that a saved result predicts with, and the notation of the file that it was fitted to."""
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}. Write one with: jaxlasso fit ... --save {file}")
    result, notation = load_with_notation(file)
    fit = result.fit_min if isinstance(result, Curve) else getattr(result, "estimate", result)
    if not isinstance(fit, jl.Fit):
        raise ValueError(
            f"{file} holds a {type(fit).__name__}, not one model. Save one fit, such as path[i]."
        )
    return fit, Notation(*map(notation.get, Notation._fields))
