"""The engine for Python programs: the same calls and results as the MCP tools, without MCP."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Protocol, TypeVar
from uuid import UUID

from capgate.errors import CallError
from capgate.policy.identity import Identity
from capgate.runtime.clock import Clock, new_request_id, system_clock
from capgate.runtime.invoke import Prompt
from capgate.runtime.service import Service, open_service
from capgate.snapshot.snapshot import Snapshot
from capgate.values.canonical import JsonObject

T = TypeVar("T")
RecordId = str | int | UUID | tuple[object, ...]


class Confirmer(Protocol):
    def __call__(self, prompt: Prompt, /) -> bool | Awaitable[bool]:
        """Show `prompt.text` to a person. Only True accepts."""


class Gateway:
    """Make one with `open_gateway`. A refused or failed call raises CallError."""

    def __init__(self, service: Service) -> None:
        self._service = service

    async def authenticate(self, token: str) -> Identity:
        """The identity behind a token from `capgate token issue`."""
        identity, revoked = await self._service.credentials.verify(token)
        self._service.caller(identity, revoked)
        return identity

    async def load(self, snapshot: Snapshot) -> None:
        """Use another snapshot from the next call on."""
        await self._service.load(_checked(snapshot, Snapshot))

    async def sweep(self) -> int:
        """Close the audit rows that a process left open when it died. Returns how many."""
        return await self._service.sweep()

    async def search(
        self, identity: Identity, query: str | None = None, *, limit: int | None = None, cursor: str | None = None
    ) -> JsonObject:
        payload = {"query": query, "limit": limit, "cursor": cursor}
        return await self._service.search(_checked(identity, Identity), payload, new_request_id())

    async def describe(self, identity: Identity, code: str) -> JsonObject:
        return await self._service.describe(_checked(identity, Identity), {"capabilityCode": code}, new_request_id())

    async def read(
        self,
        identity: Identity,
        code: str,
        arguments: Mapping[str, object] | None = None,
        *,
        record_id: RecordId | None = None,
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
        return await self._service.read(_checked(identity, Identity), payload, new_request_id())

    async def invoke(
        self,
        identity: Identity,
        code: str,
        arguments: Mapping[str, object] | None = None,
        *,
        idempotency_key: str | UUID,
        confirm: Confirmer,
        record_id: RecordId | None = None,
        version: str | None = None,
    ) -> JsonObject:
        """If `confirm` raises or is cancelled, the prompt counts as unanswered, and the exception passes through."""
        if not callable(confirm):
            raise TypeError("`confirm` must be a function that shows the prompt to a person, and returns their answer")
        request_id = new_request_id()
        payload = {
            "capabilityCode": code,
            "version": version,
            "recordId": record_id,
            "idempotencyKey": str(idempotency_key) if isinstance(idempotency_key, UUID) else idempotency_key,
            # A copy, so that the program may reuse its own while the prompt is open.
            "arguments": dict(arguments) if isinstance(arguments, Mapping) else arguments,
        }
        prompt = await self._service.propose(_checked(identity, Identity), payload, request_id, can_confirm=True)
        if not isinstance(prompt, Prompt):
            return prompt
        answer = partial(self._service.answer, identity, payload, request_id, state=prompt.state)
        try:
            reply = confirm(prompt)
            accepted = await reply if inspect.isawaitable(reply) else reply
        except (Exception, asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            with suppress(CallError):
                await answer(accepted=None)
            raise
        return await answer(accepted=accepted is True)


def _checked(value: T, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"`{kind.__name__.lower()}` must be a capgate.{kind.__name__}, not {type(value).__name__}")
    return value


@asynccontextmanager
async def open_gateway(
    snapshot: Snapshot, database_url: str, *, secret: str | None = None, clock: Clock = system_clock
) -> AsyncIterator[Gateway]:
    """Raises SetupError if the database is not migrated, or does not fit the snapshot."""
    async with open_service(_checked(snapshot, Snapshot), database_url, secret=secret, clock=clock) as service:
        yield Gateway(service)
