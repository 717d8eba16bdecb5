"""The schemas of Pydantic's dates, times and durations, from the settings of their validators."""

from collections.abc import Mapping
from datetime import date, datetime, time, timedelta, timezone
from typing import Any, TypeVar

from pydantic import TypeAdapter

from maskwright.constraints.python_types import ranges
from maskwright.constraints.python_types.fragments import BOUNDS, Schema, matching, refused

_T = TypeVar("_T", date, datetime, timedelta)

_DAY, _SECOND, _TICK = timedelta(days=1), timedelta(seconds=1), timedelta(microseconds=1)
_MARGIN = timedelta(minutes=10)
"""A future time is at least this far off, so that it has not passed when the output ends."""
_SOME_DAY = date(2000, 1, 2)


def date_schema(settings: Mapping[str, Any]) -> Schema:
    """Past and future are as of now."""
    schema: Schema = {"type": "string", "format": "date"}
    bounds = _bounds(settings, date)
    if side := settings.get("now_op"):
        now = datetime.now()
        bounds.append(("lt", now.date()) if side == "past" else ("gt", (now + _MARGIN).date()))
    if not bounds:
        return schema
    low, high = _included(bounds, date.min, date.max, _DAY)
    return schema | matching(ranges.between(low.isoformat(), high.isoformat()))


def datetime_schema(settings: Mapping[str, Any], *, is_strict: bool) -> Schema:
    """A bound applies to the time in UTC if both have an offset, and else to the local time."""
    schema = _with_format("date-time", settings)
    bounds = _bounds(settings, datetime)
    if side := settings.get("now_op"):
        now = datetime.now().astimezone().replace(second=0, microsecond=0)
        now -= timedelta(minutes=now.minute) % _MARGIN  # The same schema comes up for a while.
        bounds.append(("lt", now) if side == "past" else ("ge", now + 2 * _MARGIN))
    if not bounds:  # Strict mode takes no date by itself.
        return schema | {"minLength": len("2000-01-01T00:00")} if is_strict else schema
    spans = []
    for suffix in ("Z", ""):
        naive = [(name, _without_offset(at, in_utc=bool(suffix))) for name, at in bounds]
        low, high = _included(naive, datetime.min, datetime.max, _TICK)
        spans.append(_whole(low, high, _SECOND, 0, 19) + suffix)
    return schema | matching("|".join(spans))


def time_schema(settings: Mapping[str, Any]) -> Schema:
    """With bounds it has no offset, or "Z" if it must have one."""
    schema = _with_format("time", settings)
    if not (bounds := _bounds(settings, time)):
        return schema
    suffix = "Z" if settings.get("tz_constraint") == "aware" else ""
    if suffix and any(at.utcoffset() for _, at in bounds):
        return refused("a time that must have an offset can have its bounds in UTC only")
    on_a_day = [(name, datetime.combine(_SOME_DAY, at, None)) for name, at in bounds]
    start = datetime.combine(_SOME_DAY, time())
    low, high = _included(on_a_day, start, start + _DAY - _TICK, _TICK)
    spans = (_whole(low, high, _SECOND, 11, 19), _whole(low, high, 60 * _SECOND, 11, 16))
    return schema | matching("|".join(span + suffix for span in spans))


def timedelta_schema(settings: Mapping[str, Any]) -> Schema:
    """It is ISO 8601 even where the model's configuration writes durations as numbers."""
    schema: Schema = {"type": "string", "format": "iso8601-duration"}
    if settings.get("multiple_of") is not None:
        return refused("multiple_of cannot be enforced on a duration: use a number of seconds")
    if not (bounds := _bounds(settings, timedelta)):
        return schema
    longest = timedelta(days=timedelta.max.days - 1)
    return schema | matching(ranges.durations(*_included(bounds, -longest, longest, _TICK)))


def _with_format(name: str, settings: Mapping[str, Any]) -> Schema:
    """JSON Schema's formats demand seconds and an offset from UTC. Pydantic's parser does not."""
    offset = settings.get("tz_constraint")
    if isinstance(offset, int):
        return refused("one particular offset from UTC cannot be enforced")
    return {"type": "string", "format": f"iso8601-{name}" + (f"-{offset}" if offset else "")}


def _bounds(settings: Mapping[str, Any], kind: type) -> list[tuple[str, Any]]:
    given = [name for name in BOUNDS if settings.get(name) is not None]
    return [(name, TypeAdapter(kind).validate_python(settings[name])) for name in given]


def _included(bounds: list[tuple[str, _T]], low: _T, high: _T, step: timedelta) -> tuple[_T, _T]:
    """The least and the greatest value, of those from `low` to `high`, within all the bounds."""
    for name, bound in bounds:
        if name[0] == "g":
            low = max(low, bound + step if name == "gt" else bound)
        else:
            high = min(high, bound - step if name == "lt" else bound)
    return low, high


def _without_offset(at: datetime, *, in_utc: bool) -> datetime:
    return (at.astimezone(timezone.utc) if in_utc and at.tzinfo else at).replace(tzinfo=None)


def _whole(low: datetime, high: datetime, unit: timedelta, start: int, end: int) -> str:
    """The pattern for the whole units between two times, as a slice of their ISO 8601 texts."""
    low += (datetime.min - low) % unit
    if low > high:
        return ranges.NOTHING
    return ranges.between(low.isoformat()[start:end], high.isoformat()[start:end])
