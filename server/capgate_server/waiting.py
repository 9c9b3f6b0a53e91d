"""Waits that something else may cut short."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import anyio


@asynccontextmanager
async def cut_short_by(interruption: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """Leave the block, without an error, as soon as `interruption` returns."""
    async with anyio.create_task_group() as tasks:

        async def interrupt() -> None:
            await interruption()
            tasks.cancel_scope.cancel()

        tasks.start_soon(interrupt)
        yield
        tasks.cancel_scope.cancel()
