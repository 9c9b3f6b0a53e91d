"""Two replicas on one database server."""

import asyncio
from decimal import Decimal

import pytest

from support.actors import Person, new_key
from support.offices import CAROL, action, create, model, refused, rule
from support.orders import BY_COLUMN, EDIT, ID, MONEY, PLACE, REFUND, SHOP, TABLES, TWO_LINES, city_of
from support.stores import outcome, patient_url, race, racing_office, until_waiting

pytestmark = pytest.mark.anyio


@pytest.fixture
def replicas(open_office, server_database):
    async def replicas(*more, tables=TABLES):
        first = await racing_office(open_office, server_database, [*SHOP, *more], tables)
        return first, await open_office(server_database, [*SHOP, *more], url=patient_url(server_database))

    return replicas


def limited(code, object_name, where):
    """A refund whose requirement looks up the earlier ones in its own way."""
    return action(
        code,
        "shop/refund",
        allowedFields=["order_id", "amount"],
        requiredFields="all",
        let={"earlier": {"all": object_name, "where": where}},
        require=[rule("args.amount + earlier.map(r, r.amount).sum() <= 100")],
        steps=[create(copy="all")],
    )


async def test_a_refund_waits_for_one_that_it_must_count(replicas, server_database):
    calls = [outcome(each.invoke(REFUND, {"amount": "60"}, 1)) for each in await replicas()]
    assert await race(server_database, *calls) == ["SUCCESS", "PRECONDITION_FAILED"]


@pytest.mark.parametrize(
    ("object_name", "where"),
    [
        ("shop/refund", {"amount": "args.amount"}),
        ("shop/refund", {"order_id": "lists.range(100)"}),
        ("shop/payout", {"of_order": "args.order_id"}),
        ("shop/listed", {"order_id": "args.order_id"}),
    ],
    ids=["another column", "many values", "another object", "a view"],
)
async def test_no_kind_of_look_up_misses_a_row_that_is_being_written(replicas, server_database, object_name, where):
    of_order = {"type": "integer", "column": "order_id"}
    first, second = await replicas(
        model("shop/payout", "refunds", {"id": ID, "of_order": of_order, "amount": MONEY}, tenant=BY_COLUMN),
        model("shop/listed", "listed", {"id": ID, "order_id": "integer", "amount": MONEY}, tenant=BY_COLUMN),
        limited("shop.refund.add", object_name, where),
        action("shop.refund.force", "shop/refund", allowedFields=["order_id", "amount"], steps=[create(copy="all")]),
        tables=f"{TABLES}; CREATE VIEW listed AS SELECT * FROM refunds",
    )
    refund = {"order_id": 1, "amount": "60"}
    calls = first.invoke("shop.refund.force", refund), second.invoke("shop.refund.add", refund)
    assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "PRECONDITION_FAILED"]


async def test_a_look_up_waits_for_a_row_that_matches_by_its_default(replicas, server_database):
    opening = action(
        "shop.order.open",
        "shop/order",
        allowedFields=["city", "customer_id"],
        let={"others": {"all": "shop/order", "where": {"total": "0"}}},
        require=[rule("size(others) == 0")],
        steps=[create(copy="all")],
    )
    adding = action("shop.order.add", "shop/order", allowedFields=["city", "customer_id"], steps=[create(copy="all")])
    first, second = await replicas(opening, adding)
    order = {"city": "Oslo", "customer_id": 7}
    calls = first.invoke("shop.order.add", order), second.invoke("shop.order.open", order)
    assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "PRECONDITION_FAILED"]


async def test_a_child_is_not_written_under_a_parent_that_is_being_given_away(replicas, server_database):
    noting = action("shop.note.add", "shop/note", allowedFields=["item_id", "body"], steps=[create(copy="all")])
    first, second = await replicas(noting)
    calls = (
        first.invoke(EDIT, {"customer_id": 8}, 1),
        second.invoke("shop.note.add", {"item_id": 1, "body": "mine"}, by=CAROL),
    )
    assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "POLICY_DENIED"]


async def test_replicas_on_snapshots_that_lock_different_columns_do_not_overlap(replicas, open_office, server_database):
    first, _ = await replicas()
    second = await open_office(
        server_database, [*SHOP, limited("shop.refund.add", "shop/refund", {"amount": "args.amount"})]
    )
    calls = first.invoke(REFUND, {"amount": "60"}, 1), second.invoke("shop.refund.add", {"order_id": 2, "amount": "60"})
    assert await race(server_database, *map(outcome, calls)) == ["SUCCESS", "PRECONDITION_FAILED"]


async def test_a_write_to_another_row_does_not_wait(replicas, server_database):
    first, second = await replicas()
    with server_database.transaction("UPDATE orders SET note = 'held' WHERE id = 1"):
        held = asyncio.ensure_future(first.invoke(EDIT, {"city": "Bergen"}, 1))
        await until_waiting(server_database, 1, held)
        await second.invoke(EDIT, {"city": "Tromsø"}, 3)
        await second.invoke(REFUND, {"amount": "1"}, 2)
        assert not held.done()
    assert (await held)["record"]["note"] == "held"


async def test_an_addition_does_not_lose_another_programs(replicas, server_database):
    office, _ = await replicas()
    with server_database.transaction("UPDATE products SET stock = stock + 1000 WHERE id = 1"):
        placing = asyncio.ensure_future(office.invoke(PLACE, TWO_LINES))
        await until_waiting(server_database, 1, placing)
    await placing
    assert server_database.value("SELECT stock FROM products WHERE id = 1") == 1008


async def test_a_deadlock_with_another_program_is_tried_again(replicas, server_database):
    office, _ = await replicas()
    # MySQL rolls back the transaction that has written less, and PostgreSQL the one that looks first.
    ballast = "INSERT INTO notes (tenant_id, body) VALUES " + ",".join(["('acme', 'ballast')"] * 200)
    if server_database.dialect == "postgresql":
        ballast = "SET deadlock_timeout = '1min'"
    with server_database.transaction(f"{ballast}; UPDATE products SET stock = 50 WHERE id = 2") as go_on:
        placing = asyncio.ensure_future(office.invoke(PLACE, TWO_LINES))
        await until_waiting(server_database, 1, placing)
        await asyncio.to_thread(go_on, "UPDATE products SET stock = 20 WHERE id = 1")
    await placing
    assert server_database.rows("SELECT stock FROM products WHERE id < 3 ORDER BY id") == [(18,), (47,)]


async def test_a_revocation_waits_for_a_write_that_missed_it_and_stops_the_next(replicas, server_database):
    first, second = await replicas()
    await race(server_database, first.invoke(EDIT, {"city": "Bergen"}, 1), first.command("revoke", "user", "alice"))
    for each in (first, second):
        with refused("UNAUTHENTICATED"):
            await each.invoke(EDIT, {"city": "Tromsø"}, 1)
    assert city_of(first) == "Bergen"


async def test_thirty_two_calls_with_one_key_make_one_write_and_all_report_it(replicas):
    both, key, everyone_asked = await replicas(), new_key(), asyncio.Barrier(32)
    person = Person(meanwhile=everyone_asked.wait)
    results = await asyncio.gather(*(both[n % 2].invoke(PLACE, TWO_LINES, key=key, person=person) for n in range(32)))
    assert {result["recordId"] for result in results} == {"7"}
    assert sum(not result["idempotentHit"] for result in results) == 1
    assert (both[0].count("orders"), both[0].outcomes()) == (7, ["SUCCESS"] * 33)


async def test_concurrent_refunds_never_pass_the_total(replicas):
    both, person = await replicas(), Person(meanwhile=asyncio.Barrier(24).wait)
    calls = [outcome(both[n % 2].invoke(REFUND, {"amount": "15"}, 1, person=person)) for n in range(24)]
    assert sorted(await asyncio.gather(*calls)) == ["PRECONDITION_FAILED"] * 18 + ["SUCCESS"] * 6
    assert both[0].amount("SELECT sum(amount) FROM refunds") == Decimal(90)


async def test_sixteen_writers_on_different_rows_see_no_failed_call(replicas):
    both = await replicas()

    async def writer(office):
        order = (await office.invoke(PLACE, TWO_LINES | {"lines": [{"product": 2, "quantity": 1}]}))["recordId"]
        for _ in range(3):
            await office.invoke(REFUND, {"amount": "1"}, order)
            await office.invoke(EDIT, {"note": "again"}, order)

    await asyncio.gather(*(writer(both[n % 2]) for n in range(16)))
    assert (both[0].count("refunds"), both[0].database.value("SELECT stock FROM products WHERE id = 2")) == (48, 84)
