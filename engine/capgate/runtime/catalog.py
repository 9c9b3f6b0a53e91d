"""A snapshot made ready to serve on one database. A request takes one catalog and never sees another."""

from dataclasses import dataclass, field
from functools import cached_property

from capgate.errors import SetupError
from capgate.runtime.forecasts import Forecasts
from capgate.snapshot.snapshot import Snapshot
from capgate.store.binding import Tables, bind
from capgate.store.database import Database
from capgate.store.locks import LockScheme, lock_scheme
from capgate.text import ticked


@dataclass(frozen=True)
class Catalog:
    snapshot: Snapshot
    tables: Tables
    forecasts: Forecasts = field(default_factory=Forecasts)

    @cached_property
    def lock_scheme(self) -> LockScheme:
        return lock_scheme(self.snapshot)


async def open_catalog(snapshot: Snapshot, database: Database, *, identity_only: bool = False) -> Catalog:
    """Raises SetupError, with every difference, if the tables do not fit the Objects.

    With `identity_only` the business tables are not looked at, and no capability can run.
    """
    if identity_only:
        return Catalog(snapshot, {})
    tables, drift = await bind(database, snapshot.content.objects, snapshot.written_objects())
    if drift:
        lines = [f"  {ticked(each.object)}: {each.message}{f'; {each.help}' if each.help else ''}" for each in drift]
        raise SetupError("\n".join(["the database does not fit the snapshot:", *lines]))
    return Catalog(snapshot, tables)
