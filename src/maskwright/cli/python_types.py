"""`--json-schema module:Class`: a Python type, found as uvicorn finds an application."""

import os
import re
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

_NAME = re.compile(r"(?:[\w.]+|[^{]+\.py):[\w.]+")


def names_a_type(source: str) -> bool:
    """Whether it is `package.module:Class` or `folder/file.py:Class`, and no file's name."""
    return _NAME.fullmatch(source) is not None and not os.path.exists(source)


def imported(source: str) -> Any:
    """The type. The current folder is searched first. Raises `ValueError`."""
    module, _, name = source.rpartition(":")
    folder = Path()
    if module.endswith(".py"):
        folder, module = Path(module).expanduser().parent, Path(module).stem
    sys.path.insert(0, str(folder.resolve()))
    try:
        return attrgetter(name)(import_module(module))
    except Exception as error:  # The module is the user's program, and may raise anything.
        raise ValueError(f"cannot import it: {type(error).__name__}: {error}") from None
