"""The current authority of each identity. Every request reads the revocation counter; no timed cache stands between."""

from datetime import datetime

from capgate.errors import CallError, ErrorCode
from capgate.policy.identity import NO_REVOCATIONS, Caller, Identity, Revocations, resolve_caller, unauthenticated
from capgate.snapshot.snapshot import Snapshot
from capgate.store import revocations, tokens
from capgate.store.database import DatabaseError, Runner


def current_caller(snapshot: Snapshot, identity: Identity, revoked: Revocations, now: datetime) -> Caller:
    if identity.expires is not None and now >= identity.expires:
        raise unauthenticated("token-expired")
    return resolve_caller(snapshot, identity, revoked)


class Credentials:
    """Reads tokens and revocations. The entries of the latter are read again only when their counter has moved."""

    def __init__(self, reads: Runner) -> None:
        self._reads = reads
        self._known = NO_REVOCATIONS

    async def revocations(self, counter: int | None = None) -> Revocations:
        """As of now, or as of a `counter` that was just read."""
        try:
            latest = self._known = await revocations.current(self._reads, self._known, counter)
        except DatabaseError:
            raise _unavailable() from None
        return latest

    async def verify(self, token: str) -> tuple[Identity, Revocations]:
        """Whose built-in token this is, and the revocations as of now. `current_caller` says whether it counts."""
        try:
            found = await tokens.verify(self._reads, token)
        except DatabaseError:
            raise _unavailable() from None
        if found is None:
            raise unauthenticated("token-unknown")
        identity, counter = found
        return identity, await self.revocations(counter)


def _unavailable() -> CallError:
    return CallError(ErrorCode.AUTHORIZATION_UNAVAILABLE, "Tokens and revocations cannot be checked now. Try again.")
