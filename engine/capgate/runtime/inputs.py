"""Checking a tool's input, apart from a capability's own arguments."""

import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from capgate.errors import invalid_argument
from capgate.runtime.call import Payload
from capgate.text import listed, printable, ticked

IDEMPOTENCY_KEY = re.compile(r"[A-Za-z0-9._:-]{16,128}")


def refuse_unknown(payload: Payload, known: Collection[str]) -> None:
    for name in payload:
        if name not in known:
            takes = f"It takes {listed(known)}." if known else "It takes none."
            raise invalid_argument(printable(name[:128]), f"{ticked(name)} is not an input of this tool. {takes}")


def optional_text(payload: Payload, name: str, longest: int) -> str | None:
    value = payload.get(name)
    if value is not None and not (isinstance(value, str) and len(value) <= longest):
        raise invalid_argument(name, f"{ticked(name)} must be a string of at most {longest:,} characters.")
    return value


def capability_code(payload: Payload) -> str:
    code = optional_text(payload, "capabilityCode", 128)
    if not code:
        raise invalid_argument("capabilityCode", "`capabilityCode` is required. Find one with `capability.search`.")
    return code


def idempotency_key(payload: Payload) -> str:
    key = payload.get("idempotencyKey")
    if not isinstance(key, str) or not IDEMPOTENCY_KEY.fullmatch(key):
        message = (
            "`idempotencyKey` must be 16 to 128 letters, digits or `._:-`. Make one for each change, such as a UUID."
        )
        raise invalid_argument("idempotencyKey", message)
    return key


def limit(payload: Payload, default: int, most: int) -> int:
    value = payload.get("limit")
    if value is None:
        return default
    if isinstance(value, bool) or not isinstance(value, int | float) or not 1 <= value <= most or value % 1:
        raise invalid_argument("limit", f"`limit` must be a whole number from 1 to {most}.")
    return int(value)


def arguments(payload: Payload) -> Mapping[str, Any]:
    """Some hosts send an object as JSON text."""
    value = payload.get("arguments")
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise invalid_argument("arguments", "`arguments` is text that is not valid JSON; send an object.") from None
    if value is None:
        return {}
    if not isinstance(value, Mapping) or not all(isinstance(name, str) for name in value):
        raise invalid_argument("arguments", "`arguments` must be an object.")
    return value
