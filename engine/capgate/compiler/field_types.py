"""Checking field types, and reading literals as the type that their place calls for."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from capgate.compiler.diagnostics import Report, is_among
from capgate.compiler.documents import TypeDoc
from capgate.compiler.names import known, optional, plain
from capgate.compiler.sources import Node, Text, YamlList, YamlMap
from capgate.text import closest, listed, ticked
from capgate.values.fields import ANY_JSON, JSON_TYPES, NUMERIC_TYPES, TIME_TYPES, FieldType
from capgate.values.limits import accept
from capgate.values.wire import BadValue, to_wire

_FITS = {
    "enum": NUMERIC_TYPES | TIME_TYPES | {"string", "boolean", "uuid"},
    "minimum": NUMERIC_TYPES,
    "maximum": NUMERIC_TYPES,
    "minLength": {"string"},
    "maxLength": {"string"},
    "minItems": {"array"},
    "maxItems": {"array"},
    "items": {"array"},
    "precision": {"decimal"},
    "scale": {"decimal"},
    "zone": TIME_TYPES,
    "properties": {"object"},
    "required": {"object"},
}
_NEEDS = {"array": "items", "object": "properties"}
_ORDERED = (("minimum", "maximum"), ("minLength", "maxLength"), ("minItems", "maxItems"), ("scale", "precision"))
_BOOLEANS = {"true": True, "false": False}
_MOST_DIGITS = 300
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,9})?")


def field_type(doc: TypeDoc, report: Report) -> FieldType:
    for keyword in doc.origin:
        if keyword in _FITS and doc.type not in _FITS[keyword] and doc.has(keyword):
            message = f"{ticked(keyword)} does not fit the type {ticked(doc.type)}"
            report.error("bad-keyword", keyword, message, f"it is for {listed(sorted(_FITS[keyword]))}")
    if (needed := _NEEDS.get(doc.type)) and not doc.has(needed) and not doc.lost(needed):
        message = f"an {ticked(doc.type)} needs {ticked(needed)}"
        report.error("missing-key", doc.at("type"), message, "add it, or use `type: json` for any value")

    properties = {str(name): field_type(member, report) for name, member in (doc.properties or {}).items()}
    required = [name for name in doc.required or () if not is_among(name, doc.lost("properties"))]
    kind = FieldType(
        type=doc.type,
        description=optional(doc.description),
        nullable=doc.nullable,
        min_length=doc.min_length,
        max_length=doc.max_length,
        min_items=doc.min_items,
        max_items=doc.max_items,
        precision=doc.precision,
        scale=doc.scale,
        zone=None if doc.zone is None else _zone(doc.zone, report),
        items=field_type(doc.items, report) if doc.items else None,
        properties=properties,
        required=plain(known(required, properties, report, "property")),
    )
    if doc.type in NUMERIC_TYPES and (doc.minimum is not None or doc.maximum is not None):
        kind = replace(kind, minimum=_bound(kind, doc, "minimum", report), maximum=_bound(kind, doc, "maximum", report))
    _check_order(doc, kind, report)
    if doc.enum is not None and doc.type not in JSON_TYPES:
        kind = replace(kind, enum=_enum(kind, doc, report))
    return kind


@cache
def _zones() -> set[str]:
    """Without the name that means something else on each machine."""
    return available_timezones() - {"localtime"}


def _zone(name: Text, report: Report) -> str | None:
    if name not in _zones():
        likely = closest(name, _zones())
        help_line = f"did you mean {ticked(likely)}?" if likely else "use an IANA name, such as `Europe/Oslo`"
        report.error("bad-value", name, f"{ticked(name)} is not a time zone", help_line)
        return None
    return str(name)


def _bound(kind: FieldType, doc: TypeDoc, keyword: str, report: Report) -> Decimal | None:
    value = literal(replace(kind, nullable=False), doc.at(keyword), keyword, report) if doc.has(keyword) else None
    return None if value is None else Decimal(str(value))


def _check_order(doc: TypeDoc, kind: FieldType, report: Report) -> None:
    pairs = [
        (kind.minimum, kind.maximum),
        (kind.min_length, kind.max_length),
        (kind.min_items, kind.max_items),
        (kind.scale, kind.precision),
    ]
    for (low_key, high_key), (low, high) in zip(_ORDERED, pairs, strict=True):
        if low is not None and high is not None and low > high:
            message = f"{ticked(low_key)} is more than {ticked(high_key)}"
            report.error("bad-value", doc.at(low_key), message, "no value could fit; swap them?")


def _enum(kind: FieldType, doc: TypeDoc, report: Report) -> tuple[Any, ...] | None:
    if not doc.enum:
        report.error("bad-value", doc.at("enum"), "`enum` is empty", "list at least one value")
    errors = report.error_count
    first: dict[Any, Node] = {}
    for node in doc.enum or ():
        value = literal(kind, node, "enum", report)
        if value is not None and first.setdefault(value, node) is not node:
            report.duplicate("the value", str(node), node, first[value])
    return tuple(first) if report.error_count == errors else None


def literal(kind: FieldType, node: Node, name: str, report: Report) -> Any:
    """The wire form of a value written in YAML, held to its field's limits."""
    try:
        return to_wire(kind, accept(kind, as_json(kind, node), trusted=True))
    except BadValue as bad:
        subject = ticked(node) if isinstance(node, Text) else "this value"
        where = f"{ticked(bad.path.removeprefix('.'))} " if bad.path else ""
        help_line = "for the text, quote it" if isinstance(node, Text) and node.is_null else None
        message = f"{subject} does not fit {ticked(name)}: {where or 'it '}{bad.problem}"
        report.error("bad-value", node, message, help_line or f"its type is {ticked(kind.type)}")
        return None


def as_json(kind: FieldType, node: Node) -> Any:
    """`NO`, `010` and `1.10` stay text unless `kind` calls for something else."""
    if isinstance(node, YamlList):
        return [as_json(kind.item_type, item) for item in node]
    if isinstance(node, YamlMap):
        if kind.type == "object" and (unknown := [key for key in node if key not in kind.properties]):
            raise BadValue("is not one of its properties").inside(unknown[0])
        return {str(key): as_json(kind.properties.get(key, ANY_JSON), value) for key, value in node.items()}
    if node.is_null:
        return None
    untyped = kind.type == "json" and not node.style
    if (kind.type == "boolean" or untyped) and node.lower() in _BOOLEANS:
        return _BOOLEANS[node.lower()]
    if (kind.type == "number" or untyped) and (number := _JSON_NUMBER.fullmatch(node)):
        if not (number[2] or number[3]) and len(node) <= _MOST_DIGITS:
            return int(node)
        if Decimal(repr(float(node))) != Decimal(node):
            raise BadValue("must be a number that a 64-bit float holds exactly")
        return float(node)
    return str(node)
