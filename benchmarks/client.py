"""A lean MCP client on raw sockets. The SDK's own would cost more CPU than the servers that it measures."""

import asyncio
from typing import Any, Literal, Self, cast

import httptools
from pydantic_core import from_json, to_json

from benchmarks.processes import HOST
from benchmarks.report import Failed

Json = dict[str, Any]
Era = Literal["2025", "2026"]

_INFO = {"name": "benchmark", "version": "1"}
_CAPABILITIES: Json = {"elicitation": {"form": {}}}
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": _INFO,
    "io.modelcontextprotocol/clientCapabilities": _CAPABILITIES,
}
ACCEPT: Json = {"action": "accept", "content": {"confirm": True}}
DECLINE: Json = {"action": "decline"}


class Refused(Failed):
    """An HTTP, JSON-RPC or tool error."""


class Connection(asyncio.Protocol):
    """One keep-alive HTTP connection, with one request at a time."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._transport: asyncio.Transport | None = None
        self._changed = asyncio.Event()
        self._body = b""
        self._complete = False
        self.session = ""

    async def post(self, headers: str, message: Json) -> None:
        if self._transport is None:  # Servers close a connection that was idle during another side's turn.
            await asyncio.get_running_loop().create_connection(lambda: self, HOST, self._port)
        body = to_json(message)
        self._body, self._complete = b"", False
        head = f"POST /mcp HTTP/1.1\r\nHost: {HOST}:{self._port}\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
        cast(asyncio.Transport, self._transport).write(head.encode() + body)

    async def body(self) -> bytes:
        while not self._complete:
            await self._more()
        if (status := self._parser.get_status_code()) >= 300:
            raise Refused(f"HTTP {status}: {self._body[:200]!r}")
        return self._body

    async def event(self) -> Json:
        """The next message of a stream of server-sent events."""
        while True:
            line, found, rest = self._body.partition(b"\n")
            if found:
                self._body = rest
                if line.startswith(b"data: {"):
                    return cast(Json, from_json(line[6:]))
            elif self._complete:
                raise Failed(f"the stream ended without a message: {await self.body()!r:.200}")
            else:
                await self._more()

    async def _more(self) -> None:
        if self._transport is None:
            raise Failed("the server closed the connection")
        self._changed.clear()
        await self._changed.wait()

    def close(self) -> None:
        if self._transport is not None:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._parser = httptools.HttpResponseParser(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport = None
        self._changed.set()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)
        self._changed.set()

    def on_header(self, name: bytes, value: bytes) -> None:
        if name == b"mcp-session-id":
            self.session = value.decode()

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        self._complete = True


class Client:
    def __init__(self, port: int, token: str | None = None, era: Era = "2026") -> None:
        self._era = era
        self._calls, self._answers = Connection(port), Connection(port)
        self._headers = "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        self._headers += f"Authorization: Bearer {token}\r\n" if token else ""
        self._id = 0
        self.prompts: list[str] = []

    async def __aenter__(self) -> Self:
        if self._era == "2025":
            hello = {"protocolVersion": "2025-11-25", "capabilities": _CAPABILITIES, "clientInfo": _INFO}
            await self._calls.post(self._headers, self._request("initialize", hello))
            await self._calls.body()
            self._headers += f"Mcp-Protocol-Version: 2025-11-25\r\nMcp-Session-Id: {self._calls.session}\r\n"
            await self._calls.post(self._headers, {"jsonrpc": "2.0", "method": "notifications/initialized"})
            await self._calls.body()
        return self

    async def __aexit__(self, *error: object) -> None:
        self._calls.close()
        self._answers.close()

    def _request(self, method: str, params: Json) -> Json:
        self._id += 1
        return {"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}

    async def call(self, tool: str, arguments: Json, answer: Json = ACCEPT) -> Json:
        """The tool's result, after giving `answer` to its prompt if it has one."""
        params = {"name": tool, "arguments": arguments}
        if self._era == "2025":
            return await self._on_a_stream(params, answer)
        result = await self.single_request(params)
        if "inputRequests" not in result:
            return result
        return await self.single_request(self.answered(params, result, answer))

    def answered(self, params: Json, prompt: Json, answer: Json) -> Json:
        [(name, question)] = prompt["inputRequests"].items()
        self.prompts.append(question["params"]["message"])
        return params | {"requestState": prompt["requestState"], "inputResponses": {name: answer}}

    async def single_request(self, params: Json) -> Json:
        routing = f"Mcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: {params['name']}\r\n"
        await self._calls.post(self._headers + routing, self._request("tools/call", params | {"_meta": _META}))
        return _result(from_json(await self._calls.body()))

    async def _on_a_stream(self, params: Json, answer: Json) -> Json:
        await self._calls.post(self._headers, self._request("tools/call", params))
        while "method" in (message := await self._calls.event()):
            if message["method"] == "elicitation/create":
                self.prompts.append(message["params"]["message"])
                await self._answers.post(self._headers, {"jsonrpc": "2.0", "id": message["id"], "result": answer})
                await self._answers.body()
        await self._calls.body()
        return _result(message)

    async def capability(self, verb: str, **arguments: object) -> Json:
        """The structured result of one of capgate's tools."""
        return cast(Json, (await self.call(f"capability.{verb}", arguments))["structuredContent"])


def _result(message: Json) -> Json:
    result = message.get("result")
    if result is None or result.get("isError"):
        raise Refused(f"{result['content'][0]['text'] if result else message!s:.300}")
    return cast(Json, result)
