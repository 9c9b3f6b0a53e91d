"""What the engine needs from a database. All work is written once, against `Session`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar, cast

from sqlalchemy import URL, ClauseElement, ColumnElement, Dialect
from sqlalchemy.sql.compiler import SQLCompiler

from capgate.errors import CapgateError
from capgate.plan.conditions import Operator
from capgate.values.fields import FieldType

T = TypeVar("T")
Parameters = Mapping[str, Any]
Rows = Sequence[Sequence[Any]]
Locks = Mapping[int, bool]
"""Keys, each with whether it is wanted exclusively."""

GATE = -0x636170676174
"""The lock that every action shares. All other keys are positive."""
VIEW_PROBLEM = "it is a view, where a write cannot be seen to match exactly one row"


class DatabaseError(CapgateError):
    """The database failed, and the transaction did not commit. The message is ours, never the driver's."""


class ConstraintError(DatabaseError):
    """The database refused a value. The message is the kind of constraint."""


class DuplicateError(ConstraintError):
    """The value is already in a unique column."""


class DatabaseTimeout(DatabaseError):
    """A statement, or the wait for a lock or a connection, took too long."""


class CommitUncertain(DatabaseError):
    """The commit failed in a way that does not say whether it took effect."""


class CommitLost(CommitUncertain):
    """The server's answer was lost, but the server knows, and a later transaction can find out."""


class Statement:
    """A statement that is compiled once for each dialect. A dialect that needs a clause of its own is given by name."""

    def __init__(self, clause: ClauseElement, **for_dialect: ClauseElement) -> None:
        self.clause = clause
        self._for_dialect = for_dialect
        self._compiled: dict[Dialect, tuple[str, Sequence[str], list[Any]]] = {}

    def bound(self, dialect: Dialect, parameters: Parameters) -> tuple[str, list[Any]]:
        """The SQL, and its values in order: the parameters, and the constants that the clause holds."""
        found = self._compiled.get(dialect)
        if found is None:
            result = cast(SQLCompiler, self._for_dialect.get(dialect.name, self.clause).compile(dialect=dialect))
            names, constants = result.positiontup or (), result.params
            found = self._compiled[dialect] = str(result), names, [constants[name] for name in names]
        return found[0], list(map(parameters.get, found[1], found[2]))


Step = tuple[Statement, Parameters]


class Runner(Protocol):
    """Runs one statement at a time."""

    def fetch(self, statement: Statement, parameters: Parameters) -> Awaitable[Rows]:
        """Except on PostgreSQL, an INSERT without RETURNING gives the number that was counted out for its row."""

    def execute(self, statement: Statement, parameters: Parameters) -> Awaitable[int]:
        """Returns the number of rows that the statement matched."""


class Session(Runner, Protocol):
    """One transaction. Where a driver can, it sends the statements of `fetch_each` or `execute_all` at once."""

    writes_alone: bool
    """Whether the database itself runs one write at a time, so that no lock is needed."""
    has_returning: bool

    async def fetch_each(self, statement: Statement, parameters: Sequence[Parameters]) -> list[Rows]:
        return [await self.fetch(statement, each) for each in parameters]

    async def execute_all(self, steps: Sequence[Step]) -> list[int]:
        """Steps have no RETURNING. Those of different statements must neither read nor change each other's rows."""
        return [await self.execute(*step) for step in steps]

    async def lock(self, locks: Locks) -> None:
        """Wait for the locks, in an order that is the same for everyone, and keep them until the transaction ends."""


Work = Callable[[Session], Awaitable[T]]
"""Awaits nothing but its session, so that a driver can run it whole on the connection's own thread.

It may be run again from its start: after a deadlock, on a new connection, or on a thread.
"""


async def nothing(session: Session) -> None:
    """Work that only shows whether a transaction can be had."""


Sql = ColumnElement[Any]
SqlTest = Callable[[Sql, Sql], Sql]
"""From a column and a bound value to a condition. Statements are cached by its identity."""


class Column(Protocol):
    """How one field is kept in one column."""

    @property
    def sort_keys(self) -> Sequence[Callable[[Sql], Sql]]:
        """Expressions whose order is the order of the typed values."""

    @property
    def joins_as(self) -> str | None:
        """Columns with the same answer hold equal values exactly when SQL finds them equal, or more often."""

    @property
    def typed_as_stored(self) -> type | None:
        """A stored value of exactly this class decodes to itself."""

    def selected(self, column: Sql) -> Sql:
        """The column or one of its sort keys, in the stored form: JSON values and bytes only."""

    def compared(self, column: Sql) -> Sql:
        """What is tested for equality with a `bound` value."""

    def bound(self, value: Sql) -> Sql:
        """A parameter in the stored form, to compare with the column or one of its sort keys."""

    def assigned(self, value: Sql) -> Sql:
        """A parameter in the stored form, to write."""

    def encode(self, value: Any) -> Any:
        """Raises BadValue if the column cannot hold the value exactly."""

    def decode(self, stored: Any) -> Any:
        """Raises BadValue if what is stored is not of the field's type."""

    def spellings(self, value: Any) -> Sequence[Any] | None:
        """Every stored value that decodes to `value`, or None if they cannot be listed."""

    def tests(self, operator: Operator, value: Any) -> Sequence[tuple[SqlTest, Any]]:
        """Conditions, perhaps none, that hold for each row whose typed value compares so."""


class TableInfo(Protocol):
    """A table as the database describes it."""

    @property
    def columns(self) -> Sequence[str]: ...

    @property
    def is_view(self) -> bool: ...

    @property
    def sorts_nulls_last(self) -> bool: ...

    @property
    def write_problem(self) -> str | None:
        """Why writes to it could not keep the guarantees."""

    @property
    def write_prefix(self) -> Sequence[str]:
        """What follows INSERT or UPDATE so that a conflict is an error."""

    def column_problem(self, name: str, kind: FieldType) -> str | None:
        """Why the column cannot hold the field's values exactly."""

    def column(self, name: str, kind: FieldType) -> Column | None: ...

    def may_be_null(self, name: str) -> bool: ...

    def second_decimals(self, name: str) -> int:
        """How many decimals of a second the column keeps, if it holds timestamps."""

    def default(self, name: str) -> Sql | None:
        """The column's default. Needed only where there is no RETURNING."""


class Database(Protocol):
    @property
    def url(self) -> URL:
        """With its SQLAlchemy async driver."""

    async def read(self, work: Work[T]) -> T:
        """All of `work` sees one state of the database."""

    async def scan(self, work: Work[T]) -> T:
        """A read that is known to be long."""

    async def glance(self, work: Work[T]) -> T:
        """A read of a few rows of capgate's own tables, by key."""

    async def write(self, work: Work[T]) -> T:
        """Commits durably if `work` returns, and rolls back if it raises."""

    async def describe(self, schema: str | None, table: str) -> TableInfo | None: ...

    async def close(self) -> None: ...
