"""Streamable HTTP for both eras, on the SDK's own session managers."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from mcp.server import Server
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Message, Receive, Scope, Send

from capgate_server.door import MAX_REQUEST_BYTES
from capgate_server.sessions import SessionQuota
from capgate_server.settings import Settings
from capgate_server.visitor import SCOPE_KEY
from capgate_server.waiting import cut_short_by

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_SESSION_VERSIONS = frozenset(version.encode() for version in HANDSHAKE_PROTOCOL_VERSIONS)


class Transport:
    """A 2025 prompt travels on its call's open stream, so those need sessions and SSE; 2026 requests get plain JSON."""

    def __init__(self, server: Server[Any], settings: Settings, stopping: asyncio.Event) -> None:
        shared: dict[str, Any] = {"security_settings": _security(settings), "max_request_body_size": MAX_REQUEST_BYTES}
        self._with_sessions = StreamableHTTPSessionManager(server, **shared)
        self._single_requests = StreamableHTTPSessionManager(server, json_response=True, **shared)
        self._within_quota = SessionQuota(self._with_sessions.handle_request, settings.sessions_per_caller)
        self._stopping = stopping

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with self._with_sessions.run(), self._single_requests.run():
            yield

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        version = next((value for name, value in scope["headers"] if name == b"mcp-protocol-version"), None)
        if version is not None and version not in _SESSION_VERSIONS:
            await self._single_requests.handle_request(scope, receive, send)
            return
        # A session queues its requests, and a client that reads slowly can keep them there.
        scope[SCOPE_KEY] = scope[SCOPE_KEY]._replace(revoked=None)
        scope["user"] = _session_owner(*scope[SCOPE_KEY].identity.principal)
        await (self._idle_stream if scope["method"] == "GET" else self._within_quota)(scope, receive, send)

    async def _idle_stream(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A client's GET keeps its session alive, carries nothing and never ends, so a stop has to end it."""
        is_open = False

        async def send_and_note(message: Message) -> None:
            nonlocal is_open
            is_open = message["type"] == "http.response.start" or message.get("more_body", False)
            await send(message)

        async with cut_short_by(self._stopping.wait):
            await self._within_quota(scope, receive, send_and_note)
        if is_open:
            await send({"type": "http.response.body"})


@lru_cache(maxsize=1024)
def _session_owner(client: str, *person: str | None) -> AuthenticatedUser:
    """The SDK lets only this user into the session, and so nobody else can answer its prompts."""
    return AuthenticatedUser(AccessToken(token="", client_id=client, scopes=[], subject=json.dumps(person)))


def _security(settings: Settings) -> TransportSecuritySettings:
    """Against DNS rebinding: a browser page from another origin cannot reach the server."""
    names = {*_LOOPBACK_NAMES, settings.url_host}
    hosts = [pattern for name in names for pattern in (name, f"{name}:*")]
    origins = [f"http://{host}" for host in hosts]
    if settings.public_url:
        public = urlsplit(settings.public_url)
        # A client may spell out the scheme's own port or leave it out, and a proxy may drop any port.
        name = public.netloc if public.port is None else public.netloc.rpartition(":")[0]
        hosts += [name, f"{name}:*"]
        own_port = {"http": ":80", "https": ":443"}[public.scheme]
        origins.append(f"{public.scheme}://{public.netloc.removesuffix(own_port)}")
    # Off loopback and without a public URL, the names that lead here are not known.
    known_names = settings.is_loopback or settings.public_url is not None
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins, validate_host=known_names)
