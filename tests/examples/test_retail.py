"""The retail example against the tasks of tau2-bench, over MCP."""

import json
from decimal import Decimal

import pytest

from support import REPOSITORY, public_data
from support.actors import Person, new_key
from support.servers import serve

pytestmark = pytest.mark.anyio

KEYS = {
    "users": ["user_id"],
    "payment_methods": ["payment_method_id"],
    "orders": ["order_id"],
    "order_items": ["order_id", "line"],
    "payments": ["order_id", "line"],
}
ADDRESS = "address1 address2 city state country zip"
COLUMNS = {
    "users": f"user_id first_name last_name email {ADDRESS}".split(),
    "payment_methods": "payment_method_id user_id source balance".split(),
    "orders": (
        f"order_id user_id status {ADDRESS} cancel_reason return_items return_payment_method_id exchange_items "
        "exchange_new_items exchange_payment_method_id exchange_price_difference"
    ).split(),
    "order_items": "order_id line product_id item_id price options".split(),
    "payments": "order_id line transaction_type amount payment_method_id".split(),
}
MONEY = {"balance", "price", "amount", "exchange_price_difference"}
JSON = {"options", "return_items", "exchange_items", "exchange_new_items"}
REFUSALS = {"PRECONDITION_FAILED", "RECORD_NOT_FOUND", "INVALID_ARGUMENT"}


@pytest.fixture
def retail(project, database):
    """The example's snapshot, with a User for each customer in the database."""
    database.run(public_data("retail/retail.sql").read_text(encoding="utf-8"))
    users = [
        f"kind: User\nname: {name}\ntenant: retail\nroles: [customer]"
        for (name,) in database.rows("SELECT user_id FROM users")
    ]
    return project.copy(REPOSITORY / "examples/retail").write("\n---\n".join(users), "manifests/users.yaml").snapshot()


def stored_rows(database):
    return {
        (table, *row[: len(KEYS[table])]): tuple(row)
        for table, columns in COLUMNS.items()
        for row in database.rows(f"SELECT {', '.join(columns)} FROM {table}")
    }


def typed(column, value):
    if value is not None and column in MONEY:
        return Decimal(str(value))
    return json.loads(value) if column in JSON and isinstance(value, str) else value


def sql_value(value):
    if value is None:
        return "NULL"
    text = json.dumps(value) if isinstance(value, dict | list) else str(value)
    return "'" + text.replace("'", "''") + "'"


def undo(database, places, original):
    statements = []
    for place in places:
        table, *key = place
        where = " AND ".join(f"{name} = {sql_value(value)}" for name, value in zip(KEYS[table], key, strict=True))
        if place in original:
            values = zip(COLUMNS[table], original[place], strict=True)
            assignments = ", ".join(f"{name} = {sql_value(value)}" for name, value in values)
            statements.append(f"UPDATE {table} SET {assignments} WHERE {where};")
        else:
            statements.append(f"DELETE FROM {table} WHERE {where};")
    if statements:
        database.run("\n".join(statements))


@pytest.mark.parametrize("tasks", ["tasks.jsonl", "generated.jsonl"])
async def test_every_task_gives_the_expected_verdicts_and_rows(retail, database, tasks):
    tasks = [json.loads(line) for line in public_data(f"retail/{tasks}").read_text(encoding="utf-8").splitlines()]
    assert len(tasks) > 50
    original, person, token = stored_rows(database), Person(), None

    async def current_token():
        return token

    async with serve(retail, database) as server:
        token = await server.token("retail-agent", tasks[0]["calls"][0]["user"])
        async with server.connect(current_token, person) as agent:
            for task in tasks:
                for call in task["calls"]:
                    token, asked = await server.token("retail-agent", call["user"]), len(person.prompts)
                    request = {name: call[name] for name in ("capabilityCode", "recordId", "arguments")}
                    result = await agent("invoke", idempotencyKey=new_key(), **request)
                    expected = {None} if call["succeeds"] else REFUSALS
                    assert result.get("errorCode") in expected, (task["task"], result)
                    assert len(person.prompts) - asked == call["succeeds"]

                rows = stored_rows(database)
                assert rows.keys() >= original.keys()
                changed = {place: row for place, row in rows.items() if original.get(place) != row}
                assert {place: list(map(typed, COLUMNS[place[0]], row)) for place, row in changed.items()} == {
                    (each["table"], *(each["row"][name] for name in KEYS[each["table"]])): [
                        typed(name, each["row"][name]) for name in COLUMNS[each["table"]]
                    ]
                    for each in task["changed"]
                }, task["task"]
                undo(database, changed, original)


async def test_reads_reach_the_catalogue_and_only_the_customers_own_rows(retail, database):
    user = "yusuf_rossi_9620"
    own_orders = f"SELECT order_id FROM orders WHERE user_id = '{user}'"
    expected = {
        "retail.user.get": 1,
        "retail.order.find": len(database.rows(own_orders)),
        "retail.payment_method.find": database.value(f"SELECT count(*) FROM payment_methods WHERE user_id = '{user}'"),
        "retail.order_item.find": database.value(f"SELECT count(*) FROM order_items WHERE order_id IN ({own_orders})"),
        "retail.payment.find": database.value(f"SELECT count(*) FROM payments WHERE order_id IN ({own_orders})"),
        "retail.product.find": 50,
    }
    async with serve(retail, database) as server, server.connect(await server.token("retail-agent", user)) as agent:
        found = {code: len((await agent("read", capabilityCode=code, limit=100))["items"]) for code in expected}
        foreign = await agent("read", capabilityCode="retail.order.find", recordId="#W9093821")
        foreign_lines = await agent(
            "read", capabilityCode="retail.order_item.find", arguments={"order_id": "#W9093821"}
        )
        [shirt] = (await agent("read", capabilityCode="retail.product.find", arguments={"name": "t-SHIRT"}))["items"]
        on_offer = {"product_id": shirt["recordId"], "available": True}
        variants = (await agent("read", capabilityCode="retail.variant.find", arguments=on_offer))["items"]
    assert found == expected
    assert (foreign["errorCode"], foreign_lines["items"]) == ("RECORD_NOT_FOUND", [])
    prices = [Decimal(each["record"]["price"]) for each in variants]
    assert len(prices) > 1
    assert prices == sorted(prices)
