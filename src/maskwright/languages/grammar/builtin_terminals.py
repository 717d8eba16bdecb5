"""The terminals that a Lark grammar can `%import` without the `lark` package, as regexes."""

_INT = "[0-9]+"
_EXPONENT = f"[eE][+-]?{_INT}"
_DECIMAL = rf"(?:{_INT}\.[0-9]*|\.{_INT})"
_FLOAT = f"(?:{_INT}{_EXPONENT}|{_DECIMAL}(?:{_EXPONENT})?)"
_NUMBER = f"(?:{_INT}|{_DECIMAL})(?:{_EXPONENT})?"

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
    "common.DIGIT": "[0-9]",
    "common.HEXDIGIT": "[0-9a-fA-F]",
    "common.INT": _INT,
    "common.SIGNED_INT": f"[+-]?{_INT}",
    "common.DECIMAL": _DECIMAL,
    "common._EXP": _EXPONENT,
    "common.FLOAT": _FLOAT,
    "common.SIGNED_FLOAT": f"[+-]?{_FLOAT}",
    "common.NUMBER": _NUMBER,
    "common.SIGNED_NUMBER": f"[+-]?{_NUMBER}",
    "common.ESCAPED_STRING": r'"(?:[^"\\\n]|\\.)*"',
    "common.LCASE_LETTER": "[a-z]",
    "common.UCASE_LETTER": "[A-Z]",
    "common.LETTER": "[A-Za-z]",
    "common.WORD": "[A-Za-z]+",
    "common.CNAME": "[A-Za-z_][A-Za-z0-9_]*",
    "common.WS_INLINE": r"[ \t]+",
    "common.WS": r"[ \t\f\r\n]+",
    "common.CR": r"\r",
    "common.LF": r"\n",
    "common.NEWLINE": r"(?:\r?\n)+",
    "common.SH_COMMENT": "#.*",
    "common.CPP_COMMENT": "//.*",
    "common.C_COMMENT": r"/\*(?:[^*]|\*+[^*/])*\*+/",
    "common.SQL_COMMENT": "--.*",
    "unicode.WS_INLINE": r"[ \t\xa0]+",
    "unicode.WS": r"[ \t\xa0\f\r\n]+",
    "python.NAME": r"[^\W\d]\w*",
    "python.COMMENT": "#.*",
    "python._NEWLINE": r"(?:\r?\n[\t ]*|#.*)+",
    "python.STRING": f"{_PREFIX}(?:{'|'.join(map(_quoted, _QUOTES))})",
    "python.LONG_STRING": f"{_PREFIX}(?:{'|'.join(map(_triple_quoted, _QUOTES))})",
    "python.DEC_NUMBER": "[1-9](?:_?[0-9])*|0(?:_?0)*(?![1-9])",
    "python.HEX_NUMBER": "0[xX](?:_?[0-9a-fA-F])+",
    "python.OCT_NUMBER": "0[oO](?:_?[0-7])+",
    "python.BIN_NUMBER": "0[bB](?:_?[01])+",
    "python.DECIMAL": _PYTHON_DECIMAL,
    "python.FLOAT_NUMBER": _PYTHON_FLOAT,
    "python.IMAG_NUMBER": f"(?:{_GROUPED}|{_PYTHON_FLOAT})[jJ]",
}
