"""A share of the 2025 sessions for each caller.

The SDK has one limit for the whole server, and many clients never close a session. Without a share, one client that
reconnects in a loop would lock everyone else out.
"""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capgate_server.visitor import SCOPE_KEY

_SESSION_ID = "mcp-session-id"


class SessionQuota:
    """Closes a caller's least recently used session to make room for a new one."""

    def __init__(self, inside: ASGIApp, most: int) -> None:
        self._inside = inside
        self._most = most
        self._by_caller: dict[tuple[str | None, ...], dict[str, None]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        sessions = self._by_caller.setdefault(tuple(scope[SCOPE_KEY].identity.principal), {})

        async def send_and_note(message: Message) -> None:
            is_served = message["type"] == "http.response.start" and message["status"] < 400
            if is_served and (session := Headers(raw=message["headers"]).get(_SESSION_ID)):
                sessions.pop(session, None)
                if scope["method"] != "DELETE":
                    sessions[session] = None
            await send(message)

        await self._inside(scope, receive, send_and_note)
        while len(sessions) > self._most:
            oldest = next(iter(sessions))
            del sessions[oldest]
            await self._close(oldest, scope)

    async def _close(self, session: str, scope: Scope) -> None:
        """As its owner would: the SDK offers no other way."""

        async def no_body() -> Message:
            return {"type": "http.request"}

        async def ignore(message: Message) -> None:
            pass

        headers = [(b"host", b"localhost"), (_SESSION_ID.encode(), session.encode())]
        await self._inside({**scope, "method": "DELETE", "headers": headers}, no_body, ignore)
