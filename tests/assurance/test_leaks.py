"""Every error that a server can give, with markers in everything private, and a search of all that it puts out."""

import json
import signal
import sys
from contextlib import contextmanager
from functools import partial

import pytest

from capgate.errors import ErrorCode
from support.actors import new_key
from support.leaks import (
    CONVERT,
    COPY,
    HEADER,
    KEY,
    NAME,
    NOTE,
    NUMBER,
    RECORD,
    ROW,
    STRICT,
    TOKEN,
    TWICE,
    UNRETURNED,
    VALUE,
    leaks,
    marked_office,
)
from support.offices import refusing
from support.orders import EDIT, FIND
from support.processes import started
from support.servers import ERAS
from support.shops import command
from support.telemetry import attributes, collecting
from support.wire import ACCEPT, DECLINE, FORMS, Events, wired

# The command, with every logger at DEBUG, and with the faults that no input can cause.
TALKATIVE_AND_FAULTY = """
import logging, threading
from capgate.runtime import invoke
from capgate.store.database import CommitUncertain
from capgate_cli.main import main

def crash(context):
    raise RuntimeError(repr(context.arguments))

async def apply_plan(call, isolation, context, plan, real=invoke.apply_plan):
    if context.arguments.get("note") == "crash":
        threading.Thread(target=crash, args=[context]).start()
        crash(context)
    if context.arguments.get("note") == "lose the commit":
        raise CommitUncertain("the connection was lost")
    return await real(call, isolation, context, plan)

invoke.apply_plan = apply_plan
logging.Logger.getEffectiveLevel = lambda self: logging.DEBUG
logging.root.manager._clear_cache()
main()
"""
HEADERS = {"Cookie": HEADER, "User-Agent": HEADER, "X-Forwarded-For": HEADER, "baggage": f"a={HEADER}"}
TOKENS = {
    "alice": "--client desk --user alice",
    "reader": "--client desk --user alice --scope capability:read",
    "no permission": "--client desk --user nora",
    "other tenant": "--client desk --user ivan",
    "no org": "--client desk --user bob",
    "service": "--client desk --service",
    "slow": "--client slow --user alice",
}


def invocation(code=EDIT, record="1", **arguments):
    return {"capabilityCode": code, "recordId": record, "idempotencyKey": KEY + new_key(), "arguments": arguments}


def edit(record="1", **arguments):
    return invocation(EDIT, record, **{"city": VALUE, "phone": UNRETURNED} | arguments)


class Prober:
    """Calls tools in one era, and keeps each error whole, with its HTTP headers."""

    def __init__(self, wire, era, tokens):
        self.wire, self.era, self.tokens = wire, era, tokens
        self.errors, self.codes, self.sealed = [], set(), []
        self._sessions = {}

    async def session(self, by="alice", forms=True):
        if (by, forms) not in self._sessions:
            wire = self.wire.using(self.tokens[by])
            self._sessions[by, forms] = await wire.session(capabilities=FORMS if forms else {})
        return self._sessions[by, forms]

    async def expect(self, outcome, tool_input, tool="invoke", *, by="alice", reply=ACCEPT, meanwhile=None):
        """With no `reply`, the client cannot show a form."""
        call = self._in_a_session if self.era == "2025" else self._in_two_requests
        response, message = await call(tool, tool_input, by, reply, meanwhile or (lambda: None))
        return self.note(outcome, response, message)

    def note(self, outcome, response, message):
        body = message.get("result", {}).get("structuredContent") or message.get("error", {}).get("data") or message
        assert body.get("errorCode", "SUCCESS") == outcome, message
        if outcome != "SUCCESS":
            self.codes.add(outcome)
            self.errors.append(f"{response.headers.multi_items()} {json.dumps(message)}")
        return body

    async def _in_two_requests(self, tool, tool_input, by, reply, meanwhile):
        call = partial(self.wire.using(self.tokens[by]).call, tool, tool_input, FORMS if reply else {})
        response = await call()
        if state := response.json().get("result", {}).get("requestState"):
            self.sealed.append(state)
            meanwhile()
            response = await call(requestState=state, inputResponses={"confirm": reply})
        return response, response.json()

    async def _in_a_session(self, tool, tool_input, by, reply, meanwhile):
        session = await self.session(by, forms=bool(reply))
        body = self.wire.message("tools/call", {"name": f"capability.{tool}", "arguments": tool_input})
        async with session.stream("POST", body) as response:
            if response.is_error:
                return response, json.loads(await response.aread())
            events = Events(response)
            message = await events.next()
            if "method" in message:
                meanwhile()
                await session.reply(message, reply)
                message = await events.next()
            return response, message


async def succeed(probe):
    request = edit()
    assert (await probe.expect("SUCCESS", request))["record"]["city"] == VALUE
    await probe.expect("SUCCESS", request)
    await probe.expect("IDEMPOTENCY_CONFLICT", request | {"arguments": {"city": VALUE * 2}})
    await probe.expect("SUCCESS", invocation(NOTE, None, texts=[UNRETURNED]))
    page = await probe.expect("SUCCESS", {"capabilityCode": FIND, "arguments": {"city": ROW}, "limit": 1}, "read")
    assert page["items"][0]["record"]["city"] == ROW
    probe.sealed.append(page["nextCursor"])
    await probe.expect("INVALID_CURSOR", {"query": VALUE, "cursor": page["nextCursor"]}, "search")
    await probe.expect("INVALID_CURSOR", {"capabilityCode": FIND, "cursor": VALUE}, "read")


async def send_bad_arguments(probe):
    wrong = [{"status": VALUE}, {"total": VALUE}, {"total": NUMBER}, {"total": f"0.{NUMBER}"}, {"city": VALUE * 9}]
    wrong += [{"customer_id": VALUE}, {"city": NUMBER}, {"city": [VALUE]}, {"city": {VALUE: VALUE}}, {NAME: VALUE}]
    wrong += [{"city": f"{VALUE}\0"}]
    requests = [edit(**arguments) for arguments in wrong]
    requests += [edit() | {name: f"{{{VALUE}"} for name in ("arguments", "idempotencyKey", "version", NAME)]
    for request in (*requests, edit(RECORD), invocation(NOTE, None, texts=[VALUE, NUMBER])):
        await probe.expect("INVALID_ARGUMENT", request)
    for arguments in ({"total": {"from": VALUE}}, {"total": {NAME: 1}}, {"status": VALUE}):
        await probe.expect("INVALID_ARGUMENT", {"capabilityCode": FIND, "arguments": arguments}, "read")
    await probe.expect("INVALID_ARGUMENT", {"query": VALUE, "limit": NUMBER}, "search")
    await probe.expect("INVALID_ARGUMENT", {NAME: VALUE}, "ping")


async def get_refused(probe):
    await probe.expect("INSUFFICIENT_SCOPE", edit(), by="reader")
    await probe.expect("FORBIDDEN", edit(), by="no permission")
    await probe.expect("FORBIDDEN", edit() | {"capabilityCode": VALUE})
    await probe.expect("FORBIDDEN", {"capabilityCode": VALUE}, "describe")
    await probe.expect("TENANT_SCOPE_VIOLATION", edit(), by="other tenant")
    await probe.expect("ORG_SCOPE_VIOLATION", edit(), by="no org")
    await probe.expect("USER_DELEGATION_REQUIRED", edit(), by="service")
    await probe.expect("SUCCESS", {"query": VALUE}, "search", by="slow")
    await probe.expect("RATE_LIMITED", edit(), by="slow")
    await probe.expect("POLICY_DENIED", edit(customer_id=NUMBER))
    await probe.expect("PRECONDITION_FAILED", edit("2"))
    await probe.expect("RECORD_NOT_FOUND", edit("5"))
    await probe.expect("POLICY_ERROR", invocation(CONVERT, city=VALUE))
    await probe.expect("POLICY_MISMATCH", invocation(NOTE, None, texts=[VALUE] * 200))
    await probe.expect("EXECUTION_FAILED", invocation(TWICE, texts=[VALUE, VALUE]))
    await probe.expect("OUTPUT_SCHEMA_INVALID", {"capabilityCode": STRICT}, "read")
    await probe.expect("CONFIRMATION_REQUIRED", edit(), reply=None)
    await probe.expect("CONFIRMATION_DECLINED", edit(), reply=DECLINE)
    await probe.expect("CONFIRMATION_DECLINED", edit(), reply={"action": "accept", "content": {"confirm": VALUE}})


@contextmanager
def without(database, table):
    database.run(f"ALTER TABLE {table} RENAME TO away")
    yield
    database.run(f"ALTER TABLE away RENAME TO {table}")


async def meet_faults(probe, database):
    change = partial(database.run, f"UPDATE orders SET city = '{ROW}2' WHERE id = 3")
    await probe.expect("RECORD_CHANGED", invocation(COPY, "3"), meanwhile=change)
    # The databases' own messages quote the duplicate, or the whole row.
    await probe.expect("CONSTRAINT_VIOLATION", edit(phone=f"{ROW}3"))
    with refusing(database, "orders", "city", f"{VALUE}2"):
        await probe.expect("CONSTRAINT_VIOLATION", edit(city=f"{VALUE}2"))
    await probe.expect("INTERNAL_ERROR", edit(note="crash"))
    await probe.expect("OUTCOME_UNKNOWN", edit(note="lose the commit"))
    for table, code in {"orders": "DATABASE", "capgate_audit": "AUDIT", "capgate_state": "AUTHORIZATION"}.items():
        with without(database, table):
            await probe.expect(f"{code}_UNAVAILABLE", edit())
    if database.dialect != "sqlite":
        with database.transaction("UPDATE orders SET note = 'held' WHERE id = 1"):
            await probe.expect("TIMEOUT", edit())


async def break_the_protocol(probe):
    wire = probe.wire
    stranger = await wire.using(TOKEN).call("invoke", edit())
    probe.note("UNAUTHENTICATED", stranger, stranger.json())

    async def send(method, params, headers=None):
        if probe.era == "2026":
            return await wire.request(method, params, headers=headers)
        own = wire.headers | (await probe.session()).own_headers
        return await wire.http.post(wire.url, content=wire.message(method, params), headers=own | (headers or {}))

    ping = {"name": "capability.ping"}
    headers = [{"Authorization": f"Basic {TOKEN}"}, {"Origin": f"http://{HEADER}"}, {"Content-Type": HEADER}]
    headers += [{"Host": HEADER}, {"Accept": HEADER}, {"MCP-Protocol-Version": NAME}]
    headers += [{"Mcp-Name": HEADER}, {"Mcp-Method": HEADER}] if probe.era == "2026" else [{"Mcp-Session-Id": HEADER}]
    responses = [await send("tools/call", ping, each) for each in headers]
    responses += [await send("tools/call", ping | {"arguments": each}) for each in (VALUE, [VALUE])]
    responses += [await send("tools/call", {"name": NAME, "arguments": edit()}), await send(NAME, edit())]
    responses += [await send("tools/call", ping | {"inputResponses": {"confirm": {"action": VALUE}}})]
    version = {"MCP-Protocol-Version": "2026-07-28"} if probe.era == "2026" else (await probe.session()).own_headers
    for body in (f'{{"a": "{VALUE}"', f'{{"a": "{VALUE}"}}', f'["{VALUE}"]', f'{{"jsonrpc": "{VALUE}", "id": 1}}'):
        responses.append(await wire.http.post(wire.url, content=body, headers=wire.headers | version))
    responses += [await wire.http.get(f"{wire.url}{rest}") for rest in (f"/{TOKEN}", f"?access_token={TOKEN}")]
    for response in responses:
        assert response.is_error or '"error"' in response.text, (response.request.headers, response.text)
        probe.errors.append(f"{response.headers.multi_items()} {response.text}")
    assert (await send("tools/call", ping, {"traceparent": HEADER, "tracestate": HEADER})).is_success


async def leave_a_prompt_unanswered(probe, stop):
    if probe.era == "2026":
        response = await probe.wire.call("invoke", edit(), requestState=VALUE, inputResponses={"confirm": ACCEPT})
        probe.note("CONFIRMATION_EXPIRED", response, response.json())
        stop()
        return
    session = await probe.session()
    async with session.invoking(edit()) as events:
        await session.post({"id": (await events.next())["id"], "error": {"code": -1, "message": VALUE}})
        assert (await events.outcome())["errorCode"] == "CONFIRMATION_DECLINED"
    async with session.stream(
        "POST", probe.wire.message("tools/call", {"name": "capability.invoke", "arguments": edit()})
    ) as response:
        events = Events(response)
        assert VALUE in (await events.next())["params"]["message"]
        stop()
        probe.note("CONFIRMATION_EXPIRED", response, await events.next())


async def output_of(*arguments):
    result = await command(*arguments)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.anyio
@pytest.mark.parametrize("era", ERAS)
async def test_no_marker_leaves_the_server_by_any_error(database, era, tmp_path, monkeypatch):
    snapshot, url = marked_office(tmp_path / "office", database)
    snapshot.write("build/snapshot.json")
    monkeypatch.setenv("CAPGATE_DATABASE", url if database.dialect == "sqlite" else f"{url}?lock_timeout=1")
    await output_of("migrate")
    tokens = {by: (await output_of("token", "issue", *how.split())).stdout.strip() for by, how in TOKENS.items()}

    with collecting() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"x-api-key={TOKEN}")
        with started("serve", "--port", 0, program=[sys.executable, "-c", TALKATIVE_AND_FAULTY]) as running:
            async with wired(running.url(), tokens["alice"]) as wire:
                wire.http.headers.update(HEADERS)
                probe = Prober(wire, era, tokens)
                await succeed(probe)
                await send_bad_arguments(probe)
                await get_refused(probe)
                await meet_faults(probe, database)
                await break_the_protocol(probe)
                await leave_a_prompt_unanswered(probe, partial(running.process.send_signal, signal.SIGTERM))
            assert running.wait() == 0
            log, printed = running.errors, running.process.stdout.read()

    # A server always has a catalogue, and a locked SQLite file stops the audit before any query can time out.
    undriven = {"CATALOG_UNAVAILABLE", "TIMEOUT"} if database.dialect == "sqlite" else {"CATALOG_UNAVAILABLE"}
    assert probe.codes == set(ErrorCode) - undriven
    lines = [json.loads(line) for line in log.splitlines()]
    assert {line["errorCode"] for line in lines if "errorCode" in line} == probe.codes
    assert "debug" in {line["level"] for line in lines} and "uncaught_exception" in {line["event"] for line in lines}
    at_the_door = {"UNAUTHENTICATED", "INSUFFICIENT_SCOPE", "AUTHORIZATION_UNAVAILABLE"}
    assert {attributes(span)["capgate.outcome"] for span in collector.spans} >= probe.codes - at_the_door

    def table(name):
        rows = database.rows(f"SELECT * FROM capgate_{name}")
        assert rows
        return repr(rows)

    find = partial(leaks, secrets=[*tokens.values(), *probe.sealed])
    found = {
        "errors": find("\n".join(probe.errors), allowed=[NAME, RECORD]),
        "log": find(log + printed),
        "traces": find(b"".join(collector.bodies["/v1/traces"]).decode("latin-1")),
        "metrics": find(str(collector.metrics)),
        "audit": find(table("audit"), allowed=[RECORD]),
        "execution log": find(table("execution_log")),
        "tokens": find(table("tokens")),
        "receipts": find(table("receipts"), allowed=[VALUE]),  # They keep the result, which has the new city.
        "token list": find((await output_of("token", "list")).output),
    }
    for style in ("text", "json", "csv"):
        found[f"audit as {style}"] = find((await output_of("audit", "--format", style)).output, allowed=[RECORD])
    assert {place: texts for place, texts in found.items() if texts} == {}
    assert leaks(table("receipts")) and leaks(table("audit")), "the search must find the markers that do belong"
