"""The `jaxlasso` command."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from jaxlasso.cli.arguments import build_parser
from jaxlasso.cli.output import note


def main(argv: Sequence[str] | None = None) -> None:
    """Without `argv` this is the whole program, and so may change settings of the process."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if argv is None:
        take_over_process()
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


def take_over_process() -> None:
    # The imported modules hold no garbage. To search them for it, and again on exit, takes longer than a fit.
    gc.freeze()
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may lack the letters of a name
