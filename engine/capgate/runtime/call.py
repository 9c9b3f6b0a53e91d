"""One request, with what every executor needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol, TypeVar

from capgate.plan.context import Context
from capgate.plan.queries import Reading
from capgate.policy.access import Access
from capgate.policy.arguments import check_record_id
from capgate.policy.decision import Decision, authority
from capgate.policy.identity import Caller, Identity, Revocations
from capgate.policy.scopes import CAPABILITY_CODE, Operation
from capgate.runtime.catalog import Catalog
from capgate.runtime.clock import Clock
from capgate.runtime.sealing import Sealer
from capgate.runtime.trail import Trail
from capgate.store.database import Database, Runner, Session
from capgate.store.reading import run_reading
from capgate.text import printable
from capgate.values.record_ids import MAX_RECORD_ID_LENGTH, Key, format_record_id

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
Payload = Mapping[str, object]


@dataclass(slots=True)
class Call:
    request_id: str
    identity: Identity
    revoked: Revocations
    caller: Caller
    catalog: Catalog
    database: Database
    receipt_reads: Runner
    sealer: Sealer
    clock: Clock
    now: datetime
    trail: Trail

    def authorise(self, operation: Operation, code: str) -> Access:
        access = authority(self.catalog.snapshot, self.caller, operation, code, self.now)
        if isinstance(access, Decision):
            raise access.error()
        return access

    def record_key(self, access: Access, record_id: object) -> Key | None:
        key = check_record_id(access.capability, access.model, record_id)
        if key is not None:
            self.trail.entry.record_id = format_record_id(access.model.key_kinds, key)
        return key

    def context(self, access: Access, key: Key | None, arguments: dict[str, object]) -> Context:
        return Context(self.catalog.snapshot, self.caller, access, key, arguments, self.now)

    async def run(self, session: Session, reading: Reading[T]) -> T:
        return await run_reading(session, self.catalog.tables, self.caller.tenant, reading)


class Executor(Protocol[T_co]):
    async def __call__(self, call: Call, payload: Payload, /) -> T_co: ...


def note_target(trail: Trail, catalog: Catalog, payload: Payload) -> None:
    """Note what a call is aimed at before any check can refuse it. Only text shaped like a code is kept as one."""
    entry, content = trail.entry, catalog.snapshot.content
    code, record_id = payload.get("capabilityCode"), payload.get("recordId")
    if isinstance(code, str) and CAPABILITY_CODE.fullmatch(code):
        entry.capability = code
        client = content.clients.get(entry.client)
        if grant := client and client.grants.get(code):
            entry.capability_version = grant.version
            entry.object = content.capabilities[f"{code}@{grant.version}"]["object"]
    if isinstance(record_id, str) or (type(record_id) is int and record_id.bit_length() <= 64):
        entry.record_id = printable(str(record_id)[:MAX_RECORD_ID_LENGTH])
