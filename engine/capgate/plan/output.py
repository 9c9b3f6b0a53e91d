"""Rows on their way out: cut to the returned fields, and held to the output schema."""

from collections.abc import Iterable, Sequence
from typing import Any

from capgate.errors import CallError, ErrorCode
from capgate.plan.queries import Row
from capgate.snapshot.model import ObjectModel
from capgate.text import ticked
from capgate.values.canonical import JsonObject
from capgate.values.fields import JSON_TYPES, FieldType
from capgate.values.wire import WRITERS


def present(model: ObjectModel, rows: Sequence[Row], names: Iterable[str]) -> list[JsonObject]:
    records: list[JsonObject] = [{} for _ in rows]
    for name in names:
        kind = model.fields[name].kind
        write, has_members = WRITERS.get(kind.type), kind.type in JSON_TYPES
        for row, record in zip(rows, records, strict=True):
            value = row.get(name)
            if (value is None or has_members) and (name not in row or _has_forbidden_null(kind, value)):
                raise _invalid(model, name, "null" if name in row else f"not a valid {kind.type}")
            record[name] = value if write is None or value is None else write(kind, value)
    return records


def _invalid(model: ObjectModel, name: str, found: str) -> CallError:
    message = f"A stored {ticked(name)} of {ticked(model.name)} is {found}, which its published type forbids."
    return CallError(ErrorCode.OUTPUT_SCHEMA_INVALID, message, rule="output")


def _has_forbidden_null(kind: FieldType, value: Any) -> bool:
    if value is None:
        return not kind.nullable
    if kind.type == "array":
        return any(_has_forbidden_null(kind.item_type, item) for item in value)
    return kind.type == "object" and any(_has_forbidden_null(kind.properties[name], value[name]) for name in value)
