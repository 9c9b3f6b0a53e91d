"""A client's grant joined with the capability version that it resolves to."""

from dataclasses import dataclass
from typing import Any

from capgate.snapshot.model import Capability, Client, Grant, ObjectModel, Rule
from capgate.snapshot.snapshot import Snapshot
from capgate.values.fields import FieldType

_KNOWN_BEFORE_THE_REQUEST = frozenset({"caller", "capability"})


@dataclass(frozen=True, slots=True, eq=False)
class Access:
    """Schema, policy, risk, object and steps of a call all come from here, and so from one version."""

    capability: Capability
    grant: Grant
    model: ObjectModel
    inputs: dict[str, FieldType]
    """The intersection of the capability's allow-list, the grant's and the published model."""
    fixed_tenants: frozenset[str]
    needs_org: bool
    caller_rules: tuple[Rule, ...]
    request_rules: tuple[Rule, ...]
    for_cel: dict[str, Any]
    tool: str
    """The tool that runs it, as this client's tool list spells it."""


def tool_name(verb: str, *, underscored: bool) -> str:
    return f"capability{'_' if underscored else '.'}{verb}"


def access_for(snapshot: Snapshot, client: str, code: str) -> Access | None:
    access: Access | None = snapshot.memo.get((client, code))
    if access is None:
        holder = snapshot.content.clients.get(client)
        if holder and code in holder.grants:
            access = snapshot.memo[client, code] = _join(snapshot, holder, code)
    return access


def _join(snapshot: Snapshot, client: Client, code: str) -> Access:
    grant = client.grants[code]
    capability = snapshot.capability(code, grant.version)
    verb = "invoke" if capability.behavior == "ACTION" else "read"
    objects = snapshot.content.objects
    touched = [objects[name] for name in (capability.object, *(step.object for step in capability.steps))]
    return Access(
        capability=capability,
        grant=grant,
        model=objects[capability.object],
        inputs={name: capability.inputs[name] for name in capability.allowed_fields if name in grant.fields},
        fixed_tenants=frozenset(filter(None, (objects[name].fixed_tenant for name in capability.uses))),
        needs_org=any(model.org_column for model in touched),
        caller_rules=tuple(rule for rule in capability.policies if rule.variables <= _KNOWN_BEFORE_THE_REQUEST),
        request_rules=tuple(rule for rule in capability.policies if not rule.variables <= _KNOWN_BEFORE_THE_REQUEST),
        for_cel={
            "code": capability.code,
            "version": capability.version,
            "behavior": capability.behavior,
            "risk": capability.risk,
        },
        tool=tool_name(verb, underscored=client.underscored_tool_names),
    )
