"""The one intermediate form, to which every language is lowered and which the kernel runs."""

from maskwright.program.builder import Builder, Program

__all__ = ["Builder", "Program"]
