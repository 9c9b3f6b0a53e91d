"""What a database says of its tables: types, keys, indexes and constraints. It only reads."""

import warnings
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import (
    Connection,
    Inspector,
    bindparam,
    inspect,
    text,
)
from sqlalchemy.dialects.postgresql import DOMAIN
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import DBAPIError, NoSuchTableError, SAWarning, UnreflectableTableError
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.types import NullType, String

from capgate.errors import SetupError
from capgate.store.connect import connect, engine_for
from capgate.store.database import Database
from capgate.store.reflected_types import field_type_of, sqlite_field_type, with_limits
from capgate.text import ticked
from capgate.values.fields import FieldType

SAMPLED_ROWS = 100

_INSERT_TRIGGERS = {
    "sqlite": "SELECT 1 FROM sqlite_master WHERE type = 'trigger' AND tbl_name = :name COLLATE NOCASE",
    "postgresql": """
        SELECT 1 FROM pg_trigger t JOIN pg_class c ON c.oid = t.tgrelid JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relname = :name AND n.nspname = :schema AND t.tgtype & 7 = 7 AND NOT t.tgisinternal""",
    "mysql": """
        SELECT 1 FROM information_schema.triggers WHERE event_object_table = :name AND event_object_schema = :schema
        AND event_manipulation = 'INSERT' AND action_timing = 'BEFORE'""",
}
_PARTS = {
    "sqlite": """
        SELECT part.name, whole.name FROM sqlite_master whole CROSS JOIN sqlite_master part
        WHERE whole.sql LIKE 'CREATE VIRTUAL %' AND substr(part.name, 1, length(whole.name)) = whole.name
        AND substr(part.name, length(whole.name) + 1) IN ('_config', '_content', '_data', '_docsize', '_idx',
            '_node', '_parent', '_rowid', '_segdir', '_segments', '_stat')""",
    "postgresql": """
        SELECT part.relname, whole.relname FROM pg_inherits JOIN pg_class part ON part.oid = inhrelid
        JOIN pg_class whole ON whole.oid = inhparent JOIN pg_namespace n ON n.oid = part.relnamespace
        WHERE part.relispartition AND n.nspname = :schema""",
}
_DOMAIN_LIMITS = """
    SELECT column_name, character_maximum_length, numeric_precision, numeric_scale FROM information_schema.columns
    WHERE table_name = :name AND table_schema = :schema AND domain_name IS NOT NULL"""
_MARIADB_CHECKS = """
    SELECT check_clause FROM information_schema.check_constraints
    WHERE table_name = :name AND constraint_schema = :schema"""


class UnreadableTable(SetupError):
    """The table exists, but the database cannot describe it."""


@dataclass(frozen=True, kw_only=True)
class ColumnFacts:
    name: str
    declared: str
    """The SQL type, for messages. Empty if there is none, or none that is known."""
    kind: FieldType | None
    """With the limits of the SQL type. None if no field type holds its values."""
    nullable: bool
    has_default: bool
    """An insert may leave it out and still give it a value."""
    generated: bool
    """The database always supplies it: an identity, a counter, or a computed column."""
    computed: bool
    comment: str | None


@dataclass(frozen=True)
class Reference:
    columns: tuple[str, ...]
    schema: str | None
    table: str
    referred: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class TableFacts:
    name: str
    is_view: bool
    comment: str | None
    columns: tuple[ColumnFacts, ...]
    primary_key: tuple[str, ...]
    unique: tuple[tuple[str, ...], ...]
    """Each set of columns that is unique in the whole table, the primary key first."""
    indexes: tuple[tuple[str | None, ...], ...]
    """The columns of each index over the whole table, in order. None stands for an expression."""
    references: tuple[Reference, ...]
    checks: tuple[str, ...]
    has_insert_trigger: bool

    def column(self, name: str) -> ColumnFacts | None:
        by_name = {each.name: each for each in self.columns}
        return by_name.get(spelled_as(name, by_name) or name)


def spelled_as(name: str, among: Collection[str]) -> str | None:
    """The database's own spelling of a name. Whether it minds the case is for `binding` to say."""
    return name if name in among else next((each for each in among if each.lower() == name.lower()), None)


class Catalog:
    def __init__(self, database: Database, connection: AsyncConnection, inspector: Inspector) -> None:
        self.database = database
        self._connection = connection
        self._inspector = inspector
        self._names: dict[str | None, dict[str, bool]] = {}
        self._tables: dict[tuple[str | None, str], TableFacts] = {}

    @property
    def default_schema(self) -> str | None:
        return self._inspector.default_schema_name

    async def schemas(self) -> list[str]:
        return await self._connection.run_sync(lambda _: self._inspector.get_schema_names())

    async def names(self, schema: str | None) -> dict[str, bool]:
        """Every table and view, with whether it is a view."""
        if schema not in self._names:
            self._names[schema] = await self._connection.run_sync(lambda _: _names(self._inspector, schema))
        return self._names[schema]

    async def parts(self, schema: str | None) -> dict[str, str]:
        """Partitions, and the tables behind SQLite's virtual ones, each with the table that it belongs to."""
        query = _PARTS.get(self._inspector.dialect.name)
        rows = await self._connection.execute(text(query), {"schema": schema or self.default_schema}) if query else ()
        return {row[0]: row[1] for row in rows}

    async def table(self, schema: str | None, name: str) -> TableFacts | None:
        names = await self.names(schema)
        if (found := spelled_as(name, names)) is None:
            return None
        if (schema, found) in self._tables:
            return self._tables[schema, found]
        try:
            facts = await self._connection.run_sync(_table, self._inspector, schema, found, names[found])
        except (DBAPIError, NoSuchTableError, UnreflectableTableError) as error:
            if isinstance(error, DBAPIError) and error.connection_invalidated:
                raise
            cause = error.orig if isinstance(error, DBAPIError) else error
            raise UnreadableTable(f"the database cannot describe {ticked(name)}: {cause}") from None
        return self._tables.setdefault((schema, found), facts)


@asynccontextmanager
async def open_catalog(url: str) -> AsyncIterator[Catalog]:
    async with AsyncExitStack() as stack:
        database = await connect(url)
        stack.push_async_callback(database.close)
        engine = engine_for(database)
        stack.push_async_callback(engine.dispose)
        try:
            connection = await stack.enter_async_context(engine.connect())
            yield Catalog(database, connection, await connection.run_sync(lambda sync: inspect(sync)))
        except DBAPIError as error:
            raise SetupError(f"cannot read the database's catalogue: {error.orig}") from None


def _names(inspector: Inspector, schema: str | None) -> dict[str, bool]:
    views = inspector.get_view_names(schema)
    if inspector.dialect.name == "postgresql":
        views = [*views, *inspector.get_materialized_view_names(schema)]
    return dict.fromkeys(inspector.get_table_names(schema), False) | dict.fromkeys(views, True)


def _table(connection: Connection, inspector: Inspector, schema: str | None, name: str, is_view: bool) -> TableFacts:
    dialect = connection.dialect

    def ask(query: str) -> list[Any]:
        names = {"name": name, "schema": schema or inspector.default_schema_name}
        typed = [bindparam(key, value, String) for key, value in names.items() if f":{key}" in query]
        return list(connection.execute(text(query).bindparams(*typed)))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", SAWarning)  # For types that it does not know, which get no `kind`.
        found = inspector.get_columns(name, schema)
        # A view has no constraints of its own, and MySQL's dialect fails when asked for them.
        primary_key = () if is_view else tuple(inspector.get_pk_constraint(name, schema)["constrained_columns"])
        indexes = [] if is_view else inspector.get_indexes(name, schema, include_auto_indexes=True)
        references = [] if is_view else inspector.get_foreign_keys(name, schema)
        checks = [] if is_view else [each["sqltext"] for each in inspector.get_check_constraints(name, schema)]
        comment = inspector.get_table_comment(name, schema)["text"] if dialect.supports_comments else None
    if getattr(dialect, "is_mariadb", False):
        checks = [clause for (clause,) in ask(_MARIADB_CHECKS)]  # The inspector misses those written on a column.

    whole = [each for each in indexes if not any(key.endswith("_where") for key in each.get("dialect_options", {}))]
    unique = [each["column_names"] for each in whole if each["unique"] and None not in each["column_names"]]
    columns = [_column(each, connection, primary_key) for each in found]
    if dialect.name == "sqlite":
        is_row_id = len(primary_key) == 1 and not ask("SELECT 1 FROM pragma_index_list(:name) WHERE origin = 'pk'")
        columns = _as_sqlite_has_them(connection, name, found, columns, primary_key if is_row_id else ())
    if any(isinstance(each["type"], DOMAIN) for each in found):
        limits = {column: rest for column, *rest in ask(_DOMAIN_LIMITS)}  # The inspector drops a domain's.
        columns = [
            replace(each, kind=with_limits(each.kind, *limits[each.name]))
            if each.kind and each.name in limits
            else each
            for each in columns
        ]
    json_checks = {f"json_valid({each.name})".lower(): each.name for each in columns}
    holds_json = {json_checks.get(check.lower().replace("`", "").replace('"', "")) for check in checks}
    return TableFacts(
        name=name,
        is_view=is_view,
        comment=comment,
        columns=tuple(
            replace(each, kind=FieldType(type="json")) if each.name in holds_json else each for each in columns
        ),
        primary_key=primary_key,
        unique=tuple(tuple(map(str, each)) for each in (primary_key, *unique) if each),
        indexes=tuple(tuple(each) for each in (primary_key, *(index["column_names"] for index in whole)) if each),
        references=tuple(
            Reference(
                tuple(each["constrained_columns"]),
                each["referred_schema"],
                each["referred_table"],
                tuple(each["referred_columns"]),
            )
            for each in references
        ),
        checks=tuple(checks),
        has_insert_trigger=bool(ask(_INSERT_TRIGGERS[dialect.name])),
    )


def _column(found: ReflectedColumn, connection: Connection, primary_key: Collection[str]) -> ColumnFacts:
    sql_type = found["type"]
    computed = "computed" in found
    generated = computed or "identity" in found or found.get("autoincrement") is True
    declared = "" if isinstance(sql_type, NullType) else sql_type.compile(connection.dialect)
    return ColumnFacts(
        name=found["name"],
        declared=declared.partition(" COLLATE ")[0].partition(" CHARACTER SET ")[0],
        kind=field_type_of(sql_type),
        nullable=found["nullable"] and found["name"] not in primary_key,
        has_default=generated or (found["default"] or "NULL").upper() != "NULL",
        generated=generated,
        computed=computed,
        comment=found.get("comment"),
    )


def _as_sqlite_has_them(
    connection: Connection,
    name: str,
    found: Iterable[ReflectedColumn],
    columns: Collection[ColumnFacts],
    row_id: Collection[str],
) -> list[ColumnFacts]:
    """A declared type is only a hint there, so the storage class of the first rows has a say. No value is read."""
    declarations = connection.execute(text("SELECT name, type FROM pragma_table_xinfo(:name)"), {"name": name})
    declared = {row.name: row.type for row in declarations}
    quote = connection.dialect.identifier_preparer.quote_identifier
    classes = ", ".join(f"typeof({quote(each.name)})" for each in columns)
    sample = connection.exec_driver_sql(f"SELECT {classes} FROM {quote(name)} LIMIT {SAMPLED_ROWS}").all()
    corrected = []
    for position, (reflected, each) in enumerate(zip(found, columns, strict=True)):
        storage = {row[position] for row in sample} - {"null"}
        kind = sqlite_field_type(reflected["type"], declared[each.name], min(storage) if len(storage) == 1 else None)
        each = replace(each, declared=declared[each.name], kind=kind)
        corrected.append(replace(each, generated=True, has_default=True) if each.name in row_id else each)
    return corrected
