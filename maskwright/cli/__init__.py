"""The `maskwright` command.

Each command has its own file and imports what it needs when it runs, so that `--help` is quick.
"""

import errno
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from maskwright import __version__
from maskwright.errors import InputError

# In the order of the help page. The function `name` of the module `cli.name` is the command.
COMMANDS = [
    "demo",
    "segment",
    "app",
    "cutout",
    "predict",
    "refine",
    "saliency",
    "export",
    "score",
    "tune",
]

_REMEDIES = {
    errno.ENOSPC: "free some space, then run again with --resume or --overwrite",
    errno.EDQUOT: "free some space, then run again with --resume or --overwrite",
    errno.EACCES: "check its permissions, or choose another folder",
    errno.EROFS: "choose another folder",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. Exit 1: some photos failed. Exit 2: bad input. Exit 130: interrupted."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a file name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _build()(arguments, prog_name="maskwright")
    except InputError as error:
        _stop(str(error), 2)
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "check the path and the disk")
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"{place}{error.strerror or error}; {remedy}", 2)
    except MemoryError:
        _stop("out of memory; close other programs, or use smaller photos", 2)
    except KeyboardInterrupt:
        _stop("interrupted", 130)
    sys.exit(0)


def _build() -> typer.Typer:
    program = typer.Typer(
        help="Mark an object in one photo and get its exact mask in all the others.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    @program.callback(invoke_without_command=True)
    def options(
        version: Annotated[bool, typer.Option("--version", help="Print it.")] = False,
    ) -> None:
        if version:
            print(f"maskwright {__version__}")
            raise typer.Exit

    for name in COMMANDS:
        program.command(name)(getattr(import_module(f"maskwright.cli.{name}"), name))
    return program


def _stop(message: str, code: int) -> NoReturn:
    from maskwright.cli.console import say

    say(f"maskwright: {message}")
    sys.exit(code)
