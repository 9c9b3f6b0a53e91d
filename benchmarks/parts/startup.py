"""Starting a server on a large snapshot, and replacing that snapshot under load."""

import asyncio
import json
import shutil
import statistics
import time
from http.client import HTTPConnection
from pathlib import Path

import uvloop

import capgate
from benchmarks import processes, projects
from benchmarks.bench import SNAPSHOT, Bench, issue_token, serve, shop, shop_database
from benchmarks.client import Client
from benchmarks.parts.reads import Reader
from benchmarks.processes import CAPGATE, HOST, Server
from benchmarks.report import Failed
from benchmarks.workload import TENANT

MEGABYTES = 300
RELOAD_CONNECTIONS = 4
RELOAD_WITHIN_SECONDS = 15


async def _first_calls(server: Server, token: str, size: int) -> tuple[float, float]:
    """Seconds from the start of the process to its first answer, and then for its first search."""
    reader = Reader(size)
    async with Client(server.port, token) as client:
        await reader.describe(client, 1)
        answered = time.perf_counter()
        await reader.search(client, 1)
        return answered - server.started, time.perf_counter() - answered


def _start(bench: Bench, size: int, token: str) -> tuple[float, float]:
    rounds = []
    for _ in range(bench.scale.rounds):
        with serve(shop(bench, size).snapshot, shop_database(bench, bench.scale.rows[0])) as server:
            rounds.append((*uvloop.run(_first_calls(server, token, size)), server.peak_megabytes()))
    start, search, memory = map(statistics.median, zip(*rounds, strict=True))
    bench.report.figure(f"Start to first answer, {size:,} capabilities", "capgate", start, "s")
    bench.report.figure(f"First search, {size:,} capabilities", "capgate", search * 1e3, "ms")
    bench.report.figure(f"Peak memory, {size:,} capabilities", "capgate", memory, "MB")
    return start, memory


def _served_digest(server: Server) -> str:
    connection = HTTPConnection(HOST, server.port, timeout=60)
    try:
        connection.request("GET", "/readyz")
        return str(json.load(connection.getresponse())["snapshot"])
    finally:
        connection.close()


def _replace_and_wait(server: Server, new: Path, served: Path, digest: str) -> float:
    new.replace(served)
    replaced = time.perf_counter()
    while _served_digest(server) != digest:
        if time.perf_counter() - replaced > RELOAD_WITHIN_SECONDS:
            raise Failed(f"the server did not take the new snapshot within {RELOAD_WITHIN_SECONDS} s")
        time.sleep(0.05)
    seconds = time.perf_counter() - replaced
    time.sleep(1)  # Whatever is built on first use counts towards the stall.
    return seconds


async def _reload(bench: Bench, server: Server, token: str, reader: Reader, new: Path, served: Path) -> None:
    digest = capgate.load_snapshot(new).digest
    calls = (reader.describe, reader.search, reader.read)
    waits: list[float] = []
    failures: list[Failed] = []

    async def keep_calling(n: int) -> None:
        async with Client(server.port, token) as client:
            while not reloading.done():
                started = time.perf_counter()
                try:
                    await calls[n % len(calls)](client, n)
                except Failed as failure:
                    failures.append(failure)
                waits.append(time.perf_counter() - started)
                n += RELOAD_CONNECTIONS

    await _first_calls(server, token, reader.size)
    async with Client(server.port, token) as client:
        for n in range(reader.size):
            await reader.describe(client, n)
    bench.report.at_most("Peak memory, once every capability is used", server.peak_megabytes(), MEGABYTES, "MB")
    reloading = asyncio.create_task(asyncio.to_thread(_replace_and_wait, server, new, served, digest))
    await asyncio.gather(*map(keep_calling, range(RELOAD_CONNECTIONS)))
    seconds = await reloading
    report = bench.report
    report.figure("Reload under load: until it is served", "capgate", seconds, "s")
    report.figure("Reload under load: median call", "capgate", statistics.median(waits) * 1e3, "ms")
    report.at_most("Reload under load: failed calls", len(failures), 0, "calls")
    report.at_most("Reload under load: slowest call", max(waits) * 1e3, 100, "ms")
    report.at_most("Reload under load: peak memory", server.peak_megabytes(), MEGABYTES, "MB")
    if failures:
        raise failures[0]


def run(bench: Bench) -> None:
    small, large, orders = bench.scale.capabilities[0], bench.scale.capabilities[-1], bench.scale.rows[0]
    database = shop_database(bench, orders)
    token = issue_token(bench, database)
    (small_start, _), (large_start, memory) = _start(bench, small, token), _start(bench, large, token)
    bench.report.at_most(f"Start with {large:,} capabilities over {small}", large_start / small_start, 2, "×")
    bench.report.at_most(f"Peak memory with {large:,} capabilities", memory, MEGABYTES, "MB")

    with bench.report.attempt("Reload under load"):
        changed = bench.copy(shop(bench, large).root)
        served = Path(shutil.copy(changed / SNAPSHOT, bench.folder()))
        projects.write(changed / "manifests/newcomer.yaml", [projects.user("newcomer", TENANT, ["clerk"])])
        processes.run(CAPGATE, "compile", cwd=changed)
        with serve(served, database) as server:
            uvloop.run(_reload(bench, server, token, Reader(large, orders), changed / SNAPSHOT, served))
