"""What the audit and the logs hold, and what happens when they cannot be written."""

import logging

import pytest

from support.actors import Person
from support.offices import ALICE, CAROL, refused, refusing
from support.orders import EDIT, FIND, PLACE, REFUND, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

KEY = "0123456789abcdef"
MOVE = {"city": "Bergen"}


async def test_writes_retries_reads_and_refusals_are_each_audited_in_full(office):
    results = [
        await office.invoke(EDIT, MOVE, "01", key=KEY),
        await office.invoke(EDIT, MOVE, 1, key=KEY),
        await office.read(FIND),
    ]
    with refused("RECORD_NOT_FOUND") as caught:
        await office.invoke(EDIT, MOVE, 3, by=CAROL)
    await office.gateway.search(ALICE)

    entries = await office.audit()
    assert [entry["requestId"] for entry in entries] == [*(r["requestId"] for r in results), caught.value.request_id]
    varying = ("operation", "user", "capability", "recordId", "outcome", "rule", "idempotentHit")
    assert [tuple(map(entry.get, varying)) for entry in entries] == [
        ("invoke", "alice", EDIT, "1", "SUCCESS", "allowed", False),
        ("invoke", "alice", EDIT, "1", "SUCCESS", "receipt", True),
        ("read", "alice", FIND, None, "SUCCESS", "allowed", False),
        ("invoke", "carol", EDIT, "3", "RECORD_NOT_FOUND", "own-orders", False),
    ]
    shared = ("actorType", "client", "serviceUser", "tenant", "org", "version", "object", "snapshot")
    assert {tuple(map(entry.get, shared)) for entry in entries} == {
        ("USER", "desk", "robot", "acme", "north", "1.0.0", "shop/order", office.snapshot.digest)
    }


async def test_the_execution_log_has_an_entry_for_each_written_row(office):
    result = await office.invoke(PLACE, TWO_LINES)
    [entry] = await office.audit()
    order, first, second = (row["recordId"] for row in result["created"])
    assert [(row["operation"], row["object"], row["recordId"], row["fields"]) for row in entry["writes"]] == [
        ("CREATE", "shop/order", order, ["city", "customer_id", "total"]),
        ("CREATE", "shop/item", first, ["order_id", "price", "product_id", "quantity"]),
        ("CREATE", "shop/item", second, ["order_id", "price", "product_id", "quantity"]),
        ("UPDATE", "shop/product", "1", ["stock"]),
        ("UPDATE", "shop/product", "2", ["stock"]),
    ]


async def test_the_audit_says_who_changed_a_row_and_from_what(office):
    await office.invoke(PLACE, TWO_LINES)
    await office.invoke(EDIT, MOVE | {"status": "shipped"}, 1)
    await office.invoke(PLACE, TWO_LINES, by=CAROL)

    async def story(object_name):
        entries = await office.audit("--object", object_name, "--record", "1")
        writes = [(entry["user"], row) for entry in entries for row in entry["writes"]]
        return [
            (user, row["history"]) for user, row in writes if (row["object"], row["recordId"]) == (object_name, "1")
        ]

    assert await story("shop/product") == [
        ("alice", {"stock": {"old": 10, "new": 8}}),
        ("carol", {"stock": {"old": 8, "new": 6}}),
    ]
    assert await story("shop/order") == [("alice", {"status": {"old": "open", "new": "shipped"}})]


@pytest.mark.parametrize("state", ["AWAITING_CONFIRMATION", "EXECUTION_PENDING", "SUCCESS"])
async def test_nothing_is_written_if_any_state_of_the_audit_row_cannot_be(office, state):
    with refusing(office.database, "capgate_audit", "outcome", state), refused("AUDIT_UNAVAILABLE"):
        await office.invoke(EDIT, MOVE, 1, key=KEY)
    assert (city_of(office), office.count("capgate_receipts"), office.outcomes()) == ("Oslo", 0, ["AUDIT_UNAVAILABLE"])
    assert not (await office.invoke(EDIT, MOVE, 1, key=KEY))["idempotentHit"]


async def test_nothing_is_written_without_its_execution_log(office):
    with refusing(office.database, "capgate_execution_log", "operation", "UPDATE"), refused("AUDIT_UNAVAILABLE"):
        await office.invoke(EDIT, MOVE, 1)
    assert city_of(office) == "Oslo"


async def test_a_read_that_cannot_be_audited_returns_nothing(office):
    with refusing(office.database, "capgate_audit", "operation", "read"), refused("AUDIT_UNAVAILABLE"):
        await office.read(FIND)


@pytest.fixture
async def stranded(quick_office):
    """An office with an audit row that is left pending, as by a crash."""
    quick_office.database.run(
        "CREATE TRIGGER stuck BEFORE UPDATE ON capgate_audit WHEN OLD.outcome = 'EXECUTION_PENDING' "
        "BEGIN SELECT RAISE(ABORT, 'no'); END"
    )
    with refused("AUDIT_UNAVAILABLE"):
        await quick_office.invoke(EDIT, MOVE, 1, key=KEY)
    quick_office.database.run("DROP TRIGGER stuck")
    assert (city_of(quick_office), quick_office.outcomes()) == ("Oslo", ["EXECUTION_PENDING"])
    return quick_office


async def test_a_pending_row_is_settled_by_a_retry(stranded):
    await stranded.invoke(EDIT, MOVE, 1, key=KEY)
    assert stranded.outcomes() == ["ABANDONED", "SUCCESS"]


async def test_a_pending_row_is_swept_only_once_it_is_old(stranded, clock):
    assert await stranded.gateway.sweep() == 0
    clock.advance(minutes=6)
    assert await stranded.gateway.sweep() == 1
    assert stranded.outcomes() == ["ABANDONED"]


async def test_a_write_does_not_finish_a_row_that_is_no_longer_pending(quick_office):
    quick_office.database.run(
        "CREATE TRIGGER swept AFTER UPDATE ON capgate_audit WHEN NEW.outcome = 'EXECUTION_PENDING' "
        "BEGIN UPDATE capgate_audit SET outcome = 'ABANDONED'; END"
    )
    with refused("AUDIT_UNAVAILABLE"):
        await quick_office.invoke(EDIT, MOVE, 1)
    assert city_of(quick_office) == "Oslo"


async def test_a_prompt_that_nobody_answers_is_swept(office, clock):
    async def meanwhile():
        clock.advance(minutes=6)
        assert await office.gateway.sweep() == 1
        assert office.outcomes() == ["CONFIRMATION_EXPIRED"]

    with refused("CONFIRMATION_EXPIRED"):
        await office.invoke(EDIT, MOVE, 1, person=Person(meanwhile=meanwhile))


@pytest.mark.parametrize(
    ("table", "code"),
    [
        ("refunds", "DATABASE_UNAVAILABLE"),
        ("capgate_receipts", "DATABASE_UNAVAILABLE"),
        ("capgate_state", "AUTHORIZATION_UNAVAILABLE"),
        ("capgate_audit", "AUDIT_UNAVAILABLE"),
    ],
)
async def test_a_fault_is_reported_as_one(office, table, code):
    office.database.run(f"ALTER TABLE {table} RENAME TO elsewhere")
    with refused(code) as caught:
        await office.invoke(REFUND, {"amount": "5"}, 1)
    assert caught.value.to_wire()["retryable"]
    assert table not in caught.value.message


async def test_an_unexpected_fault_shows_only_its_type_and_only_in_the_log(quick_office, caplog):
    faults = [RuntimeError("Xanadu")]

    async def failing_once(transaction, work):
        if faults:
            raise faults.pop()
        return await transaction(work)

    async with quick_office.intercepted(failing_once) as replica:
        with refused("INTERNAL_ERROR") as caught:
            await replica.read(FIND)
    [logged] = [record for record in caplog.records if record.name == "capgate"]
    assert (logged.fields["exception"], quick_office.outcomes()) == ("RuntimeError", ["INTERNAL_ERROR"])
    assert "Xanadu" not in str([vars(logged), caught.value.to_wire(), caught.value.__context__])


async def test_values_stay_out_of_the_audit_the_logs_and_the_errors(office, caplog):
    caplog.set_level(logging.DEBUG, "capgate")
    errors = []

    async def fails(code, call):
        with refused(code) as caught:
            await call
        errors.append([caught.value.to_wire(), caught.value.__cause__])

    await office.invoke(EDIT, {"city": "Xanadu", "phone": "Xanadu"}, 1)
    await office.read(FIND, {"city": "Xanadu"})
    for name in ("status", "total", "customer_id"):
        await fails("INVALID_ARGUMENT", office.invoke(EDIT, {name: "Xanadu"}, 1))
    await fails("INVALID_ARGUMENT", office.invoke(EDIT, "{Xanadu", 1))
    await fails("CONFIRMATION_DECLINED", office.invoke(EDIT, {"note": "Xanadu"}, 1, person=Person(accepts=False)))
    await fails("INVALID_CURSOR", office.read(FIND, cursor="Xanadu"))
    await fails("FORBIDDEN", office.gateway.describe(ALICE, "no.such"))
    with refusing(office.database, "orders", "note", "Xanadu"):
        await fails("CONSTRAINT_VIOLATION", office.invoke(EDIT, {"note": "Xanadu"}, 1))

    logged = [record for record in caplog.records if record.name == "capgate"]
    assert [record.fields["requestId"] for record in logged] == [wire["requestId"] for wire, _ in errors]
    kept = [office.database.rows(f"SELECT * FROM capgate_{name}") for name in ("audit", "execution_log", "history")]
    everything = str([errors, kept, [vars(record) for record in logged]])
    assert not [word for word in ("Xanadu", "Oslo", "555-0101", "private", "SELECT") if word in everything]
