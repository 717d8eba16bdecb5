"""Token bitmasks: bit `t & 31` of word `t >> 5` is set when token `t` is allowed."""

from maskwright.bitmask.allocate import allocate_bitmask
from maskwright.bitmask.apply import apply_bitmask

__all__ = ["allocate_bitmask", "apply_bitmask"]
