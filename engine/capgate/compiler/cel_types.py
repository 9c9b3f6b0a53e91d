"""The CEL types of fields, rows and the built-in variables."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from capgate.expr.types import BOOL, DECIMAL, DOUBLE, INT, JSON, STRING, TIMESTAMP, Choices, Type, list_of
from capgate.snapshot.model import ObjectModel
from capgate.values.fields import TIME_TYPES, FieldType
from capgate.values.limits import enum_values

_SCALARS = {
    "string": STRING,
    "uuid": STRING,
    "boolean": BOOL,
    "number": DOUBLE,
    "integer": INT,
    "bigint": INT,
    "decimal": DECIMAL,
    "date": TIMESTAMP,
    "timestamp": TIMESTAMP,
    "json": JSON,
}


def cel_type(kind: FieldType) -> Type:
    if kind.type == "array":
        base = list_of(cel_type(kind.item_type))
    elif kind.type == "object":
        base = _record("", kind.properties, kind.required)
    else:
        base = _SCALARS[kind.type]
    if kind.enum and kind.type not in TIME_TYPES:
        base = replace(base, choices=Choices("value", frozenset(enum_values(kind))))
    return replace(base, nullable=True) if kind.nullable else base


def _record(name: str, members: Mapping[str, FieldType], required: Collection[str], *, needs_has: bool = False) -> Type:
    fields = {member: cel_type(kind) for member, kind in members.items()}
    return Type(
        "record", name=name, fields=fields, optional=frozenset(members).difference(required), needs_has=needs_has
    )


def row_type(model: ObjectModel) -> Type:
    fields = {name: cel_type(field.kind) for name, field in model.fields.items()}
    return Type("record", name=model.name, fields=fields, is_row=True)


def arguments_type(inputs: Mapping[str, FieldType], required: Collection[str]) -> Type:
    return _record("args", inputs, required, needs_has=True)


def _one_of(noun: str, values: Iterable[str]) -> Type:
    return replace(STRING, choices=Choices(noun, frozenset(values)))


def built_in_variables(
    roles: Iterable[str], permissions: Iterable[str], codes: Iterable[str], attributes: Mapping[str, FieldType]
) -> dict[str, Type]:
    nullable_string = replace(STRING, nullable=True)
    caller = {
        "user": STRING,
        "actorType": _one_of("value", ["USER", "SERVICE"]),
        "client": STRING,
        "serviceUser": nullable_string,
        "tenant": STRING,
        "org": nullable_string,
        "roles": list_of(_one_of("role", roles)),
        "permissions": list_of(_one_of("permission", permissions)),
        "scopes": list_of(STRING),
        "attributes": _record("caller.attributes", attributes, ()),
    }
    capability = {
        "code": _one_of("value", codes),
        "version": STRING,
        "behavior": _one_of("value", ["ACTION", "READ_ONLY"]),
        "risk": _one_of("value", ["LOW", "MEDIUM", "HIGH"]),
    }
    return {
        "caller": Type("record", name="caller", fields=caller),
        "capability": Type("record", name="capability", fields=capability),
        "now": TIMESTAMP,
    }
