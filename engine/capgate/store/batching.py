"""Doing together whatever arrived while the last batch was being done."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")

LARGEST_BATCH = 64  # On SQLite a batch runs on the event loop.
_QUIET_TURNS = 4


class Outcome(NamedTuple):
    result: Any = None
    error: Exception | None = None


RunBatch = Callable[[Sequence[Item]], Awaitable[list[Outcome]]]
"""Gives an outcome for each item, or raises what they all get."""


class Batcher(Generic[Item]):
    """One batch runs at a time, and it starts after all of its items were submitted."""

    def __init__(self, run: RunBatch[Item]) -> None:
        self._run = run
        self._waiting: list[tuple[Item, asyncio.Future[Any]]] = []
        self._running: asyncio.Task[None] | None = None
        self._recent_sizes = deque([0], maxlen=16)

    def submit(self, item: Item) -> Awaitable[Any]:
        """The item is done even if whoever waits for it is cancelled."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append((item, done))
        if self._running is None:
            self._running = asyncio.create_task(self._run_batches())
        return done

    async def drain(self) -> None:
        if self._running is not None:
            await asyncio.shield(self._running)

    async def _gather(self) -> None:
        """Let the calls that are under way catch up, for as long as more of them arrive. It waits for no clock."""
        gathered = 0
        while gathered < len(self._waiting) < LARGEST_BATCH:
            gathered = len(self._waiting)
            for _ in range(_QUIET_TURNS):
                await asyncio.sleep(0)

    async def _run_batches(self) -> None:
        try:
            while self._waiting:
                if max(self._recent_sizes) > 1:  # A lone caller has nobody to wait for.
                    await self._gather()
                batch, self._waiting = self._waiting[:LARGEST_BATCH], self._waiting[LARGEST_BATCH:]
                self._recent_sizes.append(len(batch))
                outcomes = await _outcomes(self._run, [item for item, _ in batch])
                for (_, done), (result, error) in zip(batch, outcomes, strict=True):
                    if done.cancelled():
                        continue
                    if error is None:
                        done.set_result(result)
                    else:
                        done.set_exception(error)
        finally:
            self._running = None


async def _outcomes(run: RunBatch[Item], items: Sequence[Item]) -> list[Outcome]:
    try:
        return await run(items)
    except Exception as error:
        return [Outcome(error=error)] * len(items)


async def one_by_one(run: RunBatch[Item], items: Sequence[Item]) -> list[Outcome]:
    return [(await _outcomes(run, [item]))[0] for item in items]
