"""Asking the engine who may use a grant."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from capgate.errors import ErrorCode
from capgate.expr import EvaluationError, Expression
from capgate.policy.access import Access
from capgate.policy.decision import Decision, authority, check_policies
from capgate.policy.identity import Caller
from capgate.policy.scopes import Operation
from capgate.review.access.conditions import Condition, policy_condition
from capgate.review.access.mentions import Path, mentioned_paths
from capgate.review.access.subjects import Subject, Subjects
from capgate.snapshot.model import Client, Rule
from capgate.snapshot.snapshot import Snapshot

# What is known of someone of whom nothing is known but a role.
_ROLE_FACTS = frozenset({"roles", "permissions", "actorType", "client", "serviceUser"})


@dataclass(frozen=True, slots=True, eq=False)
class Audience:
    """Equal audiences are one object. A role stands for anyone who holds just that role."""

    roles: tuple[str, ...]
    users: tuple[str, ...]
    service_user: str | None


class Outcome(NamedTuple):
    audience: Audience
    exempt: frozenset[str]
    """The text of each `when` that is false for these callers."""
    policies: tuple[Condition, ...]
    """Policies on the caller that the holder of a role may fail."""


class Judge:
    def __init__(
        self, snapshot: Snapshot, now: datetime, user: str | None, grants: Iterable[tuple[Access, Sequence[Condition]]]
    ) -> None:
        self._snapshot = snapshot
        self._now = now
        trees = {each.text: each.tree for grant in grants for each in _evaluated(*grant)}
        paths = {text: frozenset(mentioned_paths(tree)) for text, tree in trees.items()}
        self._subjects = Subjects(snapshot, frozenset[Path]().union(*paths.values()), user)
        self._personal = {text for text, found in paths.items() if not all(map(_follows_from_role, found))}
        self._outcomes: dict[object, list[Outcome]] = {}
        self._audiences: dict[tuple[Subject, ...], Audience] = {}

    def outcomes(self, client: Client, access: Access, conditions: Sequence[Condition]) -> list[Outcome]:
        """Grants that are equal in all that `authority` and the conditions look at are asked about once."""
        capability, grant = access.capability, access.grant
        whens = _caller_whens(conditions)
        reads_capability = any("capability" in each.variables for each in _evaluated(access, conditions))
        key = (
            (client.name, grant.allow_service, grant.expires is not None and grant.expires <= self._now),
            (capability.permission, capability.behavior, capability.private, reads_capability and capability.code),
            (access.fixed_tenants, access.needs_org, access.caller_rules, frozenset(whens)),
        )
        if key not in self._outcomes:
            self._outcomes[key] = list(self._decide(client, access, whens))
        return self._outcomes[key]

    def _decide(self, client: Client, access: Access, whens: Sequence[Expression]) -> Iterator[Outcome]:
        operation: Operation = "invoke" if access.capability.behavior == "ACTION" else "read"
        groups: dict[tuple[frozenset[str], tuple[Condition, ...]], list[Subject]] = {}
        for subject, caller in self._subjects.candidates(client, access):
            is_role = subject.kind == "role"
            verdict = authority(self._snapshot, caller, operation, access.capability.code, self._now)
            # A policy that refuses a bare role may pass a holder who has another role too, so it becomes a condition.
            if isinstance(verdict, Decision) and not (
                is_role and verdict.code in (ErrorCode.POLICY_DENIED, ErrorCode.POLICY_ERROR)
            ):
                continue
            known = [each for each in whens if not (is_role and each.text in self._personal)]
            exempt = frozenset(each.text for each in known if _is_false(each, caller, access))
            rules = [rule for rule in access.caller_rules if is_role and self._may_fail(rule, caller, access)]
            groups.setdefault((exempt, tuple(map(policy_condition, rules))), []).append(subject)
        for (exempt, policies), subjects in groups.items():
            if (key := tuple(subjects)) not in self._audiences:
                self._audiences[key] = _audience(subjects)
            yield Outcome(self._audiences[key], exempt, policies)

    def _may_fail(self, rule: Rule, holder: Caller, access: Access) -> bool:
        if rule.when and rule.when.text in self._personal:
            return True
        if rule.when and _is_false(rule.when, holder, access):
            return False
        return rule.that.text in self._personal or not check_policies([rule], _variables(holder, access))


def _caller_whens(conditions: Sequence[Condition]) -> list[Expression]:
    return [each.when for each in conditions if each.when and each.when.variables <= {"caller", "capability"}]


def _evaluated(access: Access, conditions: Sequence[Condition]) -> Iterator[Expression]:
    for rule in access.caller_rules:
        yield from filter(None, (rule.when, rule.that))
    yield from _caller_whens(conditions)


def _follows_from_role(path: Path) -> bool:
    return path[0] == "capability" or (len(path) > 1 and path[1] in _ROLE_FACTS)


def _variables(caller: Caller, access: Access) -> dict[str, object]:
    return {"caller": caller.for_cel, "capability": access.for_cel}


def _is_false(expression: Expression, caller: Caller, access: Access) -> bool:
    try:
        return expression.evaluate(_variables(caller, access)) is False
    except EvaluationError:
        return False


def _audience(subjects: Sequence[Subject]) -> Audience:
    def names(kind: str) -> tuple[str, ...]:
        return tuple(sorted({name for subject in subjects if subject.kind == kind for name in subject.names}))

    return Audience(names("role"), names("users"), min(names("service"), default=None))
