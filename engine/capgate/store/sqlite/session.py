"""Running work on one `sqlite3` connection, on the calling thread."""

import math
import sqlite3
from contextlib import suppress
from typing import TypeVar

from sqlalchemy import text
from sqlalchemy.dialects import sqlite

from capgate.store.database import (
    CommitUncertain,
    ConstraintError,
    DatabaseError,
    DatabaseTimeout,
    DuplicateError,
    Locks,
    Parameters,
    Rows,
    Session,
    Statement,
    TableInfo,
    Work,
)
from capgate.store.sqlite.tables import SqliteTable

T = TypeVar("T")

_THOUSANDS_OF_STEPS = 40
_DIALECT = sqlite.dialect()
_CONSTRAINTS = {
    "SQLITE_CONSTRAINT_FOREIGNKEY": "a foreign key",
    "SQLITE_CONSTRAINT_NOTNULL": "a not-null constraint",
    "SQLITE_CONSTRAINT_CHECK": "a check constraint",
    "SQLITE_CONSTRAINT_TRIGGER": "a trigger",
    "SQLITE_CONSTRAINT_DATATYPE": "a column's type",
    "SQLITE_MISMATCH": "a column's type",
    "SQLITE_TOOBIG": "a size limit",
}
_DUPLICATES = ("SQLITE_CONSTRAINT_UNIQUE", "SQLITE_CONSTRAINT_PRIMARYKEY", "SQLITE_CONSTRAINT_ROWID")
_DEFINITION = Statement(
    text("SELECT type, sql FROM sqlite_master WHERE name = :name COLLATE NOCASE AND type <> 'index'")
)
_COLUMNS = Statement(text('SELECT name, type, "notnull" OR pk FROM pragma_table_xinfo(:name)'))


class TooLong(BaseException):
    """Work used up its `StepBudget`. Not an Exception, so that the work cannot take it for a failure of its own."""


class StepBudget:
    """Interrupts work that would keep the event loop waiting for more than a few milliseconds."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.left: float = math.inf
        connection.set_progress_handler(self._spend, 1000)

    def _spend(self) -> bool:
        self.left -= 1
        return self.left < 0


def translated(error: sqlite3.Error) -> DatabaseError | TooLong:
    name = getattr(error, "sqlite_errorname", type(error).__name__)
    if name == "SQLITE_INTERRUPT":
        return TooLong()
    if name in _DUPLICATES:
        return DuplicateError("a unique constraint")
    if name in _CONSTRAINTS or isinstance(error, sqlite3.IntegrityError):
        return ConstraintError(_CONSTRAINTS.get(name, "a constraint"))
    if name.startswith("SQLITE_BUSY"):
        return DatabaseTimeout("another program kept the database locked")
    return DatabaseError(f"the database failed with {name}")


class _Session(Session):
    """Its methods never suspend, so the work that awaits them runs to its end in one step."""

    writes_alone = True
    has_returning = True

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    async def fetch(self, statement: Statement, parameters: Parameters) -> Rows:
        sql, values = statement.bound(_DIALECT, parameters)
        try:
            cursor = self._connection.execute(sql, values)
            return cursor.fetchall() if cursor.description else [(cursor.lastrowid,)] * cursor.rowcount
        except sqlite3.Error as error:
            if not (str(error).startswith("Could not decode") and sql.startswith("SELECT")):
                raise translated(error) from None
        # Text that is not UTF-8 is a bad value in one row, not a failed database. The careful way is slower.
        self._connection.text_factory = _text_or_bytes
        try:
            return await self.fetch(statement, parameters)
        finally:
            self._connection.text_factory = str

    async def execute(self, statement: Statement, parameters: Parameters) -> int:
        try:
            cursor = self._connection.execute(*statement.bound(_DIALECT, parameters))
            return len(cursor.fetchall()) if cursor.description else cursor.rowcount
        except sqlite3.Error as error:
            raise translated(error) from None

    async def lock(self, locks: Locks) -> None:
        """A write holds the whole file already."""


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored


def run_work(connection: sqlite3.Connection, work: Work[T], budget: StepBudget | None = None) -> T:
    running = work(_Session(connection)).__await__()
    if budget is not None:
        budget.left = _THOUSANDS_OF_STEPS
    try:
        next(running)
    except StopIteration as finished:
        result: T = finished.value
        return result
    finally:
        if budget is not None:
            budget.left = math.inf
    running.close()
    raise RuntimeError("database work awaited something other than its session")


def run_transaction(connection: sqlite3.Connection, begin: str, work: Work[T], budget: StepBudget | None = None) -> T:
    try:
        try:
            connection.execute(begin)
            result = run_work(connection, work, budget)
            commit(connection)
            return result
        finally:
            connection.rollback()
    except sqlite3.Error as error:
        raise translated(error) from None


def commit(connection: sqlite3.Connection) -> None:
    try:
        connection.execute("COMMIT")
    except sqlite3.Error as error:
        with suppress(sqlite3.Error):
            connection.rollback()
        # Only a deferred foreign key says for certain that nothing was committed.
        certain = isinstance(error, sqlite3.IntegrityError)
        raise (translated(error) if certain else CommitUncertain(str(translated(error)))) from None


def prepare(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.create_function("capgate_casefold", 1, _casefold, deterministic=True)


def _casefold(stored: bytes | None) -> str | None:
    return None if stored is None else stored.decode(errors="replace").casefold()


async def describe_table(table: str, session: Session) -> TableInfo | None:
    for kind, definition in await session.fetch(_DEFINITION, {"name": table}):
        if kind != "trigger":
            return SqliteTable(kind, definition, await session.fetch(_COLUMNS, {"name": table}))
    return None
