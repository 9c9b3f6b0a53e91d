"""JSON Schema 2020-12 for field types, in the closed subset that manifests use."""

from collections.abc import Iterable, Mapping
from typing import Any

from capgate.values.canonical import JsonObject
from capgate.values.fields import FieldType

_JSON_TYPES = {"bigint": "string", "decimal": "string", "date": "string", "timestamp": "string", "uuid": "string"}
_FORMS = {
    "bigint": "A whole number in a string",
    "decimal": "A decimal number in a string",
    "date": "A date, as YYYY-MM-DD",
    "timestamp": "An ISO 8601 timestamp",
    "uuid": "A UUID",
}
_EVERY_TYPE = ["object", "array", "string", "number", "boolean"]


def closed_object(properties: Mapping[str, JsonObject], required: Iterable[str] = ()) -> JsonObject:
    schema: JsonObject = {"type": "object", "properties": dict(properties), "additionalProperties": False}
    if names := list(required):
        schema["required"] = names
    return schema


def schema_of(kind: FieldType, *, stored: bool = False) -> JsonObject:
    """The schema of what may be sent or, if `stored`, of what may come back: limits do not bind stored values."""
    if kind.type == "object":
        members = {name: schema_of(member, stored=stored) for name, member in sorted(kind.properties.items())}
        schema = closed_object(members, () if stored else kind.required)
    elif kind.type == "array":
        schema = {"items": schema_of(kind.item_type, stored=stored)}
    else:
        schema = {}
    types = list(_EVERY_TYPE) if kind.type == "json" else [_JSON_TYPES.get(kind.type, kind.type)]
    if stored and kind.type == "integer":
        types.append("string")  # Past 2^53.
    if kind.nullable:
        types.append("null")
    schema["type"] = types[0] if len(types) == 1 else types
    if description := " ".join(filter(None, [kind.description, _form(kind, stored)])):
        schema["description"] = description
    return schema if stored else schema | _limits(kind)


def _limits(kind: FieldType) -> JsonObject:
    limits: dict[str, Any] = {
        "enum": kind.enum and [*kind.enum, *([None] if kind.nullable else [])],
        "minLength": kind.min_length,
        "maxLength": kind.max_length,
        "minItems": kind.min_items,
        "maxItems": kind.max_items,
    }
    if kind.type in ("integer", "number"):
        for keyword, bound in (("minimum", kind.minimum), ("maximum", kind.maximum)):
            if bound is not None:
                limits[keyword] = int(bound) if bound == int(bound) else float(bound)
    return {keyword: limit for keyword, limit in limits.items() if limit is not None}


def _form(kind: FieldType, stored: bool) -> str | None:
    """Say in words what JSON Schema cannot say about a value that travels as a string."""
    if kind.type not in _FORMS:
        return None
    parts = [_FORMS[kind.type]]
    if kind.type == "timestamp":
        parts.append(f"in {kind.zone or 'UTC'} unless it has an offset")
    if not stored:
        if kind.scale is not None:
            parts.append(f"with at most {kind.scale} decimal places")
        if kind.minimum is not None:
            parts.append(f"at least {kind.minimum:f}")
        if kind.maximum is not None:
            parts.append(f"at most {kind.maximum:f}")
    return ", ".join(parts) + "."
