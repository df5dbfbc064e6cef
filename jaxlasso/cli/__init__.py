"""The `jaxlasso` command."""

import io
import os
import sys
import warnings
from collections.abc import Sequence

from jaxlasso.cli.arguments import build_parser
from jaxlasso.cli.output import note


def main(argv: Sequence[str] | None = None) -> None:
    """Without `argv` this is the whole program, and so may set the output's encoding."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if argv is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may lack the letters of a name
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(str(message).removeprefix("jaxlasso: "))
            arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # as under `head`; Python would flush again on exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        parser.exit(141)
    except KeyboardInterrupt:
        parser.exit(130)
    except (MemoryError, OSError, TypeError, ValueError) as error:
        parser.exit(1, f"jaxlasso: {error}\n")
