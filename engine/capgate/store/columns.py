"""What the columns of every database have in common."""

import json
import operator
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, Literal
from uuid import UUID

from capgate.plan.conditions import Operator
from capgate.store.database import Sql, SqlTest
from capgate.text import ticked
from capgate.values import times
from capgate.values.fields import FieldType
from capgate.values.wire import BadValue, from_wire, to_wire

Tests = Sequence[tuple[SqlTest, Any]]
UuidForm = Literal["text", "hex", "bytes"]

_TRUTHS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
COMPARISONS: dict[str, SqlTest] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}


def itself(column: Sql) -> Sql:
    return column


def truth_of(stored: object) -> bool:
    if isinstance(stored, int) or stored in (0, 1):
        return stored != 0
    if not isinstance(stored, str) or stored.lower() not in _TRUTHS:
        raise BadValue("is neither true nor false")
    return _TRUTHS[stored.lower()]


def is_not_zero(column: Sql, zero: Sql) -> Sql:
    """As two ranges, which an index can serve."""
    return (column < zero) | (column > zero)


class PlainColumn:
    """A column that SQL cannot narrow. Subclasses say what more is sound for their type."""

    sort_keys: Sequence[Callable[[Sql], Sql]] = (itself,)
    joins_as: str | None = None
    typed_as_stored: type | None = None

    def __init__(self, kind: FieldType) -> None:
        self.kind = kind

    def selected(self, column: Sql) -> Sql:
        return column

    def compared(self, column: Sql) -> Sql:
        return column

    def bound(self, value: Sql) -> Sql:
        return value

    def assigned(self, value: Sql) -> Sql:
        return value

    def encode(self, value: Any) -> Any:
        return value

    def decode(self, stored: Any) -> Any:
        return from_wire(self.kind, stored, trusted=True)

    def spellings(self, value: Any) -> Sequence[Any] | None:
        return None

    def tests(self, operator: Operator, value: Any) -> Tests:
        return ()


class JsonText(PlainColumn):
    def encode(self, value: Any) -> Any:
        return json.dumps(to_wire(self.kind, value), ensure_ascii=False)

    def decode(self, stored: Any) -> Any:
        try:
            # In SQLite a column declared JSON has numeric affinity, so it turns the text `7` into a number.
            return super().decode(json.loads(stored) if isinstance(stored, str | bytes) else stored)
        except (ValueError, RecursionError):
            raise BadValue("is not JSON of its type") from None


class SpelledUuid(PlainColumn):
    """A UUID in a column of text or bytes, where other programs may have spelled it their own way."""

    form: UuidForm = "text"

    def encode(self, value: Any) -> Any:
        uuid = UUID(value)
        return {"text": value, "hex": uuid.hex, "bytes": uuid.bytes}[self.form]

    def decode(self, stored: Any) -> Any:
        if isinstance(stored, bytes) and len(stored) == 16:
            return str(UUID(bytes=stored))
        value = super().decode(stored)
        if stored != value and stored not in (self.spellings(value) or ()):
            raise BadValue("mixes upper and lower case")
        return value

    def spellings(self, value: Any) -> Sequence[Any] | None:
        try:
            uuid = UUID(from_wire(self.kind, value))
        except BadValue:
            return []
        return [str(uuid), uuid.hex, str(uuid).upper(), uuid.hex.upper(), uuid.bytes]


def zoneless(moment: datetime, zone: str | None) -> datetime:
    """What a column without an offset must hold in order to be read as `moment` again."""
    try:
        local = times.wall_clock(moment, zone)
        if times.anchored(local, zone) == moment.astimezone(UTC):
            return local
    except OverflowError:
        raise BadValue("is outside the years 1 to 9999") from None
    raise BadValue(f"falls in an hour that repeats in {zone}, and its column keeps no offset")


def fewer_digits(declared: str, precision: int, scale: int, kind: FieldType) -> str | None:
    """The problem, if a decimal field allows digits that its column has no room for."""
    if (kind.scale or 0) > scale or (kind.precision or 0) - (kind.scale or 0) > precision - scale:
        return f"it is {ticked(declared)}, which is less precise than the field"
    return None
