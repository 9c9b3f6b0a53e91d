import asyncio
import csv
import json
import os
import subprocess
from datetime import UTC, datetime

import pytest

from support import REPOSITORY
from support.actors import Clock
from support.databases import SqliteTestDatabase
from support.processes import CAPGATE
from support.projects import cli
from support.servers import serve
from support.shops import shop_snapshot
from support.wire import DECLINE, move, refund, wired

FORMULA, ESCAPES = "=1+1", "\x1b[2J\nforged"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A database with six calls in its audit, one a day."""
    database, clock = SqliteTestDatabase(tmp_path_factory.mktemp("audit") / "shop.db"), Clock()
    database.run((REPOSITORY / "examples/shop.sql").read_text(encoding="utf-8"))
    clock.now = datetime(2020, 1, 1, 12, tzinfo=UTC)

    async def calls():
        async with serve(shop_snapshot(), database, clock) as server, wired(server.url, "") as wire:

            async def next_day(user):
                clock.advance(days=1)
                return wire.using(await server.token("support-agent", user))

            for request in (move(street="Secret lane"), refund("10.00")):
                alice = await next_day("alice")
                await alice.answer(request, await alice.prompt(request))
            alice, request = await next_day("alice"), move("1003")
            await alice.answer(request, await alice.prompt(request), DECLINE)
            await (await next_day("gus")).call("read", {"capabilityCode": "shop.order.find"})
            for record_id in (FORMULA, ESCAPES):
                await (await next_day("gus")).call("invoke", move(record_id))

    asyncio.run(calls())
    return database.url


def audit(url, *arguments):
    result = cli("audit", "--database", url, *arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize(
    ("filters", "days"),
    [
        ("", [2, 3, 4, 5, 6, 7]),
        ("--user alice", [2, 3, 4]),
        ("--client support-agent --last 2", [6, 7]),
        ("--client other", []),
        ("--capability shop.order.find", [5]),
        ("--object shop/refund", [3]),
        ("--record 1001", [2, 3]),
        ("--object shop/refund --record 1", [3]),
        ("--object shop/refund --record 1001", []),
        ("--outcome confirmation_declined", [4]),
        ("--outcome SUCCESS --user alice --last 1", [3]),
        ("--since 2020-01-06", [6, 7]),
        ("--since 2020-01-06T13:30:00+02:00", [6, 7]),
        ("--since 2020-01-06T12:00:01", [7]),
        ("--since 2h", []),
    ],
)
def test_filters(url, filters, days):
    assert [int(entry["at"][8:10]) for entry in json.loads(audit(url, "--format", "json", *filters.split()))] == days


def test_text_shows_who_changed_what_with_values_only_from_history(url):
    assert audit(url, "--record", "1001", "--capability", "shop.order.change_address").splitlines() == [
        '2020-01-02T12:00:00Z  alice via support-agent  shop.order.change_address "1001"  SUCCESS',
        '    update shop/order "1001": city "Oslo" → "Bergen", street',
    ]


@pytest.mark.parametrize("output_format", ["text", "json", "csv"])
def test_no_format_shows_an_argument_or_lets_an_agents_text_act(url, output_format):
    output = audit(url, "--format", output_format)
    assert "forged" in output
    assert not any(text in output for text in ("Secret lane", "\x1b", "\nforged"))


def test_csv_has_the_fields_of_json_and_no_formula(url):
    rows = list(csv.DictReader(audit(url, "--format", "csv").splitlines()))
    entries = json.loads(audit(url, "--format", "json"))
    assert list(rows[0]) == list(entries[0])
    assert json.loads(rows[0]["writes"]) == entries[0]["writes"]
    assert (entries[4]["recordId"], rows[4]["recordId"]) == (FORMULA, f"'{FORMULA}")


@pytest.mark.parametrize("arguments", [["--since", "May"], ["--outcome", "OK"], ["--last", 0], ["--record", "\udcff"]])
def test_a_bad_filter_is_wrong_usage(url, arguments):
    result = cli("audit", "--database", url, *arguments)
    assert (result.exit_code, arguments[0] in result.stderr) == (2, True)


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_it_quietly(url, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    with os.fdopen(writing) as closed:
        ended = subprocess.run(
            [*CAPGATE, "audit", "--database", url], stdout=closed, stderr=subprocess.PIPE, env=environment, timeout=60
        )
    assert (ended.returncode, ended.stderr) == (1, b"")
