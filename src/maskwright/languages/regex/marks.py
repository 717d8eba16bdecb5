"""What a Lark regex says beyond its language. The grammar's lexer reads these marks."""

from maskwright.program.regular import Kind, Regular

LAZY, LOOKBEHIND = 1 << 16, 1 << 17
"""The bits of the two marks in `Regular.kinds`."""


class LazyRepeat(Regular):
    """A repetition such as `.*?`. It equals the greedy one, as it has the same texts."""

    __slots__ = ()

    def __init__(self, part: Regular, least: int, most: int) -> None:
        super().__init__(Kind.REPEAT, (part,), (least, most))
        self.kinds |= LAZY


class Lookbehind(Regular):
    """A lookbehind or `\\b` at the start of a regex, which sees the text before the terminal.

    As a language it is the empty text. `barred` has the characters that cannot come just before.
    """

    __slots__ = ("barred", "may_start")

    def __init__(self, barred: Regular, may_start: bool) -> None:
        super().__init__(Kind.TEXT)
        self.kinds |= LOOKBEHIND
        self.barred = barred
        self.may_start = may_start
