"""Connecting to MySQL or MariaDB, running statements, and what their errors mean."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import asyncmy
from asyncmy import converters
from asyncmy.constants import CLIENT
from asyncmy.cursors import Cursor
from asyncmy.errors import MySQLError
from sqlalchemy import URL
from sqlalchemy.dialects.mysql.base import MySQLDialect

from capgate.store import own_tables as own
from capgate.store.database import (
    GATE,
    ConstraintError,
    DatabaseError,
    DatabaseTimeout,
    DuplicateError,
    Locks,
    Parameters,
    Rows,
    Statement,
    TableInfo,
)
from capgate.store.mysql.arguments import driver_arguments
from capgate.store.mysql.tables import describe_table
from capgate.store.native.link import ConnectionLost, Deadlock, Link
from capgate.store.native.options import Options
from capgate.store.native.pool import PooledDatabase

# Times and decimals stay text.
_CONVERSIONS = {
    key: convert for key, convert in converters.conversions.items() if type(key) is not int or convert in (int, float)
}
_UNREACHABLE = 2003
_ERRORS: list[tuple[tuple[int, ...], type[DatabaseError], str]] = [
    ((1062, 1586), DuplicateError, "a unique constraint"),
    ((1048, 1364), ConstraintError, "a not-null constraint"),
    ((1216, 1217, 1451, 1452), ConstraintError, "a foreign key"),
    ((3819, 4025), ConstraintError, "a check constraint"),
    ((1265, 1267, 1270, 1292, 1366, 3988), ConstraintError, "a column's type"),
    ((1118, 1153, 1526), ConstraintError, "a size limit"),
    ((1906, 3105), ConstraintError, "a generated column"),
    ((1643, 1644), ConstraintError, "a trigger"),
    ((1020, 1213), Deadlock, "the transaction met a deadlock"),
    ((1205,), DatabaseTimeout, "a lock was not granted in time"),
    ((1317, 1969, 3024), DatabaseTimeout, "a statement ran out of time"),
    ((0, 1053, 1927, 2006, 2013, 2014, 2055, 4031), ConnectionLost, "the connection was lost"),
    # After a failover, a new connection may reach the new primary.
    ((1290, 1836), ConnectionLost, "the server is read-only"),
    ((_UNREACHABLE,), ConnectionLost, "the server cannot be reached, or TLS could not be set up"),
    ((1044, 1045, 1698), DatabaseError, "the server refused the user or the password, for that database"),
    ((1049,), DatabaseError, "the server has no database of that name"),
    ((1142, 1143), DatabaseError, "the database user lacks a privilege"),
    ((1040,), DatabaseError, "the server has too many connections"),
]


def _translated(error: Exception) -> DatabaseError | None:
    if isinstance(error, OSError | EOFError):
        return ConnectionLost("the connection was lost")
    if not isinstance(error, MySQLError):
        return None
    number = error.args[0] if error.args and isinstance(error.args[0], int) else 0
    for numbers, kind, message in _ERRORS:
        if number in numbers:
            return kind(message)
    state_class = (getattr(error, "sqlstate", None) or "")[:2]
    if constraint := {"22": "a column's type", "23": "a constraint", "45": "a trigger"}.get(state_class):
        return ConstraintError(constraint)
    return DatabaseError(f"the database failed with error {number}")


class _QuietCursor(Cursor):
    async def _show_warnings(self, conn: Any) -> None:
        """The driver would log them, and they quote values."""


class _Link(Link):
    dialect = MySQLDialect(paramstyle="format")
    begin_read = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY"
    begin_write = "START TRANSACTION"

    def __init__(self, connection: asyncmy.Connection, options: Options) -> None:
        super().__init__(options)
        self._connection = connection
        self.is_mariadb = self.has_returning = "MariaDB" in connection.get_server_info()

    def translated(self, error: Exception) -> DatabaseError | None:
        return _translated(error)

    async def _send(self, sql: str, values: Sequence[Any] | None = None) -> tuple[list[Sequence[Any]], int]:
        """The rows of every statement in `sql`, and how many the last one matched."""
        rows: list[Sequence[Any]] = []
        async with self._connection.cursor(_QuietCursor) as cursor:
            await cursor.execute(sql if values is None else sql % tuple(map(self._connection.escape, values)))
            while True:
                count = cast(int, cursor.rowcount)
                rows += await cursor.fetchall() if cursor.description else [(cursor.lastrowid,)] * count
                if not await cursor.nextset():
                    return rows, count

    async def script(self, sql: str) -> None:
        await self.guarded(self._send(sql))

    async def fetch(self, statement: Statement, parameters: Parameters) -> Rows:
        return (await self.guarded(self._send(*statement.bound(self.dialect, parameters))))[0]

    async def execute(self, statement: Statement, parameters: Parameters) -> int:
        return (await self.guarded(self._send(*statement.bound(self.dialect, parameters))))[1]

    async def lock(self, locks: Locks, after: Sequence[str] = ()) -> None:
        """MySQL has no shared named locks, so each key stands for one of a fixed set of rows."""
        rows: dict[int, bool] = {}
        for key, exclusive in locks.items():
            row = 0 if key == GATE else 1 + key % (own.LOCK_ROWS - 1)
            rows[row] = exclusive or rows.get(row, False)
        queries = (
            f"SELECT id FROM {own.locks.name} WHERE id = {row} {'FOR UPDATE' if rows[row] else 'LOCK IN SHARE MODE'}"
            for row in sorted(rows)
        )
        locked, _ = await self.guarded(self._send(";".join([*after, *queries])))
        if len(locked) != len(rows):
            raise DatabaseError(f"rows are missing from {own.locks.name}")

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await describe_table(self, schema, table)

    async def close(self) -> None:
        await self.guarded(self._connection.ensure_closed())

    def drop(self) -> None:
        self._connection.close()


async def _connect(arguments: dict[str, Any], options: Options) -> asyncmy.Connection:
    # With FOUND_ROWS, an UPDATE counts a row that it matches but does not change.
    behaviour = {"autocommit": True, "conv": _CONVERSIONS, "client_flag": CLIENT.FOUND_ROWS}
    connection = asyncmy.Connection(**arguments, **behaviour)  # type: ignore[no-untyped-call]
    try:
        async with asyncio.timeout(options.connect_timeout):
            await connection.connect()
    except BaseException:
        connection.close()
        raise
    return connection


def _session_settings(options: Options, *, is_mariadb: bool) -> str:
    settings = {
        "sql_mode": "'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO'",
        "time_zone": "'+00:00'",
        "sql_auto_is_null": 0,
        "completion_type": 0,
        "max_sort_length": 8192,
        "innodb_lock_wait_timeout": options.lock_timeout,
        "lock_wait_timeout": options.lock_timeout,
    }
    if is_mariadb:
        limits = {"max_statement_time": options.statement_timeout, "idle_transaction_timeout": options.silence_timeout}
    else:
        # MySQL can end an idle transaction only by closing every idle connection, which the pool then opens again.
        limits = {"max_execution_time": options.statement_timeout * 1000, "wait_timeout": options.silence_timeout}
    assignments = ", ".join(f"{name} = {value}" for name, value in (settings | limits).items())
    return f"SET {assignments}; SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"


@dataclass
class _Server:
    arguments: dict[str, Any]
    tls_is_optional: bool
    options: Options

    async def _connection(self) -> asyncmy.Connection:
        # Only the first connection may do without TLS, so that no later fault takes it away.
        optional, self.tls_is_optional = self.tls_is_optional, False
        try:
            return await _connect(self.arguments, self.options)
        except MySQLError as error:
            if not optional or error.args[0] != _UNREACHABLE:
                raise
        self.arguments["ssl"] = None
        return await _connect(self.arguments, self.options)

    async def open_link(self) -> Link:
        try:
            link = _Link(await self._connection(), self.options)
        # On uvloop, the driver raises RuntimeError for a connection that is reset as it opens.
        except (OSError, EOFError, OverflowError, UnicodeError, RuntimeError):
            raise DatabaseError("the server cannot be reached") from None
        except MySQLError as error:
            raise DatabaseError(str(_translated(error))) from None
        return await link.set_up(_session_settings(self.options, is_mariadb=link.is_mariadb))


def pool(url: URL, options: Options) -> PooledDatabase:
    arguments, tls_is_optional = driver_arguments(url)
    open_link = _Server(arguments, tls_is_optional, options).open_link
    # Even without our arguments, the URL never connects in the clear where TLS was asked for.
    query = {"ssl_check_hostname": "true"} if arguments["ssl"] and not tls_is_optional else {}
    return PooledDatabase(url.set(drivername="mysql+asyncmy", query=query), arguments, options, open_link)
