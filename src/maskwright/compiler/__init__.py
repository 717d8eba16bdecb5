"""Compiles constraints, on the caller's thread or in the background."""

from maskwright.compiler.core import Compiler

__all__ = ["Compiler"]
