"""The tables that tests run on, made from the Objects alone."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from capgate.review.testing.cases import GivenRow, managed_columns
from capgate.snapshot.model import ObjectModel
from capgate.store.binding import BoundTable, Tables
from capgate.store.writing import encode
from capgate.values.fields import NUMERIC_TYPES, FieldType
from capgate.values.wire import BadValue, from_wire

# Anything else is kept as text, which holds a decimal of any length and a time with any offset exactly.
_COLUMN_TYPES = {"integer": "INTEGER", "bigint": "INTEGER", "boolean": "INTEGER", "number": "REAL"}
_EMPTY_VALUES = {
    "string": "",
    "boolean": False,
    "date": "2000-01-01",
    "timestamp": "2000-01-01T00:00:00",
    "uuid": "0" * 32,
    "array": [],
    "json": {},
}


def with_plain_names(objects: Mapping[str, ObjectModel]) -> dict[str, ObjectModel]:
    """Number the tables and columns. Other databases have schemas, and names that SQLite cannot tell apart."""
    tables: dict[tuple[str | None, str], str] = {}
    columns: dict[str, str] = {}

    def column(name: str) -> str:
        return columns.setdefault(name, f"c{len(columns)}")

    return {
        name: replace(
            model,
            schema=None,
            table=tables.setdefault((model.schema, model.table), f"t{len(tables)}"),
            tenant_column=model.tenant_column and column(model.tenant_column),
            org_column=model.org_column and column(model.org_column),
            stamps={stamp: column(each) for stamp, each in model.stamps.items()},
            fields={key: replace(field, column=column(field.column)) for key, field in model.fields.items()},
        )
        for name, model in objects.items()
    }


def create_tables(connection: sqlite3.Connection, objects: Iterable[ObjectModel]) -> None:
    """The objects have plain names, so none needs quoting."""
    tables: dict[str, dict[str, set[str]]] = {}
    keys = set()
    for model in objects:
        columns = tables.setdefault(model.table, {})
        for name in model.managed_columns:
            columns.setdefault(name, set())
        for field in model.fields.values():
            columns.setdefault(field.column, set()).add(_COLUMN_TYPES.get(field.kind.type, "TEXT"))
        key = [*(model.fields[name].column for name in model.key), model.tenant_column]
        keys.add((model.table, ", ".join(filter(None, key))))
    for table, columns in tables.items():
        definitions = [
            f"{name} {_column_type(types)} DEFAULT (left_out('{table}', '{name}'))" for name, types in columns.items()
        ]
        connection.execute(f"CREATE TABLE {table} ({', '.join(definitions)})")
    for number, (table, names) in enumerate(sorted(keys)):
        connection.execute(f"CREATE UNIQUE INDEX k{number} ON {table} ({names})")


def _column_type(wanted: set[str]) -> str:
    """Two Objects may read one column as different types."""
    return "" if "REAL" in wanted and len(wanted) > 1 else max(wanted, default="TEXT")


class LeftOut:
    """Stands in for a real table's defaults and generated keys, for given rows and for those that actions create."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._key_types: dict[tuple[str, str], str] = {}
        self._values: dict[tuple[str, str], Any] = {}
        for table in tables.values():
            model = table.model
            for name, field in model.fields.items():
                if name in model.key:
                    self._key_types[model.table, field.column] = field.kind.type
                elif not field.kind.nullable:
                    value = from_wire(field.kind, _empty_value(field.kind), trusted=True)
                    self._values[model.table, field.column] = table.columns[name].encode(value)

    def install(self, connection: sqlite3.Connection, defaults: Iterable[GivenRow]) -> None:
        given: dict[tuple[str, str], Any] = {}
        for row in defaults:
            table = self._tables[row.object]
            given |= {(table.model.table, column): value for column, value in encode(table, row.values).items()}

        def left_out(table: str, column: str) -> Any:
            if (table, column) in given:
                return given[table, column]
            if key_type := self._key_types.get((table, column)):
                return _generated(connection, table, column, key_type)
            return self._values.get((table, column))

        connection.create_function("left_out", 2, left_out)


def _generated(connection: sqlite3.Connection, table: str, column: str, key_type: str) -> Any:
    is_number = key_type in ("integer", "bigint")
    [(number,)] = connection.execute(f"SELECT coalesce(max({column if is_number else 'rowid'}), 0) + 1 FROM {table}")
    if key_type == "uuid":
        return str(uuid5(NAMESPACE_OID, f"{table}/{column}/{number}"))
    return number if is_number else f"generated-{number}" if key_type == "string" else None


def _empty_value(kind: FieldType) -> Any:
    if kind.enum:
        return kind.enum[0]
    if kind.type == "object":
        return {name: _empty_value(kind.properties[name]) for name in kind.required}
    if kind.type in NUMERIC_TYPES:
        number = max(kind.minimum or Decimal(), Decimal())
        return float(number) if kind.type == "number" else format(number, "f")
    return _EMPTY_VALUES[kind.type]


def insert(connection: sqlite3.Connection, table: BoundTable, row: GivenRow, owners: Mapping[str, str]) -> None:
    model, columns = table.model, managed_columns(table.model)
    stored = {column: owners[name] for name, column in columns.items() if name in owners}
    stored |= {column: row.values[name] for name, column in columns.items() if name in row.values}
    stored |= encode(table, {name: value for name, value in row.values.items() if name in model.fields})
    values = f"({', '.join(stored)}) VALUES ({', '.join('?' * len(stored))})" if stored else "DEFAULT VALUES"
    connection.execute(f"INSERT INTO {model.table} {values}", list(stored.values()))


def stored_rows(connection: sqlite3.Connection, table: BoundTable) -> list[dict[str, Any]]:
    """Those of every tenant, typed like a GivenRow's values."""
    model, owners = table.model, managed_columns(table.model)
    columns = [*(field.column for field in model.fields.values()), *owners.values()]
    rows = []
    for stored in connection.execute(f"SELECT {', '.join(columns)} FROM {model.table} ORDER BY rowid"):
        row = {}
        for name, value in zip([*model.fields, *owners], stored, strict=True):
            with suppress(BadValue):
                row[name] = (
                    None if value is None else str(value) if name in owners else table.columns[name].decode(value)
                )
        rows.append(row)
    return rows
