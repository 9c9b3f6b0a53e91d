"""Authentication and scopes, settled over HTTP before the protocol layer sees a request."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Protocol

from mcp.server.transport_security import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capgate.errors import CallError, ErrorCode
from capgate.policy.identity import Identity, Revocations, unauthenticated
from capgate.policy.scopes import CAPABILITY_CODE, OPERATIONS, allows
from capgate.runtime.logs import log_event
from capgate.runtime.service import Service
from capgate_server.connections import ARRIVED_WHOLE
from capgate_server.identity.challenges import Challenges
from capgate_server.tools import SEARCH, ToolSpec
from capgate_server.visitor import SCOPE_KEY, Visitor

MAX_REQUEST_BYTES = 4 << 20


class IdentityResolver(Protocol):
    async def __call__(self, token: str, /) -> tuple[Identity, Revocations]:
        """Whose token it is, and the revocations as of now.

        Raises UNAUTHENTICATED for a bad token, and AUTHORIZATION_UNAVAILABLE if it cannot tell.
        """


class Door:
    def __init__(
        self,
        inside: ASGIApp,
        service: Service,
        resolve: IdentityResolver,
        challenges: Challenges,
        tools: Mapping[str, ToolSpec],
    ) -> None:
        self._inside = inside
        self._service = service
        self._resolve = resolve
        self._challenges = challenges
        self._tools = tools
        self._inside_if_scoped = RequestBodyLimitMiddleware(self._check_scope, MAX_REQUEST_BYTES)

    async def admit(self, request_id: str, scope: Scope, receive: Receive, send: Send) -> None:
        identity = None
        token = _bearer_token(scope)
        # Or an agent could hold back the end of a request, and have it run after a revocation.
        is_whole = ARRIVED_WHOLE in scope
        try:
            if token is None:
                raise unauthenticated("token-missing")
            identity, revoked = await self._resolve(token)
            caller = self._service.caller(identity, revoked)
        except CallError as error:
            user, client = (identity.user, identity.client) if identity else (None, None)
            log_event(
                "request_refused", requestId=request_id, errorCode=error.code, rule=error.rule, user=user, client=client
            )
            challenge = self._challenges.unauthenticated(scope, had_token=token is not None)
            await _refusal(error, request_id, challenge)(scope, receive, send)
            return
        scope[SCOPE_KEY] = Visitor(request_id, identity, revoked if is_whole else None)
        # Only a token with narrow scopes pays for a second parse of its request.
        needs_look = scope["method"] == "POST" and len(caller.operations) < len(OPERATIONS)
        await (self._inside_if_scoped if needs_look else self._inside)(scope, receive, send)

    async def _check_scope(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A missing scope must be an HTTP 403, and a 2025 response has begun by the time that a tool runs."""
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return
        if refusal := await self._scope_refusal(scope, body):
            await refusal(scope, receive, send)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._inside(scope, receive_again, send)

    async def _scope_refusal(self, scope: Scope, body: bytes) -> Response | None:
        visitor: Visitor = scope[SCOPE_KEY]
        message = None
        with suppress(ValueError, RecursionError):  # The protocol layer answers what is not JSON.
            message = json.loads(body)
        match message:
            case {"method": "tools/call", "params": {"name": str(name), **params}} if name in self._tools:
                tool, payload = self._tools[name], params.get("arguments")
            case _:
                return None
        payload = payload if isinstance(payload, dict) else {}
        code = payload.get("capabilityCode")
        if tool is SEARCH or not isinstance(code, str) or not CAPABILITY_CODE.fullmatch(code):
            code = None
        if tool.operation is None or allows(visitor.identity.scopes, tool.operation, code):
            return None
        error = await self._service.refuse_scope(visitor.identity, tool.operation, code, payload, visitor.request_id)
        challenge = self._challenges.insufficient_scope(scope, visitor.identity, tool.operation, code)
        return _refusal(error, visitor.request_id, challenge)


def _bearer_token(scope: Scope) -> str | None:
    values = [value for name, value in scope["headers"] if name == b"authorization"]
    if len(values) != 1:
        return None
    scheme, _, token = values[0].decode("latin-1").partition(" ")
    return str(token).strip() if scheme.lower() == "bearer" else None


def _refusal(error: CallError, request_id: str, challenge: str) -> Response:
    body = error.to_wire() | {"requestId": request_id}
    if status := {ErrorCode.UNAUTHENTICATED: 401, ErrorCode.INSUFFICIENT_SCOPE: 403}.get(error.code):
        return JSONResponse(body, status, {"WWW-Authenticate": challenge})
    return JSONResponse(body, 429 if error.code is ErrorCode.RATE_LIMITED else 503, {"Retry-After": "1"})
