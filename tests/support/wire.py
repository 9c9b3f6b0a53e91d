"""MCP by plain HTTP, for what the SDK's client would not send or would not show."""

import json
from contextlib import asynccontextmanager
from itertools import count

import anyio
import httpx2

from support.actors import new_key

MODERN = "2026-07-28"
FORMS = {"elicitation": {"form": {}}}
ACCEPT = {"action": "accept", "content": {"confirm": True}}
DECLINE = {"action": "decline"}
PATIENCE_SECONDS = 60


async def eventually(condition):
    """Wait for what a server does in the background. The limit only keeps a failure from hanging."""
    with anyio.fail_after(PATIENCE_SECONDS):
        while not (value := await condition()):  # noqa: ASYNC110
            await anyio.sleep(0.02)
    return value


def http_client():
    return httpx2.AsyncClient(trust_env=False, timeout=PATIENCE_SECONDS, verify=False)


async def get(url, path):
    async with http_client() as http:
        return await http.get(url.removesuffix("/mcp") + path)


def move(record_id="1001", **arguments):
    """The input of an invoke on the sample shop."""
    return {
        "capabilityCode": "shop.order.change_address",
        "recordId": record_id,
        "idempotencyKey": new_key(),
        "arguments": {"city": "Bergen"} | arguments,
    }


def refund(amount, record_id="1001"):
    arguments = {"amount": amount, "method_id": 1}
    return move(record_id) | {"capabilityCode": "shop.order.refund", "arguments": arguments}


def content(response):
    return response.json()["result"]["structuredContent"]


class Wire:
    """Requests of revision 2026-07-28, and the way into a session of an earlier one."""

    def __init__(self, http, url, token):
        self.http, self.url, self.token = http, url, token
        self.ids = count(1)

    def using(self, token=None, url=None):
        return Wire(self.http, url or self.url, token or self.token)

    @property
    def headers(self):
        return {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
        }

    def message(self, method, params):
        return json.dumps({"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params})

    async def request(self, method, params, capabilities=FORMS, headers=None):
        meta = {
            "io.modelcontextprotocol/protocolVersion": MODERN,
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }
        routing = {"MCP-Protocol-Version": MODERN, "Mcp-Method": method}
        if "name" in params:
            routing["Mcp-Name"] = params["name"]
        body = self.message(method, params | {"_meta": meta})
        return await self.http.post(self.url, content=body, headers=self.headers | routing | (headers or {}))

    async def call(self, tool, tool_input=None, capabilities=FORMS, headers=None, **params):
        params |= {"name": f"capability.{tool}", "arguments": tool_input or {}}
        return await self.request("tools/call", params, capabilities, headers)

    async def prompt(self, tool_input):
        """The state of a new prompt."""
        return (await self.call("invoke", tool_input)).json()["result"]["requestState"]

    async def answer(self, tool_input, state, reply=ACCEPT):
        return content(await self.call("invoke", tool_input, requestState=state, inputResponses={"confirm": reply}))

    async def session(self, version="2025-11-25", capabilities=FORMS):
        hello = {"protocolVersion": version, "capabilities": capabilities, "clientInfo": {"name": "t", "version": "1"}}
        response = await self.http.post(self.url, content=self.message("initialize", hello), headers=self.headers)
        assert f'"protocolVersion":"{version}"' in response.text
        headers = {"Mcp-Session-Id": response.headers["Mcp-Session-Id"]}
        if version >= "2025-06-18":
            headers["MCP-Protocol-Version"] = version
        session = Session(self, headers)
        assert (await session.post({"method": "notifications/initialized"})).status_code == 202
        return session


class Session:
    def __init__(self, wire, headers):
        self.wire, self.own_headers = wire, headers

    def stream(self, method, body=None):
        wire = self.wire
        return wire.http.stream(method, wire.url, content=body, headers=wire.headers | self.own_headers)

    async def post(self, message):
        async with self.stream("POST", json.dumps({"jsonrpc": "2.0"} | message)) as response:
            await response.aread()
            return response

    async def reply(self, question, result=ACCEPT):
        return await self.post({"id": question["id"], "result": result})

    @asynccontextmanager
    async def invoking(self, tool_input):
        body = self.wire.message("tools/call", {"name": "capability.invoke", "arguments": tool_input})
        async with self.stream("POST", body) as response:
            yield Events(response)


class Events:
    def __init__(self, response):
        self._lines = response.aiter_lines()

    async def next(self):
        """The next request or response on the stream."""
        with anyio.fail_after(PATIENCE_SECONDS):
            async for line in self._lines:
                if line.startswith("data:") and "id" in (message := json.loads(line[5:])):
                    return message
        raise AssertionError("the stream ended")

    async def outcome(self):
        return (await self.next())["result"]["structuredContent"]


@asynccontextmanager
async def wired(url, token):
    async with http_client() as http:
        yield Wire(http, url, token)
