"""The terminals that a Lark grammar can `%import` without the `lark` package, as regexes."""

_INT = "[0-9]+"
_EXPONENT = f"[eE][+-]?{_INT}"
_DECIMAL = rf"(?:{_INT}\.[0-9]*|\.{_INT})"
_FLOAT = f"(?:{_INT}{_EXPONENT}|{_DECIMAL}(?:{_EXPONENT})?)"
_NUMBER = f"(?:{_DECIMAL}|{_INT})(?:{_EXPONENT})?"

_GROUPED = "[0-9](?:_?[0-9])*"
_PYTHON_EXPONENT = f"[eE][+-]?{_GROUPED}"
_PYTHON_DECIMAL = rf"(?:\.{_GROUPED}|{_GROUPED}\.(?:{_GROUPED})?)"
_PYTHON_FLOAT = f"(?:{_GROUPED}{_PYTHON_EXPONENT}|{_PYTHON_DECIMAL}(?:{_PYTHON_EXPONENT})?)"
_PREFIX = "(?i:[ubf]?r?|r[ubf])"


def _quoted(quote: str) -> str:
    return rf"{quote}(?!{quote * 2})(?:[^{quote}\\\n]|\\.)*{quote}"


def _triple_quoted(quote: str) -> str:
    return rf"{quote * 3}(?:{quote}{{0,2}}(?:[^{quote}\\]|\\[\s\S]))*{quote * 3}"


_QUOTES = "\"'"

BUILTIN_LITERALS = {"python.SLASH": "/", "python.AWAIT": "await", "python.ASYNC": "async"}
PRIORITIES = {f"python.{kind}_NUMBER": 2 for kind in ("HEX", "OCT", "BIN", "FLOAT", "IMAG")}

BUILTIN_REGEXES = {
    "common.DIGIT": ("[0-9]", 5),
    "common.HEXDIGIT": ("[0-9a-fA-F]", 21),
    "common.INT": (_INT, 10),
    "common.SIGNED_INT": (f"[+-]?{_INT}", 24),
    "common.DECIMAL": (_DECIMAL, 44),
    "common._EXP": (_EXPONENT, 31),
    "common.FLOAT": (_FLOAT, 126),
    "common.SIGNED_FLOAT": (f"[+-]?{_FLOAT}", 140),
    "common.NUMBER": (_NUMBER, 141),
    "common.SIGNED_NUMBER": (f"[+-]?{_NUMBER}", 155),
    "common.ESCAPED_STRING": (r'"(?:[^"\\\n]|\\.)*"', 20),
    "common.LCASE_LETTER": ("[a-z]", 5),
    "common.UCASE_LETTER": ("[A-Z]", 5),
    "common.LETTER": ("[A-Za-z]", 15),
    "common.WORD": ("[A-Za-z]+", 20),
    "common.CNAME": ("[A-Za-z_][A-Za-z0-9_]*", 53),
    "common.WS_INLINE": (r"[ \t]+", 13),
    "common.WS": (r"[ \t\f\r\n]+", 12),
    "common.CR": (r"\r", 1),
    "common.LF": (r"\n", 1),
    "common.NEWLINE": (r"(?:\r?\n)+", 12),
    "common.SH_COMMENT": ("#.*", 6),
    "common.CPP_COMMENT": ("//.*", 9),
    "common.C_COMMENT": (r"/\*(?:[^*]|\*+[^*/])*\*+/", 13),
    "common.SQL_COMMENT": ("--.*", 7),
    "unicode.WS_INLINE": (r"[ \t\xa0]+", 10),
    "unicode.WS": (r"[ \t\xa0\f\r\n]+", 13),
    "python.NAME": (r"[^\W\d]\w*", 10),
    "python.COMMENT": ("#.*", 6),
    "python._NEWLINE": (r"(?:\r?\n[\t ]*|#.*)+", 24),
    "python.STRING": (f"{_PREFIX}(?:{'|'.join(map(_quoted, _QUOTES))})", 72),
    "python.LONG_STRING": (f"{_PREFIX}(?:{'|'.join(map(_triple_quoted, _QUOTES))})", 68),
    "python.DEC_NUMBER": ("[1-9](?:_?[0-9])*|0(?:_?0)*(?![1-9])", 48),
    "python.HEX_NUMBER": ("0[xX](?:_?[0-9a-fA-F])+", 40),
    "python.OCT_NUMBER": ("0[oO](?:_?[0-7])+", 24),
    "python.BIN_NUMBER": ("0[bB](?:_?[01])+", 24),
    "python.DECIMAL": (_PYTHON_DECIMAL, 77),
    "python.FLOAT_NUMBER": (_PYTHON_FLOAT, 192),
    "python.IMAG_NUMBER": (f"(?:{_GROUPED}|{_PYTHON_FLOAT})[jJ]", 225),
}
"""Each with the length of the regex that Lark has for it, by which its lexer orders them."""
