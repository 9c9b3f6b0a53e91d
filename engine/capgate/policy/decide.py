"""The whole decision as one pure function, for callers that hold the request and the record themselves."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from capgate.errors import CallError, invalid_argument
from capgate.policy.arguments import check_arguments
from capgate.policy.decision import ALLOWED, Decision, authority, check_policies
from capgate.policy.identity import Caller
from capgate.policy.scopes import Operation
from capgate.snapshot.model import ObjectModel
from capgate.snapshot.snapshot import Snapshot
from capgate.values.wire import BadValue, from_wire


def decide(
    snapshot: Snapshot,
    caller: Caller,
    code: str,
    *,
    now: datetime,
    operation: Operation = "invoke",
    arguments: Mapping[str, object] | None = None,
    record: Mapping[str, object] | None = None,
) -> Decision:
    """Check scope, grant, tenant, organisation, permission, actor type and the policies on the caller.

    With `arguments`, also check the allow-lists, the types and every other Policy; one that reads a field which
    `record` lacks denies. Requirements and row policies need the database, so `invoke` and `read` run those.
    """
    access = authority(snapshot, caller, operation, code, now)
    if isinstance(access, Decision):
        return access
    if arguments is None:
        return ALLOWED
    try:
        variables = {
            "caller": caller.for_cel,
            "capability": access.for_cel,
            "now": now,
            "args": check_arguments(access, arguments),
        }
        if record is not None:
            variables["record"] = _typed_record(access.model, record)
    except CallError as error:
        return Decision(False, error.code, error.rule, error.message, error.field)
    return check_policies(access.request_rules, variables)


def _typed_record(model: ObjectModel, record: Mapping[str, object]) -> dict[str, Any]:
    typed = {}
    for name, value in record.items():
        if name in model.fields:
            try:
                typed[name] = from_wire(model.fields[name].kind, value, trusted=True)
            except BadValue as bad:
                raise invalid_argument("record", bad.about(f"record.{name}") + ".") from None
    return typed
