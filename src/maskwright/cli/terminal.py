"""What the commands say on stderr: a note, or one line for an error that the user can mend."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FAILED = 1
CUT_OFF = 3
INTERRUPTED = 130


def note(message: str) -> None:
    """Print one line on stderr."""
    print(" ".join(filter(None, map(str.strip, message.splitlines()))), file=sys.stderr)


@contextmanager
def one_line_errors() -> Iterator[None]:
    """Exit without a traceback on Ctrl-C, bad input, a missing file or a missing package."""
    try:
        yield
    except KeyboardInterrupt as interruption:
        note(f"interrupted: {interruption}" if interruption.args else "interrupted")
        sys.exit(INTERRUPTED)
    except BrokenPipeError:  # The reader has seen enough. Python would complain again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(FAILED)
    except (OSError, ValueError, ImportError) as error:
        if isinstance(error, OSError) and error.filename:
            note(f"error: {error.filename}: {error.strerror}")
        else:
            note(f"error: {error}")
        sys.exit(FAILED)


def quieten_libraries() -> None:
    """Keep the hub's advice and retries off stderr, and its progress bars out of a log file."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
