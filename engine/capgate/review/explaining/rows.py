"""Where `explain` gets rows and revocations. Nothing here writes, and capgate's own tables need not exist."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from capgate.plan.changes import Plan
from capgate.plan.context import Context
from capgate.plan.queries import Reading
from capgate.policy.identity import Revocation
from capgate.runtime.catalog import open_catalog
from capgate.snapshot.snapshot import Snapshot
from capgate.store import own_tables, revocations
from capgate.store.binding import Tables
from capgate.store.connect import connect
from capgate.store.database import Database
from capgate.store.reading import run_reading
from capgate.store.writing import Stamps, encode, stamped

T = TypeVar("T")


class RowsNeeded(Exception):
    """The engine asked for rows, and there is no database."""


@dataclass(frozen=True)
class RowSource:
    database: Database | None = None
    tables: Tables = field(default_factory=dict)
    revoked: tuple[Revocation, ...] = ()

    @property
    def has_database(self) -> bool:
        return self.database is not None

    async def run(self, tenant: str, start: Callable[[], Reading[T]]) -> T:
        if self.database is not None:
            return await self.database.read(lambda session: run_reading(session, self.tables, tenant, start()))
        try:
            next(start())
        except StopIteration as finished:
            result: T = finished.value
            return result
        raise RowsNeeded

    def check_storable(self, context: Context, plan: Plan) -> None:
        for change in plan.changes if self.has_database else ():
            table = self.tables[change.model.name]
            encode(table, change.values)
            stamped(table, Stamps.of(context), new=change.target is None)


@asynccontextmanager
async def open_rows(snapshot: Snapshot, url: str | None) -> AsyncIterator[RowSource]:
    """Raises SetupError if the tables do not fit the Objects, as a server would."""
    if url is None:
        yield RowSource()
        return
    database = await connect(url)
    try:
        catalog = await open_catalog(snapshot, database)
        is_migrated = await database.describe(None, own_tables.revocations.name) is not None
        yield RowSource(
            database, catalog.tables, tuple(await database.read(revocations.entries)) if is_migrated else ()
        )
    finally:
        await database.close()
