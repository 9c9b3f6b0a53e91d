"""The tau2-bench retail tasks that write five rows or more in one action, on examples/retail."""

import json
import statistics
import time
from decimal import Decimal
from pathlib import Path

import uvloop

from benchmarks import projects
from benchmarks.bench import Bench, build, issue_token, migrate
from benchmarks.client import Json
from benchmarks.databases import Sqlite, count
from benchmarks.processes import REPOSITORY
from benchmarks.report import Unavailable, expect
from benchmarks.ways import both_ways

DATA = REPOSITORY.parent / "shared/data/retail"
CALLS = 15
_MONEY = {"balance", "price", "amount"}


def _check_rows(database: Sqlite, changed: list[Json]) -> None:
    expect("rows written", count(database, "capgate_execution_log"), len(changed))
    for each in changed:
        conditions = [
            f"{name} = {Decimal(value) if name in _MONEY else repr(value)}"
            for name, value in each["row"].items()
            if isinstance(value, str | int)
        ]
        expect(f"rows like {each['row']}", count(database, f"{each['table']} WHERE {' AND '.join(conditions)}"), 1)


async def _measure(bench: Bench, snapshot: Path, fresh: Sqlite, task: Json) -> None:
    [call] = task["calls"]
    token = issue_token(bench, fresh, call["user"], "retail-agent")
    fresh.copy_to(database := Sqlite(bench.folder() / "retail.db"))
    async with both_ways(snapshot, database, token) as ways:
        for name, way in ways.items():
            times = []
            for _ in range(CALLS + 1):
                fresh.copy_to(database)  # An order can be changed only once.
                started = time.perf_counter()
                await way.invoke(call["capabilityCode"], call["recordId"], call["arguments"])
                times.append(time.perf_counter() - started)
                _check_rows(database, task["changed"])
            work = f"{call['capabilityCode']}, {len(task['changed'])} rows"
            bench.report.figure(work, name, statistics.median(times[1:]) * 1e3, "ms")


def run(bench: Bench) -> None:
    if not DATA.exists():
        raise Unavailable("the retail data is not in ../shared/data")
    tasks = map(json.loads, (DATA / "tasks.jsonl").read_text(encoding="utf-8").splitlines())
    large = [task for task in tasks if len(task["calls"]) == 1 and len(task["changed"]) >= 5]
    expect("there are tasks that write five rows", bool(large), True)
    root = bench.copy(REPOSITORY / "examples/retail")
    names = sorted({task["calls"][0]["user"] for task in large})
    projects.write(root / "manifests/bench_users.yaml", [projects.user(name, "retail", ["customer"]) for name in names])
    snapshot, fresh = build(root).snapshot, Sqlite(bench.folder() / "retail.db")
    fresh.run((DATA / "retail.sql").read_text(encoding="utf-8"))
    migrate(fresh)
    for task in large:
        uvloop.run(_measure(bench, snapshot, fresh, task))
