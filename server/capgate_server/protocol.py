"""The MCP server: listing the tools and turning each call's outcome into a tool result."""

import logging
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, cast

from mcp.server import Server
from mcp.server.caching import CacheHint
from mcp.server.context import CallNext, HandlerResult
from mcp.shared.exceptions import MCPError
from mcp_types import (
    INVALID_PARAMS,
    SERVER_INFO_META_KEY,
    ListToolsResult,
    PaginatedRequestParams,
)
from mcp_types.methods import validate_client_request
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic_core import to_json

from capgate.errors import CallError
from capgate.runtime import inputs
from capgate.runtime.invoke import Prompt
from capgate.runtime.logs import log_event
from capgate.runtime.ping import ping
from capgate.runtime.service import Service, as_call_error
from capgate.text import ticked
from capgate.values.canonical import JsonObject
from capgate_server.confirmation import Confirmations, Context, input_required
from capgate_server.telemetry import telemetry_middleware
from capgate_server.tools import DESCRIBE, INSTRUCTIONS, INVOKE, READ, SEARCH, ToolSpec, by_any_name
from capgate_server.visitor import SCOPE_KEY, Visitor

_TOOL_LIST_LIFETIME_MS = 300_000


def build_server(service: Service, tools: tuple[ToolSpec, ...], confirmations: Confirmations) -> Server[Any]:
    handlers = _Handlers(service, tools, confirmations)
    server: Server[Any] = Server(
        "capgate",
        version=version("capgate"),
        instructions=INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=lambda context, _: cast(Any, handlers.call_tool(context)),
        # No tool takes `Mcp-Param-*` headers. Without this, the SDK lists the tools again on every call to find out.
        get_tool_input_schema=lambda name: None,
        # Private, because the names depend on the client.
        cache_hints={"tools/list": CacheHint(_TOOL_LIST_LIFETIME_MS, "private")},
    )
    # In place of the SDK's own tracing, which records raw exceptions, and costs time even when it is off.
    server.middleware[:] = [*telemetry_middleware(service, tools), _DirectCalls(handlers, server.server_info_stamp)]
    return server


class _DirectCalls:
    """Middleware that takes a 2026 tool call to its handler. The SDK would validate the result, and copy it twice."""

    def __init__(self, handlers: "_Handlers", server_info: JsonObject) -> None:
        self._handlers = handlers
        self._meta = {SERVER_INFO_META_KEY: server_info}

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        if ctx.method != "tools/call" or ctx.request_id is None or ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return await call_next(ctx)
        validate_client_request(ctx.method, ctx.protocol_version, ctx.params)
        return await self._handlers.call_tool(ctx) | {"_meta": self._meta}


def _visitor(context: Context) -> Visitor:
    return cast(Visitor, cast(Any, context.request).scope[SCOPE_KEY])


def _tool_result(content: JsonObject, *, is_error: bool) -> JsonObject:
    text = {"type": "text", "text": to_json(content).decode()}
    return {"resultType": "complete", "content": [text], "structuredContent": content, "isError": is_error}


class _Handlers:
    def __init__(self, service: Service, tools: tuple[ToolSpec, ...], confirmations: Confirmations) -> None:
        self._service = service
        self._tools = tools
        self._by_name = by_any_name(tools)
        self._confirmations = confirmations

    def _underscored(self, visitor: Visitor) -> bool:
        client = self._service.catalog.snapshot.content.clients.get(visitor.identity.client)
        return client is not None and client.underscored_tool_names

    async def list_tools(self, context: Context, params: PaginatedRequestParams | None) -> ListToolsResult:
        underscored = self._underscored(_visitor(context))
        return ListToolsResult(tools=[tool.listing(underscored=underscored) for tool in self._tools])

    async def call_tool(self, context: Context) -> JsonObject:
        """The SDK has validated `context.params`. Results are plain mappings, which cost less than its models."""
        params = context.params or {}
        tool = self._by_name.get(params["name"])
        if tool is None:
            raise MCPError(code=INVALID_PARAMS, message=f"Unknown tool {ticked(params['name'])}.")
        visitor = _visitor(context)
        try:
            result = await self._run(tool, context, params, visitor)
            return input_required(result) if isinstance(result, Prompt) else _tool_result(result, is_error=False)
        except MCPError:
            raise
        except Exception as cause:  # The SDK would log the raw message of anything that escaped.
            if not isinstance(cause, CallError):
                log_event(
                    "call_failed", level=logging.ERROR, requestId=visitor.request_id, exception=type(cause).__name__
                )
            return _tool_result(as_call_error(cause).to_wire() | {"requestId": visitor.request_id}, is_error=True)

    async def _run(
        self, tool: ToolSpec, context: Context, params: Mapping[str, Any], visitor: Visitor
    ) -> JsonObject | Prompt:
        service, payload = self._service, params.get("arguments") or {}
        if tool is INVOKE:
            return await self._confirmations.invoke(context, params, visitor)
        if tool is READ:
            return await service.read(visitor.identity, payload, visitor.request_id, visitor.revoked)
        if tool is SEARCH:
            return await service.search(visitor.identity, payload, visitor.request_id, visitor.revoked)
        if tool is DESCRIBE:
            return await service.describe(visitor.identity, payload, visitor.request_id, visitor.revoked)
        inputs.refuse_unknown(payload, ())
        return ping(service.clock, visitor.request_id)
