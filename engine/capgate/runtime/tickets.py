"""The sealed state that ties an answer to its prompt, its caller and its request."""

from datetime import datetime
from typing import NamedTuple

from capgate.policy.identity import Identity
from capgate.runtime.call import Call, Payload
from capgate.runtime.sealing import Sealer
from capgate.store.audit import OpenRow


class Ticket(NamedTuple):
    row: OpenRow
    prompted_at: datetime
    deadline: datetime
    plan_digest: str


def _binding(identity: Identity, payload: Payload) -> list[object]:
    return ["prompt", identity.principal, payload]


def seal_ticket(call: Call, payload: Payload, ticket: Ticket) -> str:
    content = [ticket.row, ticket.prompted_at.isoformat(), ticket.deadline.isoformat(), ticket.plan_digest]
    return call.sealer.seal(content, _binding(call.identity, payload))


def open_ticket(sealer: Sealer, identity: Identity, payload: Payload, state: str) -> Ticket | None:
    content = sealer.open(state, _binding(identity, payload))
    if content is None:
        return None
    row, prompted_at, deadline, plan_digest = content
    return Ticket(OpenRow(*row), datetime.fromisoformat(prompted_at), datetime.fromisoformat(deadline), plan_digest)
