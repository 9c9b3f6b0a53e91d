import asyncio

import anyio
import pytest

from capgate_server import serving
from support.servers import serve
from support.shops import city, outcomes, shop_snapshot
from support.wire import Wire, content, eventually, http_client, move, refund

pytestmark = pytest.mark.anyio


async def test_a_stop_ends_idle_streams_and_open_prompts(shop_database, monkeypatch):
    monkeypatch.setattr(serving, "SECONDS_TO_FINISH_REQUESTS", None)  # So that waiting for them would never end.
    prompted = asyncio.Event()

    async def wait_for_the_end(wire):
        session = await wire.session()
        async with session.stream("GET") as idle, session.invoking(move()) as events:
            assert idle.status_code == 200
            await events.next()
            prompted.set()
            await idle.aread()
            return await events.outcome()

    async with http_client() as http:
        with anyio.fail_after(60):
            async with serve(shop_snapshot(), shop_database) as server:
                wire = Wire(http, server.url, await server.token("support-agent", "alice"))
                client = asyncio.create_task(wait_for_the_end(wire))
                await prompted.wait()
        outcome = await client
    assert (outcome["errorCode"], outcome["retryable"]) == ("CONFIRMATION_EXPIRED", True)
    assert (city(shop_database), outcomes(shop_database)) == ("Oslo", ["CONFIRMATION_EXPIRED"])


async def test_a_client_that_hangs_up_after_accepting_does_not_stop_the_write(server, wire, shop_database, monkeypatch):
    request, writing, gone = refund("10.00"), asyncio.Event(), asyncio.Event()
    state, write = await wire.prompt(request), server.service.database.write

    async def held_back(*arguments, **options):
        writing.set()
        await gone.wait()
        return await write(*arguments, **options)

    async def settled():
        return outcomes(shop_database) == ["SUCCESS"]

    monkeypatch.setattr(server.service.database, "write", held_back)
    accepting = asyncio.create_task(wire.answer(request, state))
    await writing.wait()
    accepting.cancel()
    await asyncio.wait([accepting])
    await wire.call("ping")  # By now the server has seen the other connection close.
    gone.set()
    await eventually(settled)
    assert content(await wire.call("invoke", request))["idempotentHit"]
    assert shop_database.value("SELECT count(*) FROM refunds") == 1


async def test_a_server_keeps_closing_the_prompts_that_nobody_answered(shop_database, clock, monkeypatch):
    async def swept():
        return outcomes(shop_database) == ["CONFIRMATION_EXPIRED"]

    monkeypatch.setattr(serving, "SWEEP_EVERY_SECONDS", 0.01)
    async with serve(shop_snapshot(), shop_database, clock) as server, http_client() as http:
        await Wire(http, server.url, await server.token("support-agent", "alice")).prompt(move())
        assert outcomes(shop_database) == ["AWAITING_CONFIRMATION"]
        clock.advance(minutes=6)
        await eventually(swept)
