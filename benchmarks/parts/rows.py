"""A customer's reads under row policies, and an action with look-ups, on a small and a large table."""

from functools import partial

import uvloop

from benchmarks.bench import Bench, issue_token, shop, shop_database
from benchmarks.databases import count
from benchmarks.load import median_milliseconds
from benchmarks.report import expect
from benchmarks.ways import Way, both_ways

CALLS = 50
CUSTOMER = 7


async def _read(way: Way, code: str, own: list[str], n: int) -> None:
    page = await way.read(code)
    expect(code, ([item["recordId"] for item in page["items"]], page["hasMore"]), (own, False))


async def _refund(way: Way, own: list[str], n: int) -> None:
    result = await way.invoke("shop.order.refund", own[n % len(own)], {"amount": "0.01"})
    expect("the refund", [each["record"]["amount"] for each in result["created"]], ["0.01"])


async def _measure(bench: Bench, orders: int) -> None:
    database = shop_database(bench, orders)
    # Each order's line has the same ID as the order.
    own = [order for (order,) in database.rows(f"SELECT id FROM orders WHERE customer_id = {CUSTOMER} ORDER BY id")]
    expect("the customer's orders", len(own), 10)
    snapshot, token = shop(bench, bench.scale.capabilities[0]).snapshot, issue_token(bench, database, "customer")
    async with both_ways(snapshot, database, token) as ways:
        for name, way in ways.items():
            before = count(database, "refunds")
            for work, call in {
                "A customer's 10 rows": partial(_read, way, "shop.order.find", own),
                "A customer's 10 rows, through a parent": partial(_read, way, "shop.line.find", own),
                "An action with two look-ups": partial(_refund, way, own),
            }.items():
                bench.report.figure(f"{work}, {orders:,} rows", name, await median_milliseconds(call, CALLS), "ms")
            expect("refunds stored", count(database, "refunds") - before, CALLS + 1)


def run(bench: Bench) -> None:
    for orders in bench.scale.rows:
        uvloop.run(_measure(bench, orders))
