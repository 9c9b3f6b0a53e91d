"""One server process with thousands of prompts open, and over a hundred thousand calls."""

import asyncio
import resource
import statistics
import time
from contextlib import AsyncExitStack
from itertools import count
from pathlib import Path

import pytest
import uvloop

from support.payments import PAY, Replica, open_bank, payment
from support.shops import issue, outcomes
from support.soaking import IS_LONG, report, sized
from support.staged_client import DECLINE, StagedClient
from support.wire import ACCEPT

AT_ONCE = 16
PROMPTS_A_SESSION = 10
MOST_GROWTH_MEGABYTES = 10


@pytest.fixture
def served(tmp_path):
    """Starts a server on a database, with a token for it. Each open prompt may need a socket at both ends."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], min(limits[1], 16_384)), limits[1]))
    replicas = []

    def served(database):
        replicas.append(Replica(*open_bank(database, tmp_path), database.url))
        replicas[-1].start()
        return replicas[-1], issue(database, client="desk")

    yield served
    for replica in replicas:
        replica.kill()
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def megabytes(replica):
    return int(Path(f"/proc/{replica.pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6


async def side_by_side(work, items):
    async def take_turns():
        for item in remaining:
            await work(item)

    remaining = iter(items)
    await asyncio.gather(*(take_turns() for _ in range(AT_ONCE)))


async def latencies(client, numbers, rounds):
    """Of a read and of a confirmed write, one at a time."""
    times = {"read": [], "confirmed write": []}
    for _ in range(rounds):
        started, number = time.perf_counter(), next(numbers)
        await client.balance(number)
        between = time.perf_counter()
        assert (await client.invoke(payment(number)))["status"] == "SUCCESS"
        times["read"].append(1000 * (between - started))
        times["confirmed write"].append(1000 * (time.perf_counter() - between))
    return times


def described(times):
    return ", ".join(
        f"{name} {statistics.median(each):.1f} ms (p95 {statistics.quantiles(each, n=20)[-1]:.1f})"
        for name, each in times.items()
    )


@pytest.mark.parametrize("era", ["2025", "2026"])
@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"] if IS_LONG else ["sqlite"])
def test_other_calls_are_served_while_many_prompts_are_open(served, request, dialect, era, capsys):
    database = request.getfixturevalue(dialect)
    replica, token = served(database)
    prompts, rounds = sized(40, 2000), sized(5, 100)

    async def run():
        async with AsyncExitStack() as stack:
            other, numbers = await stack.enter_async_context(StagedClient(replica.port, token, "2026")), count(prompts)
            waiting = []
            for number in range(prompts):
                if number % PROMPTS_A_SESSION == 0:
                    session = await stack.enter_async_context(StagedClient(replica.port, token, era))
                waiting.append(session.beside())
                stack.push_async_callback(waiting[-1].close)

            async def prompt(number):
                await waiting[number].ask(payment(number))
                assert await waiting[number].receive() is None

            async def answer(number):
                await waiting[number].answer(DECLINE if number % 10 == 0 else ACCEPT)
                outcome = await waiting[number].receive()
                assert outcome.get("errorCode") == ("CONFIRMATION_DECLINED" if number % 10 == 0 else None)

            before = await latencies(other, numbers, rounds)
            figures = [f"none open: {described(before)}; {megabytes(replica):.0f} MB"]
            await side_by_side(prompt, range(prompts))
            during = await latencies(other, numbers, rounds)
            figures += [f"all open: {described(during)}; {megabytes(replica):.0f} MB"]
            if IS_LONG:
                assert all(statistics.median(during[name]) < 5 * statistics.median(before[name]) for name in before)
            assert outcomes(database).count("AWAITING_CONFIRMATION") == prompts
            assert database.value(f"SELECT COUNT(*) FROM payments WHERE number < {prompts}") == 0
            report(capsys, "\n  ".join([f"{prompts:,} open prompts of {era} on {dialect}, median latency", *figures]))
            await side_by_side(answer, range(prompts))

    uvloop.run(run())
    written = database.rows(f"SELECT number FROM payments WHERE number < {prompts} ORDER BY number")
    assert written == [(number,) for number in range(prompts) if number % 10]


async def any_call(client, number):
    match number % 10:
        case 0 | 1 | 2:
            assert (await client.invoke(payment(number)))["status"] == "SUCCESS"
        case 3:
            assert (await client.invoke(payment(number), DECLINE))["errorCode"] == "CONFIRMATION_DECLINED"
        case 4:
            assert (await client.invoke(payment(number - 4)))["status"] == "SUCCESS"
        case 5:
            unknown = payment(number) | {"capabilityCode": f"bank.account.other{number}"}
            assert (await client.invoke(unknown))["errorCode"] == "FORBIDDEN"
        case 6:
            assert PAY in str(await client.capability("search", query=f"pay word{number}"))
        case _:
            assert await client.balance(number) >= 0


def test_memory_is_flat_over_many_calls(served, sqlite, capsys):
    replica, token = served(sqlite)
    calls, numbers, sizes = sized(300, 100_000), count(), {}

    async def keep_calling(era):
        async with StagedClient(replica.port, token, era) as client:
            while (number := next(numbers)) <= calls:
                await any_call(client, number)
                if number and number % (calls // 10) == 0:
                    sizes[number] = megabytes(replica)

    async def run():
        await asyncio.gather(*(keep_calling("2026" if n % 4 else "2025") for n in range(AT_ONCE)))

    uvloop.run(run())
    report(capsys, "server memory in MB, by call: " + ", ".join(f"{n:,}: {size:.1f}" for n, size in sizes.items()))
    assert sizes[max(sizes)] - sizes[min(sizes)] < MOST_GROWTH_MEGABYTES
