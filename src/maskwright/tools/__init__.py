"""Tool calls: one description of a format gives both its constraint and its parser."""

from maskwright.tools.detection import detect_format, detect_reasoning
from maskwright.tools.families import format_named, format_names
from maskwright.tools.formats import ToolFormat
from maskwright.tools.history import HistoryAdapter
from maskwright.tools.parser import Reply, ReplyParser
from maskwright.tools.tool import CallDelta, Tool, ToolCall
from maskwright.tools.toolset import Toolset

__all__ = [
    "CallDelta",
    "HistoryAdapter",
    "Reply",
    "ReplyParser",
    "Tool",
    "ToolCall",
    "ToolFormat",
    "Toolset",
    "detect_format",
    "detect_reasoning",
    "format_named",
    "format_names",
]
