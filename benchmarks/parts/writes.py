"""Confirmed, audited, durable writes over MCP, beside a FastMCP server that does the same, and unguarded UPDATEs."""

from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import uvloop

from benchmarks.bench import Bench, issue_token, migrate, new_sqlite, serve, shop
from benchmarks.client import ACCEPT, DECLINE, Client, Era, Json, Refused
from benchmarks.databases import Database, Postgres, count, fill_shop, postgres
from benchmarks.load import Cost, Load, take_turns
from benchmarks.peers import install, servers
from benchmarks.processes import Server
from benchmarks.report import Failed, expect

ORDERS = 50_000
CLOSED_ORDER = 0


@dataclass
class Writer:
    """Sets the notes of one side's orders, and remembers what that side's database must hold afterwards."""

    database: Database
    tables: str | None = None
    """The prefix of the receipt, audit and log tables; None for an unguarded side."""
    notes: dict[str, str] = field(default_factory=dict)
    writes: int = 0

    def request(self, order: int, note: str) -> tuple[str, Json]:
        if self.tables == "capgate":
            target = {"capabilityCode": "shop.order.set_note", "recordId": str(order)}
            return "capability.invoke", target | {"idempotencyKey": str(uuid4()), "arguments": {"note": note}}
        return "set_note", {"id": order, "note": note} | ({"key": str(uuid4())} if self.tables else {})

    async def write(self, client: Client, n: int) -> None:
        order, note = n % ORDERS + 1, f"note {n}"
        await self._write(client, order, note, self.request(order, note))

    async def _write(self, client: Client, order: int, note: str, request: tuple[str, Json]) -> None:
        result = await client.call(*request)
        if self.tables:
            content = result["structuredContent"]
            expect("result", (content["record"], content["idempotentHit"]), ({"id": order, "note": note}, False))
            expect("prompts that show the note", [note in prompt for prompt in client.prompts], [True])
            client.prompts.clear()
        self.notes[str(order)] = note
        self.writes += 1

    async def check_guards(self, load: Load) -> None:
        async with load.client() as client:
            request = self.request(ORDERS, "once")
            await self._write(client, ORDERS, "once", request)
            retry = (await client.call(*request))["structuredContent"]
            expect("a retry", (retry["idempotentHit"], client.prompts), (True, []))
            await _refused("a closed order", client.call(*self.request(CLOSED_ORDER, "no")), "PRECONDITION_FAILED")
            await _refused("a decline", client.call(*self.request(1, "no"), DECLINE), "CONFIRMATION_DECLINED")
            if load.era == "2026":
                params = dict(zip(("name", "arguments"), self.request(1, "no"), strict=True))
                prompt = await client.single_request(params)
                for answer in (DECLINE, ACCEPT):
                    await _refused("a declined prompt", client.single_request(client.answered(params, prompt, answer)))
        async with Client(load.server.port, "unknown") as stranger:
            await _refused("an unknown token", stranger.call(*self.request(1, "no")), "HTTP 401")
        self.check_database()

    def check_database(self) -> None:
        stored = self.database.rows("SELECT id, note FROM orders WHERE note <> ''")
        expect("the orders' notes", {row[0]: row[1] for row in stored}, self.notes)
        if self.tables:
            audited = f"(SELECT DISTINCT request_id FROM {self.tables}_audit WHERE outcome = 'SUCCESS' AND request_id"
            audited += f" IN (SELECT request_id FROM {self.tables}_execution_log)) AS audited"
            for rows in (f"{self.tables}_receipts", f"{self.tables}_execution_log", audited):
                expect(f"rows in {rows}", count(self.database, rows), self.writes)


async def _refused(what: str, call: Awaitable[Json], reason: str = "") -> None:
    try:
        await call
    except Refused as refusal:
        if reason not in str(refusal):
            raise
    else:
        raise Failed(f"{what} was not refused")


@dataclass
class Contest:
    """Servers that run at the same time, each on a database of its own."""

    bench: Bench
    work: str
    era: Era
    stack: ExitStack
    writers: dict[Load, Writer] = field(default_factory=dict)

    def enter(self, side: str, server: Server, writer: Writer, token: str | None = None) -> None:
        self.writers[Load(self.work, side, server, writer.write, token, self.era)] = writer

    def enter_guarded(self, new_database: Callable[[], Database]) -> None:
        migrate(ours := new_database())
        server = self.stack.enter_context(serve(shop(self.bench, self.bench.scale.capabilities[0]).snapshot, ours))
        self.enter("capgate", server, Writer(ours, "capgate"), issue_token(self.bench, ours))
        with self.bench.report.attempt(f"{self.work}, FastMCP"):
            self.bench.report.setting["FastMCP"] = install.package_version("fastmcp")
            token = servers.prepare_guards(theirs := new_database())
            server = self.stack.enter_context(
                servers.fastmcp("guarded-2025" if self.era == "2025" else "guarded", theirs)
            )
            self.enter("FastMCP", server, Writer(theirs, "peer"), token)

    def enter_unguarded(self) -> None:
        with self.bench.report.attempt("FastMCP unguarded"):
            database = new_sqlite(self.bench, ORDERS)
            self.enter(
                "FastMCP unguarded", self.stack.enter_context(servers.fastmcp("plain", database)), Writer(database)
            )
        with self.bench.report.attempt("Toolbox unguarded"):
            self.bench.report.setting["MCP Toolbox"] = install.package_version("toolbox")
            database = new_sqlite(self.bench, ORDERS)
            server = self.stack.enter_context(servers.toolbox(database, self.bench.folder()))
            self.enter("Toolbox unguarded", server, Writer(database))

    async def measure(self) -> dict[str, Cost]:
        for load, writer in self.writers.items():
            if writer.tables:
                await writer.check_guards(load)
        costs = await take_turns(self.bench, list(self.writers), "write", self._check_databases)
        return {load.side: cost for load, cost in costs.items()}

    def _check_databases(self) -> None:
        for writer in self.writers.values():
            writer.check_database()


def _compare(
    bench: Bench, work: str, era: Era, goal: float, new_database: Callable[[], Database], *, unguarded: bool = False
) -> None:
    report = bench.report
    with report.attempt(work), ExitStack() as stack:
        contest = Contest(bench, work, era, stack)
        contest.enter_guarded(new_database)
        if unguarded:
            contest.enter_unguarded()
        costs = uvloop.run(contest.measure())
        ours = costs["capgate"]
        if "FastMCP" in costs:
            report.compare(work, ours.rate, costs["FastMCP"].rate, goal)
        if "FastMCP unguarded" in costs:
            report.compare("Server CPU for a confirmed write", ours.cpu, costs["FastMCP unguarded"].cpu, 1)
        if "Toolbox unguarded" in costs:
            ratio = ours.cpu.value / costs["Toolbox unguarded"].cpu.value
            report.figure("Server CPU for a confirmed write, over Toolbox's UPDATE", "capgate", ratio, "×")


def run(bench: Bench) -> None:
    new_database = partial(new_sqlite, bench, ORDERS)
    _compare(bench, "Confirmed writes, SQLite", "2026", 3, new_database, unguarded=True)
    _compare(bench, "Confirmed writes, 2025 client", "2025", 2, new_database)


def run_on_postgres(bench: Bench) -> None:
    with postgres() as server:

        def new_database() -> Postgres:
            fill_shop(database := server.create(f"shop_{uuid4().hex}"), ORDERS)
            return database

        bench.report.setting["PostgreSQL"] = server.rows("SHOW server_version")[0][0]
        _compare(bench, "Confirmed writes, PostgreSQL", "2026", 2, new_database)
