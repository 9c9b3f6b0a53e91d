"""Numeric and boolean fields. Any numeric field fits any numeric column, for the values that both hold exactly."""

import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from capgate.plan.conditions import Operator
from capgate.store.columns import Tests, is_not_zero, truth_of
from capgate.store.native.types import ColumnType, NativeColumn
from capgate.values.fields import FieldType
from capgate.values.wire import MAX_DECIMAL_DIGITS, BadValue, decimal_places

SINGLE_DIGITS = 6
_LARGEST_SINGLE = 3.4028234663852886e38


def _as_decimal(value: Any) -> Decimal:
    """A float stands for the shortest decimal that reads as it."""
    return Decimal(repr(value) if isinstance(value, float) else value)


class _Numeric(NativeColumn):
    def decode(self, stored: Any) -> Any:
        number = _as_decimal(stored)
        if not number.is_finite():
            raise BadValue("is not a finite number")
        if self.kind.type == "number":
            if _as_decimal(float(number)) != number:
                raise BadValue("has more digits than a 64-bit float")
            return float(number)
        if self.kind.type == "decimal":
            return super().decode(number)
        if decimal_places(number):
            raise BadValue("is not a whole number")
        return super().decode(int(number))


class Exact(_Numeric):
    """In an integer or decimal column."""

    def __init__(self, kind: FieldType, native: ColumnType) -> None:
        super().__init__(kind, native)
        self.joins_as = "exact number"
        # Of integer columns, only MySQL's BIGINT UNSIGNED holds more than the field does.
        if kind.type in ("integer", "bigint") and native.family == "integer" and 2**63 not in native.whole_numbers:
            self.typed_as_stored = int

    def encode(self, value: Any) -> Any:
        if type(value) is int and self.native.family == "integer" and value in self.native.whole_numbers:
            return value
        number, native = _as_decimal(value), self.native
        if native.scale is not None and decimal_places(number) > max(native.scale, 0):
            raise BadValue(f"has more than the {native.scale} decimal places of its column")
        if native.family == "integer":
            if int(number) in native.whole_numbers:
                return int(number)
        elif native.precision is None or not number or number.adjusted() < native.precision - (native.scale or 0):
            return format(number, "f")
        raise BadValue("is out of its column's range")

    def spellings(self, value: Any) -> Sequence[Any] | None:
        if not _is_number(value) or isinstance(value, float) or self.kind.type == "number":
            return None
        try:
            return [self.encode(value)]
        except BadValue:
            return []

    def tests(self, operator: Operator, value: Any) -> Tests:
        if operator not in self.comparisons or not _is_number(value):
            return ()
        if exactly := self.spellings(value):
            return [(self.comparisons[operator], exactly[0])]
        if operator == "!=":
            return ()
        slack = 1 + int(abs(float(value)) * 1e-13)
        try:
            wider = self.encode(int(value) + (slack if operator[0] == "<" else -slack))
        except BadValue:
            return ()
        return [(self.comparisons[operator[0] + "="], wider)]


def _is_number(value: object) -> bool:
    if type(value) is int and value.bit_length() <= 64:
        return True
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return False
    number = _as_decimal(value)
    return number.is_finite() and abs(number.adjusted()) < MAX_DECIMAL_DIGITS


class Floating(_Numeric):
    """Always selected and bound as a double, which holds every single-precision value."""

    def encode(self, value: Any) -> Any:
        number = float(value)
        if self.native.precision == SINGLE_DIGITS and abs(number) > _LARGEST_SINGLE:
            raise BadValue("is out of its column's range")
        if _as_decimal(self._as_kept(number)) != _as_decimal(value):
            raise BadValue(f"has more digits than its {self.native.name} column keeps")
        return number

    def decode(self, stored: Any) -> Any:
        return super().decode(self._as_kept(float(stored)))

    def _as_kept(self, number: float) -> float:
        """In a single-precision column, 0.1 is read as 0.1 and not as 0.10000000149."""
        if self.native.precision != SINGLE_DIGITS or not math.isfinite(number):
            return number
        single = struct.pack("f", number)
        candidates = (float(f"{struct.unpack('f', single)[0]:.{digits}g}") for digits in range(1, 10))
        return next((each for each in candidates if struct.pack("f", each) == single), number)

    def tests(self, operator: Operator, value: Any) -> Tests:
        if operator[0] not in "<>" or not _is_number(value):
            return ()
        slack = abs(float(value)) * 1e-6 + 1e-37
        return [(self.comparisons[operator[0] + "="], float(value) + (slack if operator[0] == "<" else -slack))]


class Boolean(NativeColumn):
    def encode(self, value: Any) -> Any:
        return value if self.native.family == "boolean" else int(value)

    def decode(self, stored: Any) -> Any:
        return truth_of(stored)

    def spellings(self, value: Any) -> Sequence[Any] | None:
        if value is False or (value is True and self.native.family == "boolean"):
            return [self.encode(value)]
        return None

    def tests(self, operator: Operator, value: Any) -> Tests:
        """In a numeric column, as in SQL, any whole number but zero is true."""
        return [(is_not_zero, 0)] if operator == ">=" and value is True and self.native.family != "boolean" else ()
