"""Ending the wait for a 2025 client's answer, once no answer could lead to a write.

Nothing announces a revocation, and the door turns away the answer of a revoked token, so the server has to ask. It
asks once for all the prompts that are open.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime

import anyio

from capgate.errors import CallError
from capgate.policy.decision import Decision, authority
from capgate.policy.identity import Identity, Revocations
from capgate.runtime.service import Service

RECHECK_SECONDS = 0.25


@dataclass(eq=False)
class _Wait:
    identity: Identity
    code: str
    until: datetime
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    checked_under: object = None
    """The snapshot and revocations under which the caller last had authority."""


class OpenPrompts:
    def __init__(self, service: Service, stopping: asyncio.Event) -> None:
        self._service = service
        self._stopping = stopping
        self._waits: set[_Wait] = set()
        self._watching: asyncio.Task[None] | None = None

    @contextmanager
    def waiting(self, identity: Identity, code: str, deadline: datetime) -> Iterator[None]:
        """The block is left without an error if the wait becomes pointless. `Service.answer` then finds out why."""
        wait = _Wait(identity, code, min(deadline, identity.expires or deadline))
        self._waits.add(wait)
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            with wait.scope:
                yield
        finally:
            self._waits.discard(wait)

    async def _watch(self) -> None:
        while self._waits:
            with anyio.move_on_after(RECHECK_SECONDS):
                await self._stopping.wait()
            # The answer is checked in full, so a database that is down for a moment need not end anyone's wait.
            revoked = None
            with suppress(Exception):
                revoked = await self._service.credentials.revocations()
            now = self._service.clock()
            for wait in list(self._waits):
                if self._stopping.is_set() or now >= wait.until or (revoked and not self._has_authority(wait, revoked)):
                    wait.scope.cancel()
                    self._waits.discard(wait)

    def _has_authority(self, wait: _Wait, revoked: Revocations) -> bool:
        service = self._service
        snapshot = service.catalog.snapshot
        state = (snapshot.digest, revoked.version)
        if wait.checked_under == state:
            return True
        try:
            caller = service.caller(wait.identity, revoked)
        except CallError:
            return False
        wait.checked_under = state
        return not isinstance(authority(snapshot, caller, "invoke", wait.code, service.clock()), Decision)
