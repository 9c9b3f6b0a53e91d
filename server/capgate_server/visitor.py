"""What the door tells the protocol layer about one HTTP request."""

from typing import NamedTuple

from capgate.policy.identity import Identity, Revocations

SCOPE_KEY = "capgate.visitor"


class Visitor(NamedTuple):
    """Lives in the request's own ASGI scope, so nothing of it can reach another request."""

    request_id: str
    identity: Identity
    revoked: Revocations | None
    """What the door read, if the client can no longer delay the call. Otherwise the call reads them again."""
