"""Reading the rows of a Test document as the types of their fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from capgate.compiler.case_documents import RowDoc
from capgate.compiler.field_types import literal
from capgate.compiler.names import known
from capgate.compiler.project import Project
from capgate.compiler.sources import Node, Text
from capgate.review.testing.cases import MANAGED, ORG, TENANT, GivenRow, managed_columns
from capgate.snapshot.model import ObjectModel
from capgate.text import closest, ticked
from capgate.values.fields import FieldType
from capgate.values.wire import from_wire

GENERATED_TYPES = frozenset({"integer", "bigint", "uuid", "string"})

_COLUMN_NOUNS = {TENANT: "tenant column", ORG: "organisation column"}
_NO_LIMITS: dict[str, Any] = dict.fromkeys("enum minimum maximum min_length max_length min_items max_items".split())


def _as_stored(kind: FieldType) -> FieldType:
    """Bounds and enums bind what is written, so a stored row may break them."""
    properties = {name: _as_stored(each) for name, each in kind.properties.items()}
    return replace(kind, items=kind.items and _as_stored(kind.items), properties=properties, **_NO_LIMITS)


def _check_spelling(project: Project, kind: FieldType, name: str, node: Node) -> None:
    """A misspelt status is refused like any other, so it would pass a case that expects a refusal."""
    choices = [each for each in kind.enum or () if isinstance(each, str)]
    is_outside = isinstance(node, Text) and not node.is_null and node not in choices
    if is_outside and (likely := closest(str(node), choices)):
        message = f"{ticked(str(node))} is not in the `enum` of {ticked(name)}"
        project.report.warning("not-in-enum", node, message, f"did you mean {ticked(likely)}?")


def given_row(project: Project, model: ObjectModel, doc: RowDoc, at: Node, *, owned: bool = True) -> GivenRow:
    """`owned` admits `$tenant`, `$org` and the stamps."""
    report = project.report
    values: dict[str, Any] = {}
    for name in known(doc, {*model.fields, *(MANAGED if owned else ())}, report, "field", model.name):
        if name in model.fields:
            kind = _as_stored(model.fields[name].kind)
            _check_spelling(project, model.fields[name].kind, name, doc[name])
        elif name in managed_columns(model):
            kind = FieldType(type="string", nullable=name != TENANT)
        elif name == TENANT and doc[name] == model.fixed_tenant:
            continue
        else:
            message = f"{ticked(model.name)} has no {_COLUMN_NOUNS.get(name, f'`{name[1:]}` stamp')}"
            report.error("misplaced", name, message, f"remove {ticked(name)}")
            continue
        values[str(name)] = from_wire(kind, literal(kind, doc[name], name, report), trusted=True)
    return GivenRow(model.name, values, at.span)


def given_rows(project: Project, docs: Mapping[Text, Sequence[RowDoc]]) -> tuple[GivenRow, ...]:
    return tuple(
        given_row(project, project.objects[name], doc, next(iter(doc), name))
        for name in known(docs, project.objects, project.report, "object")
        for doc in docs[name]
    )


def check_keys(
    project: Project, rows: Iterable[GivenRow], tenant: str, taken: Mapping[object, GivenRow]
) -> dict[object, GivenRow]:
    """Report a key that is missing, repeated or `taken`. Returns the rows by key."""
    found: dict[object, GivenRow] = {}
    for row in rows:
        model = project.objects[row.object]
        missing = [name for name in model.key if name not in row.values and name in model.fields]
        for name in missing:
            if model.fields[name].kind.type not in GENERATED_TYPES:
                message = f"this row leaves out {ticked(name)}, which is part of its key"
                project.report.error("missing-key", row.place, message, "a key of its type is not generated; add it")
        key = tuple(map(row.values.get, model.key))
        if None not in key:
            identity = (row.object, row.values.get(TENANT, tenant), repr(key))
            if (first := taken.get(identity) or found.setdefault(identity, row)) is not row:
                message = f"two rows of {ticked(row.object)} have this key"
                project.report.error("duplicate", row.place, message, f"the first is at {first.place}")
    return found
