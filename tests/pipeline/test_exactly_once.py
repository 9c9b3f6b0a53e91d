"""Retries, races and failures: an action takes effect once or not at all."""

import asyncio
from dataclasses import replace

import pytest

from capgate.store.database import CommitUncertain
from support.actors import Person
from support.offices import ALICE, BOB, CAROL, GUS, refused, refusing
from support.orders import EDIT, EDITING, MONEY, OBJECTS, PLACE, REFUND, REFUNDING, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

KEY = "0123456789abcdef"
FIVE = {"amount": "5"}


def together(count):
    """A person who accepts only once `count` prompts are open."""
    return Person(meanwhile=asyncio.Barrier(count).wait)


@pytest.mark.parametrize(
    "key", ["x" * 15, "x" * 129, "sixteen or more, with spaces", "x" * 16 + "\n", "é" * 16, 10**16]
)
async def test_a_key_must_have_the_right_form(quick_office, key):
    with refused("INVALID_ARGUMENT", field="idempotencyKey"):
        await quick_office.invoke(REFUND, FIVE, 1, key=key)


async def test_the_same_create_again_gives_the_first_result_on_any_replica_without_a_prompt(office, start):
    first = await office.invoke(PLACE, TWO_LINES, key=KEY)
    replica, person = await start(office.database, tables=None), Person()
    again = await replica.invoke(PLACE, TWO_LINES, key=KEY, person=person)
    assert again == first | {"idempotentHit": True, "requestId": again["requestId"]}
    assert again["requestId"] != first["requestId"]
    assert (person.prompts, office.count("orders"), office.count("capgate_execution_log")) == ([], 7, 5)


async def test_spellings_of_one_request_are_one_write(office):
    await office.invoke(REFUND, {"amount": "5.50"}, "01", key=KEY)
    for record, arguments in [("1", {"amount": "5.5"}), (1, {"amount": 5.5}), ("+1", '{"amount": "55e-1"}')]:
        assert (await office.invoke(REFUND, arguments, record, key=KEY))["idempotentHit"]
    assert office.count("refunds") == 1


async def test_a_retry_succeeds_although_the_first_try_made_the_requirement_false(office):
    await office.invoke(EDIT, {"status": "shipped"}, 1, key=KEY)
    assert (await office.invoke(EDIT, {"status": "shipped"}, 1, key=KEY))["idempotentHit"]


async def test_another_request_or_caller_with_the_key_is_a_conflict(office):
    bob = replace(BOB, org="north")
    await office.invoke(EDIT, {"city": "Bergen"}, 1, key=KEY, by=bob)
    for identity, arguments in [
        (bob, {"city": "bergen"}),
        (bob, {"city": "Bergen", "note": None}),
        (bob, {"city": 7}),
        (ALICE, {"city": "Bergen"}),
        (replace(bob, client="kiosk"), {"city": "Bergen"}),
        (replace(bob, org="south"), {"city": "Bergen"}),
    ]:
        with refused("IDEMPOTENCY_CONFLICT"):
            await office.invoke(EDIT, arguments, 1, key=KEY, by=identity)


async def test_a_key_is_free_for_another_record_action_tenant_or_case(office):
    results = [
        await office.invoke(REFUND, FIVE, 1, key=KEY),
        await office.invoke(REFUND, FIVE, 1, key=KEY.upper()),
        await office.invoke(REFUND, FIVE, 2, key=KEY),
        await office.invoke(EDIT, {"city": "Bergen"}, 1, key=KEY),
        await office.invoke(PLACE, TWO_LINES, key=KEY),
        await office.invoke(PLACE, TWO_LINES | {"lines": [{"product": 3, "quantity": 1}]}, key=KEY, by=GUS),
    ]
    assert not any(result["idempotentHit"] for result in results)


async def test_an_upgrade_between_tries_changes_nothing(office):
    first = await office.invoke(REFUND, FIVE, 1, key=KEY, version="1.0.0")
    stricter = {"version": "2.0.0", "parameters": {"amount": MONEY | {"scale": 1, "minimum": 50}}}
    await office.deploy([*OBJECTS, REFUNDING | stricter])
    again = await office.invoke(REFUND, FIVE, 1, key=KEY, version="1.0.0")
    assert (again["idempotentHit"], again["created"], office.count("refunds")) == (True, first["created"], 1)


async def test_a_stored_result_is_cut_to_the_fields_that_are_returned_now(office):
    await office.invoke(EDIT, {"city": "Bergen"}, 1, key=KEY)
    narrower = EDITING | {"version": "2.0.0", "returns": ["id"]}
    await office.deploy([*OBJECTS, narrower], grants={EDIT: {"allowedFields": ["note"]}})
    assert (await office.invoke(EDIT, {"city": "Bergen"}, 1, key=KEY))["record"] == {"id": 1}


async def test_a_stored_result_shows_nothing_of_rows_that_are_hidden_now(office):
    first = await office.invoke(PLACE, TWO_LINES, key=KEY, by=CAROL)
    assert all(row["record"] for row in first["created"])
    office.database.run(f"UPDATE orders SET customer_id = 8 WHERE id = {first['recordId']}")
    again = await office.invoke(PLACE, TWO_LINES, key=KEY, by=CAROL)
    assert (again["status"], again["record"]) == ("SUCCESS", {})
    assert [row["record"] for row in again["created"]] == [{}, {}, {}]


async def test_a_stored_result_needs_the_authority_to_call(quick_office):
    await quick_office.invoke(REFUND, FIVE, 1, key=KEY)
    await quick_office.command("revoke", "grant", "desk", REFUND)
    with refused("FORBIDDEN"):
        await quick_office.invoke(REFUND, FIVE, 1, key=KEY)


async def test_a_stored_fingerprint_depends_on_the_secret_and_a_new_secret_never_frees_a_key(start, sqlite):
    office = await start(sqlite, secret="a" * 32)
    await office.invoke(REFUND, FIVE, 1, key=KEY)
    rotated = await start(sqlite, tables=None, secret="b" * 32)
    with refused("IDEMPOTENCY_CONFLICT"):
        await rotated.invoke(REFUND, FIVE, 1, key=KEY)


async def test_twins_accepted_at_once_on_two_replicas_write_once(office, start):
    replicas, person = [office, await start(office.database, tables=None)] * 3, together(6)
    results = await asyncio.gather(
        *(each.invoke(REFUND, {"amount": 100}, 1, key=KEY, person=person) for each in replicas)
    )
    assert sorted(result["idempotentHit"] for result in results) == [False] + [True] * 5
    assert all(result["created"] == results[0]["created"] for result in results)
    assert (office.count("refunds"), office.outcomes()) == (1, ["SUCCESS"] * 6)


async def test_declining_after_a_twin_has_written_does_not_report_that_nothing_was(office):
    person = Person(accepts=False, meanwhile=lambda: office.invoke(REFUND, FIVE, 1, key=KEY))
    assert (await office.invoke(REFUND, FIVE, 1, key=KEY, person=person))["idempotentHit"]


async def test_calls_that_each_pass_a_requirement_never_break_it_together(office, start):
    replicas, person = [office, await start(office.database, tables=None)] * 3, together(6)
    calls = (each.invoke(REFUND, {"amount": 40}, 1, person=person) for each in replicas)
    await asyncio.gather(*calls, return_exceptions=True)
    assert office.amount("SELECT SUM(amount) FROM refunds") == 80
    assert sorted(office.outcomes()) == ["PRECONDITION_FAILED"] * 4 + ["SUCCESS"] * 2


async def test_no_addition_to_a_counter_is_lost(office, start):
    replicas, person = [office, await start(office.database, tables=None)] * 2, together(4)
    await asyncio.gather(*(each.invoke(PLACE, TWO_LINES, person=person) for each in replicas))
    assert office.database.rows("SELECT stock FROM products WHERE id < 3 ORDER BY id") == [(2,), (88,)]


def is_result(value):
    return isinstance(value, dict) and "created" in value


async def test_a_commit_that_seems_to_fail_but_lands_is_reported_as_the_write_that_it_was(office):
    async def losing_the_reply(transaction, work):
        if is_result(value := await transaction(work)) and not value["idempotentHit"]:
            raise CommitUncertain("the connection was lost")
        return value

    async with office.intercepted(losing_the_reply) as unlucky:
        assert not (await unlucky.invoke(REFUND, FIVE, 1))["idempotentHit"]
    assert (office.count("refunds"), office.outcomes()) == (1, ["SUCCESS"])


async def test_a_commit_whose_fate_is_not_known_says_so_and_a_retry_settles_it(office):
    async def losing_the_commit(transaction, work):
        async def until_the_commit(session):
            if is_result(value := await work(session)):
                raise CommitUncertain("the connection was lost")
            return value

        return await transaction(until_the_commit)

    async with office.intercepted(losing_the_commit) as unlucky:
        with refused("OUTCOME_UNKNOWN"):
            await unlucky.invoke(REFUND, FIVE, 1, key=KEY)
    await office.invoke(REFUND, FIVE, 1, key=KEY)
    assert (office.count("refunds"), office.outcomes()) == (1, ["ABANDONED", "SUCCESS"])


async def test_a_refusal_of_the_last_row_undoes_the_others_and_frees_the_key(office):
    with refusing(office.database, "products", "stock", 97), refused("CONSTRAINT_VIOLATION") as caught:
        await office.invoke(PLACE, TWO_LINES, key=KEY)
    assert "private" not in caught.value.message
    tables = ("orders", "items", "capgate_receipts", "capgate_execution_log", "capgate_history")
    assert [office.count(table) for table in tables] == [6, 3, 0, 0, 0]
    assert not (await office.invoke(PLACE, TWO_LINES, key=KEY))["idempotentHit"]


@pytest.mark.parametrize(
    "trigger",
    [
        "BEFORE UPDATE ON orders BEGIN SELECT RAISE(IGNORE); END",
        "AFTER UPDATE ON orders BEGIN UPDATE orders SET city = upper(city); END",
    ],
    ids=["skips the row", "changes the value"],
)
async def test_a_trigger_that_defeats_the_write_is_not_reported_as_success(quick_office, trigger):
    quick_office.database.run(f"CREATE TRIGGER meddling {trigger}")
    with refused("CONSTRAINT_VIOLATION"):
        await quick_office.invoke(EDIT, {"city": "Bergen"}, 1)
    assert city_of(quick_office) == "Oslo"
