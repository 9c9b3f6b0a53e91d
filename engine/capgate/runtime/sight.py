"""Which capabilities of a search index one caller can see. Those on equal terms are decided together."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime

from capgate.policy.decision import discovery_terms, listed_access, singles_out_codes
from capgate.policy.identity import Caller
from capgate.policy.listing import prepared_access
from capgate.runtime.ranking import Members, SearchIndex
from capgate.snapshot.snapshot import Snapshot


class Sight:
    """Lives for one search. What outlives it is only which capabilities are alike, which no caller changes."""

    def __init__(self, snapshot: Snapshot, index: SearchIndex, caller: Caller, now: datetime) -> None:
        self._snapshot, self._index, self._caller, self._now = snapshot, index, caller, now
        self._alike: dict[Hashable, Members] = snapshot.memo.setdefault((Sight, caller.client), defaultdict(int))
        self._undecided = index.permitted(caller.permissions)
        self._seen: Members = 0

    def count(self, members: Members, most: int) -> int:
        """How many of `members` are visible, up to `most`."""
        while (count := (members & self._seen).bit_count()) < most and (rest := members & self._undecided):
            self._decide(rest.bit_length() - 1)
        return min(count, most)

    def each(self, members: Members) -> Iterator[int]:
        """The visible ones, from the highest bit down."""
        members &= self._seen | self._undecided
        while members:
            bit = members.bit_length() - 1
            member = 1 << bit
            members ^= member
            if member & self._undecided:
                self._decide(bit)
                members &= self._seen | self._undecided
            if member & self._seen:
                yield bit

    def _decide(self, bit: int) -> None:
        snapshot, caller, code = self._snapshot, self._caller, self._index.codes[bit]
        settled = 1 << bit
        access = prepared_access(snapshot, caller.client, code)
        if access and not access.caller_rules and not singles_out_codes(caller):
            terms = discovery_terms(access)
            self._alike[terms] |= settled
            settled = self._alike[terms] & self._undecided
        self._undecided ^= settled
        if listed_access(snapshot, caller, code, self._now):
            self._seen |= settled
