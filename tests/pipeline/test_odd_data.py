"""Stored values that are spelled oddly or do not fit their type, and tables that two Objects publish."""

import pytest

from support.actors import Person
from support.offices import action, create, model, reading, record_ids, refused, rule, update
from support.orders import ID, SHOP

pytestmark = pytest.mark.anyio

LEND = "library.loan.lend"


def lending(key="integer", day="date"):
    loan = model("library/loan", "loans", {"id": key, "book": "integer", "open": "boolean", "day": day})
    lend = action(
        LEND,
        "library/loan",
        allowedFields=["id", "book"],
        let={
            "out": {
                "all": "library/loan",
                "where": {"book": "args.book", "open": "true", "day": "timestamp('2030-05-01T00:00:00Z')"},
            }
        },
        requiredFields="all",
        require=[rule("size(out) == 0")],
        steps=[create(copy="all", set={"open": True})],
    )
    return [loan, lend, reading("library.loan.find", "library/loan", allowedFields=["open"], returns=["open"])]


def loans(*rows, columns="id INTEGER PRIMARY KEY, book INTEGER, open BOOLEAN, day DATE"):
    return f"CREATE TABLE loans ({columns}); INSERT INTO loans VALUES {', '.join(f'({row})' for row in rows)}"


async def test_any_number_but_zero_is_true(start, database):
    if database.dialect == "postgresql":
        pytest.skip("its booleans have one spelling")
    office = await start(database, lending(), loans("1, 7, -1, '2030-05-01'", "2, 8, 0, '2030-05-01'"))
    with refused("PRECONDITION_FAILED"):
        await office.invoke(LEND, {"id": 3, "book": 7})
    found = [record_ids(await office.read("library.loan.find", {"open": wanted})) for wanted in (True, False)]
    assert found == [["1"], ["2"]]


@pytest.mark.parametrize(
    ("types", "row", "code"),
    [
        ({}, "1, 7, 'true', '2030-05-01'", "PRECONDITION_FAILED"),
        ({"day": "timestamp"}, "1, 7, 1, '2030-05-01 02:00:00 +02:00'", "PRECONDITION_FAILED"),
        ({}, "1, 7, 'maybe', '2030-05-01'", "POLICY_ERROR"),
        ({}, "1, 7, 1, '2030-05-01 09:00:00'", "POLICY_ERROR"),
        ({}, "'legacy', 7, 1, '2030-05-01'", "POLICY_ERROR"),
    ],
)
async def test_a_look_up_never_leaves_out_a_row_that_may_match(start, sqlite, types, row, code):
    office = await start(
        sqlite, lending(**types), loans(row, columns="id PRIMARY KEY, book INT, open BOOL, day DATETIME")
    )
    with refused(code):
        await office.invoke(LEND, {"id": 3, "book": 7})
    assert (await office.invoke(LEND, {"id": 3, "book": 8}))["status"] == "SUCCESS"


async def test_text_that_is_not_utf_8_is_a_bad_value_that_can_be_overwritten(quick_office, sqlite):
    sqlite.run("UPDATE orders SET city = CAST(x'4fff' AS TEXT) WHERE id = 1")
    with refused("OUTPUT_SCHEMA_INVALID"):
        await quick_office.read("shop.order.find")
    assert (await quick_office.invoke("shop.order.edit", {"city": "Oslo"}, 1))["record"]["city"] == "Oslo"


@pytest.mark.parametrize("change", [{}, {"key": ["name"]}, {"schema": "main"}])
async def test_one_column_of_one_row_is_not_written_twice_through_two_objects(start, sqlite, change):
    fields = {"id": ID, "name": {"type": "string", "readOnly": True}, "stock": "integer"}
    twin = model("shop/stock", "products", fields, tenant={"column": "tenant_id"}) | change
    twice = action(
        "shop.product.restock",
        "shop/product",
        let={"same": {"one": "shop/stock", "where": {"id": "record.id"}}},
        steps=[update(add={"stock": "5"}), update(target="same", add={"stock": "5"})],
    )
    office = await start(sqlite, [*SHOP, twin, twice])
    with refused("EXECUTION_FAILED"):
        await office.invoke("shop.product.restock", {}, 1)


async def test_the_parents_organisation_narrows_a_read_through_it(start, sqlite):
    office = await start(sqlite, [*SHOP, reading("shop.item.find", "shop/item", orderBy=["-id"], returns=["id"])])
    sqlite.run("""
        WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 11000)
        INSERT INTO items (tenant_id, order_id, product_id, quantity, price) SELECT 'acme', 4, 2, 1, 4 FROM up
    """)
    page = await office.read("shop.item.find")
    assert (record_ids(page), page["hasMore"]) == (["2", "1"], False)


async def test_an_update_or_create_describes_its_row_either_way(start, sqlite):
    counter = model("shop/counter", "counters", {"shelf": "string", "bin": "integer", "n": "integer"}) | {
        "key": ["shelf", "bin"]
    }
    count = action(
        "shop.counter.count-in",
        "shop/counter",
        allowedFields=["shelf", "bin"],
        requiredFields="all",
        let={"found": {"one": "shop/counter", "where": {"shelf": "args.shelf", "bin": "args.bin"}}},
        steps=[
            create(when="found == null", copy="all", set={"n": 1}),
            update(when="found != null", target="found", add={"n": "1"}),
        ],
        returns=["n"],
    )
    office, person = (
        await start(sqlite, [counter, count], "CREATE TABLE counters (shelf TEXT, bin INT, n INT)"),
        Person(),
    )
    results = [await office.invoke(count["code"], {"shelf": "a", "bin": 2}, person=person) for _ in range(2)]
    assert [(each["recordId"], each["record"]) for each in results] == [('["a",2]', {"n": 1}), ('["a",2]', {"n": 2})]
    assert 'Update shop/counter ["a",2]' in person.prompts[1]
