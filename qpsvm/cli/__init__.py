"""The `qpsvm` command. Its modules import nothing heavy until a command runs."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

import qpsvm
from qpsvm.cli.command import as_command

# Each is a function of this name in a module of this name.
_COMMANDS = ["train", "predict", "tune", "explain", "compare"]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"qpsvm {qpsvm.__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train support vector machines on CSV and LIBSVM files, with a certificate of optimality.

    \b
    Example:
      qpsvm train flowers.csv -o flowers.model
      qpsvm predict flowers.model new.csv -o predictions.csv
    """


app = typer.Typer(
    callback=_overview,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _name in _COMMANDS:
    app.command(_name)(as_command(getattr(import_module(f"{__name__}.{_name}"), _name)))


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    app(arguments, prog_name="qpsvm")
