"""From a column's SQL type to the field type that holds its values."""

from dataclasses import replace
from decimal import Decimal
from typing import Any

from sqlalchemy import types
from sqlalchemy.dialects import mysql, postgresql

from capgate.values.fields import NUMERIC_TYPES, FieldType, TypeName

SqlType = types.TypeEngine[Any]

_MOST_DIGITS = 100  # Of `precision` and `scale` in a manifest.
_PLAIN: tuple[tuple[type[Any], TypeName], ...] = (
    (types.Boolean, "boolean"),
    (types.Uuid, "uuid"),
    (types.JSON, "json"),
    (types.DateTime, "timestamp"),
    (types.Date, "date"),
    (types.Float, "number"),
    (mysql.YEAR, "integer"),
    # These travel as the text that the database prints.
    (types.Time, "string"),
    (postgresql.INTERVAL, "string"),
    (postgresql.INET, "string"),
    (postgresql.CIDR, "string"),
    (postgresql.MACADDR, "string"),
)
_BITS = ((mysql.TINYINT, 8), (types.SmallInteger, 16), (mysql.MEDIUMINT, 24), (types.BigInteger, 64))
# SQLite takes any words for a type. SQLAlchemy calls those that it does not know NUMERIC, or INTEGER for INT8.
_SQLITE_WORDS: dict[str, TypeName] = {
    "UUID": "uuid",
    "GUID": "uuid",
    "UNIQUEIDENTIFIER": "uuid",
    "TIMESTAMP": "timestamp",
    "TIMESTAMPTZ": "timestamp",
    "DATETIME2": "timestamp",
    "DATETIMEOFFSET": "timestamp",
    "SMALLDATETIME": "timestamp",
    "STRING": "string",
    "ENUM": "string",
    "BIT": "boolean",
    "INT8": "bigint",
}
_SQLITE_STORAGE: dict[str, TypeName] = {"integer": "integer", "real": "number", "text": "string"}


def field_type_of(sql_type: SqlType) -> FieldType | None:
    """Without its nullability. None if no field type fits, as for bytes and geometry."""
    if isinstance(sql_type, postgresql.DOMAIN):
        return field_type_of(sql_type.data_type)
    if isinstance(sql_type, types.ARRAY):
        items = field_type_of(sql_type.item_type)
        return FieldType(type="array", items=items) if items and (sql_type.dimensions or 1) == 1 else None
    if isinstance(sql_type, types.Enum):
        return FieldType(type="string", enum=tuple(sql_type.enums) or None)
    if isinstance(sql_type, types.String):
        return None if isinstance(sql_type, mysql.SET) else FieldType(type="string", max_length=sql_type.length)
    if isinstance(sql_type, types.BINARY) and sql_type.length == 16:
        return FieldType(type="uuid")
    if isinstance(sql_type, mysql.BIT):
        return FieldType(type="boolean" if sql_type.length in (None, 1) else "bigint")
    if isinstance(sql_type, types.Integer):
        return _integer(sql_type)
    for family, name in _PLAIN:
        if isinstance(sql_type, family):
            return FieldType(type=name)
    return _decimal(sql_type) if isinstance(sql_type, types.Numeric) else None


def _integer(sql_type: types.Integer) -> FieldType:
    if isinstance(sql_type, mysql.TINYINT) and sql_type.display_width == 1:
        return FieldType(type="boolean")  # How MySQL reports BOOLEAN.
    bits = next((bits for family, bits in _BITS if isinstance(sql_type, family)), 32)
    unsigned = getattr(sql_type, "unsigned", False)
    if bits == 64:
        return FieldType(type="bigint", minimum=Decimal(0) if unsigned else None)
    least = 0 if unsigned else -(2 ** (bits - 1))
    return FieldType(type="integer", minimum=Decimal(least), maximum=Decimal(least + 2**bits - 1))


def _decimal(sql_type: types.Numeric[Any]) -> FieldType:
    kind = FieldType(type="decimal", minimum=Decimal(0) if getattr(sql_type, "unsigned", False) else None)
    return with_limits(kind, None, sql_type.precision, sql_type.scale)


def with_limits(kind: FieldType, length: int | None, precision: int | None, scale: int | None) -> FieldType:
    if kind.type == "decimal" and precision and 0 <= (scale or 0) <= precision <= _MOST_DIGITS:
        return replace(kind, precision=precision, scale=scale or 0)
    return replace(kind, max_length=length) if kind.type == "string" else kind


def sqlite_field_type(sql_type: SqlType, declared: str, storage: str | None) -> FieldType | None:
    """`storage` is the one storage class of the sampled values, if they had only one."""
    word = declared.upper().replace("(", " ").partition(" ")[0]
    kind = FieldType(type=_SQLITE_WORDS[word]) if word in _SQLITE_WORDS else field_type_of(sql_type)
    untyped = word in ("", "ANY")
    counts_time = kind and kind.type in ("date", "timestamp") and storage in ("integer", "real")
    holds_words = kind and kind.type in {"boolean", *NUMERIC_TYPES} and storage == "text"
    if untyped or counts_time or holds_words:
        return FieldType(type=_SQLITE_STORAGE[storage]) if storage in _SQLITE_STORAGE else None
    return kind and replace(kind, minimum=None, maximum=None)  # Every integer column holds 64 bits.
