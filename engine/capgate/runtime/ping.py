"""Ping touches no database, file or network."""

from capgate.runtime.clock import Clock
from capgate.values.canonical import JsonObject
from capgate.values.times import format_instant


def ping(clock: Clock, request_id: str) -> JsonObject:
    return {"status": "OK", "requestId": request_id, "serverTime": format_instant(clock())}
