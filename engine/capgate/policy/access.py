"""A client's grant joined with the capability version that it resolves to."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from capgate.policy.scopes import Operation
from capgate.snapshot.model import Capability, Client, Grant, ObjectModel, Rule
from capgate.snapshot.snapshot import Snapshot
from capgate.values.canonical import canonical_json
from capgate.values.fields import FieldType

T = TypeVar("T")

_KNOWN_BEFORE_THE_REQUEST = frozenset({"caller", "capability"})


@dataclass(frozen=True, slots=True, eq=False)
class Access:
    """Schema, policy, risk, object and steps of a call all come from here, and so from one version.

    What a decision reads is copied to the top, and shared between accesses where it is equal: in a large catalogue, a
    decision's time goes on memory that is not in the processor's cache.
    """

    operation: Operation
    expires: datetime | None
    private: bool
    fixed_tenants: frozenset[str]
    needs_org: bool
    permission: str
    caller_rules: tuple[Rule, ...]
    inputs: dict[str, FieldType]
    """The intersection of the capability's allow-list, the grant's and the published model."""
    required: tuple[str, ...]
    request_rules: tuple[Rule, ...]
    for_cel: dict[str, Any]
    capability: Capability
    grant: Grant
    model: ObjectModel
    tool: str
    """The tool that runs it, as this client's tool list spells it."""


def tool_name(verb: str, *, underscored: bool) -> str:
    return f"capability{'_' if underscored else '.'}{verb}"


def access_for(snapshot: Snapshot, client: str, code: str) -> Access | None:
    joined: dict[str, Access] | None = snapshot.memo.get((Access, client))
    if joined is not None and (access := joined.get(code)):
        return access
    holder = snapshot.content.clients.get(client)
    if holder is None or code not in holder.grants:
        return None
    access = snapshot.memo.setdefault((Access, client), {})[code] = _join(snapshot, holder, code)
    return access


def _join(snapshot: Snapshot, client: Client, code: str) -> Access:
    def shared(key: Hashable, value: T) -> T:
        first: T = snapshot.memo.setdefault((_join, key), value)
        return first

    grant = client.grants[code]
    capability = snapshot.capability(code, grant.version)
    operation: Operation = "invoke" if capability.behavior == "ACTION" else "read"
    objects = snapshot.content.objects
    touched = [objects[name] for name in (capability.object, *(step.object for step in capability.steps))]
    tenants = frozenset(filter(None, (objects[name].fixed_tenant for name in capability.uses)))
    names = [name for name in capability.allowed_fields if name in grant.fields]
    spelling = canonical_json([names, snapshot.content.capabilities[f"{code}@{grant.version}"].get("inputs")])
    return Access(
        operation=operation,
        expires=grant.expires,
        private=capability.private,
        fixed_tenants=shared(tenants, tenants),
        needs_org=any(model.org_column for model in touched),
        permission=sys.intern(capability.permission),
        caller_rules=tuple(rule for rule in capability.policies if rule.variables <= _KNOWN_BEFORE_THE_REQUEST),
        inputs=shared(spelling, {name: capability.inputs[name] for name in names}),
        required=shared(capability.required_fields, capability.required_fields),
        request_rules=tuple(rule for rule in capability.policies if not rule.variables <= _KNOWN_BEFORE_THE_REQUEST),
        for_cel={
            "code": capability.code,
            "version": capability.version,
            "behavior": capability.behavior,
            "risk": capability.risk,
        },
        capability=capability,
        grant=grant,
        model=objects[capability.object],
        tool=tool_name(operation, underscored=client.underscored_tool_names),
    )
