"""Timestamps and durations. Arithmetic is in whole nanoseconds, so nothing is rounded."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import Duration, FineTimestamp
from capgate.expr.numbers import INT_MAX, INT_MIN, quotient

Timestamp = datetime | FineTimestamp

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?(Z|[+-]\d\d:[0-5]\d)", re.ASCII)
_AMOUNT = re.compile(r"(?=\.?\d)(\d{0,20})(?:\.(\d{0,20}))?(ns|us|µs|ms|s|m|h)", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_AMOUNT.pattern}){{1,12}})", re.ASCII)
_OFFSET = re.compile(r"([+-]?)([01]\d|2[0-3]):([0-5]\d)", re.ASCII)


def to_nanos(timestamp: Timestamp) -> int:
    if isinstance(timestamp, FineTimestamp):
        return timestamp.nanos
    return (timestamp - _EPOCH) // _MICROSECOND * 1000


def from_nanos(nanos: int) -> Timestamp:
    moment = _utc(nanos)
    return FineTimestamp(nanos) if nanos % 1000 else moment


def _utc(nanos: int) -> datetime:
    try:
        return _EPOCH + nanos // 1000 * _MICROSECOND
    except OverflowError:
        raise EvaluationError("a timestamp is out of range") from None


def as_duration(nanos: int) -> Duration:
    if INT_MIN <= nanos <= INT_MAX:
        return Duration(nanos)
    raise EvaluationError("a duration is out of range")


def parse_timestamp(text: str) -> Timestamp:
    if match := _TIMESTAMP.fullmatch(text):
        try:
            whole = datetime.fromisoformat(match[1] + match[3])
        except ValueError:
            raise EvaluationError("there is no such date or time") from None
        return from_nanos(to_nanos(whole) + int((match[2] or "").ljust(9, "0")))
    raise EvaluationError("the string is not an RFC 3339 timestamp")


def parse_duration(text: str) -> Duration:
    if not _DURATION.fullmatch(text):
        raise EvaluationError("the string is not a duration")
    nanos = sum(
        int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction) for whole, fraction, unit in _AMOUNT.findall(text)
    )
    return as_duration(-nanos if text.startswith("-") else nanos)


def timestamp_text(timestamp: Timestamp) -> str:
    nanos = to_nanos(timestamp)
    return f"{_utc(nanos).replace(tzinfo=None).isoformat(timespec='seconds')}{_fraction(nanos)}Z"


def duration_text(duration: Duration) -> str:
    nanos = abs(duration.nanos)
    return f"{'-' if duration.nanos < 0 else ''}{nanos // SECOND}{_fraction(nanos)}s"


def _fraction(nanos: int) -> str:
    return f".{nanos % SECOND:09d}".rstrip("0").rstrip(".")


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo:
    if match := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    if name in _zone_names():
        from zoneinfo import ZoneInfo

        return ZoneInfo(name)
    raise EvaluationError("there is no such time zone")


@lru_cache(maxsize=1)
def _zone_names() -> frozenset[str]:
    """The IANA names. `ZoneInfo` alone would search the disk for any name, and accept the machine's `localtime`."""
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text(encoding="ascii").split())


def calendar_part(read: Callable[[datetime], int]) -> Callable[..., int]:
    def part(timestamp: Timestamp, zone: str | None = None) -> int:
        moment = _utc(to_nanos(timestamp))
        return read(moment if zone is None else moment.astimezone(zone_named(zone)))

    return part


CALENDAR_PARTS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda moment: moment.year,
    "getMonth": lambda moment: moment.month - 1,
    "getDate": lambda moment: moment.day,
    "getDayOfMonth": lambda moment: moment.day - 1,
    "getDayOfWeek": lambda moment: moment.isoweekday() % 7,
    "getDayOfYear": lambda moment: moment.timetuple().tm_yday - 1,
    "getHours": lambda moment: moment.hour,
    "getMinutes": lambda moment: moment.minute,
    "getSeconds": lambda moment: moment.second,
    "getMilliseconds": lambda moment: moment.microsecond // 1000,
}

DURATION_PARTS: dict[str, Callable[[Duration], int]] = {
    "getHours": lambda duration: quotient(duration.nanos, _UNITS["h"]),
    "getMinutes": lambda duration: quotient(duration.nanos, _UNITS["m"]),
    "getSeconds": lambda duration: quotient(duration.nanos, SECOND),
    "getMilliseconds": lambda duration: quotient(duration.nanos, 10**6) - quotient(duration.nanos, SECOND) * 1000,
}
