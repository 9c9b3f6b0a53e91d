"""Holding a call's record ID and arguments to the intersection of allow-lists, and to their types."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from capgate.errors import invalid_argument
from capgate.policy.access import Access
from capgate.snapshot.model import Capability, ObjectModel
from capgate.text import listed, printable, ticked
from capgate.values.fields import FieldType
from capgate.values.limits import accept
from capgate.values.record_ids import Key, parse_record_id
from capgate.values.wire import BadValue


def check_arguments(access: Access, arguments: Mapping[str, object]) -> dict[str, Any]:
    """The typed arguments. A field that the grant hides is refused exactly like one that does not exist."""
    inputs = access.inputs
    typed = {}
    for name, value in arguments.items():
        kind = inputs.get(name)
        if kind is None:
            accepted = f"The arguments are {listed(inputs, limit=100)}." if inputs else "There are no arguments."
            raise invalid_argument(printable(name[:128]), f"{ticked(name)} is not an argument here. {accepted}")
        try:
            typed[name] = accept(kind, value)
        except BadValue as bad:
            raise invalid_argument(name + printable(bad.path), bad.about(name) + ".") from None
    for name in access.required:
        if name not in typed:
            raise invalid_argument(name, f"{ticked(name)} is required.")
    return typed


def check_record_id(capability: Capability, model: ObjectModel, record_id: object) -> Key | None:
    if record_id is None:
        if capability.uses_record:
            raise invalid_argument("recordId", f"`recordId` is required: it names the {ticked(model.name)}.")
        return None
    if capability.behavior == "ACTION" and not capability.uses_record:
        raise invalid_argument("recordId", "This capability takes no `recordId`.")
    try:
        return parse_record_id(model.key_kinds, record_id)
    except BadValue as bad:
        raise invalid_argument("recordId", bad.about("recordId") + ".") from None


def filter_kind(kind: FieldType, match: str) -> FieldType:
    """What a read accepts as a filter on a field. Bounds bind what is written, so they do not limit a search."""
    plain = replace(kind.shape(), description=kind.description)
    if match == "range":
        ends = dict.fromkeys(("from", "to"), kind.shape())
        description = " ".join(filter(None, [kind.description, "A range; both ends are optional and inclusive."]))
        return FieldType(type="object", description=description, properties=ends)
    if match == "contains":
        description = " ".join(filter(None, [kind.description, "Matches any part of the text, ignoring case."]))
        return replace(plain, description=description)
    return replace(plain, enum=kind.enum, nullable=kind.nullable)
