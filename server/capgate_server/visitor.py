"""What the door tells the protocol layer about one HTTP request."""

from dataclasses import dataclass

from capgate.policy.identity import Identity

SCOPE_KEY = "capgate.visitor"


@dataclass(frozen=True, slots=True)
class Visitor:
    """Lives in the request's own ASGI scope, so nothing of it can reach another request."""

    request_id: str
    identity: Identity
