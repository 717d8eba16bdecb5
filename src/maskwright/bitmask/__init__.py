"""Token bitmasks: bit `t & 31` of word `t >> 5` is set when token `t` is allowed."""

from maskwright.bitmask.allocate import allocate_bitmask

__all__ = ["allocate_bitmask"]
