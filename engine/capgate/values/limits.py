"""The bounds, enums and nullability that bind every value on its way into the database."""

from decimal import Decimal
from typing import Any

from capgate.text import counted, listed
from capgate.values.fields import FieldType
from capgate.values.wire import CONVERTERS, BadValue, decimal_places, from_wire


def accept(kind: FieldType, value: object, *, trusted: bool = False) -> Any:
    """Convert a value and hold it to its field's limits."""
    typed = None if value is None else CONVERTERS[kind.type](kind, value, trusted)
    if typed is None or kind.has_limits:
        check_limits(kind, typed)
    return typed


def check_limits(kind: FieldType, value: Any) -> None:
    if value is None:
        if not kind.nullable:
            raise BadValue("must not be null")
        return
    if kind.enum is not None and value not in enum_values(kind):
        raise BadValue(f"must be one of {listed(map(str, kind.enum), limit=100)}")
    match kind.type:
        case "string":
            _check_size(len(value), kind.min_length, kind.max_length, "character")
        case "number":
            _check_range(kind, Decimal(repr(value)))
        case "integer" | "bigint":
            _check_range(kind, value)
        case "decimal":
            _check_digits(kind, value)
            _check_range(kind, value)
        case "array":
            _check_size(len(value), kind.min_items, kind.max_items, "item")
            for index, item in enumerate(value):
                _check_member(kind.item_type, item, index)
        case "object":
            for name in kind.required:
                if name not in value:
                    raise BadValue("is required").inside(name)
            for name, item in value.items():
                _check_member(kind.properties[name], item, name)


def enum_values(kind: FieldType) -> list[Any]:
    if kind.type == "string":
        return list(kind.enum or ())
    return [from_wire(kind, choice, trusted=True) for choice in kind.enum or ()]


def _check_member(kind: FieldType, value: object, step: str | int) -> None:
    try:
        check_limits(kind, value)
    except BadValue as bad:
        raise bad.inside(step) from None


def _check_size(size: int, least: int | None, most: int | None, unit: str) -> None:
    if least is not None and size < least:
        raise BadValue(f"must have at least {counted(least, unit)}")
    if most is not None and size > most:
        raise BadValue(f"must have at most {counted(most, unit)}")


def _check_range(kind: FieldType, number: Decimal | int) -> None:
    if kind.minimum is not None and number < kind.minimum:
        raise BadValue(f"must be at least {kind.minimum:f}")
    if kind.maximum is not None and number > kind.maximum:
        raise BadValue(f"must be at most {kind.maximum:f}")


def _check_digits(kind: FieldType, number: Decimal) -> None:
    places = decimal_places(number)
    if kind.scale is not None and places > kind.scale:
        raise BadValue(f"must have at most {counted(kind.scale, 'decimal place')}")
    whole_digits = max(0, number.adjusted() + 1) if number else 0
    if kind.precision is not None and whole_digits + (kind.scale or places) > kind.precision:
        room = kind.precision - (kind.scale or places)
        raise BadValue(f"must have at most {counted(max(room, 0), 'digit')} before the decimal point")
