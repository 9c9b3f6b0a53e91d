"""The whole decision as one function, for programs that hold the request and the record themselves."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from capgate.errors import CallError, invalid_argument
from capgate.policy.arguments import check_arguments
from capgate.policy.decision import ALLOWED, Decision, authority, check_policies
from capgate.policy.identity import Caller, Identity, resolve_caller
from capgate.policy.scopes import OPERATIONS, Operation
from capgate.snapshot.model import ObjectModel
from capgate.snapshot.snapshot import Snapshot
from capgate.text import listed
from capgate.values.wire import BadValue, from_wire


def decide(
    snapshot: Snapshot,
    caller: Caller | Identity,
    code: str,
    *,
    now: datetime | None = None,
    operation: Operation | None = None,
    arguments: Mapping[str, object] | None = None,
    record: Mapping[str, object] | None = None,
) -> Decision:
    """Check scope, grant, tenant, organisation, permission, actor type and the policies on the caller.

    With `arguments` or `record`, also check the allow-lists, the types and every other Policy; one that reads a field
    which `record` lacks denies. Revocations, requirements and row policies need the database, so only a Gateway checks
    those. `operation` defaults to the one that runs the capability. Given `now`, this is a pure function.
    """
    if now is None:
        now = datetime.now(UTC)
    elif now.tzinfo is None:
        raise ValueError("`now` must have a time zone")
    if operation is not None and operation not in OPERATIONS:
        raise ValueError(f"`operation` must be one of {listed(OPERATIONS)}")
    try:
        if isinstance(caller, Identity):
            caller = resolve_caller(snapshot, caller)
        access = authority(snapshot, caller, operation, code, now)
        if isinstance(access, Decision):
            return access
        if arguments is None and record is None:
            return ALLOWED
        variables = {
            "caller": caller.for_cel,
            "capability": access.for_cel,
            "now": now,
            "args": check_arguments(access, arguments or {}),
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
