"""Grants, each with the version that it resolves to and that version's policies."""

from collections.abc import Iterator
from functools import partial
from typing import cast

from capgate.compiler.comparison import as_granted, compare, terms_of
from capgate.compiler.definitions import differences
from capgate.expr import Expression
from capgate.policy.access import Access, access_for
from capgate.review.access.exposures import exposures
from capgate.review.access.guessing import questions
from capgate.review.diff.changes import Change, Effect, joined, other_changes, plain
from capgate.review.diff.failing import facts_of
from capgate.review.diff.rules import RuleChange, rule_changes, summarise
from capgate.review.diff.sides import Side
from capgate.snapshot import codec
from capgate.snapshot.model import Capability, Grant
from capgate.text import ticked
from capgate.values.canonical import JsonObject

_GRANT_PARTS = ("version", "fields", "returns", "allow_service", "expires")
_CAPABILITY_PARTS = frozenset(
    # Prose, what the lock's definition holds or implies, and the policies.
    "code version title description keywords object behavior risk permission private allowed_step_types "
    "allowed_fields required_fields inputs uses_record let require summary steps main_step match order_by returns "
    "uses policies policy_fields".split()
)
_PHRASES = {"read": "read", "filter": "search by", "write": "write"}

_Abilities = dict[tuple[str, str], set[tuple[str, str]]]
"""By verb and object: each field, with the way in which it is reached."""


def grant_changes(old: Side, new: Side) -> Iterator[Change]:
    policies: dict[RuleChange, dict[str, None]] = {}
    for client in sorted(old.content.clients.keys() | new.content.clients.keys()):
        before, after = _grants_of(old, client), _grants_of(new, client)
        for code in sorted(before.keys() | after.keys()):
            was, now = before.get(code), after.get(code)
            if was != now:
                yield from _ability_changes(old, new, client, code)
            if was and now:
                yield from _term_changes(old, new, client, code)
                first, second = old.capabilities[f"{code}@{was.version}"], new.capabilities[f"{code}@{now.version}"]
                yield from other_changes(ticked(code, 128), first, second, _CAPABILITY_PARTS)
                yield from _reinterpreted(first, second)
                yield from _new_guesses(old, new, first, second)
                facts = partial(facts_of, old.content.objects[first.object], first.inputs)
                for change in rule_changes(first.policies, second.policies, facts):
                    policies.setdefault(change, {})[code] = None
    yield from summarise("the rule", policies)


def _reinterpreted(old: Capability, new: Capability) -> Iterator[Change]:
    """Types can change what the same text means: `has()` of a required value asks whether it is null."""
    before, after = list(old.expressions()), list(new.expressions())
    if before == after:
        return
    was, now = _meanings(before), _meanings(after)
    for text in sorted(was.keys() & now.keys()):
        if was[text] != now[text]:
            message = f"an expression of {ticked(new.code, 128)} may mean something else, because a type changed"
            yield Change("widens", message, text, text)


def _meanings(expressions: list[Expression]) -> dict[str, set[str]]:
    """By each term of `&&`, since a requirement may gain one without counting as changed."""
    found: dict[str, set[str]] = {}
    for each in expressions:
        texts = terms_of(each.text) if "&&" in each.text else [each.text]
        trees = each.tree[2:] if each.tree[:2] == ["call", "&&"] else [each.tree]
        for index, text in enumerate(texts):
            found.setdefault(text, set()).add(repr(trees[index] if len(trees) == len(texts) else each.tree))
    return found


def _new_guesses(old: Side, new: Side, was: Capability, now: Capability) -> Iterator[Change]:
    """The one way in which a further rule gives more."""
    if (was.let, was.policies, was.require, was.steps) == (now.let, now.policies, now.require, now.steps):
        return
    asked = {each.texts for each in questions(was, old.content.objects)}
    for each in questions(now, new.content.objects):
        if each.guessed and each.texts not in asked:
            message = (
                f"the {each.kind} {ticked(each.name, 300)} of {ticked(now.code, 128)} "
                f"lets an agent test guesses at the sensitive {ticked(each.guessed)}"
            )
            yield Change("widens", message, None, "; ".join(each.texts))


def _grants_of(side: Side, client: str) -> dict[str, Grant]:
    holder = side.content.clients.get(client)
    return holder.grants if holder else {}


def _abilities(side: Side, access: Access | None) -> _Abilities:
    found: _Abilities = {}
    if access:
        unexplained = set(access.inputs)
        for each in exposures(access, side.content.objects):
            found.setdefault((_PHRASES[each.verb], each.object), set()).add((each.field, each.how))
            if each.how == "argument" or (each.verb == "filter" and each.how != "order"):
                unexplained.discard(each.field)
        found["send", ""] = {(name, "") for name in unexplained}
    return found


def _ability_changes(old: Side, new: Side, client: str, code: str) -> Iterator[Change]:
    was, now = access_for(old.snapshot, client, code), access_for(new.snapshot, client, code)
    before, after = _abilities(old, was), _abilities(new, now)
    directions: list[tuple[Effect, str, Side, Access | None, Access | None, _Abilities, _Abilities]] = [
        ("widens", "can now", new, now, was, after, before),
        ("narrows", "can no longer", old, was, now, before, after),
    ]
    for effect, can, side, access, other_access, more, less in directions:
        if access is None:
            continue
        start, capability = f"{ticked(client, 255)} {can}", ticked(code, 128)
        holders = _holders(side, client, access)
        if other_access is None:
            message = f"{start} use {capability} {access.grant.version}, {holders}"
            yield Change(effect, message, plain(was and was.grant), plain(now and now.grant))
        for (verb, name), ways in sorted(more.items()):
            if names := sorted({field for field, _ in ways - less.get((verb, name), set())}):
                where = f" on {ticked(name, 255)}" if name else ""
                yield Change(effect, f"{start} {verb} {joined(names)}{where}, {holders} (through {capability})")


def _holders(side: Side, client: str, access: Access) -> str:
    roles = side.roles_by_permission.get(access.capability.permission, [])
    if not roles:
        return f"for whoever is given {ticked(access.capability.permission)}"
    service = access.grant.allow_service and side.content.clients[client].service_user
    return f"for role{'s' if len(roles) > 1 else ''} {joined(roles)}{', also as a service' if service else ''}"


def _term_changes(old: Side, new: Side, client: str, code: str) -> Iterator[Change]:
    was, now = old.content.clients[client].grants[code], new.content.clients[client].grants[code]
    subject = f"the grant of {ticked(code, 128)} to {ticked(client, 255)}"
    followed, follows = (client, code) in old.following, (client, code) in new.following
    if follows and not followed:
        yield Change("widens", f"{subject} now follows new versions", "PINNED", "FOLLOW_MAJOR")
    elif followed and not follows:
        yield Change("narrows", f"{subject} is now pinned", "FOLLOW_MAJOR", "PINNED")
    if was.allow_service != now.allow_service:
        effect: Effect = "widens" if now.allow_service else "narrows"
        yield Change(effect, f"{subject} {'now' if now.allow_service else 'no longer'} works without a person")
    if was.expires != now.expires:
        later = was.expires is not None and (now.expires is None or now.expires > was.expires)
        message = f"{subject} {'lasts longer' if later else 'ends sooner'}"
        yield Change(
            "widens" if later else "narrows", message, *(plain(each.expires) or "never" for each in (was, now))
        )
    yield from other_changes(subject, was, now, _GRANT_PARTS)
    definitions = old.definitions[f"{code}@{was.version}"], new.definitions[f"{code}@{now.version}"]
    if was.version != now.version or (definitions[0] != definitions[1] and any(differences(*definitions))):
        yield from _version_changes(old, new, client, code)


def _version_changes(old: Side, new: Side, client: str, code: str) -> Iterator[Change]:
    was, now = (cast(Access, access_for(side.snapshot, client, code)) for side in (old, new))
    move = f"{ticked(client, 255)} moves from {ticked(code, 128)} {was.grant.version} to {now.grant.version}"
    yield Change("neutral", move)
    if owner := old.dependent_on("capability", "version"):
        yield Change("widens", f"{move}, and {owner} depends on the version")
    found = list(compare(_definition(old, was), _definition(new, now)))
    widening = {each.what for each in found if each.effect == "widens"}
    for each in found:
        if each.effect == "widens" or each.what not in widening:
            effect: Effect = "widens" if each.effect == "widens" else "narrows"
            yield Change(effect, f"{move}: {each.what}", each.before, each.after)


def _definition(side: Side, access: Access) -> JsonObject:
    """With the limits of every input, which the lock leaves out for an object's fields."""
    capability = access.capability
    inputs = {name: codec.dump(kind) for name, kind in capability.inputs.items()}
    definition = side.definitions[f"{capability.code}@{capability.version}"] | {"inputs": inputs}
    return as_granted(definition, access.grant.fields, access.grant.returns)
