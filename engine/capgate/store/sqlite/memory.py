"""A database that lives in memory and runs on the calling thread, for tests that each start from a clean one."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self, TypeVar

from sqlalchemy import URL

from capgate.store.database import TableInfo, Work
from capgate.store.migrations import migrate
from capgate.store.sqlite.session import describe_table, prepare, run_transaction, run_work

T = TypeVar("T")


class MemoryDatabase:
    url = URL.create("sqlite+aiosqlite")

    def __init__(self, original: sqlite3.Connection) -> None:
        """Starts as a copy of `original`."""
        self.connection = sqlite3.connect(":memory:", isolation_level=None)
        original.backup(self.connection)
        prepare(self.connection)

    @classmethod
    async def migrated(cls) -> Self:
        """With capgate's own tables, made by the migrations that make them anywhere else."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "empty.db")
            await migrate(URL.create("sqlite", database=str(path)).render_as_string())
            with closing(sqlite3.connect(path)) as original:
                return cls(original)

    async def read(self, work: Work[T]) -> T:
        return run_transaction(self.connection, "BEGIN", work)

    scan = read

    async def glance(self, work: Work[T]) -> T:
        return run_work(self.connection, work)

    async def write(self, work: Work[T]) -> T:
        return run_transaction(self.connection, "BEGIN", work)

    async def describe(self, schema: str | None, table: str) -> TableInfo | None:
        return await self.read(partial(describe_table, table)) if schema in (None, "main") else None

    async def close(self) -> None:
        self.connection.close()
