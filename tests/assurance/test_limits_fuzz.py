"""Whatever a tool is sent, the answer is a result or a refusal of the input. `SOAK=1` sends far more."""

import json
import logging
import os
from collections import Counter
from functools import partial
from itertools import chain
from random import Random

import pytest

import capgate
from support.actors import Person
from support.odd_inputs import LAB, ONLY_IN_PYTHON, Inputs, describe, in_every_place, tables
from support.offices import ALICE, compiled
from support.servers import serve
from support.wire import ACCEPT, Events, wired

pytestmark = pytest.mark.anyio

SCALE = 10 if os.environ.get("SOAK") == "1" else 1

ANSWERS = {
    *("SUCCESS", "INVALID_ARGUMENT", "FORBIDDEN", "RECORD_NOT_FOUND", "CONSTRAINT_VIOLATION", "POLICY_ERROR"),
    *("INVALID_CURSOR", "IDEMPOTENCY_CONFLICT", "CONFIRMATION_EXPIRED", "CONFIRMATION_DECLINED"),
    *(-32700, -32600, -32602),  # JSON-RPC's own: not JSON, not a request, and wrong parameters.
}


@pytest.fixture
def lab(tmp_path, database):
    database.run(tables(database))
    return compiled(tmp_path / "lab", LAB, client={"callsPerMinute": 1_000_000}, guardrails={"maxLookupRows": 10_000})


async def fuzz(send, inputs, count, caplog, first=()):
    """`send` returns a result, or an error with its `errorCode`."""
    seen, faults = Counter(), {}
    for tool, payload in chain(first, (inputs.next() for _ in range(count))):
        while payload:
            caplog.clear()
            result = await send(tool, payload)
            outcome = result.get("errorCode", "SUCCESS")
            seen[tool, outcome] += 1
            logged = [
                each.getMessage()[:200] for each in caplog.records if each.exc_info or each.levelno >= logging.ERROR
            ]
            if outcome not in ANSWERS or logged:
                shortest = faults.setdefault((outcome, result.get("message"), *logged), [])
                shortest[:] = sorted([*shortest, f"{tool} {describe(payload)}"], key=len)[:4]
            if cursor := result.get("nextCursor"):
                inputs.sealed.append(cursor)
            payload = payload | {"cursor": cursor} if cursor and inputs.random.random() < 0.7 else None
    assert not faults, "\n".join(f"{fault}\n  " + "\n  ".join(examples) for fault, examples in faults.items())
    for tool in ("invoke", "read"):
        assert seen[tool, "SUCCESS"] > count / 40
        assert seen[tool, "INVALID_ARGUMENT"] > count / 40
    assert seen["invoke", "CONSTRAINT_VIOLATION"]
    assert seen["invoke", "RECORD_NOT_FOUND"]


async def test_any_python_value(lab, database, caplog):
    await capgate.migrate(database.url)
    async with capgate.open_gateway(lab, database.url) as gateway:

        async def send(tool, payload):
            get = payload.get
            target, paging = (ALICE, get("capabilityCode")), {"limit": get("limit"), "cursor": get("cursor")}
            try:
                match tool:
                    case "search":
                        result = await gateway.search(ALICE, get("query"), **paging)
                    case "describe":
                        result = await gateway.describe(*target)
                    case "read":
                        result = await gateway.read(*target, get("arguments"), record_id=get("recordId"), **paging)
                    case _:
                        more = {"record_id": get("recordId"), "version": get("version"), "confirm": Person()}
                        result = await gateway.invoke(
                            *target, get("arguments"), idempotency_key=get("idempotencyKey"), **more
                        )
            except capgate.CallError as error:
                result = error.to_wire()
            json.dumps(result, ensure_ascii=False, allow_nan=False).encode()
            return result

        each_once = chain.from_iterable(map(in_every_place, ONLY_IN_PYTHON))
        await fuzz(send, Inputs(Random(1), ONLY_IN_PYTHON), 2000 * SCALE, caplog, each_once)


def result_of(message):
    if error := message.get("error"):
        return {"errorCode": error["code"], "message": error["message"][:100]}
    return message["result"].get("structuredContent", message["result"])


async def body_of(response):
    await response.aread()
    if response.status_code not in (200, 400):
        return {"errorCode": response.status_code, "message": "an HTTP status"}
    return result_of(response.json())


@pytest.fixture
async def wire(lab, database):
    async with serve(lab, database) as server, wired(server.url, await server.token("desk", "alice")) as wire:
        yield wire


async def test_any_json_in_single_requests(wire, caplog):
    inputs = Inputs(Random(2))
    random = inputs.random

    async def send(tool, payload):
        if "arguments" in payload and random.random() < 0.15:
            payload = payload | {"arguments": json.dumps(payload["arguments"])}
        state = None
        if tool == "invoke" and random.random() < 0.1:
            state = random.choice([inputs.damaged_seal(), inputs.any_value()])
        else:
            result = await body_of(await wire.call(tool, payload))
            if (state := result.get("requestState")) is None:
                return result
            inputs.sealed.append(state)
        odd = inputs.any_value()
        reply = random.choice([ACCEPT] * 20 + [odd, ACCEPT | {"content": odd}, ACCEPT | {"content": {"confirm": odd}}])
        return await body_of(await wire.call(tool, payload, requestState=state, inputResponses={"confirm": reply}))

    await fuzz(send, inputs, 700 * SCALE, caplog)


async def test_any_json_in_a_session(wire, caplog):
    session = await wire.session()

    async def send(tool, payload):
        body = wire.message("tools/call", {"name": f"capability.{tool}", "arguments": payload})
        async with session.stream("POST", body) as response:
            if response.status_code != 200:
                return await body_of(response)
            response.aiter_lines = partial(response.aiter_lines, max_line_length=None)  # A page can pass 1 MiB.
            events = Events(response)
            message = await events.next()
            if message.get("method") == "elicitation/create":
                await session.reply(message)
                message = await events.next()
            return result_of(message)

    await fuzz(send, Inputs(Random(3)), 400 * SCALE, caplog)
