"""Payments from retrying clients, through killed servers, crashed databases, cut commits and a full disk."""

import asyncio
import signal
import tempfile
import time
from collections import Counter
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random

import pytest
import uvloop

import capgate
from support.actors import Clock
from support.database_servers import MysqlServer, PostgresqlServer
from support.databases import ServerTestDatabase, SqliteTestDatabase
from support.disks import fillable_disk
from support.faults import commit_of, proxied
from support.offices import Office, compiled
from support.payers import LEAVINGS, Ledger, Payers, discrepancies
from support.payments import BANK, PAY, Replica, open_bank, payment
from support.shops import issue, outcomes
from support.soaking import IS_LONG, report, sized
from support.wire import eventually

SEED = 1
# In the long form: how many payments, and how many faults of each kind.
PLANS = {
    "sqlite": (64_000, {"kill": 30, "full disk": 10}),
    "postgresql": (22_000, {"kill": 12, "database crash": 12, "cut commit": 64, "full disk": 3}),
    "mysql": (14_000, {"kill": 12, "database crash": 8, "cut commit": 64}),
}
QUICK_PAYMENTS = 300
MOST_SECONDS = 1800 if IS_LONG else 120
# The era of each client, and its replica. The second replica reaches a database server through the proxy.
CLIENTS = [("2026", 0)] * 10 + [("2026", 1)] * 3 + [("2025", 0)] * 2 + [("2025", 1)]


class CrashingPostgresql(PostgresqlServer):
    stop_signal = signal.SIGQUIT  # No checkpoint: the next start recovers from the log.

    def command(self):
        return [*super().command(), "--max_wal_size=64MB", "--min_wal_size=32MB"]


class CrashingMysql(MysqlServer):
    stop_signal = signal.SIGKILL

    def command(self):
        # Otherwise the server itself forgets its last second of commits.
        return [*super().command(), "--innodb-flush-log-at-trx-commit=1"]


@pytest.fixture
def disk():
    with tempfile.TemporaryDirectory(prefix="capgate-disk-") as folder, fillable_disk(Path(folder)) as disk:
        disk.path.chmod(0o755)  # A database server may run as another user.
        yield disk


@pytest.fixture(params=PLANS)
def fragile_database(request, disk, monkeypatch):
    """A database of its own, on the disk that can be filled."""
    if request.param == "sqlite":
        yield SqliteTestDatabase(disk.path / "bank.db")
        return
    with ExitStack() as stack:
        with monkeypatch.context() as patch:
            patch.setattr(tempfile, "tempdir", str(disk.path))
            server = stack.enter_context(CrashingPostgresql() if request.param == "postgresql" else CrashingMysql())
        yield ServerTestDatabase(server)


async def until(condition):
    async def holds():
        return condition()

    await eventually(holds)


@dataclass
class Saboteur:
    database: object
    disk: object
    proxy: object
    replicas: list
    ledger: Ledger

    def __post_init__(self):
        self._victims = cycle(self.replicas)
        # Only an action's own transaction sends the word CREATE, for the execution log.
        commits = [b"CREATE", b"CREATE", b"EXECUTION_PENDING", b"AWAITING_CONFIRMATION"]
        self._cuts = cycle([(marker, delivered) for marker in commits for delivered in (True, False)])

    async def kill(self):
        replica = next(self._victims)
        assert replica.running.process.poll() is None, replica.running.errors[-2000:]
        replica.kill()
        await asyncio.to_thread(replica.start)

    async def database_crash(self):
        await asyncio.to_thread(self.database.server.restart)

    async def cut_commit(self):
        marker, delivered = next(self._cuts)
        self.proxy.arm(commit_of(marker), delivered=delivered)
        await until(lambda: self.proxy.has_cut)

    async def full_disk(self):
        def refusals():
            return sum(self.ledger.events[code] for code in ("AUDIT_UNAVAILABLE", "DATABASE_UNAVAILABLE", "no answer"))

        with self.disk.full([replica.pid for replica in self.replicas]):
            before = refusals()
            await until(lambda: refusals() > before + len(CLIENTS))
        if self.database.dialect != "sqlite":
            await self.database_crash()  # PostgreSQL shuts down if it is its log that cannot grow.


async def soak(database, disk, serve, token, payments, faults):
    async with AsyncExitStack() as stack, asyncio.timeout(MOST_SECONDS):
        proxy = None if database.dialect == "sqlite" else await stack.enter_async_context(proxied(database))
        replicas = [stack.enter_context(Replica(*serve, url)) for url in (database.url, (proxy or database).url)]
        await asyncio.gather(*(asyncio.to_thread(replica.start) for replica in replicas))
        payers = Payers(replicas, token, seed=SEED, leaving_share=0.03 if IS_LONG else 0.3)
        ledger = payers.ledger
        saboteur = Saboteur(database, disk, proxy, replicas, ledger)
        async with asyncio.TaskGroup() as clients:
            for era, home in CLIENTS:
                clients.create_task(payers.keep_paying(era, home))
            for done, fault in enumerate([*faults, None], 1):
                # Every fault meets a system that has got going again.
                due = max(payments * done // (len(faults) + 1), ledger.finished + len(CLIENTS))
                await until(lambda due=due: ledger.finished >= due)
                if fault:
                    await getattr(saboteur, fault.replace(" ", "_"))()
            payers.stopping = True
        return ledger


async def sweep_later(database, folder):
    clock = Clock()
    clock.advance(hours=1)
    async with capgate.open_gateway(compiled(folder / "bank", BANK), database.url, clock=clock) as gateway:
        await gateway.sweep()


def test_no_write_is_lost_doubled_unconfirmed_or_unaudited(fragile_database, disk, tmp_path, capsys):
    database, started = fragile_database, time.monotonic()
    most_payments, kinds = PLANS[database.dialect]
    counts = {kind: sized(2 if kind == "cut commit" else 1, times) for kind, times in kinds.items()}
    if database.dialect != "sqlite" and disk.method != "tmpfs":
        counts.pop("full disk", None)
    faults = list(Counter(counts).elements())
    Random(SEED).shuffle(faults)
    serve = open_bank(database, tmp_path)
    token = issue(database, client="desk")

    ledger = uvloop.run(soak(database, disk, serve, token, sized(QUICK_PAYMENTS, most_payments), faults))
    asyncio.run(sweep_later(database, tmp_path))

    found, audit = discrepancies(database, ledger), Counter(outcomes(database))
    parts = {
        "faults": counts,
        "clients met": dict(sorted(ledger.events.items())),
        "audit": dict(audit.most_common()),
        "found": {kind: len(cases) for kind, cases in found.items()},
    }
    lines = [f"{name}: " + ", ".join(f"{kind} {n:,}" for kind, n in part.items()) for name, part in parts.items()]
    totals = f"{ledger.finished:,} actions, {len(ledger.paid):,} written, in {time.monotonic() - started:.0f} s"
    report(capsys, "\n  ".join([f"soak on {database.dialect} (disk: {disk.method}): {totals}", *lines]))
    assert {kind: cases[:5] for kind, cases in found.items() if cases} == {}
    assert not {"AWAITING_CONFIRMATION", "EXECUTION_PENDING", "INTERNAL_ERROR", "EXECUTION_FAILED"} & set(audit)
    assert ledger.paid and ledger.events["CONFIRMATION_DECLINED"] and ledger.events["stored result"]
    assert all(
        ledger.events[f"2026 {how} at {stage}"] + ledger.events[f"2025 {how} at {stage}"] for how, stage in LEAVINGS
    )


@pytest.mark.parametrize(
    ("damage", "finding"),
    [
        ("DELETE FROM payments WHERE number = 1", "lost"),
        ("INSERT INTO payments VALUES (9, 1, 1, 2)", "doubled"),
        ("INSERT INTO payments VALUES (9, 5, 5, 6)", "unconfirmed"),
        ("DELETE FROM capgate_audit WHERE id = 1", "unaudited"),
        ("DELETE FROM capgate_execution_log WHERE object = 'bank/account'", "unaudited"),
        ("UPDATE payments SET amount = 50", "altered"),
        ("UPDATE accounts SET balance = 0", "partly written"),
        ("DELETE FROM capgate_receipts", "without a receipt"),
        ("DELETE FROM payments", "recorded but not written"),
        ("UPDATE capgate_audit SET outcome = 'ABANDONED'", "answered but not audited"),
    ],
)
def test_the_comparison_with_the_tables_notices_damage(sqlite, tmp_path, damage, finding):
    async def pay():
        snapshot = compiled(tmp_path / "bank", BANK)
        async with capgate.open_gateway(snapshot, sqlite.url) as gateway:
            return await Office(gateway, sqlite, None, snapshot).invoke(PAY, payment(1)["arguments"], 1)

    open_bank(sqlite, tmp_path)
    result = asyncio.run(pay())
    ledger = Ledger({1: int(result["created"][0]["recordId"])}, {1}, {result["requestId"]: "SUCCESS"})
    assert not any(discrepancies(sqlite, ledger).values())
    sqlite.run(damage)
    assert discrepancies(sqlite, ledger)[finding]
