"""A PostgreSQL table, from the system catalogues."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import text

from capgate.store.database import VIEW_PROBLEM, Session, Statement, TableInfo
from capgate.store.native.numbers import SINGLE_DIGITS
from capgate.store.native.table import NativeTable
from capgate.store.native.types import SLOT, ColumnType, TextSql
from capgate.text import ticked
from capgate.values.wire import FLOAT_DIGITS

_TABLE = Statement(
    text("""
    SELECT c.oid, CAST(c.relkind AS text), c.relpersistence = 'p', current_setting('server_encoding') = 'UTF8',
        (SELECT min(CAST(rulename AS text)) FROM pg_rewrite
            WHERE ev_class = c.oid AND is_instead AND ev_type IN ('2', '3') AND ev_enabled <> 'D'),
        (SELECT min(CAST(tgname AS text)) FROM pg_trigger
            WHERE tgrelid = c.oid AND tgtype & 7 = 7 AND tgenabled <> 'D' AND c.relkind = 'r'
            AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid))
    FROM pg_class c
    WHERE c.oid = to_regclass(concat_ws('.', quote_ident(:schema), quote_ident(:name)))
        AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    """)
)
# Each column's type is followed through domains and arrays, down to the type of its values.
_COLUMNS = Statement(
    text("""
    WITH RECURSIVE walk AS (
        SELECT attnum, atttypid AS type, atttypmod AS modifier, false AS is_array, 0 AS depth
        FROM pg_attribute WHERE attrelid = :table AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
            is_array OR typtype <> 'd', depth + 1
        FROM walk JOIN pg_type t ON t.oid = walk.type WHERE typtype = 'd' OR (typcategory = 'A' AND typlen = -1)
    )
    SELECT DISTINCT ON (a.attnum) a.attname, a.attnotnull, format_type(a.atttypid, a.atttypmod), a.attcollation,
        is_array, t.typname, format_type(t.oid, -1), modifier,
        CASE WHEN t.typtype = 'e' THEN ARRAY(SELECT CAST(enumlabel AS text) FROM pg_enum WHERE enumtypid = t.oid) END
    FROM walk JOIN pg_type t ON t.oid = walk.type JOIN pg_attribute a ON a.attrelid = :table AND a.attnum = walk.attnum
    ORDER BY a.attnum, depth DESC
    """)
)

_AS_TEXT = f"CAST({SLOT} AS text)"
_TEXT = TextSql(
    # Unlike a cast, `concat` gives what a client is shown: an address without its `/32`.
    printed=f"CASE WHEN num_nonnulls({SLOT}) = 1 THEN concat({SLOT}) END",
    code_points=f'{SLOT} COLLATE "C"',
    searchable=f'{SLOT} COLLATE "C"',
    matches="~",
    parameter=_AS_TEXT,
)
_INTEGER_BITS = {"int2": 16, "int4": 32, "int8": 64}
_HEADER = 4  # What PostgreSQL adds to the modifier of a type of variable length.


async def describe_table(session: Session, schema: str | None, table: str) -> TableInfo | None:
    found = await session.fetch(_TABLE, {"schema": schema, "name": table})
    if not found:
        return None
    oid, kind, is_logged, is_utf8, rule, trigger = found[0]
    text_sql = _TEXT if is_utf8 else replace(_TEXT, repertoire="ascii")
    columns = await session.fetch(_COLUMNS, {"table": oid})
    return NativeTable(
        types={name: _column_type(text_sql, *facts) for name, _, *facts in columns},
        nullable=frozenset(name for name, not_null, *_ in columns if not not_null),
        is_view=kind in "vm",
        write_problem=_write_problem(kind, is_logged, rule, trigger),
        sorts_nulls_last=True,
    )


def _write_problem(kind: str, is_logged: bool, rule: str | None, trigger: str | None) -> str | None:
    if kind in "vm":
        return VIEW_PROBLEM
    if kind == "f":
        return "it is a foreign table, which does not commit together with this database"
    if not is_logged:
        return "it is unlogged, so a crash would lose committed rows"
    if rule:
        return f"its rule {ticked(rule)} does something INSTEAD, which forbids RETURNING and hides what was written"
    if trigger:
        return f"its trigger {ticked(trigger)} may move new rows to child tables, where RETURNING does not see them"
    return None


def _column_type(text_sql: TextSql, declared: str, collation: int, is_array: bool, *facts: Any) -> ColumnType:
    name, cast_name, modifier, labels = facts
    parsed = f"CAST({_AS_TEXT} AS {cast_name})"
    base = ColumnType(
        name=declared,
        family="other",
        text=text_sql,
        parsed=parsed,
        selected=_AS_TEXT,
        bound=parsed,
        assigned=parsed,
        collation=str(collation),
        repertoire=text_sql.repertoire,
    )
    scalar = _scalar(base, name, modifier, labels)
    if not is_array:
        return scalar
    as_texts = f"CAST({SLOT} AS text[])"
    from_texts = f"CAST({as_texts} AS {cast_name}[])"
    return replace(
        base,
        family="array",
        element=scalar,
        parsed=f"CAST({_AS_TEXT} AS {cast_name}[])",
        selected=as_texts,
        bound=from_texts,
        assigned=from_texts,
    )


def _passed_as(base: ColumnType, sql_type: str) -> ColumnType:
    cast = f"CAST({SLOT} AS {sql_type})"
    return replace(base, selected=cast, bound=cast, assigned=cast)


def _scalar(base: ColumnType, name: str, modifier: int, labels: Sequence[str] | None) -> ColumnType:
    if labels is not None:
        return replace(base, family="text", labels=frozenset(labels))
    match name:
        case "text" | "citext" | "varchar" | "bpchar":
            length = modifier - _HEADER if modifier >= _HEADER else None
            return replace(base, family="text", length=length, padded=name == "bpchar")
        case "int2" | "int4" | "int8":
            half = 2 ** (_INTEGER_BITS[name] - 1)
            numbers = range(-half, half)
            digits = len(str(half))
            return replace(_passed_as(base, "int8"), family="integer", whole_numbers=numbers, precision=digits, scale=0)
        case "float4" | "float8":
            digits = SINGLE_DIGITS if name == "float4" else FLOAT_DIGITS
            return replace(_passed_as(base, "float8"), family="float", precision=digits)
        case "bool":
            return replace(_passed_as(base, "bool"), family="boolean")
        case "numeric" if modifier >= _HEADER:
            packed = modifier - _HEADER  # The scale is its low 11 bits, with a sign.
            return replace(base, family="decimal", precision=packed >> 16, scale=((packed & 0x7FF) ^ 0x400) - 0x400)
        case "numeric":
            return replace(base, family="decimal")
        case "timestamp":
            return replace(base, family="timestamp", scale=modifier if modifier >= 0 else None)
        case "timestamptz":
            # The session keeps the server's time zone, because defaults and triggers depend on it.
            from_utc = f"CAST({_AS_TEXT} AS timestamp) AT TIME ZONE 'UTC'"
            in_utc = replace(base, selected=f"CAST({SLOT} AT TIME ZONE 'UTC' AS text)", bound=from_utc)
            return replace(_scalar(in_utc, "timestamp", modifier, None), assigned=from_utc, zoned=True)
        case "date":
            return replace(base, family="date")
        case "uuid":
            return replace(base, family="uuid")
        case "json" | "jsonb":
            return replace(base, family="json")
    return base
