"""The text that a person judges.

Every line starts with words of ours or of the manifest. Text from the agent or the database only ever appears in
quotes, with line breaks and invisible characters escaped, so it cannot pose as a line.
"""

from decimal import Decimal
from typing import Any

from capgate.plan.changes import Change, Plan
from capgate.plan.context import Context
from capgate.plan.queries import Row, record_id_of
from capgate.snapshot.model import ObjectModel
from capgate.text import printable, quoted
from capgate.values.canonical import sha256_hex
from capgate.values.fields import NUMERIC_TYPES, FieldType
from capgate.values.wire import canonical, to_wire

_LONGEST_LINE = 76
_LONGEST_LINE_AMONG_MANY = 160


def fingerprint(context: Context, record_id: str | None, idempotency_key: str) -> str:
    capability = context.access.capability
    request = {
        "capabilityCode": capability.code,
        "version": capability.version,
        "recordId": record_id,
        "idempotencyKey": idempotency_key,
        "arguments": canonical(context.arguments),
    }
    return sha256_hex(request)[:16]


def render_prompt(context: Context, plan: Plan, request_fingerprint: str) -> str:
    capability, model = context.access.capability, context.access.model
    record = f"{model.name} {_record_id(model, plan.record)}" if plan.record else model.name
    lines = [f"{printable(capability.title)}: {record}"]
    if plan.summary:
        lines.append(f"Summary: {quoted(plan.summary)}")
    lines.append("")
    # Many rows are quickest to take in at one line each.
    width = _LONGEST_LINE_AMONG_MANY if len(plan.changes) > 2 else _LONGEST_LINE
    for change in plan.changes:
        lines += _entry(_heading(change), _details(context, plan, change), width)
    if not plan.changes:
        lines.append("Nothing would change.")
    in_changes = {name for change in plan.changes for name in change.copied}
    arguments = [
        f"{printable(name)} {_value(kind, context.arguments[name])}"
        for name, kind in context.access.inputs.items()
        if name in context.arguments and name not in in_changes
    ]
    lines.append("")
    if arguments:
        lines += _entry("Asked with", arguments, width)
    caller = context.caller
    lines.append(
        f"Action: {capability.code} {capability.version}, by {quoted(caller.client)} for {quoted(caller.user)}"
    )
    lines.append(f"Fingerprint: {request_fingerprint}")
    return "\n".join(lines)


def _record_id(model: ObjectModel, row: Row) -> str:
    record_id = record_id_of(model, row)
    return printable(record_id) if len(model.key) > 1 else quoted(record_id)  # Several fields are JSON already.


def _entry(heading: str, details: list[str], width: int) -> list[str]:
    line = f"{heading}: {'; '.join(details)}" if details else heading
    return [line] if len(line) <= width else [f"{heading}:", *(f"  - {detail}" for detail in details)]


def _heading(change: Change) -> str:
    if change.target is None:
        return f"Create {change.model.name}"
    return f"Update {change.model.name} {_record_id(change.model, change.target)}"


def _details(context: Context, plan: Plan, change: Change) -> list[str]:
    """Values for the fields that the caller sent or may see; for the others, only their names."""
    visible = {*change.shown, *change.returns}
    if change.target and plan.record and change.model is context.access.model and change.target.key == plan.record.key:
        visible.update(context.access.grant.returns)
    details, unnamed = [], []
    for name in dict.fromkeys([*change.shown, *change.returns, *change.values, *change.links]):
        if name in change.links or not (name in visible or name in change.copied):
            unnamed.append(printable(name))
        elif detail := _detail(change, name, with_old_value=name in visible):
            details.append(f"{printable(name)} {detail}")
    if unnamed:
        details.append(f"{'also sets' if details else 'sets'} {', '.join(unnamed)}")
    return details


def _detail(change: Change, name: str, *, with_old_value: bool) -> str | None:
    kind = change.model.fields[name].kind
    new = _value(kind, change.values[name]) if name in change.values else None
    if change.target is None:
        return new
    if not with_old_value:
        return f"→ {new}"
    old = _value(kind, change.target[name]) if name in change.target else "(unreadable)"
    if name in change.differences:
        return f"{old} → {new} ({Decimal(str(change.differences[name])):+f})"
    if new is None:
        return old
    return f"{new} (unchanged)" if new == old else f"{old} → {new}"


def _value(kind: FieldType, value: Any) -> str:
    wire = to_wire(kind, value)
    return str(wire) if wire is not None and kind.type in NUMERIC_TYPES else quoted(wire)
