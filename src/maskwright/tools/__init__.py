"""Tool calls: one description of a format gives both its constraint and its parser."""

from maskwright.tools.parser import Reply, ReplyParser
from maskwright.tools.tool import Tool, ToolCall
from maskwright.tools.toolset import Toolset

__all__ = ["Reply", "ReplyParser", "Tool", "ToolCall", "Toolset"]
