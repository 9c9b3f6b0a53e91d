"""`search`, `describe` and a 20-row `read` over MCP, on the largest catalogue and table, beside a FastMCP echo tool."""

from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial

import uvloop

from benchmarks import workload
from benchmarks.bench import Bench, issue_token, serve, shop, shop_database
from benchmarks.client import Client
from benchmarks.databases import count
from benchmarks.load import Load, median_milliseconds, take_turns
from benchmarks.peers import servers
from benchmarks.report import expect

PAGE = 20
_STRIDE = 7_919  # A prime, so that calls wander over everything.


@dataclass
class Reader:
    """Each call asks for something else than the one before."""

    size: int
    orders: int = 0
    reads: int = 0

    @cached_property
    def _catalogue(self) -> list[workload.Capability]:
        return workload.capabilities(self.size)

    def _pick(self, n: int) -> workload.Capability:
        return self._catalogue[n * _STRIDE % self.size]

    async def search(self, client: Client, n: int) -> None:
        """Two common words and a rare one: many capabilities match, and one is best."""
        wanted = self._pick(n)
        items = (await client.capability("search", query=wanted.title, limit=PAGE))["items"]
        expect(f"a search for {wanted.title!r}", wanted.code in [item["capabilityCode"] for item in items], True)

    async def describe(self, client: Client, n: int) -> None:
        code = self._pick(n).code
        found = await client.capability("describe", capabilityCode=code)
        expect("describe", (found["capabilityCode"], found["allowedFields"]), (code, workload.FIELDS))

    async def read(self, client: Client, n: int) -> None:
        first = n * _STRIDE % (self.orders - PAGE)
        found = await client.capability(
            "read", capabilityCode="shop.order.find", arguments={"id": {"from": first}}, limit=PAGE
        )
        expect("read", [item["record"]["id"] for item in found["items"]], list(range(first, first + PAGE)))
        self.reads += 1


async def _echo(client: Client, n: int) -> None:
    expect("echo", (await client.call("echo", {"text": f"text {n}"}))["content"][0]["text"], f"text {n}")


async def _first_use(reader: Reader, port: int, token: str) -> float:
    """A capability is checked and prepared on its first use. This uses each once, and so warms the server up."""
    async with Client(port, token) as client:
        return await median_milliseconds(partial(reader.describe, client), reader.size)


def run(bench: Bench) -> None:
    size, orders = bench.scale.capabilities[-1], bench.scale.rows[-1]
    database, reader = shop_database(bench, orders), Reader(size, orders)
    token, audited_before = issue_token(bench, database), count(database, "capgate_audit WHERE operation = 'read'")

    def check_audit() -> None:
        audited = count(database, "capgate_audit WHERE operation = 'read'") - audited_before
        expect("audited reads", audited, reader.reads)

    with ExitStack() as stack:
        server = stack.enter_context(serve(shop(bench, size).snapshot, database))
        first_use = uvloop.run(_first_use(reader, server.port, token))
        bench.report.figure("describe, on a capability's first use", "capgate", first_use, "ms")
        calls = {
            f"search, {size:,} capabilities": reader.search,
            f"describe, {size:,} capabilities": reader.describe,
            f"read of {PAGE} rows in {orders:,}": reader.read,
        }
        ours = [Load(work, "capgate", server, call, token) for work, call in calls.items()]
        echoes = []
        with bench.report.attempt("FastMCP echo"):
            echoes.append(Load("echo", "FastMCP echo", stack.enter_context(servers.fastmcp("plain", database)), _echo))
        costs = uvloop.run(take_turns(bench, ours + echoes, check=check_audit))
    for echo in echoes:
        for load in ours:
            bench.report.compare(load.work, costs[load].rate, costs[echo].rate, 2)
