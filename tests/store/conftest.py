from contextlib import AsyncExitStack

import pytest

import capgate
from support.offices import Office, compiled


@pytest.fixture
async def open_office(tmp_path, clock):
    """Without `tables`, one more replica on a database that is set up already."""
    async with AsyncExitStack() as stack:

        async def open_office(database, documents, tables=None, *, url=None):
            if tables:
                database.run(tables)
                await capgate.migrate(database.url)
            snapshot = compiled(tmp_path / "office", documents)
            gateway = await stack.enter_async_context(capgate.open_gateway(snapshot, url or database.url, clock=clock))
            return Office(gateway, database, tmp_path / "office", snapshot)

        yield open_office
