"""Each limit on calls, at its value and past it, on a server whose memory and CPU time are capped."""

import asyncio
import json
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from support.actors import new_key
from support.capped import capped_capgate
from support.databases import SqliteTestDatabase
from support.odd_inputs import nested
from support.offices import action, compiled, create, model, reading, row_policy, rule, update
from support.processes import started
from support.projects import cli
from support.wire import DECLINE, FORMS, MODERN, content, wired

pytestmark = pytest.mark.anyio

MIB = 1 << 20
LONG_KEY = "k" * 1024
TABLES = f"""
CREATE TABLE notes (id TEXT PRIMARY KEY, body TEXT, tags JSON, extra JSON);
INSERT INTO notes (id) VALUES ('a'), ('{LONG_KEY}');
CREATE TABLE copies (id INTEGER PRIMARY KEY, body TEXT);
CREATE TABLE marks (id INTEGER PRIMARY KEY, band INTEGER NOT NULL, label TEXT NOT NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10001)
INSERT INTO marks SELECT i, (i > 1000) + (i > 2001), CASE i WHEN 10001 THEN 'last' ELSE 'other' END FROM n
"""
NUMBERS = {"type": "array", "items": {"type": "integer"}}
NOTE = {"body": {"type": "string"}, "tags": NUMBERS, "extra": {"type": "json"}}
TOUCH = [update(set={"body": "touched"})]


def taking(verb, parameters, **keys):
    inputs = {"parameters": parameters, "allowedFields": list(parameters), "requiredFields": "all"}
    return action(f"lab.note.{verb}", "lab/note", **inputs | {"steps": TOUCH} | keys)


DOCUMENTS = [
    model("lab/note", "notes", {"id": "string"} | {name: kind | {"nullable": True} for name, kind in NOTE.items()}),
    model("lab/copy", "copies", {"id": {"type": "integer", "readOnly": True}, "body": "string"}),
    model("lab/mark", "marks", {"id": "integer", "band": "integer", "label": "string"}),
    row_policy("beyond-sql", "lab/mark", that="record.label.matches('^last$')"),
    reading("lab.mark.list", "lab/mark", returns=["id"]),
    action("lab.note.set", "lab/note", allowedFields=list(NOTE), steps=[update(copy="all")]),
    taking("weigh", {"amount": {"type": "decimal"}}, require=[rule("args.amount > 0")]),
    taking("pick", {"ids": NUMBERS}, let={"found": {"all": "lab/copy", "where": {"id": "args.ids"}}},
           require=[rule("size(found) >= 0")]),
    taking("gather", {"band": {"type": "integer"}}, let={"found": {"all": "lab/mark", "where": {"band": "args.band"}}},
           require=[rule("size(found) > 0")]),
    taking("walk", {"count": {"type": "integer"}},
           steps=[update(forEach="lists.range(args.count)", when="item == 0", set={"body": "walked"})]),
    taking("spread", {"count": {"type": "integer"}, "text": {"type": "string"}},
           steps=[*TOUCH, create(object="lab/copy", forEach="lists.range(args.count)", compute={"body": "args.text"},
                                 show=["body"])]),
    taking("cube", {"ids": NUMBERS}, require=[rule("args.ids.all(a, args.ids.all(b, args.ids.all(c, c >= 0)))")]),
    {"kind": "Client", "name": "slow", "tenants": ["acme"], "callsPerMinute": 2, "grants": []},
]  # fmt: skip


class Site(NamedTuple):
    url: str
    database: SqliteTestDatabase
    tokens: dict


@contextmanager
def capped_site(root, cpu_seconds):
    database = SqliteTestDatabase(root / "test.db")
    database.run(TABLES)
    assert cli("migrate", "--database", database.url).exit_code == 0
    compiled(root, DOCUMENTS, client={"callsPerMinute": 1_000_000}).write(root / "snapshot.json")
    holders = [("alice", "desk"), ("carol", "desk"), ("carol", "kiosk"), ("alice", "slow"), ("carol", "slow")]
    options = ("--database", database.url, "--snapshot", root / "snapshot.json")
    tokens = {
        (user, client): cli("token", "issue", *options, "--user", user, "--client", client).stdout.strip()
        for user, client in holders
    }
    with started("serve", *options, "--port", 0, program=capped_capgate(cpu_seconds)) as server:
        yield Site(server.url(), database, tokens)
        assert server.process.poll() is None
        assert "Traceback" not in server.errors


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its CPU time is for all of these tests together."""
    with capped_site(tmp_path_factory.mktemp("limits"), cpu_seconds=90) as site:
        yield site


@pytest.fixture
def lone_site(tmp_path):
    with capped_site(tmp_path, cpu_seconds=15) as site:
        yield site


@pytest.fixture
async def wire(site):
    async with wired(site.url, site.tokens["alice", "desk"]) as wire:
        yield wire
        assert content(await wire.call("ping"))["status"] == "OK"


def invoke(verb, record_id="a", **arguments):
    target = {"capabilityCode": f"lab.note.{verb}", "recordId": record_id}
    return "invoke", target | {"idempotencyKey": new_key(), "arguments": arguments}


def with_key(length):
    tool, payload = invoke("set", body="a")
    return tool, payload | {"idempotencyKey": "k" * length}


async def outcome_of(wire, tool, payload):
    """Accepts the prompt, if there is one."""
    result = (await wire.call(tool, payload)).raise_for_status().json()["result"]
    if "requestState" in result:
        return await wire.answer(payload, result["requestState"])
    return result["structuredContent"]


# A call of a given size, the largest size that works, a size far past it, the refusal, and words of its message.
LIMITS = {
    "string": (lambda n: invoke("set", body="x" * n), 1_000_000, 4_000_000, "INVALID_ARGUMENT", "`body` 1,000,000"),
    "list": (lambda n: invoke("set", tags=[0] * n), 10_000, 1_000_000, "INVALID_ARGUMENT", "`tags` 10,000"),
    "json depth": (lambda n: invoke("set", extra=nested(n)), 64, 150, "INVALID_ARGUMENT", "`extra` 64"),
    "decimal": (lambda n: invoke("weigh", amount="9" * n), 200, 4_000_000, "INVALID_ARGUMENT", "`amount`"),
    "record ID": (lambda n: invoke("set", "k" * n, body="a"), 1024, 4_000_000, "INVALID_ARGUMENT", "`recordId` 1024"),
    "key": (with_key, 128, 4_000_000, "INVALID_ARGUMENT", "`idempotencyKey` 128"),
    "query": (lambda n: ("search", {"query": ("note " * n)[:n]}), 1000, 4_000_000, "INVALID_ARGUMENT", "`query` 1,000"),
    "search page": (lambda n: ("search", {"limit": n}), 50, 10**30, "INVALID_ARGUMENT", "`limit` 50"),
    "read page": (lambda n: ("read", {"capabilityCode": "lab.mark.list", "limit": n}), 100, 10**30, "INVALID_ARGUMENT",
                  "`limit` 100"),
    "look-up values": (lambda n: invoke("pick", ids=list(range(-n, 0))), 2000, 10_000, "POLICY_ERROR", "`found` 2,000"),
    "forEach": (lambda n: invoke("walk", count=n), 10_000, 1_000_000, "POLICY_MISMATCH", "10,000 items"),
    "written rows": (lambda n: invoke("spread", count=n, text="a"), 100, 10_000, "POLICY_MISMATCH", "100 rows"),
}  # fmt: skip


@pytest.mark.parametrize("name", LIMITS)
async def test_a_call_works_at_a_limit_and_is_refused_past_it(wire, name):
    call, most, far_past, code, words = LIMITS[name]
    assert "errorCode" not in await outcome_of(wire, *call(most))
    for size in (most + 1, far_past):
        refusal = await outcome_of(wire, *call(size))
        assert refusal["errorCode"] == code
        assert all(word in refusal["message"] for word in words.split())
        assert len(refusal["message"]) < 300


async def test_a_look_up_finds_a_thousand_rows_and_no_more(wire):
    assert (await outcome_of(wire, *invoke("gather", band=0)))["status"] == "SUCCESS"
    for band in (1, 2):
        refusal = await outcome_of(wire, *invoke("gather", band=band))
        assert refusal["errorCode"] == "POLICY_ERROR"
        assert "`found` matches more than" in refusal["message"]


async def test_an_expression_stops_at_its_budget(wire):
    assert (await outcome_of(wire, *invoke("cube", ids=[0] * 100)))["status"] == "SUCCESS"
    refusal = await outcome_of(wire, *invoke("cube", ids=[0] * 10_000))
    assert refusal["errorCode"] == "POLICY_ERROR"
    assert "`all`" in refusal["message"]


async def test_a_long_argument_in_many_rows_is_answered_within_the_caps(lone_site):
    """Each size is within its own limit. The prompt escapes each of these characters, for each row."""
    async with wired(lone_site.url, lone_site.tokens["alice", "desk"]) as wire:
        outcome = await outcome_of(wire, *invoke("spread", count=100, text="\x7f" * 600_000))
    assert outcome.get("errorCode") in (None, "INVALID_ARGUMENT", "POLICY_MISMATCH")


async def test_a_read_pauses_after_ten_thousand_rows_and_loses_none(wire):
    request = {"capabilityCode": "lab.mark.list"}
    first = content(await wire.call("read", request))
    assert (first["items"], first["hasMore"]) == ([], True)
    second = content(await wire.call("read", request | {"cursor": first["nextCursor"]}))
    assert ([item["recordId"] for item in second["items"]], second["hasMore"]) == (["10001"], False)


@pytest.mark.parametrize(("length", "code"), [(MIB, "INVALID_CURSOR"), (MIB + 1, "INVALID_ARGUMENT")])
async def test_a_cursor_past_the_limit_is_not_opened(wire, length, code):
    refusal = content(await wire.call("search", {"cursor": "A" * length}))
    assert (refusal["errorCode"], refusal["field"]) == (code, "cursor")


def raw_request(wire, era, arguments="{}", tool="capability.ping"):
    """The headers and the body of a request, with `arguments` as it is given."""
    if era == "2025":
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
        return wire.headers, wire.message("initialize", hello | {"_meta": "?"}).replace('"?"', arguments)
    meta = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": FORMS}
    body = wire.message("tools/call", {"name": tool, "arguments": "?", "_meta": meta})
    routing = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": tool}
    return wire.headers | routing, body.replace('"?"', arguments)


@pytest.mark.parametrize("era", ["2025", "2026"])
@pytest.mark.parametrize("declared", [True, False], ids=["with a length", "in chunks"])
async def test_a_body_may_have_four_mebibytes(wire, era, declared):
    async def chunks(body):
        yield body

    headers, body = raw_request(wire, era)
    for size, status in [(4 * MIB, 200), (4 * MIB + 1, 413)]:
        padded = body.ljust(size).encode()
        response = await wire.http.post(wire.url, headers=headers, content=padded if declared else chunks(padded))
        assert response.status_code == status


@pytest.mark.parametrize("era", ["2025", "2026"])
@pytest.mark.parametrize("depth", [1000, 2_000_000])
async def test_a_request_that_is_nested_too_deep_is_not_json(wire, era, depth):
    headers, body = raw_request(wire, era, '{"a": ' + "[" * depth + "]" * depth + "}")
    response = await wire.http.post(wire.url, headers=headers, content=body)
    assert (response.status_code, response.json()["error"]["code"]) == (400, -32700)


async def test_arguments_as_text_that_is_nested_too_deep_are_refused(wire):
    tool, payload = invoke("set")
    refusal = content(await wire.call(tool, payload | {"arguments": "[" * 2_000_000}))
    assert (refusal["errorCode"], refusal["field"]) == ("INVALID_ARGUMENT", "arguments")


@pytest.mark.parametrize(("size", "is_served"), [(16 << 10, True), (8 * MIB, False)])
async def test_headers_are_limited_even_without_a_token(site, size, is_served):
    address = urlsplit(site.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    status = b""
    with suppress(ConnectionError):  # A server may hang up on the rest.
        writer.write(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nX-Padding: " + b"x" * size + b"\r\n\r\n")
        status = await reader.readline()
    writer.close()
    assert status.startswith(b"HTTP/1.1 200") == is_served


async def test_trailers_are_limited_too(site):
    address = urlsplit(site.url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    head = b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    with suppress(ConnectionError):
        writer.write(head + b"0\r\nX-Padding: " + b"x" * 8 * MIB)
        await asyncio.wait_for(reader.read(), 20)  # Only the server's hanging up ends this.
    assert reader.at_eof() or reader.exception()
    writer.close()


async def test_calls_a_minute_are_counted_for_each_user(site, wire):
    hasty, other = (wire.using(site.tokens[user, "slow"]) for user in ("alice", "carol"))
    answers = [content(await hasty.call("search")) for _ in range(6)]
    assert [each.get("errorCode") for each in answers[:2]] == [None, None]
    refusal = next(each for each in answers if "errorCode" in each)
    assert (refusal["errorCode"], refusal["retryable"]) == ("RATE_LIMITED", True)
    assert "2 calls a minute" in refusal["message"]
    assert "errorCode" not in content(await other.call("search"))


async def test_a_caller_has_five_thousand_open_prompts_and_no_more(site, wire):
    busy = wire.using(site.tokens["carol", "desk"])

    def ask(count):
        """With the standard library's client, which takes a fraction of the time."""
        with closing(HTTPConnection(urlsplit(site.url).netloc)) as connection:
            for _ in range(count):
                _, payload = invoke("set", body="a")
                headers, body = raw_request(busy, "2026", json.dumps(payload), "capability.invoke")
                connection.request("POST", "/mcp", body.encode(), headers)
                state = json.load(connection.getresponse())["result"]["requestState"]
        return payload, state

    (payload, state), *_ = await asyncio.gather(*(asyncio.to_thread(ask, 1000) for _ in range(5)))
    result = (await busy.call(*invoke("set", body="a"))).json()["result"]
    assert "requestState" not in result
    assert result["structuredContent"]["errorCode"] == "RATE_LIMITED"
    assert "5,000" in result["structuredContent"]["message"]
    assert (await outcome_of(wire, *invoke("set", body="a")))["status"] == "SUCCESS"

    assert (await busy.answer(payload, state, DECLINE))["errorCode"] == "CONFIRMATION_DECLINED"
    assert (await outcome_of(busy, *invoke("set", body="a")))["status"] == "SUCCESS"


async def test_a_caller_keeps_its_five_hundred_latest_sessions(site, wire):
    async def status_of(session):
        return (await session.post({"id": 1, "method": "ping"})).status_code

    busy = wire.using(site.tokens["carol", "kiosk"])
    others = await wire.session()
    first, second, *_ = [await busy.session() for _ in range(500)]
    assert await status_of(first) == 200
    newest = await busy.session()
    assert [await status_of(each) for each in (second, first, newest, others)] == [404, 200, 200, 200]
