"""The JSON Schemas that `describe` shows, cut to what one caller may send and see."""

from collections.abc import Iterable, Mapping

from capgate.policy.access import Access
from capgate.snapshot.model import Capability, ObjectModel
from capgate.values.canonical import JsonObject
from capgate.values.schemas import closed_object, schema_of

DEFAULT_READ_LIMIT = 20
MAX_READ_LIMIT = 100

STRING: JsonObject = {"type": "string"}
BOOLEAN: JsonObject = {"type": "boolean"}
IDEMPOTENCY_KEY_SCHEMA: JsonObject = {
    "type": "string",
    "minLength": 16,
    "maxLength": 128,
    "description": "Letters, digits and ._:- only. Make a new one for each change, and reuse it when you retry.",
}
CURSOR_SCHEMA: JsonObject = {"type": "string", "description": "The `nextCursor` of the page before."}


def limit_schema(default: int, most: int) -> JsonObject:
    return {"type": "integer", "minimum": 1, "maximum": most, "description": f"Items a page; {default} by default."}


def page_schema(item: JsonObject) -> JsonObject:
    properties = {"requestId": STRING, "items": {"type": "array", "items": item}, "hasMore": BOOLEAN}
    return closed_object(properties | {"nextCursor": STRING}, properties)


def action_result_schema(record: JsonObject, created_record: JsonObject) -> JsonObject:
    created = {"object": STRING, "recordId": STRING, "record": created_record}
    properties = {
        "requestId": STRING,
        "status": {"type": "string", "enum": ["SUCCESS"]},
        "recordId": {"type": ["string", "null"]},
        "record": record,
        "created": {"type": "array", "items": closed_object(created, created)},
        "idempotentHit": BOOLEAN,
    }
    return closed_object(properties, properties)


def input_schema(access: Access) -> JsonObject:
    capability = access.capability
    arguments = closed_object(
        {name: schema_of(kind) for name, kind in access.inputs.items()}, capability.required_fields
    )
    required = ["recordId"] if capability.uses_record else []
    properties = {}
    if capability.uses_record or capability.behavior == "READ_ONLY":
        properties["recordId"] = {"type": "string", "description": _record_id_description(access.model)}
    if capability.behavior == "ACTION":
        properties |= {"idempotencyKey": IDEMPOTENCY_KEY_SCHEMA, "arguments": arguments}
        return closed_object(properties, [*required, "idempotencyKey", "arguments"])
    properties |= {
        "arguments": arguments,
        "limit": limit_schema(DEFAULT_READ_LIMIT, MAX_READ_LIMIT),
        "cursor": CURSOR_SCHEMA,
    }
    return closed_object(properties, [*required, *(["arguments"] if capability.required_fields else [])])


def _record_id_description(model: ObjectModel) -> str:
    if len(model.key) == 1:
        return f"The {model.key[0]} of the {model.name}."
    return f"The key of the {model.name}, as a JSON array in a string: [{', '.join(model.key)}]."


def output_schema(access: Access, objects: Mapping[str, ObjectModel]) -> JsonObject:
    record = _record_schema(access.model, access.grant.returns)
    if access.capability.behavior == "READ_ONLY":
        item = {"recordId": STRING, "record": record}
        return page_schema(closed_object(item, item))
    created: JsonObject = {}
    for name, fields in returned_on_creation(access.capability).items():
        for field, schema in _record_schema(objects[name], sorted(fields))["properties"].items():
            # Two objects may give one name different types.
            created[field] = schema if created.get(field, schema) == schema else {}
    return action_result_schema(record, closed_object(created))


def returned_on_creation(capability: Capability) -> dict[str, set[str]]:
    fields: dict[str, set[str]] = {}
    for step in capability.steps:
        fields.setdefault(step.object, set()).update(step.returns)
    return fields


def _record_schema(model: ObjectModel, names: Iterable[str]) -> JsonObject:
    return closed_object({name: schema_of(model.fields[name].kind, stored=True) for name in names})
