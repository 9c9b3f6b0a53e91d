"""Reading the rows of a Test document as the types of their fields."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from capgate.compiler.case_documents import RowDoc
from capgate.compiler.field_types import literal
from capgate.compiler.names import known
from capgate.compiler.project import Project
from capgate.compiler.sources import Node, Text
from capgate.review.testing.cases import ORG, TENANT, GivenRow
from capgate.snapshot.model import ObjectModel
from capgate.text import ticked
from capgate.values.fields import FieldType
from capgate.values.wire import from_wire

GENERATED_TYPES = frozenset({"integer", "bigint", "uuid", "string"})

_OWNERS = {TENANT: FieldType(type="string"), ORG: FieldType(type="string", nullable=True)}


def _as_stored(kind: FieldType) -> FieldType:
    """Bounds bind what is written, so a stored row may break them. The enum stays, to catch a misspelt value."""
    return replace(kind, minimum=None, maximum=None, min_length=None, max_length=None, min_items=None, max_items=None)


def given_row(project: Project, model: ObjectModel, doc: RowDoc, at: Node, *, owned: bool = True) -> GivenRow:
    """`owned` admits `$tenant` and `$org`."""
    report = project.report
    values: dict[str, Any] = {}
    for name in known(doc, {*model.fields, *(_OWNERS if owned else ())}, report, "field", model.name):
        if name in model.fields:
            kind = _as_stored(model.fields[name].kind)
        elif model.tenant_column if name == TENANT else model.org_column:
            kind = _OWNERS[name]
        elif name == TENANT and doc[name] == model.fixed_tenant:
            continue
        else:
            message = f"{ticked(model.name)} has no {'tenant' if name == TENANT else 'organisation'} column"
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
