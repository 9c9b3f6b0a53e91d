"""Rows on their way out: cut to the returned fields, and held to the output schema."""

from collections.abc import Iterable
from typing import Any

from capgate.errors import CallError, ErrorCode
from capgate.plan.queries import Row
from capgate.snapshot.model import ObjectModel
from capgate.text import ticked
from capgate.values.canonical import JsonObject
from capgate.values.fields import FieldType
from capgate.values.wire import to_wire


def present(model: ObjectModel, row: Row, names: Iterable[str]) -> JsonObject:
    record = {}
    for name in names:
        kind = model.fields[name].kind
        if name not in row or _has_forbidden_null(kind, row[name]):
            found = "null" if name in row else f"not a valid {kind.type}"
            message = f"A stored {ticked(name)} of {ticked(model.name)} is {found}, which its published type forbids."
            raise CallError(ErrorCode.OUTPUT_SCHEMA_INVALID, message, rule="output")
        record[name] = to_wire(kind, row[name])
    return record


def _has_forbidden_null(kind: FieldType, value: Any) -> bool:
    if value is None:
        return not kind.nullable
    if kind.type == "array":
        return any(_has_forbidden_null(kind.item_type, item) for item in value)
    return kind.type == "object" and any(_has_forbidden_null(kind.properties[name], value[name]) for name in value)
