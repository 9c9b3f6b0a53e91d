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
    results: list[T] = []

    async def main() -> None:
        # Not the task's own result: on its way out, Python 3.11 takes the `repr` of that, for seconds if it is large.
        results.append(await work)

    if sys.platform == "win32":
        asyncio.run(main())
    else:
        import uvloop

        uvloop.run(main())
    return results[0]


def in_database(url: str, work: Work[T], *, write: bool = False) -> T:
    """Run one transaction on a migrated database."""

    async def transaction() -> T:
        async with open_migrated(url) as database:
            return await (database.write(work) if write else database.read(work))

    return run(transaction())


def stop_signal() -> asyncio.Event:
    """Set by Ctrl-C or SIGTERM, from now on. A second signal ends the process at once."""
    loop, stopped, numbers = asyncio.get_running_loop(), asyncio.Event(), (signal.SIGINT, signal.SIGTERM)

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stopped.set)

    for number in numbers:
        signal.signal(number, stop)
    return stopped
