"""A capability's `let`: named values and look-ups, each of which may use those above it."""

from collections.abc import Mapping
from dataclasses import replace

from capgate.compiler.cel_types import cel_type
from capgate.compiler.documents import LookupDoc
from capgate.compiler.names import VARIABLE, has_form, known
from capgate.compiler.objects import comparable_fields
from capgate.compiler.scope import Scope
from capgate.compiler.sources import Text
from capgate.expr.types import Type, list_of
from capgate.snapshot.model import Let
from capgate.text import ticked

_RESERVED = frozenset(
    "item index math lists strings true false null in as break const continue else for function if import let loop "
    "package namespace return var void while".split()
)


def compile_lets(docs: Mapping[Text, LookupDoc | Text], scope: Scope) -> tuple[Let, ...]:
    report = scope.world.report
    lets = []
    for name, doc in docs.items():
        if name in scope.variables or name in _RESERVED:
            report.error("reserved", name, f"{ticked(name)} already means something in CEL", "choose another name")
        elif has_form(VARIABLE, name, report):
            let = _value(str(name), doc, scope) if isinstance(doc, Text) else _lookup(str(name), doc, scope)
            if let is None:
                scope.broken_variables.add(name)
            else:
                lets.append(let)
    return tuple(lets)


def _value(name: str, source: Text, scope: Scope) -> Let | None:
    checked = scope.check(source)
    if checked is None:
        return None
    scope.variables[name] = checked.type
    if field := scope.sensitive_source(checked):
        scope.sensitive[name] = field
    return Let(name=name, value=checked.expression)


def _lookup(name: str, doc: LookupDoc, scope: Scope) -> Let | None:
    report = scope.world.report
    object_name = doc.all if doc.one is None else doc.one
    if object_name is None or (doc.one is not None and doc.all is not None):
        if not (doc.lost("one") or doc.lost("all")):
            message = "a look-up needs exactly one of `one` and `all`"
            report.error("bad-value", next(iter(doc.origin), doc.origin), message, "each names an object")
        return None
    model = scope.world.model(object_name)
    if model is None:
        return None
    where = {}
    for field in comparable_fields(
        model, known(doc.where, model.fields, report, "field", model.name), "matched", report
    ):
        source = doc.where[field]
        wanted = replace(cel_type(model.fields[field].kind), nullable=True)
        checked = scope.check(source)
        # Checked again against the field, so that literals take its type and stay within its enum.
        if checked is not None:
            checked = scope.check(source, _list_or_single(checked.type, wanted))
        if checked is not None:
            where[str(field)] = checked.expression
            scope.reads.add((model.name, str(field)))
            # The row that is found holds the value that was looked for, and tells whose value it is.
            if leaked := (str(field) if model.fields[field].sensitive else scope.sensitive_source(checked)):
                scope.sensitive[name] = leaked
    row = scope.world.rows[model.name]
    if doc.one is None:
        scope.variables[name] = list_of(row)
        return Let(name=name, all=model.name, where=where)
    scope.variables[name] = replace(row, nullable=True)
    return Let(name=name, one=model.name, where=where)


def _list_or_single(found: Type, wanted: Type) -> Type:
    return replace(list_of(wanted), nullable=True) if found.kind == "list" else wanted
