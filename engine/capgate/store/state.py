"""Opening a database whose own tables are at the revision that this code expects."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import select

from capgate.errors import SetupError
from capgate.store import own_tables as own
from capgate.store.connect import connect
from capgate.store.database import Database, Session, Statement

_REVISION = Statement(select(own.version.c.version_num))
_SECRET = Statement(select(own.state.c.secret))


@asynccontextmanager
async def open_migrated(url: str) -> AsyncIterator[Database]:
    database = await connect(url)
    try:
        if await database.describe(None, own.VERSION_TABLE) is None:
            raise SetupError("the database does not have capgate's tables yet; run `capgate migrate` on it")
        revisions = await database.read(lambda session: session.fetch(_REVISION, {}))
        if [revision for (revision,) in revisions] != [own.REVISION]:
            raise SetupError("capgate's tables are of another release; run `capgate migrate` with the latest capgate")
        yield database
    finally:
        await database.close()


async def stored_secret(session: Session) -> str:
    """Made once by the first migration, so that every replica on a database shares it."""
    [(secret,)] = await session.fetch(_SECRET, {})
    return str(secret)
