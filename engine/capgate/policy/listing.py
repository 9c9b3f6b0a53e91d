"""Everything that a caller may use. Capabilities that every caller gets the same answer for are decided once."""

from collections.abc import Hashable
from datetime import UTC, datetime

from capgate.errors import CallError
from capgate.policy.access import Access, access_for
from capgate.policy.decision import discovery_terms, listed_access, singles_out_codes
from capgate.policy.identity import Caller, Identity, resolve_caller
from capgate.snapshot.snapshot import Snapshot


def permitted(snapshot: Snapshot, caller: Caller | Identity, *, now: datetime | None = None) -> list[str]:
    """The codes of every capability that search would show to the caller, in order."""
    if isinstance(caller, Identity):
        caller = resolve_caller(snapshot, caller)
    now = now or datetime.now(UTC)
    one_by_one = singles_out_codes(caller)
    found: list[str] = []
    for permission in _granted(snapshot, caller.client).keys() & caller.permissions:
        for codes in _alike(snapshot, caller.client, permission):
            if one_by_one:
                found += (code for code in codes if listed_access(snapshot, caller, code, now))
            elif listed_access(snapshot, caller, codes[0], now):
                found += codes
    return sorted(found)


def _granted(snapshot: Snapshot, client: str) -> dict[str, list[str]]:
    """A client's codes, under the permission that each needs."""
    index: dict[str, list[str]] | None = snapshot.memo.get((_granted, client))
    if index is None:
        index = {}
        for code, grant in snapshot.content.clients[client].grants.items():
            index.setdefault(snapshot.content.capabilities[f"{code}@{grant.version}"]["permission"], []).append(code)
        snapshot.memo[_granted, client] = index
    return index


def _alike(snapshot: Snapshot, client: str, permission: str) -> list[list[str]]:
    groups: list[list[str]] | None = snapshot.memo.get((_alike, client, permission))
    if groups is None:
        by_terms: dict[Hashable, list[str]] = {}
        for code in _granted(snapshot, client)[permission]:
            access = prepared_access(snapshot, client, code)
            by_terms.setdefault(discovery_terms(access) if access else code, []).append(code)
        groups = snapshot.memo[_alike, client, permission] = list(by_terms.values())
    return groups


def prepared_access(snapshot: Snapshot, client: str, code: str) -> Access | None:
    """None also for a capability that fails the guardrails."""
    try:
        return access_for(snapshot, client, code)
    except CallError:
        return None
