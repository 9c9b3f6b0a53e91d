"""Putting servers under load, in turns, so that a noisy moment falls on every side alike."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from itertools import count

from benchmarks.bench import Bench
from benchmarks.client import Client, Era
from benchmarks.processes import Server
from benchmarks.report import Figure

CONNECTIONS = 16


@dataclass(frozen=True, eq=False)
class Load:
    work: str
    side: str
    server: Server
    call: Callable[[Client, int], Awaitable[None]]
    """Makes call number n, and raises unless the answer is right."""
    token: str | None = None
    era: Era = "2026"
    numbers: Iterator[int] = field(default_factory=count)

    def client(self) -> Client:
        return Client(self.server.port, self.token, self.era)


@dataclass(frozen=True)
class Cost:
    rate: Figure
    cpu: Figure


async def _round(load: Load, seconds: float) -> tuple[float, float, float]:
    """Calls a second, and the server's and this process's CPU seconds a call."""

    async def keep_calling(client: Client) -> int:
        calls = 0
        while time.perf_counter() < started + seconds:
            await load.call(client, next(load.numbers))
            calls += 1
        return calls

    async with AsyncExitStack() as stack, asyncio.timeout(seconds + 60):
        clients = [await stack.enter_async_context(load.client()) for _ in range(CONNECTIONS)]
        started, server_cpu, own_cpu = time.perf_counter(), load.server.cpu_seconds(), time.process_time()
        calls = sum(await asyncio.gather(*map(keep_calling, clients)))
        rate = calls / (time.perf_counter() - started)
        return rate, (load.server.cpu_seconds() - server_cpu) / calls, (time.process_time() - own_cpu) / calls


async def take_turns(
    bench: Bench, loads: Sequence[Load], noun: str = "call", check: Callable[[], None] = lambda: None
) -> dict[Load, Cost]:
    """Report each load's median round, after a shorter one to warm up. `check` runs before and after the timing."""
    scale, report = bench.scale, bench.report
    for load in loads:
        await _round(load, scale.seconds / 3)
    check()
    rounds = [{load: await _round(load, scale.seconds) for load in loads} for _ in range(scale.rounds)]
    check()
    costs = {}
    for load in loads:
        rate, server_cpu, own_cpu = map(statistics.median, zip(*(each[load] for each in rounds), strict=True))
        costs[load] = Cost(
            report.figure(load.work, load.side, rate, f"{noun}s/s"),
            report.figure(f"{load.work}: server CPU", load.side, server_cpu * 1e6, "µs"),
        )
        report.figure(f"{load.work}: load generator", load.side, 100 * rate * own_cpu, "% of a core")
    return costs


async def median_milliseconds(call: Callable[[int], Awaitable[None]], calls: int) -> float:
    """One call at a time, after one to warm up."""
    times = []
    for n in range(calls + 1):
        started = time.perf_counter()
        await call(n)
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:]) * 1e3
