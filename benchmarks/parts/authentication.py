"""What each kind of token costs, by the cheapest call there is."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvloop

from benchmarks.bench import Bench, issue_token, serve, shop, shop_database
from benchmarks.client import Client
from benchmarks.load import Load, take_turns
from benchmarks.processes import Server
from benchmarks.report import Unavailable, expect


@contextmanager
def _built_in_token(bench: Bench) -> Iterator[tuple[Server, str]]:
    database = shop_database(bench, bench.scale.rows[0])
    with serve(shop(bench, bench.scale.capabilities[0]).snapshot, database) as server:
        yield server, issue_token(bench, database)


def _jwt(bench: Bench) -> Iterator[tuple[Server, str]]:
    """To fill in: serve a key set on loopback, and yield a server that trusts it, with a signed token."""
    raise Unavailable("the benchmark has no JWT issuer yet")


KINDS = {"built-in token": _built_in_token, "JWT": contextmanager(_jwt)}


async def _ping(client: Client, n: int) -> None:
    expect("ping", "serverTime" in await client.capability("ping"), True)


def run(bench: Bench) -> None:
    with ExitStack() as stack:
        loads = []
        for kind, start in KINDS.items():
            work = f"ping with a {kind}"
            with bench.report.attempt(work):
                server, token = stack.enter_context(start(bench))
                loads.append(Load(work, "capgate", server, _ping, token))
        uvloop.run(take_turns(bench, loads))
