"""Asking the engine about every grant, for everyone who might use it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from capgate.errors import ErrorCode
from capgate.expr import EvaluationError, Expression
from capgate.policy.access import Access, access_for
from capgate.policy.decision import Decision, authority, check_policies
from capgate.policy.identity import Caller
from capgate.policy.scopes import Operation
from capgate.review.access.conditions import Condition, conditions_of, policy_condition
from capgate.review.access.exposures import Exposure, Verb, exposures
from capgate.review.access.mentions import Path, mentioned_paths
from capgate.review.access.subjects import Subject, Subjects
from capgate.snapshot.model import Client
from capgate.snapshot.snapshot import Snapshot

# What is known of someone of whom nothing is known but a role.
_ROLE_FACTS = frozenset({"roles", "permissions", "actorType", "client", "serviceUser"})


@dataclass(frozen=True, slots=True, eq=False)
class Audience:
    """Rows with the same callers share one. A role stands for anyone who holds just that role."""

    roles: tuple[str, ...]
    users: tuple[str, ...]
    service_user: str | None


@dataclass(frozen=True, slots=True)
class AccessRow:
    object: str
    field: str
    verb: Verb
    how: tuple[str, ...]
    client: str
    capability: str
    version: str
    audience: Audience
    conditions: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class _Granted:
    client: Client
    access: Access
    exposures: list[Exposure]
    conditions: list[Condition]


def survey(
    snapshot: Snapshot,
    now: datetime,
    *,
    user: str | None = None,
    client: str | None = None,
    object_name: str | None = None,
    field: str | None = None,
) -> list[AccessRow]:
    """In order of object and field. Tokens are taken to have every scope, and nothing to be revoked."""
    grants = list(_grants(snapshot, client, object_name, field))
    paths = {expression.text: frozenset(mentioned_paths(expression.tree)) for expression in _on_the_caller(grants)}
    subjects = Subjects(snapshot, frozenset[Path]().union(*paths.values()), user)
    personal = {text for text, found in paths.items() if not all(map(_follows_from_role, found))}
    audiences: dict[tuple[Subject, ...], Audience] = {}
    rows: list[AccessRow] = []
    for granted in grants:
        by_conditions: dict[tuple[Condition, ...], list[Subject]] = {}
        for subject, caller in subjects.candidates(granted.client, granted.access):
            unknown = personal if subject.kind == "role" else None
            if (conditions := _conditions_for(snapshot, granted, caller, now, unknown)) is not None:
                by_conditions.setdefault(conditions, []).append(subject)
        for conditions, allowed in by_conditions.items():
            if (key := tuple(allowed)) not in audiences:
                audiences[key] = _audience(key)
            rows += _rows(granted, audiences[key], conditions)
    return sorted(rows, key=lambda row: (row.object, row.field, row.verb, row.client, row.capability))


def _grants(snapshot: Snapshot, client: str | None, object_name: str | None, field: str | None) -> Iterator[_Granted]:
    objects = snapshot.content.objects
    for holder in snapshot.content.clients.values():
        for code in holder.grants if client in (None, holder.name) else ():
            if access := access_for(snapshot, holder.name, code):
                every = exposures(access, objects)
                if wanted := [
                    each for each in every if object_name in (None, each.object) and field in (None, each.field)
                ]:
                    yield _Granted(holder, access, wanted, list(conditions_of(access, objects)))


def _is_on_the_caller(expression: Expression) -> bool:
    return expression.variables <= {"caller", "capability"}


def _on_the_caller(grants: Sequence[_Granted]) -> Iterator[Expression]:
    """The expressions that the survey evaluates."""
    for granted in grants:
        for rule in granted.access.caller_rules:
            yield from filter(None, (rule.when, rule.that))
        yield from (each.when for each in granted.conditions if each.when and _is_on_the_caller(each.when))


def _follows_from_role(path: Path) -> bool:
    return path[0] == "capability" or (len(path) > 1 and path[1] in _ROLE_FACTS)


def _conditions_for(
    snapshot: Snapshot, granted: _Granted, caller: Caller, now: datetime, unknown: set[str] | None
) -> tuple[Condition, ...] | None:
    """None if the caller is denied. For a role, `unknown` holds the expressions that depend on who holds it."""
    access = granted.access
    operation: Operation = "invoke" if access.capability.behavior == "ACTION" else "read"
    verdict = authority(snapshot, caller, operation, access.capability.code, now)
    # A policy that refuses a bare role may pass a holder who has another role too, so it is shown as a condition.
    if isinstance(verdict, Decision) and (
        unknown is None or verdict.code not in (ErrorCode.POLICY_DENIED, ErrorCode.POLICY_ERROR)
    ):
        return None
    variables = {"caller": caller.for_cel, "capability": access.for_cel}

    def may_apply(when: Expression | None) -> bool:
        if when is None or not _is_on_the_caller(when) or (unknown and when.text in unknown):
            return True
        try:
            return when.evaluate(variables) is not False
        except EvaluationError:
            return True

    conditions = [each for each in granted.conditions if may_apply(each.when)]
    if unknown is not None:
        for rule in access.caller_rules:
            is_personal = any(each and each.text in unknown for each in (rule.when, rule.that))
            if may_apply(rule.when) and (is_personal or not check_policies([rule], variables)):
                conditions.append(policy_condition(rule))
    return tuple(conditions)


def _audience(subjects: Sequence[Subject]) -> Audience:
    def names(kind: str) -> tuple[str, ...]:
        return tuple(sorted({name for subject in subjects if subject.kind == kind for name in subject.names}))

    return Audience(names("role"), names("users"), min(names("service"), default=None))


def _rows(granted: _Granted, audience: Audience, conditions: tuple[Condition, ...]) -> Iterator[AccessRow]:
    capability = granted.access.capability
    ways: dict[tuple[str, str, Verb, tuple[Condition, ...]], dict[str, None]] = {}
    for each in granted.exposures:
        of_step: tuple[Condition, ...] = ()
        if each.step is not None and (when := capability.steps[each.step].when):
            of_step = (Condition("step", f"{each.step + 1} of {capability.code}", when.text),)
        ways.setdefault((each.object, each.field, each.verb, of_step), {})[each.how] = None
    client, code, version = granted.client.name, capability.code, capability.version
    for (name, field, verb, of_step), how in ways.items():
        yield AccessRow(name, field, verb, tuple(how), client, code, version, audience, conditions + of_step)
