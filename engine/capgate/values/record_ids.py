"""Record IDs: a key as one string. A key of several fields is a JSON array in that string."""

import json
from collections.abc import Sequence
from typing import Any

from capgate.values.canonical import canonical_json
from capgate.values.fields import FieldType
from capgate.values.wire import BadValue, from_wire, to_wire

Key = tuple[Any, ...]

MAX_RECORD_ID_LENGTH = 1024


def format_record_id(kinds: Sequence[FieldType], key: Key) -> str:
    if len(key) == 1 and type(key[0]) in (str, int):
        return str(key[0])
    parts = [to_wire(kind, value) for kind, value in zip(kinds, key, strict=True)]
    if len(parts) > 1:
        return canonical_json(parts)
    return parts[0] if isinstance(parts[0], str) else canonical_json(parts[0])


def parse_record_id(kinds: Sequence[FieldType], record_id: object) -> Key:
    if isinstance(record_id, str) and len(record_id) > MAX_RECORD_ID_LENGTH:
        raise BadValue(f"must have at most {MAX_RECORD_ID_LENGTH} characters")
    if len(kinds) == 1:
        return (_key_part(kinds[0], record_id),)
    parts = _parsed(record_id)
    if not isinstance(parts, list | tuple) or len(parts) != len(kinds):
        raise BadValue(f"must be a JSON array of {len(kinds)} values, in a string")
    return tuple(map(_key_part, kinds, parts))


def _key_part(kind: FieldType, part: object) -> Any:
    if part is None:
        raise BadValue("must not be null")
    if kind.type == "string" and type(part) is int and abs(part) < 10**MAX_RECORD_ID_LENGTH:
        return str(part)
    if kind.type in ("boolean", "number"):
        part = _parsed(part)
    return from_wire(kind, part)


def _parsed(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        # Numbers are kept as text, which every numeric type accepts at any size.
        return json.loads(value, parse_int=_exact_integer)
    except (ValueError, RecursionError):
        return value


def _exact_integer(digits: str) -> int | str:
    return int(digits) if len(digits) < 16 else digits
