"""What the engine needs from a database. All work is written once, against `Session`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from sqlalchemy import URL, ClauseElement, ColumnElement

from capgate.errors import CapgateError
from capgate.plan.conditions import Operator
from capgate.values.fields import FieldType

T = TypeVar("T")
Parameters = Mapping[str, Any]


class DatabaseError(CapgateError):
    """The database failed, and the transaction did not commit. The message is ours, never the driver's."""


class ConstraintError(DatabaseError):
    """The database refused a value. The message is the kind of constraint."""


class DuplicateError(ConstraintError):
    """The value is already in a unique column."""


class CommitUncertain(DatabaseError):
    """The commit failed in a way that does not say whether it took effect."""


@dataclass(eq=False)
class Statement:
    """A statement that its database compiles once and keeps in `compiled`."""

    clause: ClauseElement

    def __post_init__(self) -> None:
        self.compiled: dict[str, Any] = {}


class Session(Protocol):
    """One transaction."""

    async def fetch(self, statement: Statement, parameters: Parameters) -> Sequence[Sequence[Any]]: ...

    async def execute(self, statement: Statement, parameters: Parameters) -> int:
        """Returns the number of rows that the statement matched."""

    async def execute_many(self, statement: Statement, parameters: Sequence[Parameters]) -> None: ...


Work = Callable[[Session], Awaitable[T]]
"""Awaits nothing but its session, so that a driver can run it whole on the connection's own thread."""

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
    def write_problem(self) -> str | None:
        """Why writes to it could not keep the guarantees."""

    @property
    def write_prefix(self) -> Sequence[str]:
        """What follows INSERT or UPDATE so that a conflict is an error."""

    def column_problem(self, name: str, kind: FieldType) -> str | None:
        """Why the column cannot hold the field's values exactly."""

    def column(self, name: str, kind: FieldType) -> Column | None: ...

    def may_be_null(self, name: str) -> bool: ...


class Database(Protocol):
    @property
    def url(self) -> URL:
        """With its SQLAlchemy async driver."""

    async def read(self, work: Work[T]) -> T: ...

    async def glance(self, work: Work[T]) -> T:
        """A read of a few rows of capgate's own tables, by key."""

    async def write(self, work: Work[T]) -> T:
        """Commits durably if `work` returns, and rolls back if it raises. No other write interleaves with its reads."""

    async def describe(self, schema: str | None, table: str) -> TableInfo | None: ...

    async def close(self) -> None: ...
