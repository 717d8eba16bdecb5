"""The command line. Results go to stdout, and everything else to stderr."""

import logging
import sys

from maskwright.cli.terminal import one_line_errors


def main() -> None:
    """Run the `maskwright` command."""
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # The commands print a constraint's warnings themselves, and `serve` puts them in its replies.
    logging.getLogger("maskwright.constraints").setLevel(logging.ERROR)
    with one_line_errors():  # Ctrl-C may come while the commands are still being imported.
        from maskwright.cli.app import app

        app(prog_name="maskwright")
