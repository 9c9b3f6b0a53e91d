"""The current authority of each identity. Every use reads the revocation counter; no timed cache stands between."""

from datetime import datetime

from capgate.errors import CallError, ErrorCode
from capgate.policy.identity import NO_REVOCATIONS, Caller, Identity, Revocations, resolve_caller, unauthenticated
from capgate.snapshot.snapshot import Snapshot
from capgate.store import revocations
from capgate.store.database import DatabaseError, Session

_MOST_REMEMBERED = 10_000


def authorization_unavailable() -> CallError:
    return CallError(ErrorCode.AUTHORIZATION_UNAVAILABLE, "Tokens and revocations cannot be checked now. Try again.")


class Callers:
    """Remembers the work of resolving an identity, for one snapshot and one value of the counter."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._state: tuple[Revocations, dict[Identity, Caller]] = (NO_REVOCATIONS, {})

    async def current(self, identity: Identity, now: datetime, session: Session) -> Caller:
        if identity.expires is not None and now >= identity.expires:
            raise unauthenticated("token-expired")
        known, callers = self._state
        try:
            latest = await revocations.current(session, known)
        except DatabaseError:
            raise authorization_unavailable() from None
        if latest is not known or len(callers) >= _MOST_REMEMBERED:
            _, callers = self._state = (latest, {})
        caller = callers.get(identity)
        if caller is None:
            caller = callers[identity] = resolve_caller(self._snapshot, identity, latest)
        return caller
