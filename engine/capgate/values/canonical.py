"""One spelling for each JSON value, so that equal things have equal digests."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

JsonObject = dict[str, Any]

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode


def canonical_json(value: object) -> str:
    return _encode(value)


def sha256_hex(value: object) -> str:
    return hashlib.sha256(_encode(value).encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class OpaqueJson:
    """The value of a `json` field. It equals another by content, and `true` never equals `1`."""

    value: Any = field(compare=False)
    canonical: str = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "canonical", _encode(_whole_numbers_as_ints(self.value)))


def _whole_numbers_as_ints(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_whole_numbers_as_ints(item) for item in value]
    if isinstance(value, dict):
        return {name: _whole_numbers_as_ints(item) for name, item in value.items()}
    return value
