"""The benchmarks' lean client, with an invoke that is taken one stage at a time."""

from pydantic_core import from_json

from support.payments import ACCOUNTS, BALANCE

# isort: split
from benchmarks.client import ACCEPT, DECLINE, Client, Failed

__all__ = ["ACCEPT", "DECLINE", "Failed", "StagedClient"]

_ROUTING = "Mcp-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: capability.invoke\r\n"
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
}


class StagedClient(Client):
    """Call `ask` and `receive`; if that was a prompt, `answer` and `receive`."""

    def __init__(self, port, token, era):
        super().__init__(port, token, era)
        self.port, self.has_session = port, era == "2025"

    def beside(self):
        """A client for one more call at a time, in the same session."""
        other = StagedClient(self.port, None, self._era)
        self._id += 1000
        other._headers, other._id = self._headers, self._id * 1000
        return other

    async def _send(self, params):
        if self.has_session:
            await self._calls.post(self._headers, self._request("tools/call", params))
        else:
            await self._calls.post(self._headers + _ROUTING, self._request("tools/call", params | {"_meta": _META}))

    async def _notify(self, message):
        await self._answers.post(self._headers, {"jsonrpc": "2.0"} | message)
        await self._answers.body()

    async def ask(self, tool_input):
        self._params = {"name": "capability.invoke", "arguments": tool_input}
        await self._send(self._params)

    async def receive(self):
        """The structured content of a result or an error, or None for a prompt."""
        message = await self._calls.event() if self.has_session else from_json(await self._calls.body())
        while message.get("method", "").startswith("notifications/"):
            message = await self._calls.event()
        assert "error" not in message, message
        if "method" in message or "inputRequests" in message["result"]:
            self._prompt = message
            return None
        await self._calls.body()
        return message["result"]["structuredContent"]

    async def answer(self, reply):
        if self.has_session:
            await self._notify({"id": self._prompt["id"], "result": reply})
        else:
            state = self._prompt["result"]["requestState"]
            await self._send(self._params | {"requestState": state, "inputResponses": {"confirm": reply}})

    async def cancel(self):
        """Without a session, a call is cancelled by closing its connection."""
        if self.has_session:
            await self._notify({"method": "notifications/cancelled", "params": {"requestId": self._id}})

    async def close(self):
        await self.__aexit__()

    async def invoke(self, tool_input, reply=ACCEPT):
        await self.ask(tool_input)
        if (outcome := await self.receive()) is None:
            await self.answer(reply)
        return outcome or await self.receive()

    async def balance(self, number):
        page = await self.capability("read", capabilityCode=BALANCE, recordId=str(number % ACCOUNTS))
        return page["items"][0]["record"]["balance"]
