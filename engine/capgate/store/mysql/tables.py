"""A MySQL or MariaDB table, from `information_schema`."""

import re
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import literal, literal_column, text

from capgate.store.database import VIEW_PROBLEM, Session, Sql, Statement, TableInfo
from capgate.store.native.numbers import SINGLE_DIGITS
from capgate.store.native.table import NativeTable
from capgate.store.native.types import SLOT, ColumnType, Repertoire, TextSql
from capgate.text import ticked
from capgate.values.wire import FLOAT_DIGITS

_THE_TABLE = "table_schema = coalesce(:schema, database()) AND table_name = :name"
_TABLE = Statement(
    text(f"""
    SELECT table_type, t.engine, e.transactions
    FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE {_THE_TABLE}
    """)
)
_COLUMNS = Statement(
    text(f"""
    SELECT column_name, is_nullable, data_type, column_type, character_maximum_length, numeric_precision,
        coalesce(numeric_scale, datetime_precision), character_set_name, collation_name, column_default, extra
    FROM information_schema.columns WHERE {_THE_TABLE} ORDER BY ordinal_position
    """)
)

_UNICODE = f"CONVERT({SLOT} USING utf8mb4) COLLATE utf8mb4_bin"
_TEXT = TextSql(
    printed=_UNICODE,
    code_points=f"CAST(CONVERT({SLOT} USING utf8mb4) AS BINARY)",
    searchable=_UNICODE,
    matches="REGEXP",
    parameter=SLOT,
)
_REPERTOIRES: dict[str | None, Repertoire] = {"utf8mb4": "unicode", "utf8mb3": "basic plane", "utf8": "basic plane"}
_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}


class _Described(NamedTuple):
    name: str
    is_nullable: str
    data_type: str
    declared: str
    length: int | None
    precision: int | None
    scale: int | None
    charset: str | None
    collation: str | None
    default: str | None
    extra: str


async def describe_table(session: Session, schema: str | None, table: str) -> TableInfo | None:
    place = {"schema": schema, "name": table}
    found = await session.fetch(_TABLE, place)
    if not found:
        return None
    kind, engine, has_transactions = found[0]
    columns = [
        _Described._make(each.decode() if isinstance(each, bytes) else each for each in row)
        for row in await session.fetch(_COLUMNS, place)
    ]
    is_view = "VIEW" in kind
    problem = None if has_transactions == "YES" else f"its engine, {ticked(str(engine))}, has no transactions"
    return NativeTable(
        types={column.name: _column_type(column) for column in columns},
        nullable=frozenset(column.name for column in columns if column.is_nullable == "YES"),
        is_view=is_view,
        write_problem=VIEW_PROBLEM if is_view else problem,
        ignores_case=True,
        defaults={column.name: _default(column) for column in columns if column.default is not None},
    )


def _default(column: _Described) -> Sql:
    """As MySQL describes it. MariaDB has RETURNING, so its defaults are never asked for."""
    if "DEFAULT_GENERATED" not in column.extra:
        return literal(column.default)
    return literal_column(re.sub(r"\\(.)", r"\1", column.default or ""))


def _column_type(column: _Described) -> ColumnType:
    base = ColumnType(name=column.declared, family="other", text=_TEXT)
    name, length = column.data_type, column.length
    as_text = replace(
        base,
        family="text",
        collation=column.collation,
        repertoire=_REPERTOIRES.get(column.charset, "ascii"),
    )
    match name:
        case "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext":
            return replace(as_text, length=length, padded=name == "char")
        case "enum":
            # It sorts by position but compares as text, and a cursor needs the two to agree.
            return replace(as_text, sorted=f"{SLOT} + 0")
        case "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob":
            return replace(base, family="binary", length=length, padded=name == "binary")
        case _ if name in _INTEGER_BITS:
            size = 2 ** _INTEGER_BITS[name]
            return _integers(base, range(size) if "unsigned" in column.declared else range(-size // 2, size // 2))
        case "bit":
            as_number = f"CAST({SLOT} AS UNSIGNED)"
            return _integers(replace(base, selected=as_number, sorted=as_number), range(2 ** (column.precision or 1)))
        case "year":
            return _integers(base, range(1901, 2156))
        case "decimal":
            # Without the cast, MySQL would compare the column and our text as floats.
            cast = f"CAST({SLOT} AS DECIMAL({column.precision}, {column.scale}))"
            return replace(base, family="decimal", precision=column.precision, scale=column.scale, bound=cast)
        case "float" | "double":
            as_double = f"CAST({SLOT} AS DOUBLE)"
            digits = SINGLE_DIGITS if name == "float" else FLOAT_DIGITS
            return replace(base, family="float", precision=digits, selected=as_double, sorted=as_double)
        case "datetime" | "timestamp":
            return replace(base, family="timestamp", scale=column.scale, zoned=name == "timestamp")
        case "date":
            return replace(base, family="date")
        case "uuid":
            return replace(base, family="uuid")
        case "json":
            return replace(base, family="json")
    return base


def _integers(base: ColumnType, numbers: range) -> ColumnType:
    return replace(base, family="integer", whole_numbers=numbers, precision=len(str(numbers.stop)), scale=0)
