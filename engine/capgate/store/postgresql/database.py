"""Connecting to PostgreSQL, running statements, and what its errors mean."""

from collections.abc import Sequence
from functools import partial
from ssl import SSLError
from typing import Any
from urllib.parse import urlencode

import asyncpg
from sqlalchemy import URL
from sqlalchemy.dialects.postgresql.base import PGDialect

from capgate.store.database import (
    ConstraintError,
    DatabaseError,
    DatabaseTimeout,
    DuplicateError,
    Locks,
    Parameters,
    Rows,
    Statement,
    Step,
    TableInfo,
)
from capgate.store.native.link import ConnectionLost, Deadlock, Link
from capgate.store.native.options import Options
from capgate.store.native.pool import PooledDatabase
from capgate.store.postgresql.merging import round_trips
from capgate.store.postgresql.tables import describe_table

# By SQLSTATE, or else by its class.
_ERRORS: dict[str, tuple[type[DatabaseError], str]] = {
    "23505": (DuplicateError, "a unique constraint"),
    "23502": (ConstraintError, "a not-null constraint"),
    "23503": (ConstraintError, "a foreign key"),
    "23514": (ConstraintError, "a check constraint"),
    "23": (ConstraintError, "a constraint"),
    "22": (ConstraintError, "a column's type"),
    "54": (ConstraintError, "a size limit"),
    "428C9": (ConstraintError, "a generated column"),
    "P0": (ConstraintError, "a trigger"),
    "40001": (Deadlock, "the transaction conflicted with another"),
    "40P01": (Deadlock, "the transaction met a deadlock"),
    "55P03": (DatabaseTimeout, "a lock was not granted in time"),
    "57014": (DatabaseTimeout, "a statement ran out of time"),
    "57": (ConnectionLost, "the server is stopping or starting"),
    "08": (ConnectionLost, "the connection was lost"),
    "25P03": (ConnectionLost, "the server closed an idle transaction"),
    # After a failover, a new connection may reach the new primary.
    "25006": (ConnectionLost, "the server is read-only"),
    "28": (DatabaseError, "the server refused the user or the password"),
    "3D": (DatabaseError, "the server has no database of that name"),
    "42501": (DatabaseError, "the database user lacks a privilege"),
    "53300": (DatabaseError, "the server has too many connections"),
}
_SERVER_FAULTS = ("0A", "25", "26", "3F", "40", "42", "53", "55", "58", "72", "F0", "HV", "XX")


def _translated(error: Exception) -> DatabaseError | None:
    if isinstance(error, asyncpg.InvalidCachedStatementError | asyncpg.OutdatedSchemaCacheError):
        return ConnectionLost("a table was altered")
    if state := getattr(error, "sqlstate", None):
        if known := _ERRORS.get(state) or _ERRORS.get(state[:2]):
            return known[0](known[1])
        # A trigger may raise any code of its own.
        failure = DatabaseError(f"the database failed with SQLSTATE {state}")
        return failure if state[:2] in _SERVER_FAULTS else ConstraintError("a trigger")
    if isinstance(error, OSError | asyncpg.InterfaceError | asyncpg.InternalClientError):
        return ConnectionLost("the connection was lost")
    return None


class _Link(Link):
    dialect = PGDialect(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, connection: asyncpg.Connection, options: Options) -> None:
        super().__init__(options)
        self._connection = connection

    def translated(self, error: Exception) -> DatabaseError | None:
        return _translated(error)

    async def script(self, sql: str) -> None:
        await self.guarded(self._connection.execute(sql))

    async def fetch(self, statement: Statement, parameters: Parameters) -> Rows:
        sql, values = statement.bound(self.dialect, parameters)
        return list(map(tuple, await self.guarded(self._connection.fetch(sql, *values))))

    async def execute(self, statement: Statement, parameters: Parameters) -> int:
        sql, values = statement.bound(self.dialect, parameters)
        status = await self.guarded(self._connection.execute(sql, *values))
        return int(status.rpartition(" ")[2])

    async def fetch_each(self, statement: Statement, parameters: Sequence[Parameters]) -> list[Rows]:
        if len(parameters) < 2:
            return await super().fetch_each(statement, parameters)
        bound = [statement.bound(self.dialect, each) for each in parameters]
        # The rows of all runs come in one list, so each says which run it is from.
        sql, values = bound[0]
        numbered = f"WITH capgate_found AS ({sql}) SELECT ${len(values) + 1}::int4, * FROM capgate_found"
        runs = [[*values, number] for number, (_, values) in enumerate(bound)]
        found: list[list[Sequence[Any]]] = [[] for _ in runs]
        for record in await self.guarded(self._connection.fetchmany(numbered, runs)):
            found[record[0]].append(record[1:])
        return list(found)

    async def execute_all(self, steps: Sequence[Step]) -> list[int]:
        counts: list[int] = []
        for sql, runs in round_trips(steps):
            for record in await self.guarded(self._connection.fetchmany(sql, runs)):
                counts += record
        return counts

    async def lock(self, locks: Locks, after: Sequence[str] = ()) -> None:
        queries = (f"SELECT pg_advisory_xact_lock{'' if locks[key] else '_shared'}({key:d})" for key in sorted(locks))
        await self.script(";".join([*after, *queries]))

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await describe_table(self, schema, table)

    async def close(self) -> None:
        await self.guarded(self._connection.close())

    def drop(self) -> None:
        self._connection.terminate()


async def _open_link(arguments: dict[str, Any], options: Options) -> Link:
    try:
        link = _Link(await asyncpg.connect(**arguments, statement_cache_size=512), options)
    except SSLError:
        raise DatabaseError("TLS could not be set up, or the server's certificate is not trusted") from None
    except FileNotFoundError:
        raise DatabaseError("a socket or certificate file does not exist") from None
    except OSError as error:
        cause = "does not offer TLS" if "rejected SSL" in str(error) else "cannot be reached"
        raise DatabaseError(f"the server {cause}") from None
    except (ValueError, OverflowError, asyncpg.InterfaceError, asyncpg.UndefinedObjectError):
        raise DatabaseError("the URL has a port or an option that is not valid") from None
    except (asyncpg.PostgresError, asyncpg.InternalClientError) as error:
        raise DatabaseError(str(_translated(error))) from None
    return await link.set_up(f"""
        SET DateStyle = ISO; SET extra_float_digits = 3; SET jit = off;
        SET lock_timeout = '{options.lock_timeout}s'; SET statement_timeout = '{options.statement_timeout}s';
        SET idle_in_transaction_session_timeout = '{options.silence_timeout}s';
        SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
    """)


def pool(url: URL, options: Options) -> PooledDatabase:
    # asyncpg reads libpq's options, such as `sslmode`, only from a connection string.
    query = {"application_name": "capgate", **url.query}
    dsn = f"postgresql://?{urlencode(query, doseq=True)}"
    url = url.set(drivername="postgresql+asyncpg", query={"dsn": dsn})
    timeout = {"timeout": options.connect_timeout}
    arguments = url.translate_connect_args(username="user") | timeout | {"dsn": dsn}
    return PooledDatabase(url, timeout, options, partial(_open_link, arguments, options))
