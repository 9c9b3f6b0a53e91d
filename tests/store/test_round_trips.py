"""What saves round trips to a database server must not change an answer."""

import asyncio
from contextlib import AsyncExitStack
from itertools import count

import pytest

import capgate
from capgate.runtime.service import open_service
from support.actors import Person, new_key
from support.faults import proxied
from support.offices import ALICE, action, create, model, reading, refused, rule, update
from support.orders import EDIT, FIND, REFUND, SHOP, TABLES
from support.servers import Server
from support.stores import ID, SET, outcome, patient_url, race, racing_office, until_waiting

pytestmark = pytest.mark.anyio

IMPATIENT = "&connect_timeout=1&lock_timeout=1&statement_timeout=1"


async def test_a_confirmed_write_takes_few_round_trips(open_office, postgresql):
    await open_office(postgresql, SHOP, TABLES)
    async with proxied(postgresql) as proxy:
        office = await open_office(postgresql, SHOP, url=proxy.url + "&pool_size=1")
        for city in ("Bergen", "Molde"):  # The first write runs alone, and each statement is prepared once.
            await office.invoke(EDIT, {"city": city}, 1)
        packets = count()
        proxy.arm(lambda sent: next(packets) < 0, delivered=True)
        await office.invoke(EDIT, {"city": "Tromsø"}, 1)
    # Revocations twice, the receipt, three each for the plan and two audit commits, and seven for the write.
    assert next(packets) == 19


async def test_calls_that_share_a_round_trip_each_get_their_own_answer(open_office, database, clock):
    office = await open_office(database, SHOP, TABLES)
    keys = [new_key() for _ in range(6)]
    for amount, key in list(enumerate(keys, 1))[::2]:
        await office.invoke(REFUND, {"amount": amount}, 1, key=key)
    results = await asyncio.gather(
        *(office.invoke(REFUND, {"amount": amount}, 1, key=key) for amount, key in enumerate(keys, 1))
    )
    assert [(each["created"][0]["record"]["amount"], each["idempotentHit"]) for each in results] == [
        (f"{amount}.00", amount % 2 == 1) for amount in range(1, 7)
    ]

    async with open_service(office.snapshot, database.url, clock=clock) as service:
        alice, bob = [await Server("", service).token("desk", user) for user in ("alice", "bob")]
    tokens = [bob, f"cg_{'0' * 16}_{'a' * 43}", alice, bob[:-43] + alice[-43:], bob]
    found = await asyncio.gather(*map(office.gateway.authenticate, tokens), return_exceptions=True)
    assert [each.code if isinstance(each, capgate.CallError) else each.user for each in found] == [
        "bob", "UNAUTHENTICATED", "alice", "UNAUTHENTICATED", "bob",
    ]  # fmt: skip


async def test_a_read_of_several_queries_sees_one_state(open_office, server_database):
    checked = reading(
        "shop.order.check",
        "shop/order",
        let={"items": {"all": "shop/item", "where": {"order_id": "record.id"}}},
        require=[rule("items.all(i, i.quantity == 1) == (record.city == 'Oslo')")],
        returns=["city"],
    )
    office = await open_office(server_database, [*SHOP, checked], TABLES)
    changes = ["UPDATE orders SET city = 'Bergen'; UPDATE items SET quantity = 2"]

    class ChangingMidway:
        def __init__(self, session):
            self._session = session

        def __getattr__(self, name):
            return getattr(self._session, name)

        async def fetch(self, *arguments):
            rows = await self._session.fetch(*arguments)
            if changes:
                server_database.run(changes.pop())
            return rows

    async with office.intercepted(lambda run, work: run(lambda session: work(ChangingMidway(session)))) as replica:
        assert (await replica.read("shop.order.check", record=1))["items"][0]["record"] == {"city": "Oslo"}
    assert not changes


async def test_a_read_never_commits_what_a_view_writes(open_office, postgresql):
    tables = """
        CREATE TABLE marks (id INTEGER);
        CREATE FUNCTION mark() RETURNS INTEGER LANGUAGE sql AS 'INSERT INTO marks VALUES (1) RETURNING id';
        CREATE VIEW marking AS SELECT mark() AS id"""
    documents = [model("lab/mark", "marking", {"id": ID}), reading("lab.mark.get", "lab/mark", returns=["id"])]
    office = await open_office(postgresql, documents, tables)
    with refused("DATABASE_UNAVAILABLE"):
        await office.read("lab.mark.get")
    assert office.count("marks") == 0


async def test_a_slow_look_for_a_receipt_holds_up_no_read(open_office, postgresql):
    office = await open_office(postgresql, SHOP, TABLES, url=patient_url(postgresql))
    with postgresql.transaction("LOCK TABLE capgate_receipts"):
        held = asyncio.ensure_future(office.invoke(EDIT, {"city": "Bergen"}, 1))
        await until_waiting(postgresql, 1, held)
        assert (await office.read(FIND))["items"]
        assert not held.done()
    await held


async def test_tries_of_one_call_on_two_replicas_take_their_locks_in_one_order(open_office, postgresql, clock):
    office, url = await racing_office(open_office, postgresql, SHOP, TABLES), patient_url(postgresql)
    # A transaction that is tried again claims its key again, and a sequence counts that even after a rollback.
    postgresql.run("""
        CREATE SEQUENCE claims; ALTER TABLE capgate_receipts ADD claim BIGINT;
        ALTER TABLE capgate_receipts ALTER claim SET DEFAULT nextval('claims')""")
    request = {"capabilityCode": REFUND, "recordId": "1", "idempotencyKey": new_key(), "arguments": {"amount": "1"}}
    async with AsyncExitStack() as stack:
        asker, other = [await stack.enter_async_context(open_service(office.snapshot, url, clock=clock)) for _ in "ab"]
        prompt = await asker.propose(ALICE, request, "asked", can_confirm=True)
        twins = (each.answer(ALICE, request, new_key(), state=prompt.state, accepted=True) for each in (asker, other))
        calls = office.invoke(REFUND, {"amount": "2"}, 1), *twins
        assert await race(postgresql, *map(outcome, calls)) == ["SUCCESS"] * 3
    assert (office.count("refunds"), postgresql.value("SELECT last_value FROM claims")) == (2, 3)


async def test_a_write_locks_what_its_prompt_did_not_foresee(open_office, server_database):
    """While the prompt is open the order changes hands, so the look-up is for another customer's orders."""
    opening = action(
        "shop.order.repeat",
        "shop/order",
        let={"theirs": {"all": "shop/order", "where": {"customer_id": "record.customer_id"}}},
        require=[rule("size(theirs) == 1")],
        steps=[create(object="shop/note", set={"body": "only one"})],
    )
    adding = action("shop.order.add", "shop/order", allowedFields=["city", "customer_id"], steps=[create(copy="all")])
    office = await racing_office(open_office, server_database, [*SHOP, opening, adding], TABLES)
    person = Person(meanwhile=lambda: server_database.run("UPDATE orders SET customer_id = 9 WHERE id = 3"))
    calls = (
        office.invoke("shop.order.add", {"city": "Oslo", "customer_id": 9}),
        office.invoke("shop.order.repeat", {}, 3, person=person),
    )
    assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "PRECONDITION_FAILED"]


async def test_a_prompt_that_another_replica_made_is_answered_under_the_same_locks(open_office, server_database, clock):
    office, url = await racing_office(open_office, server_database, SHOP, TABLES), patient_url(server_database)
    request = {"capabilityCode": REFUND, "recordId": "1", "idempotencyKey": new_key(), "arguments": {"amount": "60"}}
    async with open_service(office.snapshot, url, clock=clock) as first:
        prompt = await first.propose(ALICE, request, "asked", can_confirm=True)
    async with open_service(office.snapshot, url, clock=clock) as second:
        answering = second.answer(ALICE, request, "answered", state=prompt.state, accepted=True)
        calls = office.invoke(REFUND, {"amount": "60"}, 1), answering
        assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "PRECONDITION_FAILED"]


async def test_a_server_that_falls_silent_is_given_up(open_office, server_database):
    await open_office(server_database, SHOP, TABLES)
    async with proxied(server_database) as proxy:
        office = await open_office(server_database, SHOP, url=proxy.url + IMPATIENT)
        await office.read(FIND)
        for relay in proxy.relays:
            relay.stall()
        with refused("AUTHORIZATION_UNAVAILABLE"):
            await office.read(FIND)
        assert (await office.read(FIND))["items"]


async def test_a_server_that_stops_reading_in_a_large_batch_is_given_up(open_office, postgresql):
    names = [f"text{number}" for number in range(8)]
    columns = ",".join(f"{name} TEXT NOT NULL DEFAULT repeat('x', 1500000)" for name in names)
    documents = [
        model("lab/thing", "things", {"id": ID} | dict.fromkeys(names, "string"), history=names),
        action(SET, "lab/thing", allowedFields=names, steps=[update(copy="all")]),
    ]
    await open_office(postgresql, documents, f"CREATE TABLE things (id INTEGER PRIMARY KEY, {columns})")
    postgresql.run("INSERT INTO things (id) VALUES (1)")
    async with proxied(postgresql) as proxy:
        office = await open_office(postgresql, documents, url=proxy.url + IMPATIENT)

        def stall_at_the_history(sent):
            for relay in proxy.relays:
                if relay.sent is sent and b"x" * 2000 in sent[-1]:
                    relay.stall()

        proxy.arm(stall_at_the_history, delivered=True)
        calling = asyncio.ensure_future(outcome(office.invoke(SET, dict.fromkeys(names, "y"), 1)))
        await asyncio.wait([calling], timeout=30)  # Only so that a failure does not hang.
        ended_by_itself = calling.done()
        await proxy.reset_connections()
        assert (ended_by_itself, await calling) == (True, "AUDIT_UNAVAILABLE")
    assert office.count("capgate_receipts") == 0
