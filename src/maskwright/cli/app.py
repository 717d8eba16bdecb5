"""The `maskwright` command and its subcommands."""

from importlib.metadata import version
from typing import Annotated

import typer

from maskwright.cli.check import check
from maskwright.cli.generate import generate
from maskwright.cli.sample import sample
from maskwright.cli.serve import serve
from maskwright.cli.terminal import one_line_errors, quieten_libraries

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (generate, check, sample, serve):
    app.command()(one_line_errors()(command))  # Typer would swallow Ctrl-C without a word.


def _show_version(asked: bool) -> None:
    if asked:
        print(f"maskwright {version('maskwright')}")
        raise typer.Exit


@app.callback()
def _start(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Structured output for language models: an output that finishes is valid."""
    quieten_libraries()
