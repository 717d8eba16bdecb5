"""Fills a form from a text, so that each value says where it stands and how sure the model is."""

from maskwright.model.extraction.extractor import Extractor
from maskwright.model.extraction.result import Extraction, Field

__all__ = ["Extraction", "Extractor", "Field"]
