"""How each field type is kept in SQLite, which has five storage classes and converts between them unasked."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import REAL, Integer, LargeBinary, case, cast, func, literal_column

from capgate.plan.conditions import Operator
from capgate.store.columns import (
    COMPARISONS,
    JsonText,
    PlainColumn,
    SpelledUuid,
    Tests,
    is_not_zero,
    itself,
    truth_of,
    zoneless,
)
from capgate.store.database import Column, Sql, SqlTest
from capgate.text import ticked
from capgate.values import times
from capgate.values.fields import FieldType
from capgate.values.wire import FLOAT_DIGITS, BadValue, decimal_places, significant_digits, to_wire

_NUMBER = re.compile(r"\s*[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?\s*", re.ASCII)
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_UNIX_EPOCH_AS_JULIAN_DAY = 2440587.5


@dataclass(frozen=True)
class Declared:
    """A column's declared type, in upper case."""

    name: str

    @property
    def affinity(self) -> str:
        """By the rules of sqlite.org/datatype3.html, section 3.1. ANY belongs to STRICT tables."""
        if "INT" in self.name:
            return "INTEGER"
        if any(part in self.name for part in ("CHAR", "CLOB", "TEXT")):
            return "TEXT"
        if "BLOB" in self.name or self.name in ("", "ANY"):
            return "BLOB"
        return "REAL" if any(part in self.name for part in ("REAL", "FLOA", "DOUB")) else "NUMERIC"


def _as_integer(column: Sql) -> Sql:
    return cast(column, Integer)


def _as_real(column: Sql) -> Sql:
    return cast(column, REAL)


def _julian_day(column: Sql) -> Sql:
    return func.julianday(column)


def _contains(column: Sql, part: Sql) -> Sql:
    """SQLite folds the case of ASCII only, so other text goes through Python."""
    as_bytes = cast(column, LargeBinary)
    is_ascii = func.length(column) == func.length(as_bytes)
    folded = case((is_ascii, func.lower(column)), else_=func.capgate_casefold(as_bytes))
    return func.instr(folded, part) > literal_column("0")


def _starts_with(column: Sql, prefix: Sql) -> Sql:
    return func.instr(column, prefix) == literal_column("1")


def _bounds_on(key: Callable[[Sql], Sql]) -> dict[str, SqlTest]:
    return {">": lambda column, low: key(column) >= low, "<": lambda column, high: key(column) <= high}


_PLAIN_BOUNDS, _REAL_BOUNDS = _bounds_on(itself), _bounds_on(_as_real)
# Text that SQLite cannot read as a time passes, since we may be able to.
_JULIAN_BOUNDS: dict[str, SqlTest] = {
    ">": lambda column, low: func.coalesce(_julian_day(column), low) >= low,
    "<": lambda column, high: func.coalesce(_julian_day(column), high) <= high,
}


class _Column(PlainColumn):
    def __init__(self, kind: FieldType, declared: Declared) -> None:
        super().__init__(kind)
        self.declared = declared
        self.affinity = declared.affinity


class _String(_Column):
    typed_as_stored = str

    def __init__(self, kind: FieldType, declared: Declared) -> None:
        super().__init__(kind, declared)
        self.joins_as = f"string {self.affinity}"

    def encode(self, value: Any) -> Any:
        if self.affinity not in ("TEXT", "BLOB") and _NUMBER.fullmatch(value):
            survives = self.affinity != "REAL" and _PLAIN_INTEGER.fullmatch(value) and _is_int64(int(value))
            if not survives:
                raise BadValue(f"looks like a number, which a column of type {ticked(self.declared.name)} would change")
        return value

    def decode(self, stored: Any) -> Any:
        if type(stored) is str:
            return stored
        # Such a column turns the text "7" into a number, and finds it again by that text.
        if type(stored) is int and self.affinity != "BLOB":
            return str(stored)
        raise BadValue("is not text")

    def spellings(self, value: Any) -> Sequence[Any] | None:
        return [value] if isinstance(value, str) else None

    def tests(self, operator: Operator, value: Any) -> Tests:
        # A collation can make `<` and `!=` leave out rows that CEL would keep.
        test = {"contains": _contains, "startsWith": _starts_with}.get(operator)
        return [(test, value)] if test and isinstance(value, str) and value else ()


class _Integer(_Column):
    typed_as_stored = int

    def __init__(self, kind: FieldType, declared: Declared) -> None:
        super().__init__(kind, declared)
        self.joins_as = "integer"
        if self.affinity == "TEXT":
            self.sort_keys, self.joins_as = (_as_integer,), None

    def decode(self, stored: Any) -> Any:
        if type(stored) is int:
            return stored
        number = super().decode(stored)
        if isinstance(stored, str) and (self.affinity != "TEXT" or str(number) != stored):
            raise BadValue("is text")
        return number

    def spellings(self, value: Any) -> Sequence[Any] | None:
        return [value] if _is_int64(value) else None

    def tests(self, operator: Operator, value: Any) -> Tests:
        if _is_int64(value) and self.affinity != "TEXT" and operator in COMPARISONS:
            return [(COMPARISONS[operator], value)]
        return _numeric_bounds(self.affinity, operator, value)


def _is_int64(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def _numeric_bounds(affinity: str, operator: str, value: object) -> Tests:
    """A little wide, because a float stands for every decimal near it."""
    if not isinstance(value, int | float | Decimal) or operator[0] not in "<>" or not -1e300 < value < 1e300:
        return ()
    bounds = _REAL_BOUNDS if affinity in ("TEXT", "BLOB") else _PLAIN_BOUNDS
    slack = abs(float(value)) * 1e-13 + 1e-300
    return [(bounds[operator[0]], float(value) + (slack if operator[0] == "<" else -slack))]


def _is_zero_or_text(column: Sql, zero: Sql) -> Sql:
    return (column == zero) | (column >= literal_column("''"))


class _Boolean(_Column):
    """As in SQL, any whole number but zero is true. Both tests keep all text, so a look-up sees what it cannot read."""

    def encode(self, value: Any) -> Any:
        return int(value)

    def decode(self, stored: Any) -> Any:
        return truth_of(stored)

    def tests(self, operator: Operator, value: Any) -> Tests:
        if operator == ">=" and value is True:
            return [(is_not_zero, 0)]
        return [(_is_zero_or_text, 0)] if operator == "<=" and value is False else ()


class _Number(_Column):
    def tests(self, operator: Operator, value: Any) -> Tests:
        return _numeric_bounds(self.affinity, operator, value)


class _Decimal(_Number):
    def __init__(self, kind: FieldType, declared: Declared) -> None:
        super().__init__(kind, declared)
        if self.affinity in ("TEXT", "BLOB"):
            self.sort_keys = (_as_real, itself)
        # Below this, a float that survives being printed to the field's scale stands for just those digits.
        self._exact_below = 0 if kind.scale is None else 10.0 ** (FLOAT_DIGITS - kind.scale)
        self._padded = f"%.{kind.scale}f"

    def encode(self, value: Any) -> Any:
        if self.affinity == "TEXT":
            return format(value, "f")
        if decimal_places(value) == 0 and _is_int64(int(value)) and self.affinity != "REAL":
            return int(value)
        if significant_digits(value) <= FLOAT_DIGITS:
            return float(value)
        if self.affinity == "BLOB":
            return format(value, "f")
        raise BadValue(f"has more than the {FLOAT_DIGITS} digits that SQLite keeps in a numeric column")

    def decode(self, stored: Any) -> Any:
        if isinstance(stored, float) and math.isfinite(stored):
            if 0 < abs(stored) < self._exact_below and float(padded := self._padded % stored) == stored:
                return Decimal(padded)
            fits = self.kind.scale is not None and round(stored, self.kind.scale) == stored
            # Otherwise as SQLite itself prints it: 0.1 + 0.2, summed by another program, is 0.3.
            stored = Decimal(repr(stored) if fits else f"{stored:.{FLOAT_DIGITS}g}")
        return super().decode(stored)


class _Time(_Column):
    sort_keys = (_julian_day, itself)

    def encode(self, value: Any) -> Any:
        name = self.declared.name
        if self.kind.type == "date":
            return to_wire(self.kind, value)
        if self.affinity != "NUMERIC" and self.kind.zone is None:
            return times.format_timestamp(value)  # Plain text makes no claim about zones, so it stays as it came.
        if "TZ" in name or "WITH TIME ZONE" in name:
            return value.isoformat(" ")
        return zoneless(value, self.kind.zone).isoformat(" " if self.affinity == "NUMERIC" else "T")

    def decode(self, stored: Any) -> Any:
        if isinstance(stored, str):
            if self.kind.type == "timestamp" and len(stored) == len("2030-01-31"):
                stored += "T00:00"
            elif self.kind.type == "date" and not stored[11:].strip("0:.Z"):
                stored = stored[:10]
            stored = stored.replace(" +", "+").replace(" -", "-")  # SQLite allows a space before the offset.
        return super().decode(stored)

    def tests(self, operator: Operator, value: Any) -> Tests:
        """Text bounds can use an index but must allow for any offset; the Julian day then narrows to the second."""
        if not isinstance(value, datetime) or operator[0] not in "<>" or not 1 < value.year < 9999:
            return ()
        side = operator[0]
        outwards = 1 if side == "<" else -1
        day = (value.astimezone(UTC) + timedelta(days=2 * outwards)).date().isoformat()
        # SQLite takes zoneless text for UTC, and a look-up must see a date that was stored with a time of day.
        slack = 1 + 86400 * (bool(self.kind.zone) + (self.kind.type == "date"))
        julian_day = (value.timestamp() + slack * outwards) / 86400 + _UNIX_EPOCH_AS_JULIAN_DAY
        return [(_PLAIN_BOUNDS[side], day), (_JULIAN_BOUNDS[side], julian_day)]


class _Uuid(_Column, SpelledUuid):
    def __init__(self, kind: FieldType, declared: Declared) -> None:
        super().__init__(kind, declared)
        if "BLOB" in declared.name or "BINARY" in declared.name:
            self.form = "bytes"
        elif declared.name.replace(" ", "").endswith("(32)"):
            self.form = "hex"


class _Json(_Column, JsonText):
    pass


_COLUMNS: dict[str, type[_Column]] = {
    "string": _String,
    "boolean": _Boolean,
    "number": _Number,
    "integer": _Integer,
    "bigint": _Integer,
    "decimal": _Decimal,
    "date": _Time,
    "timestamp": _Time,
    "uuid": _Uuid,
    "array": _Json,
    "object": _Json,
    "json": _Json,
}


def column_for(kind: FieldType, declared: Declared) -> Column:
    return _COLUMNS[kind.type](kind, declared)
