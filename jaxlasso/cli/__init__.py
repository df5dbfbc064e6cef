"""The `jaxlasso` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import jaxlasso
from jaxlasso.cli.demo import demo


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="jaxlasso", description=jaxlasso.__doc__)
    parser.add_argument("--version", action="version", version=f"jaxlasso {jaxlasso.__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")
    about = "fit the prostate data's path and 2000 bootstrap paths; print two tables and save a figure"
    command = commands.add_parser("demo", help=about, description=about)
    command.add_argument(
        "--output",
        type=Path,
        default=Path("jaxlasso-demo.png"),
        help="the figure's file (default: %(default)s)",
    )
    arguments = parser.parse_args(argv)
    try:
        demo(arguments.output)
    except (OSError, ValueError) as error:
        command.exit(1, f"jaxlasso: {error}. Choose another --output.\n")
