"""The language of actions: look-ups, steps, and row policies on what is written."""

from datetime import UTC, datetime

import pytest

from support.actors import Person
from support.offices import CAROL, action, create, model, refused, row_policy, rule, timestamp_column, update
from support.orders import EDIT, ID, OBJECTS, PLACE, SHOP, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

RUN = "shop.order.run"
NUMBERS = {"parameters": {"ids": {"type": "array", "items": {"type": "integer"}}}, "allowedFields": ["ids"]}
NUMBERS["requiredFields"] = "all"


def running(**keys):
    return [*OBJECTS, action(RUN, "shop/order", **keys)]


def noting(expression, **keys):
    """An action that writes the value of an expression in the order's note."""
    return running(steps=[update(compute={"note": expression})], returns=["note"], **keys)


async def note(office, arguments=None, **more):
    return (await office.invoke(RUN, arguments, 1, **more))["record"]["note"]


async def test_one_action_creates_links_computes_and_adds(office):
    result = await office.invoke(PLACE, TWO_LINES, by=CAROL)
    order = int(result["recordId"])
    assert result["record"] == {"id": order, "status": "open", "total": "63.00"}
    assert [(row["object"], row["record"]) for row in result["created"]] == [
        ("shop/order", result["record"]),
        ("shop/item", {"order_id": order, "price": "25.50"}),
        ("shop/item", {"order_id": order, "price": "4.00"}),
    ]
    items = f"SELECT tenant_id, product_id, quantity FROM items WHERE order_id = {order} ORDER BY id"
    assert office.database.rows(items) == [("acme", 1, 2), ("acme", 2, 3)]
    assert office.database.rows("SELECT stock FROM products ORDER BY id") == [(8,), (97,), (5,)]


async def test_one_gives_a_row_or_null_and_several_are_an_error(start, database):
    let = {"found": {"one": "shop/product", "where": {"id": "args.ids"}}}
    office = await start(database, noting("found == null ? 'none' : found.name", let=let, **NUMBERS))
    other_tenants = 3
    for ids, expected in [([2], "Mug"), ([2, 2, 99], "Mug"), ([], "none"), ([other_tenants], "none")]:
        assert await note(office, {"ids": ids}) == expected
    with refused("POLICY_ERROR") as caught:
        await note(office, {"ids": [1, 2]})
    assert "`found` matches more than one row" in caught.value.message


async def test_all_gives_rows_in_key_order_and_never_a_shorter_list(start, database):
    let = {"found": {"all": "shop/order", "where": {"id": "args.ids"}}}
    documents = noting("found.map(o, string(o.id)).join(',')", let=let, **NUMBERS)
    office = await start(database, documents, guardrails={"maxLookupRows": 3})
    # Carol may not see 3 or 4, but a requirement must; 5 and 6 belong to other tenants.
    assert await note(office, {"ids": [6, 5, 4, 3, 1]}, by=CAROL) == "1,3,4"
    for too_many in ([1, 2, 3, 4], list(range(10, 2011))):
        with refused("POLICY_ERROR"):
            await note(office, {"ids": too_many})


async def test_null_matches_nothing_in_a_look_up(start, database):
    let = {"same": {"all": "shop/order", "where": {"note": "record.note"}}}
    office = await start(database, noting("string(size(same))", let=let))
    assert (await office.invoke(RUN, {}, 2))["record"]["note"] == "0"
    assert await note(office) == "1"


@pytest.mark.parametrize(
    "failing", ["string(1 / (record.id - record.id))", {"one": "shop/product", "where": {"id": "[1, 2]"}}]
)
async def test_a_let_that_fails_is_an_error_only_where_it_is_used(start, sqlite, failing):
    let = {"bad": failing, "derived": "bad" if isinstance(failing, str) else "bad.name"}
    office = await start(sqlite, noting("record.id == 1 ? 'unused' : derived", let=let))
    assert await note(office) == "unused"
    with refused("POLICY_ERROR"):
        await office.invoke(RUN, {}, 2)


async def test_the_first_requirement_that_fails_gives_the_message(start, sqlite):
    rules = [rule("record.id < 3", "First."), rule("record.id < 2", "Second.", name="second")]
    office = await start(sqlite, noting("'x'", require=rules))
    for order, message in [(3, "First."), (2, "Second.")]:
        with refused("PRECONDITION_FAILED") as caught:
            await office.invoke(RUN, {}, order)
        assert caught.value.message == message


async def test_index_counts_the_items_that_when_skips(start, database):
    step = create(
        object="shop/refund",
        forEach="args.ids",
        when="item > 0",
        compute={"order_id": "index", "amount": "item"},
        returns=["order_id", "amount"],
    )
    office = await start(database, running(steps=[step], **NUMBERS))
    result = await office.invoke(RUN, {"ids": [5, 0, 6]})
    assert [row["record"] for row in result["created"]] == [
        {"order_id": 0, "amount": "5.00"},
        {"order_id": 2, "amount": "6.00"},
    ]
    assert (result["recordId"], (await office.invoke(RUN, {"ids": []}))["created"]) == (None, [])


async def test_for_each_is_bounded_even_where_when_skips_every_item(start, sqlite):
    step = create(object="shop/refund", forEach="args.ids + [0]", when="item > 0", compute={"order_id": "item"})
    office = await start(sqlite, running(steps=[step], **NUMBERS))
    assert (await office.invoke(RUN, {"ids": [0] * 9_999}))["created"] == []
    with refused("POLICY_MISMATCH"):
        await office.invoke(RUN, {"ids": [0] * 10_000})


async def test_expressions_see_the_rows_as_they_were_before_the_first_step(start, database):
    steps = [update(set={"city": "Bergen"}), update(compute={"note": "record.city"})]
    office = await start(database, running(steps=steps, returns=["city", "note"]))
    assert (await office.invoke(RUN, {}, 1))["record"] == {"city": "Bergen", "note": "Oslo"}
    assert office.count("capgate_execution_log") == 1


async def test_writing_one_field_of_one_row_twice_is_an_error(quick_office):
    with refused("EXECUTION_FAILED") as caught:
        await quick_office.invoke(PLACE, TWO_LINES | {"lines": [{"product": 1, "quantity": 1}] * 2})
    assert "`stock`" in caught.value.message


async def test_the_record_and_a_look_up_of_it_are_one_row(start, sqlite):
    steps = [update(set={"city": "A"}), update(target="again", set={"city": "B"})]
    office = await start(sqlite, running(let={"again": {"one": "shop/order", "where": {"id": "1"}}}, steps=steps))
    with refused("EXECUTION_FAILED"):
        await office.invoke(RUN, {}, 1)
    await office.invoke(RUN, {}, 2)
    assert (city_of(office, 1), city_of(office, 2)) == ("B", "A")


@pytest.mark.parametrize(("step_type", "rows"), [("CREATE_RECORD", 3), ("UPDATE_FIELD", 2)])
async def test_an_action_writes_no_more_rows_than_the_guardrails_allow(start, sqlite, step_type, rows):
    def at_most(count):
        limits = {name: {"objects": ["*"], "maxRows": 100} for name in ("CREATE_RECORD", "UPDATE_FIELD")}
        return {"stepTypes": limits | {step_type: {"objects": ["*"], "maxRows": count}}}

    office = await start(sqlite, guardrails=at_most(rows))
    await office.invoke(PLACE, TWO_LINES)
    await office.deploy(SHOP, guardrails=at_most(rows - 1))
    with refused("POLICY_MISMATCH"):
        await office.invoke(PLACE, TWO_LINES)


async def test_a_computed_value_is_never_rounded_to_fit(start, sqlite):
    office = await start(sqlite, running(steps=[update(compute={"total": "record.total * 0.01"})], returns=["total"]))
    assert (await office.invoke(RUN, {}, 1))["record"] == {"total": "1.00"}
    with refused("CONSTRAINT_VIOLATION", field="total"):
        await office.invoke(RUN, {}, 3)


async def test_a_link_to_a_skipped_step_writes_nothing(start, sqlite):
    steps = [
        create(name="made", when="size(args.ids) > 0", set={"customer_id": 7, "city": "A"}),
        create(object="shop/refund", link={"order_id": "made"}, set={"amount": 1}),
    ]
    office = await start(sqlite, running(steps=steps, **NUMBERS))
    with refused("POLICY_ERROR"):
        await office.invoke(RUN, {"ids": []})


async def test_the_prompt_names_but_does_not_show_what_the_author_did_not_publish(start, sqlite):
    let = {"product": {"one": "shop/product", "where": {"id": "1"}}}
    steps = [update(target="product", compute={"price": "product.price * 2"}, add={"stock": "1"})]
    office, person = await start(sqlite, running(let=let, steps=steps)), Person()
    await office.invoke(RUN, person=person)
    assert 'Update shop/product "1": sets price, stock\n' in person.prompts[0]


@pytest.fixture
async def visits(start, database, clock):
    clock.now = datetime(2030, 1, 1, 11, 59, tzinfo=UTC)
    moment = timestamp_column(database)
    tables = f"CREATE TABLE visits (id {{serial}}, arrived {moment}, made_at {moment}, changed_at {moment})"
    stamps = {"createdAt": "made_at", "updatedAt": "changed_at"}
    visit = model("shop/visit", "visits", {"id": ID, "arrived": "timestamp"}, stamps=stamps)
    arriving = action(
        RUN,
        "shop/visit",
        let={"moment": "now"},
        require=[rule("moment < timestamp('2030-01-01T12:00:00Z')")],
        steps=[create(compute={"arrived": "moment"})],
    )
    return await start(database, [visit, arriving], tables)


async def test_now_is_the_time_of_the_prompt_in_values_and_the_real_time_in_stamps(visits, clock):
    await visits.invoke(RUN, person=Person(meanwhile=lambda: clock.advance(seconds=30)))
    [row] = visits.database.rows("SELECT arrived, made_at, changed_at FROM visits")
    assert list(map(str, row)) == ["2030-01-01 11:59:00", "2030-01-01 11:59:30", "2030-01-01 11:59:30"]


async def test_now_is_the_real_time_in_conditions(visits, clock):
    with refused("PRECONDITION_FAILED"):
        await visits.invoke(RUN, person=Person(meanwhile=lambda: clock.advance(minutes=2)))


async def test_a_row_cannot_be_given_away_or_made_for_someone_else(office):
    person = Person()
    with refused("POLICY_DENIED", rule="own-orders"):
        await office.invoke(EDIT, {"customer_id": 8}, 1, by=CAROL, person=person)
    with refused("POLICY_DENIED", rule="own-orders"):
        await office.invoke(PLACE, TWO_LINES | {"customer_id": 8}, by=CAROL, person=person)
    with refused("RECORD_NOT_FOUND"):
        await office.invoke(EDIT, {"customer_id": 7}, 3, by=CAROL, person=person)
    assert person.prompts == []


async def test_a_target_must_be_there_and_be_the_callers(start, database):
    let = {"other": {"one": "shop/order", "where": {"id": "args.ids"}}}
    office = await start(database, running(let=let, steps=[update(target="other", set={"customer_id": 7})], **NUMBERS))
    await office.invoke(RUN, {"ids": [2]}, by=CAROL)
    for order in (3, 4, 5, 99):
        with refused("RECORD_NOT_FOUND"):
            await office.invoke(RUN, {"ids": [order]}, by=CAROL)


async def test_a_chain_of_parents_governs_updates_and_new_rows(start, database):
    add, move = "shop.note.add", "shop.note.move"
    adding = action(add, "shop/note", allowedFields=["item_id"], steps=[create(copy="all", set={"body": "new"})])
    moving = action(move, "shop/note", allowedFields=["item_id"], steps=[update(copy="all")])
    office = await start(database, [*OBJECTS, adding, moving])
    await office.invoke(add, {"item_id": 1}, by=CAROL)
    await office.invoke(move, {"item_id": 1}, 1, by=CAROL)
    for item in (2, 3, 99, None):
        for call in (
            office.invoke(add, {"item_id": item}, by=CAROL),
            office.invoke(move, {"item_id": item}, 1, by=CAROL),
        ):
            with refused("POLICY_DENIED", rule="own-notes"):
                await call
    with refused("POLICY_DENIED", rule="own-notes"):
        await office.invoke(add, {}, by=CAROL)
    with refused("RECORD_NOT_FOUND"):
        await office.invoke(move, {"item_id": 1}, 2, by=CAROL)
    assert office.count("notes") == 6


async def test_a_default_that_the_database_fills_in_is_held_to_the_row_policies(start, database):
    office = await start(database, [*SHOP, row_policy("done", "shop/order", that="record.status == 'shipped'")])
    with refused("POLICY_DENIED", rule="done"):
        await office.invoke(PLACE, TWO_LINES)
    assert office.count("orders") == 6


async def test_a_parent_and_its_child_can_change_their_shared_field_together(start, database):
    by_name = row_policy("named", "shop/order", through={"object": "shop/product", "match": {"city": "name"}})
    let = {"product": {"one": "shop/product", "where": {"name": "record.city"}}}
    steps = [update(target="product", set={"name": "Cup"}), update(set={"city": "Cup"})]
    office = await start(database, [*running(let=let, steps=steps), by_name])
    database.run("UPDATE orders SET city = 'Mug' WHERE id = 1")
    await office.invoke(RUN, {}, 1)
    assert city_of(office) == "Cup"


async def test_a_yaml_list_is_a_list_of_expressions_and_a_look_up_needs_no_where(start, sqlite):
    lets = {
        "some": {"all": "shop/order", "where": {"id": [2, "record.id"], "status": ["'open'", "'shipped'"]}},
        "products": {"all": "shop/product"},
    }
    compute = {"order_id": "some.map(o, o.id).sum() * size(products)", "amount": "item"}
    step = create(object="shop/refund", forEach=[4, 5], compute=compute, returns=["order_id", "amount"])
    office = await start(sqlite, running(let=lets, steps=[step]))
    created = (await office.invoke(RUN, {}, 1))["created"]
    assert [row["record"] for row in created] == [{"order_id": 6, "amount": "4.00"}, {"order_id": 6, "amount": "5.00"}]
