"""The ASGI application: `/mcp` behind the door, and two health checks."""

from starlette.responses import JSONResponse, Response
from starlette.types import Message, Receive, Scope, Send

from capgate.runtime.clock import new_request_id
from capgate.runtime.service import Service
from capgate_server.confirmation import Confirmations, OpenPrompts
from capgate_server.door import Door
from capgate_server.protocol import build_server
from capgate_server.settings import Settings
from capgate_server.tools import ALL_TOOLS, PING, by_any_name
from capgate_server.transport import Transport


class App:
    """Serves requests while `transport.running()` is open."""

    def __init__(self, service: Service, settings: Settings) -> None:
        tools = (PING,) if settings.ping_only else ALL_TOOLS
        open_prompts = OpenPrompts()
        self._service = service
        self.transport = Transport(build_server(service, tools, Confirmations(service, open_prompts)), settings)
        self._door = Door(self.transport, service, service.verify_token, by_any_name(tools), open_prompts)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request_id = new_request_id()

        async def send_with_id(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode())]
            await send(message)

        if scope["path"] == "/mcp":
            await self._door.admit(request_id, scope, receive, send_with_id)
        else:
            response = await self._beside_mcp(scope["path"])
            await response(scope, receive, send_with_id)

    async def _beside_mcp(self, path: str) -> Response:
        if path == "/healthz":
            return JSONResponse({"status": "ok"})
        if path != "/readyz":
            return JSONResponse({"message": "The MCP endpoint is /mcp."}, 404)
        if not await self._service.is_ready():
            return JSONResponse({"status": "database unavailable"}, 503)
        return JSONResponse({"status": "ok", "snapshot": self._service.catalog.snapshot.digest})
