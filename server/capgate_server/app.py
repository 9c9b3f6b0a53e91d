"""The ASGI application: `/mcp` behind the door, two health checks, and the metadata that leads to a token."""

import asyncio
import logging

from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from capgate.runtime.clock import new_request_id
from capgate.runtime.logs import log_event
from capgate.runtime.service import Service, as_call_error
from capgate_server.confirmation import Confirmations
from capgate_server.door import Door
from capgate_server.identity.challenges import Challenges
from capgate_server.identity.resolver import Resolver
from capgate_server.protocol import build_server
from capgate_server.reloading import Reloader
from capgate_server.settings import Settings
from capgate_server.tools import ALL_TOOLS, PING, by_any_name
from capgate_server.transport import Transport


class App:
    """Serves requests while `transport.running()` is open."""

    def __init__(self, service: Service, settings: Settings, reloader: Reloader | None = None) -> None:
        tools = (PING,) if settings.ping_only else ALL_TOOLS
        self.stopping = asyncio.Event()
        """Once set, it ends the requests that only wait: open prompts and idle streams."""
        self._service = service
        self._reloader = reloader
        self.resolver = Resolver(service, settings)
        self._challenges = Challenges(self.resolver, settings)
        server = build_server(service, tools, Confirmations(service, self.stopping))
        self.transport = Transport(server, settings, self.stopping)
        self._door = Door(self.transport, service, self.resolver, self._challenges, by_any_name(tools))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id = new_request_id()
        begun = False

        async def send_with_id(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun = True
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        try:
            if scope["path"] == "/mcp":
                await self._door.admit(request_id, scope, receive, send_with_id)
            else:
                response = await self._beside_mcp(scope)
                await response(scope, receive, send_with_id)
        except Exception as cause:
            log_event("request_failed", level=logging.ERROR, requestId=request_id, exception=type(cause).__name__)
            if not begun:
                body = as_call_error(cause).to_wire() | {"requestId": request_id}
                await JSONResponse(body, 500)(scope, receive, send_with_id)

    async def _beside_mcp(self, scope: Scope) -> Response:
        if metadata := self._challenges.metadata(scope):
            return JSONResponse(metadata)
        path = scope["path"]
        if path == "/healthz":
            return JSONResponse({"status": "ok"})
        if path != "/readyz":
            return JSONResponse({"message": "The MCP endpoint is /mcp."}, 404)
        if not await self._service.is_ready():
            return JSONResponse({"status": "database unavailable"}, 503)
        state: dict[str, object] = {"status": "ok", "snapshot": self._service.catalog.snapshot.digest}
        # Still 200: every replica gets the same bad file, and a balancer would drop them all. Anyone may ask, so the
        # names of tables and files stay in the log.
        if self._reloader and self._reloader.problem:
            state |= {"status": "stale", "rejected": self._reloader.problem}
        if unavailable := self.resolver.unavailable():
            state["unavailableIssuers"] = unavailable
        return JSONResponse(state)
