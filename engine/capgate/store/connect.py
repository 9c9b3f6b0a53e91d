"""From an ordinary database URL to a `Database`."""

from importlib import import_module
from importlib.util import find_spec

from sqlalchemy import URL, NullPool, make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine

from capgate.errors import SetupError
from capgate.store.database import Database, DatabaseError, nothing
from capgate.store.native.options import Options
from capgate.store.native.pool import PooledDatabase
from capgate.store.sqlite.database import SqliteDatabase
from capgate.text import ticked

# Each is the name of a package here, and of the extra that installs its driver.
_SERVERS = {"postgresql": "postgresql", "postgres": "postgresql", "mysql": "mysql", "mariadb": "mysql"}
_DRIVERS = {"postgresql": "asyncpg", "mysql": "asyncmy"}


async def connect(url: str, *, create: bool = False) -> Database:
    """No message repeats any of the URL but its scheme: a password that is not encoded can spill into any part."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        examples = "sqlite:///shop.db or postgresql://user:password@host/shop, with the password percent-encoded"
        raise SetupError(f"the database is not given as a URL; write it like {examples}") from None
    scheme = parsed.get_backend_name()
    if scheme == "sqlite":
        return await SqliteDatabase.open(parsed, create=create)
    if scheme not in _SERVERS:
        raise SetupError(f"{ticked(scheme)} databases are not supported; use sqlite, postgresql or mysql")
    return await _connect_to_server(_SERVERS[scheme], parsed)


async def _connect_to_server(server: str, url: URL) -> Database:
    if find_spec(_DRIVERS[server]) is None:
        raise SetupError(
            f"the driver {_DRIVERS[server]} is not installed; run `pip install '.[{server}]'` in a clone of capgate"
        )
    if "@" in f"{url.host}{url.database}":
        raise SetupError("the database URL has a second `@`; in a password, write it as `%40`")
    options, url = Options.taken_from(url)
    database: PooledDatabase = import_module(f"capgate.store.{server}.database").pool(url, options)
    try:
        await database.glance(nothing)
    except DatabaseError as error:
        raise SetupError(f"cannot connect to the database: {error}") from None
    return database


def engine_for(database: Database) -> AsyncEngine:
    """For what SQLAlchemy and Alembic do themselves. It commits each statement, unless told to BEGIN."""
    arguments = dict(database.connect_args) if isinstance(database, PooledDatabase) else {}
    return create_async_engine(database.url, connect_args=arguments, poolclass=NullPool, isolation_level="AUTOCOMMIT")
