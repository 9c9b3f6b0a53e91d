"""Checks that only an odd table, an odd value or an unlucky moment reaches."""

import asyncio
import json

import pytest

import capgate
from capgate.runtime.service import open_service
from capgate.store.database import DatabaseTimeout
from support.actors import Person, new_key
from support.offices import ALICE, action, create, model, refused, row_policy, rule, update
from support.orders import EDIT, MONEY, OBJECTS, REFUND, REFUNDING, SHOP
from support.snapshot_files import forge

pytestmark = pytest.mark.anyio

RUN = "lab.thing.run"
FIVE = {"amount": "5"}
NULLABLE = {"type": "integer", "nullable": True}
THINGS = "CREATE TABLE things (id INTEGER, size INTEGER); INSERT INTO things VALUES (1, 5), (2, NULL), (3, 0), (3, 0)"
THING = model("lab/thing", "things", {"id": "integer", "size": NULLABLE | {"maximum": 9}})
RESIZE = {"steps": [update(set={"size": 7})]}


def running(thing=THING, **keys):
    return [thing, action(RUN, "lab/thing", **keys)]


def taking(**parameters):
    return {"parameters": parameters, "allowedFields": list(parameters), "requiredFields": "all"}


async def refused_without_a_prompt(office, code, arguments=None, record=None, by=ALICE, **facts):
    person = Person()
    with refused(code, **facts):
        await office.invoke(RUN, arguments, record, by=by, person=person)
    assert person.prompts == []


async def test_twins_that_each_pass_every_requirement_write_once(office):
    key, person = new_key(), Person(meanwhile=asyncio.Barrier(4).wait)
    results = await asyncio.gather(*(office.invoke(REFUND, FIVE, 1, key=key, person=person) for _ in range(4)))
    assert (office.count("refunds"), sum(result["idempotentHit"] for result in results)) == (1, 3)


async def test_a_twin_that_commits_just_before_the_pending_row_is_not_written_again(office):
    """It cannot abandon a row that is not pending yet, so only the claim on the key stands in the way."""
    key, twins = new_key(), []

    async def after_the_twin(transaction, work):
        if twins:
            await twins.pop()
        return await transaction(work)

    person = Person(meanwhile=lambda: twins.append(office.invoke(REFUND, FIVE, 1, key=key)))
    async with office.intercepted(after_the_twin) as late:
        assert (await late.invoke(REFUND, FIVE, 1, key=key, person=person))["idempotentHit"]
    assert office.count("refunds") == 1


async def test_no_prompt_is_opened_past_the_callers_share(quick_office, monkeypatch):
    async def ask_for_another():
        with refused("RATE_LIMITED", rule="open-prompts"):
            await quick_office.invoke(REFUND, FIVE, 1)

    monkeypatch.setattr("capgate.runtime.rate_limit.MAX_OPEN_PROMPTS", 1)
    await quick_office.invoke(REFUND, FIVE, 1, person=Person(meanwhile=ask_for_another))
    await quick_office.invoke(REFUND, FIVE, 1)
    assert quick_office.count("refunds") == 2


async def test_a_twins_result_is_given_although_an_upgrade_now_refuses_the_arguments(quick_office):
    async def write_and_upgrade():
        await quick_office.invoke(REFUND, FIVE, 1, key=key)
        stricter = {"version": "2.0.0", "parameters": {"amount": MONEY | {"minimum": 50}}}
        await quick_office.deploy([*OBJECTS, REFUNDING | stricter])

    key = new_key()
    result = await quick_office.invoke(REFUND, FIVE, 1, key=key, person=Person(meanwhile=write_and_upgrade))
    assert result["idempotentHit"]


async def test_a_used_key_with_a_version_that_it_never_had_is_a_conflict(quick_office):
    await quick_office.invoke(REFUND, FIVE, 1, key=(key := new_key()))
    with refused("IDEMPOTENCY_CONFLICT"):
        await quick_office.invoke(REFUND, FIVE, 1, key=key, version="9.0.0")


async def test_a_stored_result_outlives_a_row_that_no_rule_could_hide(start, sqlite):
    office, key = await start(sqlite, running(returns=["size"], **RESIZE), THINGS), new_key()
    await office.invoke(RUN, {}, 1, key=key)
    sqlite.run("DELETE FROM things")
    assert (await office.invoke(RUN, {}, 1, key=key))["record"] == {"size": 7}


async def test_a_stored_result_is_hidden_once_its_record_id_can_name_no_row(start, sqlite):
    def keyed_by(kind, value, version):
        thing = model("lab/thing", "things", {"id": kind, "size": "integer"})
        adding = running(thing, version=version, steps=[create(set={"id": value, "size": 1})], returns=["size"])
        return [*adding, row_policy("small", "lab/thing", that="record.size < 9")]

    tables, key = "CREATE TABLE things (id TEXT PRIMARY KEY, size INTEGER NOT NULL)", new_key()
    office = await start(sqlite, keyed_by("string", "first", "1.0.0"), tables)
    assert (await office.invoke(RUN, key=key))["record"] == {"size": 1}
    sqlite.run(f"DROP TABLE things; {tables.replace('TEXT', 'INTEGER')}")
    await office.deploy(keyed_by("integer", 1, "2.0.0"))
    again = await office.invoke(RUN, key=key)
    assert (again["idempotentHit"], again["record"]) == (True, {})


async def test_an_unknown_key_beside_the_arguments_is_named(quick_office):
    payload = {"capabilityCode": EDIT, "recordId": "1", "idempotencyKey": new_key(), "arguments": {"city": "Bergen"}}
    async with open_service(quick_office.snapshot, quick_office.database.url) as service:
        with refused("INVALID_ARGUMENT", field="confirm"):
            await service.propose(ALICE, payload | {"confirm": True}, new_key(), can_confirm=True)


@pytest.mark.parametrize(("tenant", "error"), [(7, TypeError), ("ac\0me", ValueError)])
def test_a_profiles_tenant_must_be_text_that_the_audit_can_store(tenant, error):
    with pytest.raises(error, match="tenant"):
        capgate.Identity(client="desk", user="zoe", profile=capgate.User(tenant=tenant))


def test_an_issuer_cannot_be_given_by_name():
    with pytest.raises(TypeError, match="issuer"):
        capgate.Identity(client="desk", user="zoe", issuer="https://login.example")


async def test_a_forged_capability_is_left_out_of_a_search_and_spoils_no_other(quick_office, tmp_path):
    quick_office.snapshot.write(tmp_path / "forged.json")
    content = json.loads((tmp_path / "forged.json").read_bytes())["content"]
    content["capabilities"][f"{EDIT}@1.0.0"]["steps"][0]["type"] = "SQL"
    await quick_office.gateway.load(capgate.load_snapshot(forge(content, tmp_path / "forged.json")))
    found = {item["capabilityCode"] for item in (await quick_office.gateway.search(ALICE))["items"]}
    assert (EDIT in found, REFUND in found) == (False, True)
    with refused("POLICY_MISMATCH"):
        await quick_office.invoke(EDIT, {"city": "Bergen"}, 1)


async def test_a_key_that_names_two_rows_is_refused_before_the_prompt(start, sqlite):
    office = await start(sqlite, running(**RESIZE), THINGS)
    await refused_without_a_prompt(office, "EXECUTION_FAILED", record=3, rule="key")


async def test_two_links_to_one_field_are_refused(start, sqlite):
    steps = [create(name="new", set={"id": 8}), update(forEach="[1, 2]", link={"size": "new"})]
    office = await start(sqlite, running(steps=steps), THINGS)
    await refused_without_a_prompt(office, "EXECUTION_FAILED", record=1, rule="steps/2")


async def test_going_through_a_list_that_is_null_denies(start, sqlite):
    ids = {"type": "array", "items": {"type": "integer"}, "nullable": True}
    documents = running(steps=[create(forEach="args.ids", compute={"id": "item"})], **taking(ids=ids))
    await refused_without_a_prompt(await start(sqlite, documents, THINGS), "POLICY_ERROR", {"ids": None})


async def test_a_summary_that_cannot_be_evaluated_denies(start, sqlite):
    office = await start(sqlite, running(summary="string(1 / (record.id - 1))", **RESIZE), THINGS)
    await refused_without_a_prompt(office, "POLICY_ERROR", record=1, rule="summary")


async def test_a_copied_parameter_that_breaks_its_fields_bounds_is_the_callers_mistake(start, sqlite):
    step = create(object="lab/other", set={"id": 8}, copy=["size"])
    bare = model("lab/thing", "things", {"id": "integer"})
    documents = [THING | {"name": "lab/other"}, *running(bare, steps=[step], **taking(size={"type": "integer"}))]
    await refused_without_a_prompt(
        await start(sqlite, documents, THINGS), "INVALID_ARGUMENT", {"size": 10}, field="size"
    )


@pytest.mark.parametrize(("record", "more"), [(2, 1), (1, None)], ids=["to null", "of null"])
async def test_an_addition_with_null_is_refused(start, sqlite, record, more):
    office = await start(sqlite, running(steps=[update(add={"size": "args.more"})], **taking(more=NULLABLE)), THINGS)
    await refused_without_a_prompt(office, "CONSTRAINT_VIOLATION", {"more": more}, record, field="size")


async def test_nobody_is_asked_to_accept_a_value_that_its_column_cannot_keep(start, sqlite):
    thing = model("lab/thing", "things", {"id": "integer", "size": {"type": "decimal", "precision": 20, "scale": 5}})
    documents = running(thing, allowedFields=["size"], steps=[update(copy="all")])
    office = await start(sqlite, documents, THINGS.replace("size INTEGER", "size NUMERIC(20,5)"))
    await refused_without_a_prompt(office, "CONSTRAINT_VIOLATION", {"size": "123456789123456.12345"}, 1)


async def test_nobody_is_asked_to_accept_a_row_that_cannot_be_stamped(start, database):
    thing = model("lab/thing", "things", {"id": "integer", "size": NULLABLE}, stamps={"updatedBy": "changer"})
    office = await start(database, running(thing, **RESIZE), f"{THINGS}; ALTER TABLE things ADD changer INTEGER")
    agent = capgate.Identity(client="desk", user="007", profile=capgate.User(tenant="acme", roles=["clerk"]))
    await refused_without_a_prompt(office, "CONSTRAINT_VIOLATION", record=1, by=agent, rule="stamps")


@pytest.mark.parametrize(
    ("ids", "meddling", "code", "rule"),
    [
        ([1], "SELECT 1", "EXECUTION_FAILED", "key"),
        ([7, 8], "UPDATE things SET id = 7 WHERE id = 8", "EXECUTION_FAILED", "key"),
        ([7], "UPDATE things SET size = 'large' WHERE id = 7", "CONSTRAINT_VIOLATION", "exactness"),
    ],
    ids=["has a key that is taken", "is given another's key", "is given a value of another type"],
)
async def test_a_new_row_is_undone_if_it(start, sqlite, ids, meddling, code, rule):
    step = create(forEach="args.ids", compute={"id": "item"}, set={"size": 1})
    documents = running(steps=[step], **taking(ids={"type": "array", "items": {"type": "integer"}}))
    office = await start(sqlite, documents, THINGS)
    sqlite.run(f"CREATE TRIGGER meddling AFTER INSERT ON things BEGIN {meddling}; END")
    with refused(code, rule=rule):
        await office.invoke(RUN, {"ids": ids})
    assert office.count("things") == 4


async def test_one_long_argument_is_not_multiplied_by_many_rows(start, sqlite):
    repeat = action(
        "shop.note.repeat",
        "shop/note",
        allowedFields=["body"],
        steps=[create(forEach="lists.range(9)", copy=["body"], set={"item_id": 1})],
    )
    office = await start(sqlite, [*OBJECTS, repeat])
    with refused("POLICY_MISMATCH"):
        await office.invoke("shop.note.repeat", {"body": "x" * 1_000_000})


@pytest.mark.parametrize(("creates", "record_id"), [(True, "6"), (False, None)])
async def test_an_updated_row_is_the_result_only_in_place_of_a_new_one(start, sqlite, creates, record_id):
    steps = [update(target="own", set={"body": "old"}), create(set={"body": "new", "item_id": 1})]
    lets = {"own": {"one": "shop/note", "where": {"id": "1"}}}
    office = await start(
        sqlite, [*OBJECTS, action("shop.note.renew", "shop/note", let=lets, steps=steps[: 1 + creates])]
    )
    assert (await office.invoke("shop.note.renew"))["recordId"] == record_id


async def test_a_key_that_another_request_took_during_the_write_is_a_conflict(quick_office):
    key, writes = new_key(), []

    async def another_request_first(transaction, work):
        # The prompt and the pending row have been committed; the write itself is next.
        if quick_office.outcomes() == ["EXECUTION_PENDING"]:
            writes.append(await quick_office.invoke(REFUND, {"amount": 2}, 1, key=key))
        return await transaction(work)

    async with quick_office.intercepted(another_request_first) as office:
        with refused("IDEMPOTENCY_CONFLICT"):
            await office.invoke(REFUND, {"amount": 1}, 1, key=key)
    assert len(writes) == 1


async def test_an_audit_that_timed_out_is_not_waited_for_again(quick_office):
    waits = []

    async def locked_for_writes(transaction, work):
        if transaction.__name__ == "write":
            waits.append(work)
            raise DatabaseTimeout("locked")
        return await transaction(work)

    async with quick_office.intercepted(locked_for_writes) as office:
        with refused("AUDIT_UNAVAILABLE"):
            await office.invoke(REFUND, {"amount": 1}, 1)
    assert len(waits) == 1


@pytest.mark.parametrize(
    "use",
    [
        {"require": [rule("line != null")], "steps": [update(set={"note": "checked"})]},
        {"steps": [update(compute={"note": "string(line.quantity)"})]},
        {"steps": [update(compute={"note": "quantity"})]},
    ],
    ids=["in a condition", "in a value", "through another let"],
)
async def test_a_look_up_that_fails_only_after_the_prompt_is_named_as_the_cause(start, sqlite, clock, use):
    lets = {"line": {"one": "shop/item", "where": {"order_id": "record.id"}}, "quantity": "string(line.quantity)"}
    office = await start(sqlite, [*SHOP, action("shop.order.check", "shop/order", let=lets, **use)])

    def add_a_line():
        clock.advance(seconds=1)
        sqlite.run("INSERT INTO items (tenant_id, order_id, product_id, quantity, price) VALUES ('acme', 1, 2, 1, 4)")

    with refused("POLICY_ERROR") as caught:
        await office.invoke("shop.order.check", {}, 1, person=Person(meanwhile=add_a_line))
    assert "the look-up `line` matches more than one row" in caught.value.message
