"""Dates and timestamps.

Every typed value is an aware `datetime`, so that it can be compared with `now`. One that was written without a zone
carries its field's offset under a marker name, and goes back out without a zone.
"""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

_ZONELESS = "zoneless"
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d(\.\d{1,6}0*)?)?([Zz]|[+-]\d\d(:?\d\d)?)?", re.ASCII)


def _zone(name: str | None) -> tzinfo:
    return ZoneInfo(name) if name else UTC


def anchored(moment: datetime, zone: str | None) -> datetime:
    """Relate a zoneless time to `zone`. Raises OverflowError for an instant outside the years 1 to 9999."""
    if moment.tzinfo is None:
        offset = _zone(zone).utcoffset(moment) or timedelta()
        moment = moment.replace(tzinfo=timezone(offset, _ZONELESS))
    moment.astimezone(UTC)
    return moment


def midnight(day: date, zone: str | None) -> datetime:
    return anchored(datetime(day.year, day.month, day.day), zone)


def is_zoneless(moment: datetime) -> bool:
    return moment.tzname() == _ZONELESS


def wall_clock(moment: datetime, zone: str | None) -> datetime:
    """The naive time that clocks in `zone` show at `moment`."""
    naive = moment.replace(tzinfo=None)
    # A zoneless time inside a daylight-saving gap would move by an hour if it were converted.
    if _zone(zone).utcoffset(naive) == moment.utcoffset():
        return naive
    return moment.astimezone(_zone(zone)).replace(tzinfo=None)


def parse_date(text: str, zone: str | None) -> datetime:
    if not _DATE.fullmatch(text):
        raise ValueError("not a date")
    return midnight(date.fromisoformat(text), zone)


def parse_timestamp(text: str, zone: str | None) -> datetime:
    if not _TIMESTAMP.fullmatch(text):
        raise ValueError("not a timestamp")
    return anchored(datetime.fromisoformat(text.upper()), zone)


def format_timestamp(moment: datetime, separator: str = "T") -> str:
    if is_zoneless(moment):
        return moment.replace(tzinfo=None).isoformat(separator)
    return moment.isoformat(separator).replace("+00:00", "Z")


def format_instant(moment: datetime) -> str:
    """UTC at a fixed width, so that text order is time order."""
    return moment.astimezone(UTC).isoformat("T", "microseconds").removesuffix("+00:00") + "Z"


_DURATION = re.compile(r"(?:\d{1,6}[smhd])+", re.ASCII)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str) -> timedelta:
    """`90s`, `5m`, `1h30m` or `30d`."""
    if len(text) > 32 or not _DURATION.fullmatch(text):
        raise ValueError("expected a duration such as `90s`, `5m`, `1h` or `30d`")
    return timedelta(seconds=sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(\D)", text)))
