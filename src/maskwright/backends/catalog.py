"""The backends by name. Each is imported only when it is built."""

from importlib import import_module

from maskwright.backends.interface import Backend
from maskwright.constraints import Constraint, Grammar
from maskwright.errors import UnsupportedError
from maskwright.limits import Limits
from maskwright.vocabulary import Vocabulary

_CLASSES = {
    "native": "NativeBackend",
    "guidance": "GuidanceBackend",
    "xgrammar": "XgrammarBackend",
    "outlines": "OutlinesBackend",
}
_PACKAGES = {"guidance": "llguidance", "xgrammar": "xgrammar", "outlines": "outlines_core"}

BACKENDS = tuple(_CLASSES)
PEERS = tuple(_PACKAGES)
"""The backends that wrap another engine."""


class MissingBackendError(UnsupportedError, ImportError):
    """A peer's package is not installed. As a `ConstraintError`, it fails one request only."""


def fallbacks(constraint: Constraint) -> tuple[str, ...]:
    """The peers that may enforce a constraint that native does not support, the likeliest first.

    A peer works from native's own reading of a constraint, so it can do more only where it has a
    reader of its own. Asking the others would import torch and build tables just to be refused.
    """
    return ("guidance",) if isinstance(constraint, Grammar) else ()


def build_backend(name: str, vocabulary: Vocabulary, limits: Limits) -> Backend:
    """A new backend of that name."""
    if package := _PACKAGES.get(name):
        try:
            import_module(package)
        except ImportError as error:
            raise MissingBackendError(
                f"the {name} backend needs {package}, which cannot be imported ({error}); "
                f'install it with: pip install "maskwright[{name}]"'
            ) from error
    module = import_module(f"maskwright.backends.{name}")
    backend: Backend = getattr(module, _CLASSES[name])(vocabulary, limits)
    return backend


def known_backend(name: str) -> str:
    """The name. Raises `ValueError` unless it is a backend's, or "auto"."""
    if name != "auto" and name not in BACKENDS:
        raise ValueError(f"unknown backend {name!r}: use auto, {', '.join(BACKENDS)}")
    return name
