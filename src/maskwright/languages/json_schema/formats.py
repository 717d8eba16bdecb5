"""The formats that are enforced, as regular languages written from their RFCs' grammars."""

from functools import cache

from maskwright.languages.regex import parse_regex
from maskwright.limits import Limits
from maskwright.program.regular import Regular, concat, intersection, union

INTEGER_BITS = {"int32": 32, "int64": 64}
MOST_CHARACTERS = {"hostname": 253, "email": 254}

_HEX = "[0-9A-Fa-f]"

_MULTIPLE_OF_4 = "(?:0[48]|[2468][048]|[13579][26])"
_DAY_OF_EVERY_YEAR = (
    r"(?:(?:0[13578]|1[02])-(?:0[1-9]|[12]\d|3[01])|(?:0[469]|11)-(?:0[1-9]|[12]\d|30)"
    r"|02-(?:0[1-9]|1\d|2[0-8]))"
)
_DATE_FROM_YEAR_ONE = (
    rf"(?:(?:[1-9]\d\d\d|0[1-9]\d\d|00[1-9]\d|000[1-9])-{_DAY_OF_EVERY_YEAR}"
    rf"|(?:\d\d{_MULTIPLE_OF_4}|{_MULTIPLE_OF_4}00)-02-29)"
)
_DATE = f"(?:{_DATE_FROM_YEAR_ONE}|0000-(?:{_DAY_OF_EVERY_YEAR}|02-29))"
_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d"
_FRACTION = r"(?:\.\d+)?"
_NANOSECONDS = r"(?:\.\d{1,9})?"


def _calendar_formats(date: str, fraction: str) -> dict[str, str]:
    """RFC 3339's formats, and those without an offset under the names that OpenAPI gives them."""
    local = rf"{_CLOCK}:[0-5]\d{fraction}"
    time = f"(?:{local}(?:[Zz]|[+-]{_CLOCK})|23:59:60{fraction}(?:[Zz]|[+-]00:00))"
    return {
        "date": date,
        "time": time,
        "time-local": local,
        "date-time": f"{date}[Tt]{time}",
        "date-time-local": f"{date}[Tt]{local}",
    }


_WRITTEN_CALENDAR = _calendar_formats(_DATE_FROM_YEAR_ONE, _NANOSECONDS)


def _python_formats() -> dict[str, str]:
    """The spellings of ISO 8601 that Pydantic parses. The schemas of Python types name these."""
    naive = rf"{_CLOCK}(?::[0-5]\d{_NANOSECONDS})?"
    offset = r"(?:[Zz]|[+-](?:[01]\d|2[0-3]):?[0-5]\d)"
    date, count = _DATE_FROM_YEAR_ONE, r"\d{1,5}"
    days = _some_of([f"{count}{unit}" for unit in "YMWD"])
    hours = "T" + _some_of([f"{count}H", f"{count}M", rf"\d{{1,9}}{_NANOSECONDS}S"])
    return {
        "iso8601-time": f"{naive}{offset}?",
        "iso8601-time-naive": naive,
        "iso8601-time-aware": naive + offset,
        "iso8601-date-time": f"{date}(?:[Tt ]{naive}{offset}?)?",
        "iso8601-date-time-naive": f"{date}(?:[Tt ]{naive})?",
        "iso8601-date-time-aware": f"{date}[Tt ]{naive}{offset}",
        "iso8601-duration": f"-?P{_some_of([days, hours])}",
    }


def _some_of(parts: list[str]) -> str:
    """One or more of the parts, in their order."""
    optional = [f"(?:{part})?" for part in parts]
    return f"(?:{'|'.join(part + ''.join(optional[at + 1 :]) for at, part in enumerate(parts))})"


_DAYS = r"(?:\d+Y(?:\d+M(?:\d+D)?)?|\d+M(?:\d+D)?|\d+D)"
_HOURS = r"T(?:\d+H(?:\d+M(?:\d+S)?)?|\d+M(?:\d+S)?|\d+S)"

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"(?:{_OCTET}\.){{3}}{_OCTET}"
_GROUP = f"{_HEX}{{1,4}}"


def _ipv6() -> str:
    """Eight groups, of which the last two may be an IPv4 address and a run may shrink to "::"."""
    last_two = f"(?:{_GROUP}:{_GROUP}|{_IPV4})"
    tails = [f"(?:{_GROUP}:){{{count}}}{last_two}" for count in range(5, -1, -1)] + [_GROUP, ""]
    heads = ["", *(f"(?:(?:{_GROUP}:){{0,{count}}}{_GROUP})?" for count in range(7))]
    shortened = [f"{head}::{tail}" for head, tail in zip(heads, tails, strict=True)]
    return f"(?:(?:{_GROUP}:){{6}}{last_two}|{'|'.join(shortened)})"


_IPV6 = _ipv6()


def _network_formats() -> dict[str, str]:
    """Under the names in Pydantic's schemas. In a network, the bits after the prefix are zero."""
    fours, sixes = [], [f"{_IPV6}/128"]
    for prefix in range(33):
        whole, bits = divmod(prefix, 8)
        partial = "|".join(map(str, range(0, 256, 256 >> bits)))
        octets = [*[_OCTET] * whole, f"(?:{partial})", "0", "0", "0"]
        fours.append(r"\.".join(octets[:4]) + f"/{prefix}")
    for prefix in range(113):
        whole, (digits, bits) = prefix // 16, divmod(prefix % 16, 4)
        partial = "".join(f"{digit:x}" for digit in range(0, 16, 16 >> bits))
        last = f"{_HEX}{{{digits}}}[{partial}]{'0' * (3 - digits)}"
        heads = [f"{_GROUP}(?::{_GROUP}){{0,{whole - 1}}}"] if whole else []
        heads += [f"(?:{_GROUP}:){{{whole}}}{last}"] if prefix % 16 else []
        sixes.append(f"(?:{'|'.join(heads)})?::/{prefix}")
    formats = {
        "ipv4interface": rf"{_IPV4}(?:/(?:[12]?\d|3[0-2]))?",
        "ipv6interface": rf"{_IPV6}(?:/(?:[1-9]?\d|1[01]\d|12[0-8]))?",
        "ipv4network": "|".join(fours),
        "ipv6network": "|".join(sixes),
    }
    return formats | {
        "ipvanyaddress": f"{_IPV4}|{_IPV6}",
        "ipvanyinterface": f"{formats['ipv4interface']}|{formats['ipv6interface']}",
        "ipvanynetwork": f"{formats['ipv4network']}|{formats['ipv6network']}",
    }


def _base64(symbols: str) -> str:
    """With padding, and with zeros for the bits that are left over."""
    digit = f"[A-Za-z0-9{symbols}]"
    return f"(?:{digit}{{4}})*(?:{digit}[AQgw]==|{digit}{{2}}[AEIMQUYcgkosw048]=)?"


def _uuid(version: str = _HEX, variant: str = _HEX) -> str:
    return f"{_HEX}{{8}}-{_HEX}{{4}}-{version}{_HEX}{{3}}-{variant}{_HEX}{{3}}-{_HEX}{{12}}"


_EDGE, _INNER = "[A-Za-z0-9]", "[A-Za-z0-9-]"
_LABEL = f"{_EDGE}(?:{_INNER}{{0,61}}{_EDGE})?"
# A label without hyphens in both its third and its fourth place.
_PLAIN_LABEL = (
    f"{_EDGE}(?:{_INNER}{{0,2}}{_EDGE}"
    f"|{_INNER}(?:{_EDGE}{_INNER}|-{_EDGE}){_INNER}{{0,58}}{_EDGE})?"
)
_PLAIN_HOST = rf"{_PLAIN_LABEL}(?:\.{_PLAIN_LABEL})*"

_ATOM_TEXT = r"A-Za-z0-9!#$%&'*+/=?^_`{|}~\-"
_DOTTED = rf"[{_ATOM_TEXT}]+(?:\.[{_ATOM_TEXT}]+)*"
_QUOTED_TEXT = r"[ !#-\[\]-~]"
_ADDRESS = rf"\[(?:{_IPV4}|IPv6:{_IPV6})\]"
_SUBDOMAIN = f"{_EDGE}(?:{_INNER}*{_EDGE})?"
_EMAIL = (
    rf'(?:{_DOTTED}|"(?:{_QUOTED_TEXT}|\\[ -~])*")@(?:{_SUBDOMAIN}(?:\.{_SUBDOMAIN})*|{_ADDRESS})'
)

_ESCAPED = f"%{_HEX}{_HEX}"
_UNRESERVED = r"A-Za-z0-9._~\-!$&'()*+,;="
_INTERNATIONAL = "\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\U000e1000-\U000efffd" + "".join(
    f"{chr(plane << 16)}-{chr(plane << 16 | 0xFFFD)}" for plane in range(1, 14)
)
_PRIVATE = "\ue000-\uf8ff\U000f0000-\U000ffffd\U00100000-\U0010fffd"


def _identifiers(letters: str, query_letters: str) -> tuple[str, str]:
    """The absolute identifiers and all references, with more letters than ASCII's if given."""

    def one(more: str) -> str:
        return f"(?:[{_UNRESERVED}{letters}{more}]|{_ESCAPED})"

    host = rf"(?:\[(?:{_IPV6}|[Vv]{_HEX}+\.[{_UNRESERVED}:]+)\]|{one('')}*)"
    segments = f"(?:/{one(':@/')}*)?"
    rooted = rf"//(?:{one(':')}*@)?{host}(?::\d*)?{segments}|/(?:{one(':@')}{one(':@/')}*)?"
    ending = rf"(?:\?{one(':@/?' + query_letters)}*)?(?:#{one(':@/?')}*)?"
    absolute = f"[A-Za-z][A-Za-z0-9+.-]*:(?:{rooted}|{one(':@')}{one(':@/')}*)?"
    relative = f"(?:{rooted}|{one('@')}+{segments})?"
    return absolute + ending, f"(?:{absolute}|{relative}){ending}"


_URI, _URI_REFERENCE = _identifiers("", "")
_IRI, _IRI_REFERENCE = _identifiers(_INTERNATIONAL, _PRIVATE)

_NAME = f"(?:[A-Za-z0-9_]|{_ESCAPED})+"
_VARIABLE = rf"{_NAME}(?:\.{_NAME})*(?::[1-9]\d{{0,3}}|\*)?"
_TEMPLATE = (
    rf"(?:[!#$&-;=?-\[\]_a-z~{_INTERNATIONAL}{_PRIVATE}]|{_ESCAPED}"
    rf"|\{{[+#./;?&]?{_VARIABLE}(?:,{_VARIABLE})*\}})*"
)
_POINTER = "(?:/(?:[^~]|~[01])*)?"

_PATTERNS = {
    **_calendar_formats(_DATE, _FRACTION),
    **_python_formats(),
    "duration": rf"P(?:{_DAYS}(?:{_HOURS})?|{_HOURS}|\d+W)",
    "email": _EMAIL,
    "hostname": rf"{_LABEL}(?:\.{_LABEL})*",
    "ipv4": _IPV4,
    "ipv6": _IPV6,
    **_network_formats(),
    "uuid": _uuid(),
    **{f"uuid{version}": _uuid(version, "[89ABab]") for version in "1345678"},
    "base64": _base64("+/"),
    "base64url": _base64(r"_\-"),
    "fraction": r"-?\d{1,80}(?:/[1-9]\d{0,79}|\.\d{1,80})?",
    "uri": _URI,
    "uri-reference": _URI_REFERENCE,
    "iri": _IRI,
    "iri-reference": _IRI_REFERENCE,
    "uri-template": _TEMPLATE,
    "json-pointer": _POINTER,
    "relative-json-pointer": rf"(?:0|[1-9]\d*)(?:#|{_POINTER})",
}

STRING_FORMATS = frozenset(_PATTERNS)


@cache
def admitted(name: str) -> Regular:
    """Every string that has the format. Under `not`, an output must be none of these."""
    language = _parse(_PATTERNS[name])
    if name == "time":
        return union(language, _local_leap_seconds())
    if name == "date-time":
        return union(language, concat(_parse(f"{_DATE}[Tt]"), _local_leap_seconds()))
    return language


@cache
def written(name: str) -> Regular:
    """The strings with the format that an output may hold.

    It leaves out:

    - host labels reserved for Punycode and its kin, as no regular language tells the valid ones;
    - addresses whose parts are longer than mail servers must take;
    - the year 0, which Python cannot parse;
    - leap seconds in local time, for which the automaton would remember every minute of the day;
    - fractions of a second past nine digits, since a model that starts on zeros may never stop.
    """
    if name in _WRITTEN_CALENDAR:
        return _parse(_WRITTEN_CALENDAR[name])
    if name == "hostname":
        return _parse(_PLAIN_HOST)
    if name == "email":
        dotted = intersection(_parse(_DOTTED), _parse(f"[{_ATOM_TEXT}.]{{1,64}}"))
        quoted = _parse(rf'"(?:{_QUOTED_TEXT}|\\[!-~])*"')
        local = union(dotted, intersection(quoted, _parse("[ -~]{2,64}")))
        return concat(local, _parse(f"@(?:{_PLAIN_HOST}|{_ADDRESS})"))
    return _parse(_PATTERNS[name])


def _parse(pattern: str) -> Regular:
    return parse_regex(pattern, Limits())


def _local_leap_seconds() -> Regular:
    """The times with a 60th second whose offset puts them at 23:59 in UTC."""

    def tied(hours: list[tuple[int, int]], minutes: list[tuple[int, int]], sign: str) -> Regular:
        middle = f":60{_FRACTION}[{sign}]"
        by_hour = "|".join(rf"{at:02}:\d\d{middle}{off:02}:\d\d" for at, off in hours)
        by_minute = "|".join(rf"\d\d:{at:02}{middle}\d\d:{off:02}" for at, off in minutes)
        return intersection(_parse(by_hour), _parse(by_minute))

    return union(
        tied([(h, 23 - h) for h in range(24)], [(m, 59 - m) for m in range(60)], "-"),
        tied([(h, h) for h in range(24)], [(m, m + 1) for m in range(59)], "+"),
        tied([(h, (h + 1) % 24) for h in range(24)], [(59, 0)], "+"),
    )
