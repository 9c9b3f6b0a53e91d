"""A table on a database server, and which field fits which of its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from capgate.store.columns import JsonText, SpelledUuid, fewer_digits
from capgate.store.database import Column, Sql
from capgate.store.native.numbers import Boolean, Exact, Floating
from capgate.store.native.strings import Identifier, Text
from capgate.store.native.times import Time, TimeAsText
from capgate.store.native.types import ColumnType, NativeColumn
from capgate.text import ticked
from capgate.values.fields import JSON_TYPES, NUMERIC_TYPES, TIME_TYPES, FieldType
from capgate.values.wire import BadValue


@dataclass(frozen=True, kw_only=True)
class NativeTable:
    types: Mapping[str, ColumnType]
    nullable: frozenset[str]
    is_view: bool
    write_problem: str | None
    sorts_nulls_last: bool = False
    ignores_case: bool = False
    """In the names of columns."""
    defaults: Mapping[str, Sql] = field(default_factory=dict)
    write_prefix: Sequence[str] = ()

    @property
    def columns(self) -> Sequence[str]:
        return list(self.types)

    def _spelled(self, name: str) -> str:
        return next((each for each in self.types if self.ignores_case and each.lower() == name.lower()), name)

    def column(self, name: str, kind: FieldType) -> Column | None:
        native = self.types.get(self._spelled(name))
        return None if native is None else _column_for(kind, native) or NativeColumn(kind, native)

    def may_be_null(self, name: str) -> bool:
        return self._spelled(name) in self.nullable

    def default(self, name: str) -> Sql | None:
        return self.defaults.get(self._spelled(name))

    def second_decimals(self, name: str) -> int:
        native = self.types[self._spelled(name)]
        return native.scale if native.family == "timestamp" and native.scale is not None else 6

    def column_problem(self, name: str, kind: FieldType) -> str | None:
        native = self.types[self._spelled(name)]
        if _column_for(kind, native) is None:
            return f"it is {ticked(native.name)}, which does not hold a {ticked(kind.type)} like this one"
        if kind.type != "decimal" or native.precision is None:
            return None
        scale = min(kind.scale or 0, native.precision) if native.family == "float" else native.scale or 0
        return fewer_digits(native.name, native.precision, scale, kind)


class _Json(NativeColumn, JsonText):
    pass


class _UuidAsText(NativeColumn, SpelledUuid):
    def __init__(self, kind: FieldType, native: ColumnType) -> None:
        super().__init__(kind, native)
        self.form = "hex" if native.length == 32 else "text"

    def spellings(self, value: Any) -> Sequence[Any] | None:
        return [each for each in super().spellings(value) or () if isinstance(each, str)]


class _Array(NativeColumn):
    """Its elements cross the driver as text."""

    def __init__(self, kind: FieldType, native: ColumnType, items: Column) -> None:
        super().__init__(kind, native)
        self._items = items
        self._suffix = "+00" if native.element and native.element.zoned else ""

    def encode(self, value: Any) -> Any:
        elements = [None if item is None else self._items.encode(item) for item in value]
        return [each if each is None or isinstance(each, list) else f"{each}{self._suffix}" for each in elements]

    def decode(self, stored: Any) -> Any:
        nested = isinstance(self._items, _Array)
        if any(item is not None and isinstance(item, list) != nested for item in stored):
            raise BadValue("has another number of dimensions")
        return [None if item is None else self._items.decode(item) for item in stored]


def _column_for(kind: FieldType, native: ColumnType) -> Column | None:
    wanted, family = kind.type, native.family
    if wanted == "string":
        if family in ("integer", "uuid", "binary"):
            return Identifier(kind, native)
        return Text(kind, native if family == "text" else native.as_printed())
    if wanted in NUMERIC_TYPES and family in ("integer", "decimal", "float"):
        return Floating(kind, native) if family == "float" else Exact(kind, native)
    if wanted == "boolean" and family in ("boolean", "integer"):
        return Boolean(kind, native)
    if wanted in TIME_TYPES and family in (wanted, "text"):
        return TimeAsText(kind, native) if family == "text" else Time(kind, native)
    if wanted == "uuid" and (family == "uuid" or (family == "binary" and native.padded and native.length == 16)):
        return Identifier(kind, native)
    if wanted == "uuid" and family == "text" and (native.length or 32) >= 32:
        return _UuidAsText(kind, native)
    if wanted in JSON_TYPES and family in ("json", "text"):
        return _Json(kind, native.as_printed())
    if wanted == "array" and native.element:
        is_nested = kind.item_type.type == "array" and native.element.family != "json"
        items = _column_for(kind.item_type, native if is_nested else native.element)
        return items and _Array(kind, native, items)
    return None
