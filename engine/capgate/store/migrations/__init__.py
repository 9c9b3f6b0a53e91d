"""Creating and upgrading capgate's own tables with Alembic."""

import asyncio
import threading
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from capgate.errors import SetupError
from capgate.store.connect import connect, engine_for
from capgate.store.database import GATE, nothing
from capgate.store.own_tables import REVISION, VERSION_TABLE

_MIGRATION_LOCK = GATE - 1
_WAIT_SECONDS = 60
_ALEMBIC = threading.Lock()


async def migrate(url: str) -> bool:
    """Returns whether anything changed. Touches no table but those named `capgate_*`."""
    return await asyncio.to_thread(_migrate_alone, url)


def _migrate_alone(url: str) -> bool:
    # Alembic keeps its state in module globals, so a process runs one migration at a time.
    with _ALEMBIC:
        return asyncio.run(_migrate(url))


async def _migrate(url: str) -> bool:
    database = await connect(url, create=True)
    try:
        await database.write(nothing)  # Puts SQLite in WAL mode.
    finally:
        await database.close()
    engine = engine_for(database)
    try:
        async with engine.connect() as connection:
            return await connection.run_sync(_upgrade)
    except DBAPIError as error:
        raise SetupError(f"cannot migrate the database: {error.orig}") from None
    except CommandError:
        raise SetupError("the database was migrated by a later capgate; upgrade this one") from None
    finally:
        await engine.dispose()


def _begin(connection: Connection) -> None:
    """Take a lock that makes a second `migrate` wait, and a transaction so that a crash leaves nothing half made."""
    run = connection.exec_driver_sql
    if connection.dialect.name == "sqlite":
        run(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000}")
        run("BEGIN IMMEDIATE")
    elif connection.dialect.name == "postgresql":
        run("BEGIN ISOLATION LEVEL READ COMMITTED")
        run(f"SET LOCAL lock_timeout = '{_WAIT_SECONDS}s'")
        run(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
    # MySQL commits each change of a table by itself, so there a migration must be able to go on from any point.
    elif run(f"SELECT get_lock(concat('capgate', md5(database())), {_WAIT_SECONDS})").scalar() != 1:
        raise SetupError("another `capgate migrate` is still running on this database")
    else:
        # Here, because Alembic would name the primary key, and MariaDB warns of that.
        run("SET sql_notes = 0")
        run(f"CREATE TABLE IF NOT EXISTS {VERSION_TABLE} (version_num VARCHAR(32) PRIMARY KEY) ENGINE = InnoDB")


def _upgrade(connection: Connection) -> bool:
    _begin(connection)
    before = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, REVISION)
    connection.exec_driver_sql("COMMIT")
    return before != REVISION
