"""Creating and upgrading capgate's own tables with Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import create_async_engine

from capgate.errors import SetupError
from capgate.store.connect import connect
from capgate.store.own_tables import REVISION, VERSION_TABLE


async def migrate(url: str) -> bool:
    """Returns whether anything changed. Touches no table but those named `capgate_*`."""
    database = await connect(url, create=True)
    await database.close()
    engine = create_async_engine(database.url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
    try:
        async with engine.connect() as connection:
            return await connection.run_sync(_upgrade)
    except DBAPIError as error:
        raise SetupError(f"cannot migrate the database: {error.orig}") from None
    except CommandError:
        raise SetupError("the database was migrated by a later capgate; upgrade this one") from None
    finally:
        await engine.dispose()


def _upgrade(connection: Connection) -> bool:
    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    # One transaction under the write lock: a crash leaves nothing half made, and a second `migrate` waits.
    connection.exec_driver_sql("BEGIN IMMEDIATE")
    before = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, REVISION)
    connection.exec_driver_sql("COMMIT")
    return before != REVISION
