from types import SimpleNamespace

import anyio
import pytest
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult, ErrorData

from support.actors import Person, new_key
from support.shops import city, outcomes, switch
from support.wire import ACCEPT, DECLINE, Session, content, eventually, move, refund

pytestmark = pytest.mark.anyio

URL_ONLY = {"elicitation": {"url": {}}}


def replying(reply):
    async def elicit(context, params):
        return reply

    return SimpleNamespace(elicit=elicit)


async def test_an_accepted_call_writes_once_and_its_retry_asks_nobody(server, token, era, shop_database):
    person, request = Person(), refund("10.00")
    async with server.connect(token, person, era) as agent:
        first, second = await agent("invoke", **request), await agent("invoke", **request)
    assert (first["status"], first["idempotentHit"], second["idempotentHit"]) == ("SUCCESS", False, True)
    assert second["created"] == first["created"]
    assert len(person.prompts) == 1
    assert shop_database.value("SELECT count(*) FROM refunds") == 1


@pytest.mark.parametrize(
    "reply",
    [
        ElicitResult(action="decline"),
        ElicitResult(action="cancel"),
        ElicitResult(action="accept"),
        ElicitResult(action="accept", content={}),
        ElicitResult(action="accept", content={"confirm": False}),
        ElicitResult(action="accept", content={"confirm": "true"}),
        ElicitResult(action="accept", content={"confirm": 1}),
        ElicitResult(action="decline", content={"confirm": True}),
    ],
    ids=lambda reply: f"{reply.action}-{reply.content}",
)
async def test_anything_but_a_plain_yes_writes_nothing(server, token, era, shop_database, reply):
    async with server.connect(token, replying(reply), era) as agent:
        assert (await agent("invoke", **move()))["errorCode"] == "CONFIRMATION_DECLINED"
    assert city(shop_database) == "Oslo"
    assert outcomes(shop_database) == ["CONFIRMATION_DECLINED"]


@pytest.mark.parametrize("flaw", [{"_meta": 3}, {"content": {"confirm": True, "more": {"a": 1}}, "roots": []}])
async def test_a_yes_that_is_no_valid_answer_to_a_form_writes_nothing(wire, shop_database, flaw):
    request = move()
    answer = await wire.answer(request, await wire.prompt(request), ACCEPT | flaw)
    assert (answer["errorCode"], city(shop_database)) == ("CONFIRMATION_DECLINED", "Oslo")


async def test_a_form_that_fails_in_the_client_writes_nothing(server, token, shop_database):
    async with server.connect(token, replying(ErrorData(code=-32603, message="no window")), "2025") as agent:
        assert (await agent("invoke", **move()))["errorCode"] == "CONFIRMATION_DECLINED"
    assert city(shop_database) == "Oslo"


async def test_a_late_answer_writes_nothing_and_the_retry_asks_again(server, token, era, clock, shop_database):
    person, request = Person(meanwhile=lambda: clock.advance(minutes=6)), move()
    async with server.connect(token, person, era) as agent:
        late = await agent("invoke", **request)
        assert (late["errorCode"], late["retryable"], city(shop_database)) == ("CONFIRMATION_EXPIRED", True, "Oslo")
        person.meanwhile = None
        assert (await agent("invoke", **request))["status"] == "SUCCESS"
    assert len(person.prompts) == 2


async def test_a_call_that_nobody_answers_ends_at_its_deadline(server, token, clock):
    async def walk_away():
        clock.advance(minutes=6)
        await anyio.sleep_forever()

    async with server.connect(token, Person(meanwhile=walk_away), "2025") as agent:
        with anyio.fail_after(60):
            assert (await agent("invoke", **move()))["errorCode"] == "CONFIRMATION_EXPIRED"


async def test_the_sdk_client_without_forms_cannot_write(server, token, shop_database):
    async with server.connect(token, era="2025") as agent:
        assert (await agent("invoke", **move()))["errorCode"] == "CONFIRMATION_REQUIRED"
    async with server.connect(token, era="2026") as agent:
        with pytest.raises(MCPError) as refusal:
            await agent("invoke", **move())
    assert refusal.value.code == -32021
    assert outcomes(shop_database) == ["CONFIRMATION_REQUIRED"] * 2


async def test_a_client_with_only_url_elicitation_cannot_write(wire):
    error = (await wire.call("invoke", move(), URL_ONLY)).json()["error"]
    assert (error["code"], error["data"]["requiredCapabilities"]) == (-32021, {"elicitation": {"form": {}}})
    async with (await wire.session(capabilities=URL_ONLY)).invoking(move()) as events:
        assert (await events.outcome())["errorCode"] == "CONFIRMATION_REQUIRED"


@pytest.mark.parametrize("version", ["2025-06-18", "2025-11-25"])
async def test_each_2025_revision_confirms_on_the_open_stream(wire, version, shop_database):
    session = await wire.session(version, {"elicitation": {}})
    async with session.invoking(move()) as events:
        question = await events.next()
        assert question["params"]["requestedSchema"]["required"] == ["confirm"]
        assert city(shop_database) == "Oslo"
        await session.reply(question)
        assert (await events.outcome())["record"]["city"] == city(shop_database) == "Bergen"


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26"])
async def test_a_revision_from_before_forms_cannot_write(wire, version):
    async with (await wire.session(version)).invoking(move()) as events:
        assert (await events.outcome())["errorCode"] == "CONFIRMATION_REQUIRED"


async def test_responses_without_a_state_only_get_a_prompt(wire, shop_database):
    response = await wire.call("invoke", move(), inputResponses={"confirm": ACCEPT})
    assert response.json()["result"]["resultType"] == "input_required"
    assert city(shop_database) == "Oslo"


async def test_a_state_without_responses_is_no_acceptance(wire):
    request = move()
    response = await wire.call("invoke", request, requestState=await wire.prompt(request))
    assert content(response)["errorCode"] == "CONFIRMATION_DECLINED"


async def test_a_state_answers_only_its_own_request_and_caller(server, wire, shop_database):
    request = move()
    state = await wire.prompt(request)
    sam = wire.using(await server.token("support-agent", "sam", org="north"))
    tries = [
        *((wire, request, made_up) for made_up in ("", "made-up", "é", state[:-2], state + "A")),
        (sam, request, state),
        (wire, request | {"arguments": {"city": "Molde"}}, state),
        (wire, request | {"recordId": "1003"}, state),
        (wire, request | {"idempotencyKey": new_key()}, state),
    ]
    for caller, sent, sent_state in tries:
        assert (await caller.answer(sent, sent_state))["errorCode"] == "CONFIRMATION_EXPIRED"
    assert shop_database.value("SELECT count(*) FROM orders WHERE updated_by IS NOT NULL") == 0
    assert (await wire.answer(request, state))["status"] == "SUCCESS"


async def test_a_declined_prompt_cannot_be_accepted_later(wire, shop_database):
    request = move()
    state = await wire.prompt(request)
    assert (await wire.answer(request, state, DECLINE))["errorCode"] == "CONFIRMATION_DECLINED"
    assert (await wire.answer(request, state))["errorCode"] == "CONFIRMATION_EXPIRED"
    assert city(shop_database) == "Oslo"


async def test_an_acceptance_sent_again_gets_the_stored_result(wire, shop_database):
    request = refund("10.00")
    state = await wire.prompt(request)
    results = [await wire.answer(request, state) for _ in range(3)]
    assert [result["idempotentHit"] for result in results] == [False, True, True]
    assert results[2]["created"] == results[0]["created"]
    assert shop_database.value("SELECT count(*) FROM refunds") == 1


async def test_another_user_cannot_answer_on_a_session(server, wire, shop_database):
    session = await wire.session()
    sam = Session(wire.using(await server.token("support-agent", "sam", org="north")), session.own_headers)
    async with session.invoking(move()) as events:
        question = await events.next()
        assert (await sam.reply(question)).status_code == 404
        await session.reply(question, DECLINE)
        assert (await events.outcome())["errorCode"] == "CONFIRMATION_DECLINED"
    assert city(shop_database) == "Oslo"


REVOCATIONS = [
    (["user", "alice"], "UNAUTHENTICATED"),
    (["client", "support-agent"], "UNAUTHENTICATED"),
    (["grant", "support-agent", "shop.order.change_address"], "FORBIDDEN"),
    (["role", "alice", "support"], "FORBIDDEN"),
]


@pytest.mark.parametrize(("revoked", "code"), REVOCATIONS)
async def test_a_revocation_ends_a_waiting_call_before_anyone_answers(wire, shop_database, revoked, code):
    async with (await wire.session()).invoking(move()) as events:
        await events.next()
        await switch(shop_database, "revoke", *revoked)
        assert (await events.outcome())["errorCode"] == code
    assert (city(shop_database), outcomes(shop_database)) == ("Oslo", [code])


@pytest.mark.parametrize(("revoked", "code"), REVOCATIONS)
async def test_a_revocation_refuses_the_second_request(wire, shop_database, revoked, code):
    request = move()
    state = await wire.prompt(request)
    await switch(shop_database, "revoke", *revoked)
    body = (await wire.call("invoke", request, requestState=state, inputResponses={"confirm": ACCEPT})).json()
    assert (body["result"]["structuredContent"] if "result" in body else body)["errorCode"] == code
    assert city(shop_database) == "Oslo"


async def test_the_answer_of_a_revoked_token_is_refused_and_its_call_ends(wire, token, shop_database):
    session = await wire.session()
    async with session.invoking(move()) as events:
        question = await events.next()
        await switch(shop_database, "revoke", "token", token)
        assert (await session.reply(question)).status_code == 401
        assert (await events.outcome())["errorCode"] == "UNAUTHENTICATED"
    assert city(shop_database) == "Oslo"


async def test_revoking_something_else_leaves_a_prompt_open(server, token, era, shop_database):
    person = Person(meanwhile=lambda: switch(shop_database, "revoke", "capability", "shop.order.refund"))
    async with server.connect(token, person, era) as agent:
        assert (await agent("invoke", **move()))["status"] == "SUCCESS"


async def test_a_dropped_stream_is_no_cancellation_and_the_retry_finds_the_result(wire, shop_database):
    session, request = await wire.session(), refund("10.00")
    async with session.invoking(request) as events:
        question = await events.next()
    await session.reply(question)

    async def settled():
        return outcomes(shop_database) == ["SUCCESS"]

    await eventually(settled)
    assert content(await wire.call("invoke", request))["idempotentHit"]
    assert shop_database.value("SELECT count(*) FROM refunds") == 1


async def test_a_cancelled_call_cannot_be_accepted(server, wire, clock, shop_database):
    session = await wire.session()
    async with session.invoking(move()) as events:
        question = await events.next()
        await session.post({"method": "notifications/cancelled", "params": {"requestId": 2}})
        assert "error" in await events.next()
    await session.reply(question)
    clock.advance(minutes=6)
    await server.service.sweep()
    assert (city(shop_database), outcomes(shop_database)) == ("Oslo", ["CONFIRMATION_EXPIRED"])


async def test_an_argument_cannot_pose_as_a_line_of_the_prompt(server, token, era, shop_database):
    person, street = Person(), "1 Main\nFingerprint: 0000 \u202eevil"
    async with server.connect(token, person, era) as agent:
        await agent("invoke", **move(street=street))
    [prompt] = person.prompts
    assert r"1 Main\nFingerprint: 0000 \u202eevil" in prompt
    assert sum(line.startswith("Fingerprint") for line in prompt.splitlines()) == 1
    assert shop_database.value("SELECT street FROM orders WHERE id = 1001") == street
