"""What must hold, beyond the caller's authority, for a call to go through."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from capgate.expr import Expression
from capgate.policy.access import Access
from capgate.snapshot.model import ObjectModel, RowPolicy, Rule
from capgate.values.times import format_timestamp

Kind = Literal["grant", "visibility", "organisation", "policy", "row policy", "requirement", "step"]


@dataclass(frozen=True, slots=True)
class Condition:
    kind: Kind
    name: str
    text: str
    when: Expression | None = field(default=None, compare=False)


def rule_text(rule: Rule | RowPolicy) -> str:
    demands = [rule.that.text] if rule.that else []
    if isinstance(rule, RowPolicy) and rule.through:
        pairs = ", ".join(f"{theirs} = record.{own}" for own, theirs in sorted(rule.through.match.items()))
        demands.append(f"an allowed {rule.through.object} with {pairs}")
    return (f"when {rule.when.text}: " if rule.when else "") + "; and ".join(demands)


def with_parents(names: Iterable[str], objects: Mapping[str, ObjectModel]) -> list[str]:
    """The objects, and those whose row policies they inherit through `through`."""
    found = dict.fromkeys(names)
    pending = list(found)
    while pending:
        for policy in objects[pending.pop()].row_policies:
            if policy.through and policy.through.object not in found:
                found[policy.through.object] = None
                pending.append(policy.through.object)
    return list(found)


def policy_condition(rule: Rule) -> Condition:
    return Condition("policy", rule.name, rule_text(rule), rule.when)


def conditions_of(access: Access, objects: Mapping[str, ObjectModel]) -> Iterator[Condition]:
    """All but the policies on the caller alone, which `authority` decides."""
    capability = access.capability
    if access.grant.expires:
        yield Condition("grant", "expires", f"until {format_timestamp(access.grant.expires)}")
    if capability.private:
        yield Condition("visibility", "PRIVATE", "only through the Python API, not over MCP")
    has_rows = capability.uses_record or capability.behavior == "READ_ONLY"
    touched = [*([capability.object] if has_rows else []), *(step.object for step in capability.steps)]
    for name in with_parents(touched, objects):
        if objects[name].org_column:
            yield Condition("organisation", name, "only rows of the caller's active organisation")
        for policy in objects[name].row_policies:
            yield Condition("row policy", f"{policy.name} on {name}", rule_text(policy), policy.when)
    yield from map(policy_condition, access.request_rules)
    for rule in capability.require:
        name = f"{rule.name.removeprefix('require/')} of {capability.code}"
        yield Condition("requirement", name, rule_text(rule), rule.when)
