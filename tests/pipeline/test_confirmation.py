"""Nothing is written until a person accepts, and what they accepted is what is written."""

import asyncio
import hashlib
import json
from dataclasses import replace

import pytest

import capgate
from capgate.runtime.service import open_service
from support.actors import Person, new_key
from support.offices import ALICE, CAROL, refused
from support.orders import EDIT, PLACE, REFUND, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

KEY = "0123456789abcdef"
MOVE = {"city": "Bergen"}


@pytest.mark.parametrize("answer", [False, None, "yes", 1, {"confirm": True}])
async def test_only_true_accepts(quick_office, answer):
    with refused("CONFIRMATION_DECLINED"):
        await quick_office.invoke(EDIT, MOVE, 1, person=lambda prompt: answer)
    assert (city_of(quick_office), quick_office.outcomes()) == ("Oslo", ["CONFIRMATION_DECLINED"])


async def test_nothing_is_written_or_locked_while_the_person_thinks(office):
    def meanwhile():
        assert (city_of(office), office.outcomes()) == ("Oslo", ["AWAITING_CONFIRMATION"])
        office.database.run("UPDATE orders SET note = 'from elsewhere' WHERE id = 1")

    result = await office.invoke(EDIT, MOVE, 1, person=Person(meanwhile=meanwhile))
    assert result["record"] == {"id": 1, "city": "Bergen", "note": "from elsewhere", "total": "100.00"}
    assert office.outcomes() == ["SUCCESS"]


async def test_a_late_answer_writes_nothing_and_the_key_can_be_used_again(quick_office, clock):
    with refused("CONFIRMATION_EXPIRED"):
        await quick_office.invoke(EDIT, MOVE, 1, key=KEY, person=Person(meanwhile=lambda: clock.advance(minutes=5)))
    assert city_of(quick_office) == "Oslo"
    await quick_office.invoke(EDIT, MOVE, 1, key=KEY, person=Person(meanwhile=lambda: clock.advance(seconds=299)))
    assert city_of(quick_office) == "Bergen"


async def test_a_callback_that_raises_leaves_a_closed_audit_row(quick_office):
    def broken(prompt):
        raise EOFError

    with pytest.raises(EOFError):
        await quick_office.invoke(EDIT, MOVE, 1, person=broken)
    assert (city_of(quick_office), quick_office.outcomes()) == ("Oslo", ["CONFIRMATION_EXPIRED"])


async def test_a_call_cancelled_at_its_prompt_leaves_a_closed_audit_row(quick_office):
    async def cancel_and_wait(prompt):
        call.cancel()
        await asyncio.Event().wait()

    call = asyncio.create_task(quick_office.invoke(EDIT, MOVE, 1, person=cancel_and_wait))
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (city_of(quick_office), quick_office.outcomes()) == ("Oslo", ["CONFIRMATION_EXPIRED"])


@pytest.mark.parametrize(
    ("code", "arguments", "record"),
    [
        (EDIT, {"city": "Bergen", "note": None, "phone": "555-0199", "total": 100}, 1),
        (EDIT, {}, 1),
        (REFUND, {"amount": "12.5"}, 1),
        (PLACE, TWO_LINES, None),
    ],
    ids=["one row", "nothing", "a new row", "five rows"],
)
async def test_prompts(quick_office, snapshot, code, arguments, record):
    person = Person()
    await quick_office.invoke(code, arguments, record, key=KEY, person=person)
    assert person.prompts == [snapshot]
    assert "555-0101" not in person.prompts[0]


async def test_the_fingerprint_is_a_hash_of_the_canonical_request(quick_office):
    prompts = []
    await quick_office.invoke(EDIT, {"note": "é", "city": "B"}, "01", key=KEY, person=lambda p: not prompts.append(p))
    request = {"arguments": {"city": "B", "note": "é"}, "capabilityCode": EDIT, "idempotencyKey": KEY}
    text = json.dumps(request | {"recordId": "1", "version": "1.0.0"}, separators=(",", ":"), ensure_ascii=False)
    assert prompts[0].fingerprint == hashlib.sha256(text.encode()).hexdigest()[:16]
    assert prompts[0].text.endswith(f"\nFingerprint: {prompts[0].fingerprint}")


@pytest.mark.parametrize("trick", list("\n\r\x1b\x7f\x85\u2028\u202e\u200b\u3164\U000e0041\U000e0101"), ids=ascii)
async def test_text_from_the_agent_or_the_database_cannot_pose_as_a_line(quick_office, trick):
    text, person = f'x"{trick}Fingerprint: 0000', Person()
    await quick_office.invoke(EDIT, {"city": text}, 1, person=person)
    assert city_of(quick_office) == text
    await quick_office.invoke(EDIT, MOVE, 1, person=person)
    await quick_office.invoke(PLACE, TWO_LINES | {"city": text}, person=person)
    for prompt in person.prompts:
        lines = prompt.split("\n")
        assert not any(trick in line for line in lines)
        assert [line for line in lines if line.startswith("Fingerprint")] == lines[-1:]
        assert 'x\\"\\' in prompt


async def test_a_looked_up_price_that_changes_during_the_prompt_stops_the_write(office):
    person = Person(meanwhile=lambda: office.database.run("UPDATE products SET price = 30 WHERE id = 1"))
    with refused("RECORD_CHANGED"):
        await office.invoke(PLACE, TWO_LINES, key=KEY, person=person)
    assert (office.count("orders"), office.count("items"), office.count("capgate_receipts")) == (6, 3, 0)
    assert (await office.invoke(PLACE, TWO_LINES, key=KEY))["record"]["total"] == "72.00"


async def test_a_busy_counter_does_not_stop_the_write_but_keeps_its_bounds(office):
    def stock_becomes(stock):
        return Person(meanwhile=lambda: office.database.run(f"UPDATE products SET stock = {stock} WHERE id = 1"))

    await office.invoke(PLACE, TWO_LINES, person=stock_becomes(7))
    assert office.database.value("SELECT stock FROM products WHERE id = 1") == 5
    with refused("CONSTRAINT_VIOLATION", field="stock"):
        await office.invoke(PLACE, TWO_LINES, person=stock_becomes(1))


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("status = 'shipped'", "PRECONDITION_FAILED"),
        ("customer_id = 8", "RECORD_NOT_FOUND"),
        ("tenant_id = 'globex'", "RECORD_NOT_FOUND"),
        ("org_id = 'south'", "RECORD_NOT_FOUND"),
    ],
)
async def test_every_rule_runs_again_inside_the_write(office, change, code):
    person = Person(meanwhile=lambda: office.database.run(f"UPDATE orders SET {change} WHERE id = 1"))
    with refused(code):
        await office.invoke(EDIT, MOVE, 1, by=CAROL, person=person)
    assert (city_of(office), office.outcomes()) == ("Oslo", [code])


class TestAnAnswerThatArrivesApart:
    """A server gets the prompt's state back in a second request, so it can be kept, moved or sent twice."""

    @pytest.fixture
    async def service(self, office):
        async with open_service(office.snapshot, office.database.url) as service:
            yield service

    @pytest.fixture
    def request_(self):
        return {"capabilityCode": REFUND, "recordId": "1", "idempotencyKey": KEY, "arguments": {"amount": "5"}}

    @pytest.fixture
    async def state(self, service, request_):
        prompt = await service.propose(ALICE, request_, new_key(), can_confirm=True)
        assert isinstance(prompt, capgate.Prompt)
        return prompt.state

    async def test_is_used_up_by_a_refusal(self, office, service, request_, state):
        with refused("CONFIRMATION_DECLINED"):
            await service.answer(ALICE, request_, new_key(), state=state, accepted=False)
        with refused("CONFIRMATION_EXPIRED"):
            await service.answer(ALICE, request_, new_key(), state=state, accepted=True)
        assert office.count("refunds") == 0

    async def test_writes_once_however_often_it_is_sent(self, office, service, request_, state):
        results = [await service.answer(ALICE, request_, new_key(), state=state, accepted=True) for _ in range(2)]
        assert [result["idempotentHit"] for result in results] == [False, True]
        assert office.count("refunds") == 1

    async def test_counts_only_for_its_own_caller_and_request(self, office, service, request_, state):
        for identity, request, sent in [
            (CAROL, request_, state),
            (replace(ALICE, client="kiosk"), request_, state),
            (ALICE, request_ | {"arguments": {"amount": "6"}}, state),
            (ALICE, request_ | {"idempotencyKey": new_key()}, state),
            (ALICE, request_, "made-up"),
        ]:
            with refused("CONFIRMATION_EXPIRED"):
                await service.answer(identity, request, new_key(), state=sent, accepted=True)
        assert (office.count("refunds"), office.outcomes()[0]) == (0, "AWAITING_CONFIRMATION")


async def test_an_answer_that_is_repeated_without_end_meets_the_rate_limit(quick_office, clock, monkeypatch):
    monkeypatch.setattr("capgate.runtime.service.MAX_OPEN_PROMPTS", 0)
    request = {"capabilityCode": EDIT, "recordId": "1", "idempotencyKey": KEY, "arguments": {"city": "Bergen"}}
    alice, codes = replace(ALICE, token_id="remote"), []
    async with open_service(quick_office.snapshot, quick_office.database.url, clock=clock) as service:
        prompt = await service.propose(alice, request, "first", can_confirm=True)
        for _ in range(quick_office.snapshot.content.clients[ALICE.client].calls_per_minute + 1):
            with pytest.raises(capgate.CallError) as caught:
                await service.answer(alice, request, "again", state=prompt.state, accepted=False)
            codes.append(caught.value.code)
    assert (set(codes[:-1]), codes[-1]) == ({"CONFIRMATION_DECLINED"}, "RATE_LIMITED")
