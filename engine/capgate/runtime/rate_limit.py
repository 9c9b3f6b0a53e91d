"""`callsPerMinute`: a token bucket for each user of each client, on this replica."""

from datetime import datetime

from capgate.errors import CallError, ErrorCode
from capgate.policy.identity import Caller

_FORGET_IDLE_ABOVE = 10_000


class RateLimiter:
    def __init__(self) -> None:
        self._buckets: dict[tuple[str, str, str], tuple[float, float]] = {}
        self._next_cleanup = _FORGET_IDLE_ABOVE

    def take(self, caller: Caller, per_minute: int, now: datetime) -> None:
        key, seconds = (caller.client, caller.tenant, caller.user), now.timestamp()
        left, since = self._buckets.get(key, (per_minute, seconds))
        left = min(per_minute, left + max(0, seconds - since) * per_minute / 60)
        if left < 1:
            message = f"More than {per_minute:,} calls a minute. Wait {(1 - left) * 60 / per_minute:.1f} seconds."
            raise CallError(ErrorCode.RATE_LIMITED, message, rule="rate")
        self._buckets[key] = (left - 1, seconds)
        if len(self._buckets) > self._next_cleanup:
            # A bucket left alone for a minute is full, which is the same as none.
            self._buckets = {key: bucket for key, bucket in self._buckets.items() if seconds - bucket[1] < 60}
            self._next_cleanup = max(_FORGET_IDLE_ABOVE, 2 * len(self._buckets))
