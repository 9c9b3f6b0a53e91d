"""Time and request IDs."""

import os
import time
from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


def new_request_id() -> str:
    """A version 7 UUID: IDs made together sort together, which keeps inserts into their indexes cheap."""
    millis, random = f"{time.time_ns() // 1_000_000:012x}", os.urandom(10).hex()
    return f"{millis[:8]}-{millis[8:]}-7{random[:3]}-{'89ab'[int(random[3], 16) % 4]}{random[4:7]}-{random[7:19]}"
