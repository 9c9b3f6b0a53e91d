"""Governed reads: filters, pages, and how much they ask of the database."""

from contextlib import asynccontextmanager

import pytest

from support.offices import CAROL, action, model, policy, reading, record_ids, refused, row_policy, rule, update
from support.orders import FIND, OBJECTS, SHOP

pytestmark = pytest.mark.anyio

NOTES = "shop.note.find"
FINDING_NOTES = reading(NOTES, "shop/note", returns=["body"])


def insert(database, into, rows):
    database.run(f"INSERT INTO {into} VALUES {', '.join(map(repr, rows))}")


def add_orders(database, customers):
    rows = [("acme", "north", customer, "Oslo") for customer in customers]
    insert(database, "orders (tenant_id, org_id, customer_id, city)", rows)


class Meter:
    """Stands between the engine and a real database, counting the queries and the rows that they return."""

    queries = rows = 0

    def around(self, transaction, work):
        return transaction(lambda session: work(MeteredSession(self, session)))


class MeteredSession:
    def __init__(self, meter, session):
        self._meter, self._session = meter, session

    def __getattr__(self, name):
        return getattr(self._session, name)

    async def fetch(self, *arguments):
        rows = await self._session.fetch(*arguments)
        self._meter.queries += 1
        self._meter.rows += len(rows)
        return rows


@asynccontextmanager
async def metered(office):
    meter = Meter()
    async with office.intercepted(meter.around) as replica:
        yield replica, meter


async def test_filters(office):
    office.database.run("UPDATE orders SET city = 'ÅS 5%_x' WHERE id = 2")
    for filters, expected in [
        ({"customer_id": 7, "status": "open"}, ["1"]),
        ({"note": None}, ["3", "2"]),
        ({"note": "RING TWICE"}, []),
        ({"city": "OND"}, ["3"]),
        ({"city": "ås"}, ["2"]),
        ({"city": "%"}, ["2"]),
        ({"city": "_"}, ["2"]),
        ({"city": "O_lo"}, []),
        ({"city": "\\"}, []),
        ({"total": {"from": "35.5", "to": 100}}, ["3", "1"]),
        ({"total": {"from": "35.501"}}, ["2", "1"]),
        ({"total": {"to": "-1"}}, []),
        ({"total": {}}, ["3", "2", "1"]),
    ]:
        assert await office.read_all(FIND, filters, limit=1) == expected, filters
    assert record_ids(await office.read(FIND, {"status": "shipped"}, 1)) == []
    with refused("INVALID_ARGUMENT", field="limit"):
        await office.read(FIND, limit=101)


async def test_a_row_is_read_only_if_its_whole_chain_of_parents_is_allowed(start, database):
    office = await start(database, [*OBJECTS, FINDING_NOTES])
    assert await office.read_all(NOTES) == ["1", "2"]
    assert await office.read_all(NOTES, by=CAROL) == ["1"]


async def test_a_row_policy_that_fails_hides_the_row(start, database):
    office = await start(database, [*SHOP, row_policy("early", "shop/order", that="!(record.note > 'z')")])
    assert await office.read_all(FIND) == ["1"]
    with refused("RECORD_NOT_FOUND"):
        await office.read(FIND, record=2)


async def test_pages_neither_skip_nor_repeat_while_rows_come_and_go(office):
    first = await office.read(FIND, limit=1)
    add_orders(office.database, [7])
    office.database.run("DELETE FROM items WHERE order_id = 3; DELETE FROM orders WHERE id = 3")
    rest = await office.read(FIND, limit=2, cursor=first["nextCursor"])
    assert (record_ids(first), record_ids(rest), rest["hasMore"]) == (["3"], ["2", "1"], False)
    assert "nextCursor" not in rest


async def test_each_page_is_authorised_afresh(quick_office):
    cursor = (await quick_office.read(FIND, limit=1))["nextCursor"]
    await quick_office.deploy([*SHOP, row_policy("open", "shop/order", that="record.status == 'open'")])
    assert record_ids(await quick_office.read(FIND, cursor=cursor)) == ["1"]
    await quick_office.command("revoke", "permission", "alice", "work")
    with refused("FORBIDDEN"):
        await quick_office.read(FIND, cursor=cursor)


@pytest.mark.parametrize(
    "limiting",
    [
        row_policy("few", "shop/order", that="record.customer_id in [7, 8] && !(record.total > 1000)"),
        policy("few", FIND, rule("record.customer_id < 9", when="record.total < 100")),
    ],
    ids=["a row policy", "a policy"],
)
async def test_sql_leaves_out_the_rows_that_a_policy_hides(start, database, limiting):
    office = await start(database, [*SHOP, limiting])
    add_orders(database, [9] * 500)
    async with metered(office) as (office, meter):
        assert await office.read_all(FIND) == ["3", "2", "1"]
    assert meter.rows < 10


async def test_a_policy_that_cannot_become_sql_gives_a_bounded_scan_and_a_cursor(start, database):
    office = await start(database, [*SHOP, row_policy("odd", "shop/order", that="record.customer_id * 2 < 17")])
    add_orders(database, [9] * 10_500)
    async with metered(office) as (office, meter):
        first = await office.read(FIND)
        assert (first["items"], first["hasMore"]) == ([], True)
        assert meter.rows < 13_000  # On SQLite, a long read starts again on a thread.
        assert record_ids(await office.read(FIND, cursor=first["nextCursor"])) == ["3", "2", "1"]


async def test_the_number_of_queries_does_not_grow_with_the_number_of_rows(start, database):
    touch = action(
        "shop.order.touch",
        "shop/order",
        let={
            "orders": {"all": "shop/order", "where": {"customer_id": "record.customer_id", "city": "'Oslo'"}},
            "items": {"all": "shop/item", "where": {"order_id": "orders.map(o, o.id)"}},
        },
        steps=[update(forEach="items", target="item", add={"quantity": "1"})],
    )
    office = await start(database, [*OBJECTS, FINDING_NOTES, touch])

    async def queries():
        async with metered(office) as (counted, meter):
            await counted.invoke("shop.order.touch", {}, 1, by=CAROL)
            return len(record_ids(await counted.read(NOTES, by=CAROL, limit=100))), meter.queries

    rows, for_few = await queries()
    add_orders(database, [7] * 80)
    database.run(
        """
        INSERT INTO items (tenant_id, order_id, product_id, quantity, price)
          SELECT 'acme', id, 1, 1, 1 FROM orders WHERE id > 6;
        INSERT INTO notes (tenant_id, item_id, body) SELECT 'acme', id, 'more' FROM items WHERE id > 3
        """
    )
    assert (rows, await queries()) == (1, (81, for_few))
    assert office.count("capgate_execution_log") == 1 + 81


@pytest.mark.parametrize("mine", ["record.person == caller.user", "record.person + '' == caller.user"])
async def test_a_row_with_many_parents_is_allowed_if_any_of_them_is(start, database, mine):
    tables = """
        CREATE TABLE teams (id INTEGER PRIMARY KEY);
        CREATE TABLE members (id {serial}, team INTEGER NOT NULL, person VARCHAR(9) NOT NULL);
        INSERT INTO teams VALUES (1), (2), (3)
    """
    documents = [
        model("hr/team", "teams", {"id": "integer"}),
        model("hr/member", "members", {"id": "integer", "team": "integer", "person": "string"}),
        row_policy("mine", "hr/member", that=mine),
        row_policy("joined", "hr/team", through={"object": "hr/member", "match": {"id": "team"}}),
        reading("hr.team.find", "hr/team", returns=["id"]),
    ]
    office = await start(database, documents, tables)
    insert(database, "members (team, person)", [(1, "other"), (2, "other")] * 1100 + [(1, "alice"), (3, "alice")])
    assert await office.read_all("hr.team.find") == ["1", "3"]
    assert record_ids(await office.read("hr.team.find", record=1)) == ["1"]
