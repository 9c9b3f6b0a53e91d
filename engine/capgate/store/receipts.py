"""Idempotency receipts. The primary key on `call_key` is what makes a write happen at most once."""

import json
from datetime import datetime
from typing import NamedTuple

from pydantic_core import to_json
from sqlalchemy import select, update

from capgate.store import own_tables as own
from capgate.store.database import Runner, Statement, Step
from capgate.values.canonical import JsonObject, canonical_json
from capgate.values.times import format_instant

_columns = own.receipts.c
_FIND = Statement(
    select(
        _columns.request_id, _columns.fingerprint, _columns.capability_version, _columns.argument_types, _columns.result
    ).where(_columns.call_key == own.value("key"))
)
_CLAIM = Statement(own.insert_into(own.receipts, leave_out="result"))
_COMPLETE = Statement(
    update(own.receipts).values(result=own.value("new_result")).where(_columns.call_key == own.value("key"))
)


class Receipt(NamedTuple):
    request_id: str
    fingerprint: str
    version: str
    argument_types: JsonObject
    """The types under which the arguments were fingerprinted, which outlive the version's manifest."""
    result: JsonObject | None = None


async def find(runner: Runner, call_key: str) -> Receipt | None:
    for request_id, fingerprint, version, argument_types, result in await runner.fetch(_FIND, {"key": call_key}):
        return Receipt(request_id, fingerprint, version, json.loads(argument_types), result and json.loads(result))
    return None


def claim(call_key: str, receipt: Receipt, now: datetime) -> Step:
    """If the key is taken it fails with DuplicateError, and the transaction must be rolled back."""
    return _CLAIM, {
        "call_key": call_key,
        "fingerprint": receipt.fingerprint,
        "capability_version": receipt.version,
        "argument_types": canonical_json(receipt.argument_types),
        "request_id": receipt.request_id,
        "created_at": format_instant(now),
    }


def completion(call_key: str, result: JsonObject) -> Step:
    return _COMPLETE, {"key": call_key, "new_result": to_json(result).decode()}
