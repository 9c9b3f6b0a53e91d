"""One side of a comparison, and what its grants reach."""

from collections.abc import Iterator
from dataclasses import MISSING, dataclass, field, fields
from functools import cached_property
from typing import Any

from capgate.compiler.project import Project
from capgate.expr import Tree
from capgate.review.access.conditions import with_parents
from capgate.review.access.mentions import Path, membership_test, mentioned_paths, overlap
from capgate.review.diff.failing import cannot_fail
from capgate.snapshot.model import Capability, Guardrails, RowPolicy, Rule
from capgate.snapshot.snapshot import Content, Snapshot, seal
from capgate.text import ticked
from capgate.values.canonical import JsonObject


@dataclass(frozen=True)
class Side:
    snapshot: Snapshot
    capabilities: dict[str, Capability] = field(default_factory=dict)
    definitions: dict[str, JsonObject] = field(default_factory=dict)
    drafts: frozenset[str] = frozenset()
    following: frozenset[tuple[str, str]] = frozenset()
    """The client and code of each FOLLOW_MAJOR grant."""

    @property
    def content(self) -> Content:
        return self.snapshot.content

    @cached_property
    def granted(self) -> list[Capability]:
        clients = self.content.clients.values()
        references = {f"{code}@{grant.version}" for client in clients for code, grant in client.grants.items()}
        return [self.capabilities[reference] for reference in sorted(references)]

    @cached_property
    def reached(self) -> dict[str, set[str]]:
        """The objects that a granted capability or one of its policies depends on, each with those fields."""
        objects = self.content.objects
        used: dict[str, set[str]] = {}
        for capability in self.granted:
            for name, names in (*capability.uses.items(), (capability.object, capability.policy_fields)):
                used.setdefault(name, set()).update(names)
        for name in with_parents(list(used), objects):
            used.setdefault(name, set()).update(objects[name].policy_fields)
            for through in filter(None, (policy.through for policy in objects[name].row_policies)):
                used.setdefault(through.object, set()).update(through.match.values())
        return used

    @cached_property
    def roles_by_permission(self) -> dict[str, list[str]]:
        holders: dict[str, list[str]] = {}
        for role, permissions in sorted(self.content.roles.items()):
            for permission in permissions:
                holders.setdefault(permission, []).append(role)
        return holders

    def dependent_on(self, *path: str) -> str | None:
        """A rule or capability that may allow more when this fact is lost or changed."""
        return next((owner for mention, owner in self._mentions.items() if overlap(mention, path)), None)

    @cached_property
    def _mentions(self) -> dict[Path, str]:
        found: dict[Path, str] = {}
        for owner, paths in self._owners():
            for path in paths:
                found.setdefault(path, owner)
        return found

    def _owners(self) -> Iterator[tuple[str, Iterator[Path]]]:
        for name in self.reached:
            for policy in self.content.objects[name].row_policies:
                yield f"the row policy {ticked(policy.name)}", _risky_paths(policy)
        for capability in self.granted:
            for rule in capability.policies:
                yield f"the rule {ticked(rule.name)}", _risky_paths(rule)
            for rule in capability.require:
                yield ticked(capability.code, 128), _risky_paths(rule)
            in_rules = {id(each) for rule in capability.require for each in (rule.when, rule.that)}
            for expression in capability.expressions():
                if id(expression) not in in_rules:
                    yield ticked(capability.code, 128), mentioned_paths(expression.tree)


def _risky_paths(rule: Rule | RowPolicy) -> Iterator[Path]:
    """What a rule mentions, less the roles and permissions whose loss can only make it fail."""
    if rule.that:
        yield from _unless_helpful(rule.that.tree, helpful=True)
    if rule.when:
        # A `when` that fails denies, so one that can fail may pass a caller by turning either way.
        sure = cannot_fail(rule.when, {})
        yield from _unless_helpful(rule.when.tree, helpful=False) if sure else mentioned_paths(rule.when.tree)


def _unless_helpful(tree: Tree, *, helpful: bool) -> Iterator[Path]:
    """`helpful` says whether the caller is better off when `tree` is true."""
    match tree:
        case ["call", "!" | "&&" | "||" as operator, *operands]:
            for operand in operands:
                yield from _unless_helpful(operand, helpful=helpful != (operator == "!"))
        case _ if not (helpful and membership_test(tree)):
            yield from mentioned_paths(tree)


def side_of(project: Project) -> Side:
    """Raises CompileError if the project has errors."""
    following = frozenset(
        (client, str(code))
        for code, grants in project.grant_docs.items()
        for client, grant in grants
        if grant.strategy != "PINNED"
    )
    return Side(project.snapshot(), project.capabilities, project.definitions, frozenset(project.drafts), following)


def empty_side() -> Side:
    """A project that allows nothing."""
    parts: dict[str, Any] = {
        each.name: {} for each in fields(Content) if each.default is MISSING and each.default_factory is MISSING
    }
    parts["guardrails"] = Guardrails()
    return Side(seal(Content(**parts)))
