"""The terminals that a Lark grammar can `%import`, as regexes."""

_INT = "[0-9]+"
_EXPONENT = f"[eE][+-]?{_INT}"
_DECIMAL = rf"(?:{_INT}\.[0-9]*|\.{_INT})"
_FLOAT = f"(?:{_INT}{_EXPONENT}|{_DECIMAL}(?:{_EXPONENT})?)"
_NUMBER = f"(?:{_INT}|{_DECIMAL})(?:{_EXPONENT})?"

LIBRARY = {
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
}
