"""Sealed cursors, bound to the caller, the query and what they page over."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from capgate.errors import CallError, ErrorCode
from capgate.runtime import inputs
from capgate.runtime.call import Call, Payload
from capgate.values.canonical import JsonObject

CURSOR_LIFETIME = timedelta(minutes=15)
_LONGEST_CURSOR = 1 << 20


@dataclass(frozen=True, slots=True)
class Paging:
    call: Call
    query: list[Any]

    def _binding(self) -> list[Any]:
        return ["cursor", self.call.caller.principal, self.query]

    def position(self, payload: Payload) -> Any:
        """Where the page starts, or None for the first one."""
        cursor = inputs.optional_text(payload, "cursor", _LONGEST_CURSOR)
        if not cursor:
            return None
        content = self.call.sealer.open(cursor, self._binding())
        if content is None or self.call.now.timestamp() >= content[0]:
            message = "The cursor has expired, or belongs to another query. Start again without it."
            raise CallError(ErrorCode.INVALID_CURSOR, message, field="cursor", rule="cursor")
        return content[1]

    def page(self, items: list[JsonObject], resume_after: object) -> JsonObject:
        page = {"requestId": self.call.request_id, "items": items, "hasMore": resume_after is not None}
        if resume_after is not None:
            expires = (self.call.now + CURSOR_LIFETIME).timestamp()
            page["nextCursor"] = self.call.sealer.seal([expires, resume_after], self._binding())
        return page
