"""Running a command's asynchronous work."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from typing import Any, TypeVar

from capgate.store.database import Work
from capgate.store.state import open_migrated

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    if sys.platform == "win32":
        return asyncio.run(work)
    import uvloop

    return uvloop.run(work)


def in_database(url: str, work: Work[T], *, write: bool = False) -> T:
    """Run one transaction on a migrated database."""

    async def transaction() -> T:
        async with open_migrated(url) as database:
            return await (database.write(work) if write else database.read(work))

    return run(transaction())


async def until_stopped() -> None:
    """Return on Ctrl-C or SIGTERM."""
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopped.set))
    await stopped.wait()
