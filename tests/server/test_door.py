import asyncio
import json
import logging
from urllib.parse import urlsplit

import pytest

from capgate_server.logs import log_to_stderr
from support.actors import Person
from support.servers import serve
from support.shops import outcomes, shop_snapshot, switch
from support.staged_client import Failed, StagedClient
from support.wire import content, get, move, wired

pytestmark = pytest.mark.anyio

FIND = {"capabilityCode": "shop.order.find"}


@pytest.mark.parametrize("method", ["POST", "GET", "DELETE", "OPTIONS"])
async def test_no_request_gets_in_without_a_token(wire, method):
    response = await wire.http.request(method, wire.url, content="not even JSON")
    assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert response.json()["requestId"] == response.headers["X-Request-Id"]


async def test_a_token_counts_only_in_one_bearer_header(wire, token):
    bearer = ("Authorization", f"Bearer {token}")
    for headers in ([("Authorization", f"Basic {token}")], [("Authorization", token)], [bearer, bearer]):
        assert (await wire.http.post(wire.url, headers=headers)).status_code == 401
    assert (await wire.http.post(f"{wire.url}?access_token={token}")).status_code == 401
    assert (await wire.call("ping", headers={"Authorization": f"bearer {token}"})).status_code == 200


async def test_unknown_revoked_and_expired_tokens_look_alike(server, wire, token, clock, shop_database):
    revoked = await server.token("support-agent", "alice")
    await switch(shop_database, "revoke", "token", revoked)
    bad = ["nonsense", token[:-4] + "AAAA", revoked, await server.token("support-agent", "nobody")]
    responses = [await wire.using(each).call("ping") for each in bad]
    clock.advance(hours=1)
    responses.append(await wire.call("ping"))
    [(status, challenge, _)] = {(r.status_code, r.headers["WWW-Authenticate"], r.json()["message"]) for r in responses}
    assert (status, challenge) == (401, 'Bearer error="invalid_token"')


async def test_a_request_that_is_held_back_does_not_outlast_a_revocation(wire, token, shop_database):
    template = (await wire.call("read", FIND)).request
    body = template.content
    head = "".join(f"{name}: {value}\r\n" for name, value in template.headers.items())
    reader, writer = await asyncio.open_connection(template.url.host, template.url.port)
    writer.write(f"POST /mcp HTTP/1.1\r\n{head}Expect: 100-continue\r\nConnection: close\r\n\r\n".encode())
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")  # So the door has let it in.
    await switch(shop_database, "revoke", "token", token)
    writer.write(body)
    answer = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
    writer.close()
    assert answer["result"]["structuredContent"]["errorCode"] == "UNAUTHENTICATED"


async def test_a_client_that_closes_its_half_of_the_connection_gets_its_answer(server):
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(server.url).port)
    writer.write(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    writer.write_eof()
    assert (await reader.read()).endswith(b'{"status":"ok"}')
    writer.close()


async def test_a_request_that_arrives_in_one_piece_meets_a_revocation_at_once(server, token, shop_database):
    async with StagedClient(urlsplit(server.url).port, token, "2026") as client:
        assert (await client.capability("read", **FIND))["items"]
        await switch(shop_database, "revoke", "capability", FIND["capabilityCode"])
        with pytest.raises(Failed, match="FORBIDDEN"):
            await client.capability("read", **FIND)


async def test_a_token_that_cannot_be_checked_is_a_503(wire, shop_database):
    shop_database.run("ALTER TABLE capgate_state RENAME TO gone")
    response = await wire.call("ping")
    assert (response.status_code, response.json()["errorCode"]) == (503, "AUTHORIZATION_UNAVAILABLE")
    assert response.headers["Retry-After"] == "1"
    assert "WWW-Authenticate" not in response.headers
    assert [(await get(wire.url, path)).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    shop_database.run("ALTER TABLE gone RENAME TO capgate_state")
    assert (await wire.call("ping")).status_code == (await get(wire.url, "/readyz")).status_code == 200


async def test_a_missing_scope_is_a_403_that_names_it(server, wire, shop_database):
    narrow = wire.using(await server.token("support-agent", "alice", scopes=("capability:read:shop.order.find",)))
    assert content(await narrow.call("read", FIND))["items"]
    assert content(await narrow.call("ping"))["status"] == "OK"
    on_session = {"id": 9, "method": "tools/call", "params": {"name": "capability_invoke", "arguments": move()}}
    refusals = [
        (await narrow.call("search"), "discover"),
        (await narrow.call("read", {"capabilityCode": "shop.payment_method.find"}), "read:shop.payment_method.find"),
        (await narrow.call("invoke", move() | {"capabilityCode": 'a"\r\nb'}), "invoke"),
        (await (await narrow.session()).post(on_session), "invoke:shop.order.change_address"),
    ]
    for response, scope in refusals:
        assert response.status_code == 403
        assert response.headers["WWW-Authenticate"] == f'Bearer error="insufficient_scope", scope="capability:{scope}"'
    assert outcomes(shop_database) == ["SUCCESS", *["INSUFFICIENT_SCOPE"] * 3]


async def test_a_narrow_token_confirms_a_write(server, era):
    token = await server.token("support-agent", "alice", scopes=("capability:invoke:shop.order.change_address",))
    async with server.connect(token, Person(), era) as agent:
        assert (await agent("invoke", **move()))["status"] == "SUCCESS"


async def test_every_response_has_a_request_id_of_the_servers_own(wire):
    ping = await wire.call("ping", headers={"X-Request-Id": "mine"})
    responses = [
        ping,
        await wire.call("unknown"),
        await wire.call("ping", headers={"Host": "other.example"}),
        await wire.http.post(wire.url, content="{", headers=wire.headers),
        await (await wire.session()).post({"id": 5, "method": "ping"}),
        *[await get(wire.url, path) for path in ("/healthz", "/readyz", "/sse")],
    ]
    assert [response.status_code for response in responses] == [200, 200, 421, 400, 200, 200, 200, 404]
    assert len({response.headers["X-Request-Id"] for response in responses} - {"mine"}) == len(responses)
    assert content(ping)["requestId"] == ping.headers["X-Request-Id"]


@pytest.mark.parametrize(
    ("public_url", "headers", "status"),
    [
        (None, {"Host": "localhost:1234", "Origin": "http://localhost:6274"}, 200),
        (None, {"Host": "other.example"}, 421),
        (None, {"Origin": "https://other.example"}, 403),
        (None, {"Origin": "null"}, 403),
        ("https://hub.example/mcp", {"Host": "hub.example:443", "Origin": "https://hub.example"}, 200),
        ("https://hub.example:443/mcp", {"Host": "hub.example", "Origin": "https://hub.example"}, 200),
        ("https://hub.example:8443/mcp", {"Host": "hub.example", "Origin": "https://hub.example:8443"}, 200),
        ("https://hub.example/mcp", {"Host": "hub.example.other.example"}, 421),
        ("https://hub.example/mcp", {"Origin": "http://hub.example"}, 403),
    ],
)
async def test_host_and_origin_are_checked_in_both_eras(shop_database, public_url, headers, status):
    async with (
        serve(shop_snapshot(), shop_database, public_url=public_url) as server,
        wired(server.url, await server.token("support-agent", "alice")) as wire,
    ):
        assert (await wire.call("ping", headers=headers)).status_code == status
        session = await wire.session()
        session.own_headers |= headers
        assert (await session.post({"id": 5, "method": "ping"})).status_code == status


@pytest.mark.parametrize("scope", ["capability:*", "capability:read"])
async def test_an_oversized_or_malformed_body_is_refused(server, wire, scope):
    wire = wire.using(await server.token("support-agent", "alice", scopes=(scope,)))

    async def without_a_length():
        for _ in range(5):
            yield b" " * (1 << 20)

    for era_headers in ({}, {"MCP-Protocol-Version": "2026-07-28"}):
        bodies = [(b" " * (5 << 20), 413), (without_a_length(), 413), (b"[" * 100_000, 400), (b"\xff", 400)]
        for body, status in bodies:
            response = await wire.http.post(wire.url, content=body, headers=wire.headers | era_headers)
            assert response.status_code == status


async def test_headers_cannot_set_who_is_calling(wire, shop_database):
    headers = {"X-User": "gus", "X-Forwarded-User": "gus", "X-Tenant-Id": "globex", "X-Org-Id": "main"}
    found = content(await wire.call("read", FIND, headers=headers))
    assert [item["recordId"] for item in found["items"]] == ["1003", "1002", "1001"]
    assert shop_database.rows("SELECT user_name, tenant, org FROM capgate_audit") == [("alice", "acme", "north")]


async def test_a_caller_with_too_many_sessions_loses_only_its_own_stalest(shop_database):
    async def status(session):
        return (await session.post({"id": 5, "method": "ping"})).status_code

    async with (
        serve(shop_snapshot(), shop_database, sessions_per_caller=2) as server,
        wired(server.url, await server.token("support-agent", "alice")) as wire,
    ):
        of_gus = await wire.using(await server.token("support-agent", "gus")).session()
        busy, stale = await wire.session(), await wire.session()
        await status(busy)
        new = await wire.session()
        assert [await status(each) for each in (of_gus, busy, stale, new)] == [200, 200, 404, 200]


@pytest.fixture
def json_log(capsys):
    root = logging.getLogger()
    handlers, level = root.handlers[:], logging.getLogger("capgate").level

    def start():
        root.handlers = []
        log_to_stderr()

    yield start
    root.handlers = handlers
    logging.getLogger("capgate").setLevel(level)
    logging.captureWarnings(False)


async def test_logs_and_errors_hold_no_token_value_or_exception_text(server, wire, json_log, capsys, monkeypatch):
    def fail(*_):
        raise RuntimeError("SECRET exception")

    json_log()
    await wire.using("SECRET-token").call("ping")
    await wire.call("ping", headers={"Host": "SECRET.example"})
    await wire.call("invoke", move(city="SECRET" * 10))
    await wire.call("search", {"query": "SECRET", "cursor": "SECRET"})
    await (await wire.session()).post({"id": 5, "method": "tools/call", "params": {"name": {"SECRET": 1}}})
    monkeypatch.setattr(server.service, "search", fail)
    in_a_tool = await wire.call("search")
    monkeypatch.setattr(server.service, "caller", fail)
    at_the_door = await wire.call("ping")

    assert content(in_a_tool)["errorCode"] == at_the_door.json()["errorCode"] == "INTERNAL_ERROR"
    log = capsys.readouterr().err
    assert "SECRET" not in log + in_a_tool.text + at_the_door.text
    assert wire.token not in log
    lines = [json.loads(line) for line in log.splitlines()]
    assert {"request_refused", "call_refused", "call_failed", "request_failed"} <= {line["event"] for line in lines}
    assert (lines[-1]["requestId"], lines[-1]["exception"]) == (at_the_door.headers["X-Request-Id"], "RuntimeError")
