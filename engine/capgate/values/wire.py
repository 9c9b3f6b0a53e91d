"""Between JSON values and typed values. Nothing is rounded or guessed: a value converts exactly or is refused."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, datetime
from decimal import Context, Decimal
from typing import Any
from uuid import UUID

from capgate.text import listed, ticked
from capgate.values import times
from capgate.values.canonical import OpaqueJson
from capgate.values.fields import FieldType

LARGEST_SAFE_INTEGER = 2**53 - 1
FLOAT_DIGITS = 15
MAX_DECIMAL_DIGITS = 200
MAX_JSON_DEPTH = 64
_MOST_JSON_BITS = 13_288  # 4,000 digits. Python will not write a much longer number.
MAX_STRING_LENGTH = 1_000_000
MAX_LIST_ITEMS = 10_000

EXACT = Context(prec=4 * MAX_DECIMAL_DIGITS)
_INTEGER = re.compile(r"[+-]?\d{1,40}", re.ASCII)
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
USUAL_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_UUID = re.compile(f"[0-9a-f]{{32}}|{USUAL_UUID.pattern}", re.IGNORECASE)
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class BadValue(ValueError):
    """A value does not fit its type. `problem` completes a sentence about the field, and never quotes the value."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = path

    def inside(self, step: str | int) -> "BadValue":
        return BadValue(self.problem, (f"[{step}]" if isinstance(step, int) else f".{step}") + self.path)

    def about(self, field: str) -> str:
        return f"{ticked(field + self.path)} {self.problem}"


def from_wire(kind: FieldType, value: object, *, trusted: bool = False) -> Any:
    """The typed value of a JSON value; limits are not checked here.

    A `trusted` value did not pass through a JSON parser that may have rounded it: it was stored or computed.
    """
    if value is None:
        return None
    return CONVERTERS[kind.type](kind, value, trusted)


def _string(kind: FieldType, value: object, trusted: bool) -> str:
    if not isinstance(value, str):
        raise BadValue("must be a string")
    if trusted:
        return value
    if len(value) > MAX_STRING_LENGTH:
        raise BadValue(f"must have at most {MAX_STRING_LENGTH:,} characters")
    if not value.isprintable() and UNSTORABLE.search(value):
        raise BadValue("must not hold a NUL character or half of a surrogate pair")
    return value


def _boolean(kind: FieldType, value: object, trusted: bool) -> bool:
    if not isinstance(value, bool):
        raise BadValue("must be true or false")
    return value


def _number(kind: FieldType, value: object, trusted: bool) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise BadValue("must be a number")
    if not abs(value) <= 1.7976931348623157e308 or float(value) != value:
        raise BadValue("must be a finite number that a 64-bit float holds exactly")
    return float(value)


def _integer(kind: FieldType, value: object, trusted: bool) -> int:
    if type(value) is int and -LARGEST_SAFE_INTEGER <= value <= LARGEST_SAFE_INTEGER:
        return value
    if isinstance(value, str) and _INTEGER.fullmatch(value):
        number = int(value)
    elif type(value) is int or (isinstance(value, float) and value.is_integer()):
        number = int(value)
        if abs(number) > LARGEST_SAFE_INTEGER and not trusted:
            raise BadValue("is too large for a JSON number; send it as a string of digits")
    else:
        raise BadValue("must be a whole number")
    if not -(2**63) <= number < 2**63:
        raise BadValue("must fit in 64 bits")
    return number


def _decimal(kind: FieldType, value: object, trusted: bool) -> Decimal:
    if isinstance(value, Decimal) and value.is_finite():
        number = value
    elif isinstance(value, str) and len(value) <= MAX_DECIMAL_DIGITS and _DECIMAL.fullmatch(value):
        number = Decimal(value)
    elif type(value) is int or (isinstance(value, float) and math.isfinite(value)):
        number = Decimal(value if isinstance(value, int) else repr(value))
        if not trusted and (significant_digits(number) > FLOAT_DIGITS or number.adjusted() >= FLOAT_DIGITS):
            raise BadValue(f"has more than {FLOAT_DIGITS} digits; send it as a string")
    else:
        raise BadValue('must be a decimal number in a string, such as "12.50"')
    fits = number.adjusted() < MAX_DECIMAL_DIGITS
    if fits and kind.quantum and (padded := EXACT.quantize(number, kind.quantum)) == number:
        number = padded
    elif not fits or decimal_places(number) > MAX_DECIMAL_DIGITS:
        raise BadValue(f"must have at most {MAX_DECIMAL_DIGITS} digits")
    return number if number else number.copy_abs()


def significant_digits(number: Decimal) -> int:
    return len(f"{number:E}".partition("E")[0].replace(".", "").strip("-0"))


def decimal_places(number: Decimal) -> int:
    """How many digits after the point are needed to write `number` exactly."""
    return max(0, significant_digits(number) - number.adjusted() - 1) if number else 0


def _date(kind: FieldType, value: object, trusted: bool) -> datetime:
    try:
        if isinstance(value, str):
            return times.parse_date(value, kind.zone)
        if isinstance(value, datetime):
            if trusted:
                local = value if times.is_zoneless(value) else times.wall_clock(value, kind.zone)
                return times.midnight(local, kind.zone)
        elif isinstance(value, date):
            return times.midnight(value, kind.zone)
    except (ValueError, OverflowError):
        pass
    raise BadValue("must be a date, such as 2030-01-31")


def _timestamp(kind: FieldType, value: object, trusted: bool) -> datetime:
    try:
        if isinstance(value, str):
            return times.parse_timestamp(value, kind.zone)
        if isinstance(value, datetime):
            return times.anchored(value, kind.zone)
    except (ValueError, OverflowError):
        pass
    raise BadValue("must be an ISO 8601 timestamp with at most 6 decimals, such as 2030-01-31T14:30:00")


def _uuid(kind: FieldType, value: object, trusted: bool) -> str:
    if type(value) is str and USUAL_UUID.fullmatch(value):
        return value
    if isinstance(value, UUID) or (isinstance(value, str) and _UUID.fullmatch(value)):
        return str(UUID(str(value)))
    raise BadValue("must be a UUID")


def _member(kind: FieldType, value: object, trusted: bool, step: str | int) -> Any:
    try:
        return from_wire(kind, value, trusted=trusted)
    except BadValue as bad:
        raise bad.inside(step) from None


def _array(kind: FieldType, value: object, trusted: bool) -> list[Any]:
    if not isinstance(value, list | tuple):
        raise BadValue("must be an array")
    if not trusted and len(value) > MAX_LIST_ITEMS:
        raise BadValue(f"must have at most {MAX_LIST_ITEMS:,} items")
    return [_member(kind.item_type, item, trusted, index) for index, item in enumerate(value)]


def _object(kind: FieldType, value: object, trusted: bool) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise BadValue("must be an object")
    # Like a column, a stored property that the model does not list does not exist for agents.
    if not trusted and (unknown := [str(name) for name in value if name not in kind.properties]):
        raise BadValue(f"is not accepted; the properties are {listed(sorted(kind.properties))}").inside(unknown[0][:80])
    return {
        name: _member(member, value[name], trusted, name) for name, member in kind.properties.items() if name in value
    }


def _json(kind: FieldType, value: object, trusted: bool) -> OpaqueJson:
    return value if isinstance(value, OpaqueJson) else OpaqueJson(_plain_json(value, MAX_JSON_DEPTH))


def _plain_json(value: object, depth_left: int) -> object:
    if depth_left < 0:
        raise BadValue(f"must be nested at most {MAX_JSON_DEPTH} levels deep")
    if isinstance(value, OpaqueJson):
        return value.value
    if isinstance(value, list | tuple):
        return [_plain_json(item, depth_left - 1) for item in value]
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {_plain_json(name, 0): _plain_json(item, depth_left - 1) for name, item in value.items()}
    if isinstance(value, str) and not UNSTORABLE.search(value):
        return value
    if isinstance(value, int) and value.bit_length() > _MOST_JSON_BITS:
        raise BadValue("must not hold a number of more than 4,000 digits")
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise BadValue("must be JSON, with finite numbers and no NUL characters")


CONVERTERS: dict[str, Callable[[FieldType, object, bool], Any]] = {
    "string": _string,
    "boolean": _boolean,
    "number": _number,
    "integer": _integer,
    "bigint": _integer,
    "decimal": _decimal,
    "date": _date,
    "timestamp": _timestamp,
    "uuid": _uuid,
    "array": _array,
    "object": _object,
    "json": _json,
}


WRITERS: dict[str, Callable[[FieldType, Any], Any]] = {
    "integer": lambda kind, value: value if abs(value) <= LARGEST_SAFE_INTEGER else str(value),
    "bigint": lambda kind, value: str(value),
    "decimal": lambda kind, value: format(value, "f"),
    "date": lambda kind, value: value.date().isoformat(),
    "timestamp": lambda kind, value: times.format_timestamp(value),
    "array": lambda kind, value: [to_wire(kind.item_type, item) for item in value],
    "object": lambda kind, value: {name: to_wire(kind.properties[name], item) for name, item in value.items()},
    "json": lambda kind, value: value.value,
}
"""A value of any other type is JSON already."""


def to_wire(kind: FieldType, value: Any) -> Any:
    """The JSON form of a typed value."""
    write = WRITERS.get(kind.type)
    return value if write is None or value is None else write(kind, value)


def canonical(value: Any) -> Any:
    """A JSON form that is the same for every spelling of a typed value, whatever its field's scale or zone."""
    if type(value) in (str, int):
        return value
    if isinstance(value, dict):
        return {name: canonical(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(canonical, value))
    if isinstance(value, Decimal):
        return format(value.normalize(EXACT), "f")
    if isinstance(value, datetime):
        return times.format_instant(value)
    if isinstance(value, OpaqueJson):
        return value.canonical
    return value
