"""The backends by name. Each is imported only when it is built."""

from importlib import import_module

from maskwright.backends.interface import Backend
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
"""The backends that wrap another engine, in the order in which `auto` tries them."""


class MissingBackendError(UnsupportedError, ImportError):
    """A peer's package is not installed. As a `ConstraintError`, it fails one request only."""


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
