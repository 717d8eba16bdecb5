"""What is the same for every kind of model: requests, outputs, and the calls that users make."""

from maskwright.model.extraction import Extraction, Field
from maskwright.model.model import Model
from maskwright.model.outputs import IncompleteOutputError, Output
from maskwright.model.request import ServerUnavailableError

__all__ = [
    "Extraction",
    "Field",
    "IncompleteOutputError",
    "Model",
    "Output",
    "ServerUnavailableError",
]
