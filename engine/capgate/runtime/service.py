"""The boundary around every call: identify the caller, run an executor, and account for whatever goes wrong."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NoReturn, TypeVar

from capgate.errors import CallError, ErrorCode
from capgate.policy.decision import missing_scope
from capgate.policy.identity import Caller, Identity, Revocations
from capgate.policy.scopes import Operation
from capgate.runtime import discovery, invoke, read
from capgate.runtime.call import Call, Executor, Payload, note_target
from capgate.runtime.callers import Credentials, current_caller
from capgate.runtime.catalog import Catalog, open_catalog
from capgate.runtime.clock import Clock, system_clock
from capgate.runtime.invoke import Prompt
from capgate.runtime.logs import log_event
from capgate.runtime.rate_limit import MAX_OPEN_PROMPTS, PromptQuota, RateLimiter
from capgate.runtime.sealing import Sealer
from capgate.runtime.tickets import open_ticket
from capgate.runtime.trail import Trail
from capgate.snapshot.snapshot import Snapshot
from capgate.store import audit
from capgate.store.audit import Entry, OpenRow
from capgate.store.database import ConstraintError, Database, DatabaseError, DatabaseTimeout
from capgate.store.sharing import SharedCommits, SharedReads
from capgate.store.state import open_migrated, stored_secret
from capgate.values.canonical import JsonObject
from capgate.values.times import format_instant

T = TypeVar("T")


class Service:
    """Its methods take a tool's input as it arrived, and raise nothing but CallError.

    They read the revocations, unless they are given ones that were read after the whole request had arrived.
    """

    def __init__(self, database: Database, catalog: Catalog, sealer: Sealer, clock: Clock) -> None:
        self.database = database
        self.catalog = catalog
        self.clock = clock
        self._sealer = sealer
        self._commits = SharedCommits(database)
        # Apart, so that a slow look for a receipt keeps no request from being authenticated.
        self._receipt_reads, self._credential_reads = SharedReads(database), SharedReads(database)
        self.credentials = Credentials(self._credential_reads)
        self._call_rates = RateLimiter()
        # Apart, and with room for every open prompt, so that only a client that repeats its answers is ever limited.
        self._answer_rates = RateLimiter(burst=MAX_OPEN_PROMPTS)
        self._prompts = PromptQuota(database)
        self._answers: set[asyncio.Task[Any]] = set()

    async def load(self, snapshot: Snapshot) -> None:
        """Serve `snapshot` from the next request on. If it does not fit the database, the old one stays."""
        self.catalog = await open_catalog(snapshot, self.database)

    def caller(self, identity: Identity, revoked: Revocations) -> Caller:
        return current_caller(self.catalog.snapshot, identity, revoked, self.clock())

    async def search(
        self, identity: Identity, payload: Payload, request_id: str, revoked: Revocations | None = None
    ) -> JsonObject:
        return await self._run("discover", discovery.search, identity, payload, request_id, revoked)

    async def describe(
        self, identity: Identity, payload: Payload, request_id: str, revoked: Revocations | None = None
    ) -> JsonObject:
        return await self._run("discover", discovery.describe, identity, payload, request_id, revoked)

    async def read(
        self, identity: Identity, payload: Payload, request_id: str, revoked: Revocations | None = None
    ) -> JsonObject:
        return await self._run("read", read.read, identity, payload, request_id, revoked)

    async def propose(
        self,
        identity: Identity,
        payload: Payload,
        request_id: str,
        revoked: Revocations | None = None,
        *,
        can_confirm: bool,
    ) -> JsonObject | Prompt:
        """The first half of an invoke: a prompt to show, or the stored result of an earlier try."""
        executor = partial(invoke.propose, can_confirm=can_confirm, quota=self._prompts)
        return await self._run("invoke", executor, identity, payload, request_id, revoked)

    async def answer(
        self,
        identity: Identity,
        payload: Payload,
        request_id: str,
        revoked: Revocations | None = None,
        *,
        state: str,
        accepted: bool | None,
    ) -> JsonObject:
        """The second half. Once begun it runs to its end, even if the caller is cancelled."""
        ticket = open_ticket(self._sealer, identity, payload, state)
        executor = partial(invoke.answer, ticket=ticket, accepted=accepted)
        running = self._run("invoke", executor, identity, payload, request_id, revoked, ticket and ticket.row)
        task = asyncio.create_task(running)
        self._answers.add(task)
        task.add_done_callback(self._forget_answer)
        return await asyncio.shield(task)

    async def refuse_scope(
        self, identity: Identity, operation: Operation, code: str | None, payload: Payload, request_id: str
    ) -> CallError:
        """Account for a call that a server turns away for its token's scopes."""

        async def refuse(call: Call, payload: Payload) -> NoReturn:
            raise missing_scope(operation, code).error()

        try:
            await self._run(operation, refuse, identity, payload, request_id)
        except CallError as error:
            return error

    async def is_ready(self) -> bool:
        try:
            await self.database.read(stored_secret)
        except DatabaseError:
            return False
        return True

    def _forget_answer(self, task: asyncio.Task[Any]) -> None:
        self._answers.discard(task)
        if not task.cancelled():
            task.exception()  # It is audited; without this, asyncio would also log it if nobody is waiting.

    async def sweep(self) -> int:
        """Close the audit rows that nothing will finish. Returns how many."""
        return await audit.sweep(self._commits, self.clock())

    async def drain(self) -> None:
        await asyncio.gather(*self._answers, return_exceptions=True)
        for shared in (self._commits, self._receipt_reads, self._credential_reads):
            await shared.drain()

    async def _run(
        self,
        operation: Operation,
        executor: Executor[T],
        identity: Identity,
        payload: Payload,
        request_id: str,
        revoked: Revocations | None = None,
        prompt: OpenRow | None = None,
    ) -> T:
        catalog, now = self.catalog, self.clock()
        entry = Entry(
            at=format_instant(now),
            request_id=request_id,
            operation=operation,
            user_name=identity.user,
            actor_type=identity.actor_type,
            client=identity.client,
            snapshot=catalog.snapshot.digest,
        )
        trail = Trail(self._commits, entry, prompt)
        try:
            note_target(trail, catalog, payload)
            revoked = revoked or await self.credentials.revocations()
            caller = current_caller(catalog.snapshot, identity, revoked, now)
            entry.user_name, entry.service_user = caller.user, caller.service_user
            entry.tenant, entry.org = caller.tenant, caller.org
            if not caller.in_process:
                rates = self._call_rates if prompt is None else self._answer_rates
                rates.take(caller, catalog.snapshot.content.clients[caller.client].calls_per_minute, now)
            call = Call(
                request_id=request_id,
                identity=identity,
                revoked=revoked,
                caller=caller,
                catalog=catalog,
                database=self.database,
                receipt_reads=self._receipt_reads,
                sealer=self._sealer,
                clock=self.clock,
                now=now,
                trail=trail,
            )
            return await executor(call, payload)
        except Exception as cause:
            error = await _account_for(cause, trail)
        error.request_id = request_id
        raise error


async def _account_for(cause: Exception, trail: Trail) -> CallError:
    """Audit and log a failure. Returns the error for the caller, which never holds the cause's own message."""
    entry = trail.entry
    error = as_call_error(cause)
    # A row whose commit is in doubt stays pending: the commit itself, a retry or the sweep settles it.
    if entry.operation != "discover" and error.code is not ErrorCode.OUTCOME_UNKNOWN:
        try:
            await trail.close(error.code, error.rule)
        except CallError as unaudited:
            if not error.code.endswith("_UNAVAILABLE"):
                error = unaudited
    refused = isinstance(cause, CallError) and not error.code.is_fault
    log_event(
        "call_refused" if refused else "call_failed",
        level=logging.WARNING if refused else logging.ERROR,
        requestId=entry.request_id,
        operation=entry.operation,
        errorCode=error.code,
        rule=error.rule,
        user=entry.user_name,
        client=entry.client,
        capability=entry.capability,
        exception=None if isinstance(cause, CallError) else type(cause).__name__,
        fault=str(cause) if isinstance(cause, DatabaseError) else None,
    )
    return error


def as_call_error(cause: Exception) -> CallError:
    if isinstance(cause, CallError):
        return cause
    if isinstance(cause, DatabaseTimeout):
        message = "The database took too long, and this try wrote nothing. Retry with the same idempotency key."
        return CallError(ErrorCode.TIMEOUT, message, rule="database")
    if isinstance(cause, ConstraintError):
        return CallError(
            ErrorCode.EXECUTION_FAILED, f"The database refused a query because of {cause}.", rule="database"
        )
    if isinstance(cause, DatabaseError):
        message = "The database is not available, and this try wrote nothing. Retry with the same idempotency key."
        return CallError(ErrorCode.DATABASE_UNAVAILABLE, message, rule="database")
    return CallError(ErrorCode.INTERNAL_ERROR, "The server met an unexpected fault. Nothing was written.")


@asynccontextmanager
async def open_service(
    snapshot: Snapshot,
    database_url: str,
    *,
    secret: str | None = None,
    clock: Clock = system_clock,
    identity_only: bool = False,
) -> AsyncIterator[Service]:
    """With `identity_only` the business tables are not looked at, and no capability can run."""
    async with open_migrated(database_url) as database:
        sealer = Sealer(secret or os.environ.get("CAPGATE_SECRET") or await database.read(stored_secret))
        service = Service(database, await open_catalog(snapshot, database, identity_only=identity_only), sealer, clock)
        del snapshot  # Or this frame would keep the first snapshot in memory after a reload.
        try:
            yield service
        finally:
            await service.drain()
