"""The engine for Python programs: the same calls and results as the MCP tools, without MCP."""

import inspect
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager
from typing import Protocol

from capgate.policy.identity import Identity
from capgate.runtime.clock import Clock, new_request_id, system_clock
from capgate.runtime.invoke import Prompt
from capgate.runtime.service import Service, open_service
from capgate.snapshot.snapshot import Snapshot
from capgate.values.canonical import JsonObject


class Confirmer(Protocol):
    def __call__(self, prompt: Prompt, /) -> bool | Awaitable[bool]:
        """Show `prompt.text` to a person. Only True accepts."""


class Gateway:
    """Make one with `open_gateway`. A refused or failed call raises CallError."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def authenticate(self, token: str) -> Identity:
        """The identity behind a token from `capgate token issue`."""
        identity = await self._service.verify_token(token)
        await self._service.caller(identity)
        return identity

    async def load(self, snapshot: Snapshot) -> None:
        """Use another snapshot from the next call on."""
        await self._service.load(snapshot)

    async def search(
        self, identity: Identity, query: str | None = None, *, limit: int | None = None, cursor: str | None = None
    ) -> JsonObject:
        payload = {"query": query, "limit": limit, "cursor": cursor}
        return await self._service.search(identity, payload, new_request_id())

    async def describe(self, identity: Identity, code: str) -> JsonObject:
        return await self._service.describe(identity, {"capabilityCode": code}, new_request_id())

    async def read(
        self,
        identity: Identity,
        code: str,
        arguments: Mapping[str, object] | None = None,
        *,
        record_id: str | int | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> JsonObject:
        payload = {
            "capabilityCode": code,
            "recordId": record_id,
            "arguments": arguments,
            "limit": limit,
            "cursor": cursor,
        }
        return await self._service.read(identity, payload, new_request_id())

    async def invoke(
        self,
        identity: Identity,
        code: str,
        arguments: Mapping[str, object] | None = None,
        *,
        idempotency_key: str,
        confirm: Confirmer,
        record_id: str | int | None = None,
        version: str | None = None,
    ) -> JsonObject:
        """If `confirm` raises, nothing is written and its exception passes through."""
        request_id = new_request_id()
        payload = {
            "capabilityCode": code,
            "version": version,
            "recordId": record_id,
            "idempotencyKey": idempotency_key,
            "arguments": arguments,
        }
        prompt = await self._service.propose(identity, payload, request_id, can_confirm=True)
        if not isinstance(prompt, Prompt):
            return prompt
        reply = confirm(prompt)
        accepted = await reply if inspect.isawaitable(reply) else reply
        return await self._service.answer(identity, payload, request_id, state=prompt.state, accepted=accepted is True)


@asynccontextmanager
async def open_gateway(
    snapshot: Snapshot, database_url: str, *, secret: str | None = None, clock: Clock = system_clock
) -> AsyncIterator[Gateway]:
    """Raises SetupError if the database is not migrated, or does not fit the snapshot."""
    async with open_service(snapshot, database_url, secret=secret, clock=clock) as service:
        yield Gateway(service)
