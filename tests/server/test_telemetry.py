import os
import signal
import sys
from collections import Counter
from contextlib import contextmanager

import pytest

from support.actors import Person
from support.processes import CAPGATE, started
from support.projects import cli
from support.servers import connect
from support.shops import issue, shop_snapshot
from support.telemetry import attributes, collecting
from support.wire import MODERN, content, move, refund, wired

pytestmark = pytest.mark.anyio

MOVE = "shop.order.change_address"
TRACE, PARENT, OTHER_TRACE = "4b" * 16, "0f" * 8, "77" * 16


def after(preamble):
    return [sys.executable, "-c", f"import atexit, sys; {preamble}; from capgate_cli.main import main; main()"]


@pytest.fixture
def token(shop_database, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    shop_snapshot().write("build/snapshot.json")
    monkeypatch.setenv("CAPGATE_DATABASE", shop_database.url)
    monkeypatch.setenv("CAPGATE_PORT", "0")
    assert cli("migrate").exit_code == 0
    return issue(shop_database)


@pytest.fixture
def collector(token, monkeypatch):
    with collecting() as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        yield collector


@contextmanager
def until_stopped(program=CAPGATE):
    """A server that has sent everything once the block is left."""
    with started("serve", program=program) as running:
        yield running.url()
        running.process.send_signal(signal.SIGTERM)
        assert running.wait() == 0, running.errors


def summary(holder):
    return tuple(map(attributes(holder).get, ("gen_ai.tool.name", "capgate.capability", "capgate.outcome")))


async def test_each_call_has_a_span_and_is_counted_by_its_outcome(collector, token, era, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-api-key=open%20sesame")
    with until_stopped() as url:
        async with connect(url, token, Person(), era) as agent:
            await agent("ping")
            await agent.client.call_tool("capability_ping", {})
            written = await agent("invoke", **move())
            refused = await agent("invoke", **refund("500.00"))
            for number in range(3):
                await agent("read", capabilityCode=f"made.up.code{number}")
        async with wired(url, token) as wire:
            await wire.call("invoke", move(), capabilities={})
            await wire.call("made_up")
            await wire.request("tools/call", {"name": "capability.read", "arguments": 7})
            await wire.using("wrong").call("ping")

    expected = Counter(
        {
            ("capability.ping", None, "SUCCESS"): 2,
            ("capability.invoke", MOVE, "AWAITING_CONFIRMATION"): int(era == "2026"),
            ("capability.invoke", MOVE, "SUCCESS"): 1,
            ("capability.invoke", "shop.order.refund", "POLICY_DENIED"): 1,
            ("capability.read", None, "FORBIDDEN"): 3,
            ("capability.invoke", MOVE, "CONFIRMATION_REQUIRED"): 1,
            (None, None, "PROTOCOL_ERROR"): 1,
            ("capability.read", None, "PROTOCOL_ERROR"): 1,
        }
    )
    assert Counter(map(summary, collector.spans)) == expected
    durations = collector.metrics["mcp.server.operation.duration"].histogram.data_points
    assert Counter({summary(point): point.count for point in durations}) == expected
    assert all(point.sum > 0 for point in durations)

    spans = {attributes(span)["capgate.request_id"]: span for span in collector.spans}
    good, bad = spans[written["requestId"]], spans[refused["requestId"]]
    assert (good.name, good.kind) == ("tools/call capability.invoke", good.SPAN_KIND_SERVER)
    assert attributes(good)["mcp.protocol.version"].startswith(era)
    assert (good.status.code, bad.status.code) == (good.status.STATUS_CODE_UNSET, bad.status.STATUS_CODE_ERROR)
    assert attributes(bad)["error.type"] == "POLICY_DENIED"

    events = [(attributes(point), point.as_int) for point in collector.metrics["capgate.log.events"].sum.data_points]
    assert ({"capgate.event": "request_refused", "error.type": "UNAUTHENTICATED"}, 1) in events
    assert collector.resource["service.name"] == "capgate" and collector.resource["service.instance.id"]
    assert {headers["x-api-key"] for headers in collector.headers} == {"open sesame"}


async def test_a_span_joins_the_trace_in_meta_or_else_the_one_in_the_headers(collector, token, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "orders")
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "none")
    ours = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=1"}
    proxys = {"traceparent": f"00-{OTHER_TRACE}-{PARENT}-01"}
    modern = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
    routing = {"MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "capability.ping"}
    cases = [(ours, proxys), ({"traceparent": "nonsense"}, proxys), ({"traceparent": [1], "tracestate": 2}, {})]
    with until_stopped() as url:
        async with wired(url, token) as wire:
            for meta, headers in cases:
                body = wire.message("tools/call", {"name": "capability.ping", "_meta": modern | meta})
                response = await wire.http.post(url, content=body, headers=wire.headers | routing | headers)
                assert content(response)["status"]
            session = await wire.session()
            for meta in (ours, {}):
                params = {"name": "capability.ping", "_meta": meta}
                await session.post({"id": 1, "method": "tools/call", "params": params})

    joined = [(span.trace_id.hex(), span.trace_state) if span.parent_span_id else None for span in collector.spans]
    assert joined == [(TRACE, "vendor=1"), (OTHER_TRACE, ""), None, (TRACE, "vendor=1"), None]
    assert collector.spans[0].parent_span_id.hex() == PARENT
    assert collector.resource["service.name"] == "orders"
    assert not collector.bodies["/v1/metrics"]


async def test_metrics_can_be_sent_alone_and_count_a_cancelled_call(collector, token, monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", f"{collector.url}/v1/metrics")
    with until_stopped() as url:
        async with wired(url, token) as wire:
            session = await wire.session()
            async with session.invoking(move()) as events:
                await events.next()
                await session.post({"method": "notifications/cancelled", "params": {"requestId": 2}})
            await session.post({"id": 3, "method": "ping"})
    [point] = collector.metrics["mcp.server.operation.duration"].histogram.data_points
    assert summary(point) == ("capability.invoke", MOVE, "CANCELLED")
    assert not collector.spans


async def test_a_failing_collector_fails_neither_calls_nor_the_stop(collector, token):
    collector.status = 503
    with until_stopped() as url:
        async with connect(url, token, Person()) as agent:
            assert (await agent("invoke", **move()))["status"] == "SUCCESS"
    assert collector.spans


@pytest.mark.parametrize("disabled", [False, True])
async def test_when_off_the_sdk_is_not_imported(collector, token, monkeypatch, disabled):
    if disabled:
        monkeypatch.setenv("OTEL_SDK_DISABLED", "TRUE")
    else:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "")
    with started("serve", program=after("atexit.register(lambda: print('modules', *sys.modules))")) as running:
        async with connect(running.url(), token) as agent:
            await agent("ping")
        running.process.send_signal(signal.SIGTERM)
        modules = running.line_with("modules").split()
    costly = ("opentelemetry.sdk", "opentelemetry.exporter", "capgate_server.telemetry_")
    assert "capgate_server.telemetry" in modules
    assert [name for name in modules if name.startswith(costly)] == []


def test_without_the_extra_the_error_says_what_to_install(collector):
    with started("serve", program=after("sys.modules['opentelemetry.exporter'] = None")) as running:
        assert running.wait() == 1
        assert running.errors.startswith("error: ") and "pip install '.[otel]'" in running.errors


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "OTEL_EXPORTER_OTLP_PROTOCOL must be `http/protobuf`"),
        ("OTEL_METRICS_EXPORTER", "prometheus", "OTEL_METRICS_EXPORTER must be `otlp` or `none`"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "me:hunter2@127.0.0.1", "OTEL_EXPORTER_OTLP_ENDPOINT must be a URL"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", "max_queue_size"),
    ],
)
def test_a_setting_that_cannot_work_stops_the_start(collector, monkeypatch, name, value, complaint):
    monkeypatch.setenv(name, value)
    with started("serve") as running:
        assert running.wait() == 1
        assert running.errors.startswith("error: ") and complaint in running.errors
        assert "hunter2" not in running.errors
