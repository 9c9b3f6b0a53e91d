"""What traces and metrics hold. Names follow OpenTelemetry's conventions for MCP.

No label is text that a caller chose: each comes from a fixed list or from the snapshot, so it neither leaks nor grows.
"""

import logging
import time
from collections.abc import Mapping
from typing import Any, cast

from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import MISSING_REQUIRED_CLIENT_CAPABILITY
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import SpanKind, StatusCode, Tracer, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from starlette.requests import Request

from capgate.errors import ErrorCode
from capgate.policy.access import tool_name
from capgate.runtime.logs import logger
from capgate.runtime.service import Service
from capgate.store.audit import AWAITING, SUCCESS
from capgate_server.tools import ToolSpec, by_any_name
from capgate_server.visitor import SCOPE_KEY, Visitor

_CALL = "tools/call"
_TOOL = "gen_ai.tool.name"
_BUCKET_SECONDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300)
_W3C = TraceContextTextMapPropagator()


class CallRecorder:
    """Middleware that gives each tool call a span and a duration."""

    def __init__(self, tracer: Tracer, meter: Meter, service: Service, tools: tuple[ToolSpec, ...]) -> None:
        self._tracer = tracer
        self._service = service
        self._dotted = {name: tool_name(tool.verb, underscored=False) for name, tool in by_any_name(tools).items()}
        self._durations = meter.create_histogram(
            "mcp.server.operation.duration",
            "s",
            "How long each tool call took.",
            explicit_bucket_boundaries_advisory=_BUCKET_SECONDS,
        )

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        if ctx.method != _CALL or ctx.request_id is None:
            return await call_next(ctx)
        request = cast(Request, ctx.request)
        visitor: Visitor = request.scope[SCOPE_KEY]
        labels = self._labels(ctx.params or {}, visitor)
        about = {
            "gen_ai.operation.name": "execute_tool",
            "mcp.protocol.version": ctx.protocol_version,
            "capgate.request_id": visitor.request_id,
            "capgate.client": visitor.identity.client,
        }
        with self._tracer.start_as_current_span(
            f"{_CALL} {labels[_TOOL]}" if _TOOL in labels else _CALL,
            _parent(ctx.meta or {}, request.headers),
            SpanKind.SERVER,
            labels | about,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            started, outcome = time.perf_counter(), "CANCELLED"
            try:
                result = await call_next(ctx)
                outcome = _outcome_of(result)
                return result
            except Exception as error:
                needs_forms = isinstance(error, MCPError) and error.error.code == MISSING_REQUIRED_CLIENT_CAPABILITY
                outcome = ErrorCode.CONFIRMATION_REQUIRED.value if needs_forms else "PROTOCOL_ERROR"
                raise
            finally:
                ending = {"capgate.outcome": outcome}
                if outcome not in (SUCCESS, AWAITING):
                    ending["error.type"] = outcome
                    span.set_status(StatusCode.ERROR)
                span.set_attributes(ending)
                self._durations.record(time.perf_counter() - started, labels | ending)

    def _labels(self, params: Mapping[str, Any], visitor: Visitor) -> dict[str, str]:
        """`params` have not been validated yet."""
        labels = {"mcp.method.name": _CALL}
        match params:
            case {"name": str(name)} if name in self._dotted:
                labels[_TOOL] = self._dotted[name]
        client = self._service.catalog.snapshot.content.clients.get(visitor.identity.client)
        match params:
            case {"arguments": {"capabilityCode": str(code)}} if client and code in client.grants:
                labels["capgate.capability"] = code
        return labels


def _parent(*carriers: Mapping[str, Any]) -> Context:
    """From the first carrier with a valid `traceparent`. Baggage is never read."""
    for carrier in carriers:
        texts = {key: value for key in _W3C.fields if isinstance(value := carrier.get(key), str)}
        if texts and get_current_span(parent := _W3C.extract(texts)).get_span_context().is_valid:
            return parent
    return Context()


def _outcome_of(result: HandlerResult) -> str:
    match result:
        case {"isError": True, "structuredContent": {"errorCode": str(code)}}:
            return code
        case {"resultType": "input_required"}:
            return AWAITING
    return SUCCESS


def count_log_events(meter: Meter) -> None:
    """The log also has what never reaches a tool, such as a bad token or a rejected snapshot."""
    events = meter.create_counter("capgate.log.events", "{event}", "Lines of the log, by event and error code.")

    def count(record: logging.LogRecord) -> bool:
        code = getattr(record, "fields", {}).get("errorCode")
        events.add(1, {"capgate.event": record.msg} | ({"error.type": str(code)} if code else {}))
        return True

    logger.addFilter(count)
