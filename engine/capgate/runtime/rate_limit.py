"""How much one caller may ask of a replica: calls a minute, and prompts open at once."""

from datetime import datetime
from functools import partial

from capgate.errors import CallError, ErrorCode
from capgate.policy.identity import Caller
from capgate.store import audit
from capgate.store.database import Database
from capgate.text import counted

MAX_OPEN_PROMPTS = 5_000

_FORGET_IDLE_ABOVE = 10_000

_Key = tuple[str, str, str]


def _key(caller: Caller) -> _Key:
    return caller.client, caller.tenant, caller.user


class RateLimiter:
    """A token bucket for each user of each client. It holds a minute's calls, and `burst` more."""

    def __init__(self, burst: int = 0) -> None:
        self._burst = burst
        self._buckets: dict[_Key, tuple[float, float]] = {}
        self._next_cleanup = _FORGET_IDLE_ABOVE

    def take(self, caller: Caller, per_minute: int, now: datetime) -> None:
        key, seconds, full = _key(caller), now.timestamp(), per_minute + self._burst
        left, since = self._buckets.get(key, (full, seconds))
        left = min(full, left + max(0, seconds - since) * per_minute / 60)
        if left < 1:
            message = (
                f"More than {counted(per_minute, 'call')} a minute. Wait {(1 - left) * 60 / per_minute:.1f} seconds."
            )
            raise CallError(ErrorCode.RATE_LIMITED, message, rule="rate")
        self._buckets[key] = (left - 1, seconds)
        if len(self._buckets) > self._next_cleanup:
            self._buckets = {key: bucket for key, bucket in self._buckets.items() if seconds - bucket[1] < 60}
            self._next_cleanup = max(_FORGET_IDLE_ABOVE, 2 * len(self._buckets))


class PromptQuota:
    """A prompt may be answered on another replica, so this only counts up, and at the limit asks the audit.

    The audit lacks the calls in flight at that moment, so the limit can be passed by as many.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._at_most_open: dict[_Key, int] = {}

    async def take(self, caller: Caller, now: datetime) -> None:
        key = _key(caller)
        if self._at_most_open.get(key, 0) >= MAX_OPEN_PROMPTS:
            self._at_most_open[key] = await self._database.read(partial(audit.count_open_prompts, *key, now))
        count = self._at_most_open.get(key, 0)
        if count >= MAX_OPEN_PROMPTS:
            message = f"{MAX_OPEN_PROMPTS:,} prompts are waiting for this user. Answer some, or let them expire."
            raise CallError(ErrorCode.RATE_LIMITED, message, rule="open-prompts")
        if count == 0 and len(self._at_most_open) >= _FORGET_IDLE_ABOVE:
            self._at_most_open.clear()
        self._at_most_open[key] = count + 1
