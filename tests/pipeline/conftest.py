from contextlib import AsyncExitStack

import pytest

import capgate
from support.offices import Office, compiled
from support.orders import SHOP, TABLES


@pytest.fixture
async def start(tmp_path, clock):
    """Opens an office on a database; with `tables=None`, one more replica on the same one."""
    async with AsyncExitStack() as stack:

        async def start(database, documents=SHOP, tables=TABLES, *, secret=None, **options):
            if tables:
                database.run(tables)
                await capgate.migrate(database.url)
            snapshot = compiled(tmp_path / "office", documents, **options)
            opening = capgate.open_gateway(snapshot, database.url, clock=clock, secret=secret)
            return Office(await stack.enter_async_context(opening), database, tmp_path / "office", snapshot)

        yield start


@pytest.fixture
async def office(start, database):
    return await start(database)


@pytest.fixture
async def quick_office(start, sqlite):
    """For behaviour to which the database makes no difference."""
    return await start(sqlite)
