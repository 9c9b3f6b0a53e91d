"""Clients, roles and users. Gaining anything widens; losing something does too if a rule turns on its absence.

Only the old side's rules matter for that: a new rule only takes away, and a changed one is a widening of its own.
"""

from collections.abc import Collection, Iterable, Iterator

from capgate.review.diff.changes import Change, Effect, added, joined, limit_change, other_changes, plain
from capgate.review.diff.sides import Side
from capgate.snapshot.model import Client, User
from capgate.text import listed, ticked
from capgate.values.canonical import canonical_json

_CLIENT_PARTS = (
    "name",
    "client_ids",
    "tenants",
    "service_user",
    "underscored_tool_names",
    "calls_per_minute",
    "grants",
)
_USER_PARTS = ("tenant", "orgs", "roles", "attributes")


def directory_changes(old: Side, new: Side) -> Iterator[Change]:
    yield from _role_changes(old, new)
    for name in sorted(old.content.clients.keys() | new.content.clients.keys()):
        yield from _client_changes(old, name, old.content.clients.get(name), new.content.clients.get(name))
    for name in sorted(old.content.users.keys() | new.content.users.keys()):
        subject = f"the user {ticked(name, 255)}"
        was, now = old.content.users.get(name), new.content.users.get(name)
        if was is None:
            yield Change("widens", f"{subject} is new", None, plain(now))
        elif now is None:
            yield Change("narrows", f"{subject} is gone")
        else:
            yield from _user_changes(old, new, subject, was, now)


def depending(
    owner: str | None, otherwise: Effect, message: str, before: object = None, after: object = None
) -> Change:
    if owner:
        return Change("widens", f"{message}, which {owner} depends on", plain(before), plain(after))
    return Change(otherwise, message, plain(before), plain(after))


def _dependent(side: Side, fact: str, names: Iterable[str]) -> str | None:
    return next(filter(None, (side.dependent_on("caller", fact, name) for name in names)), None)


def dependent_on_role(side: Side, role: str, kept: Collection[str]) -> str | None:
    """`kept` are the permissions that are sure to stay with whoever loses the role."""
    return _dependent(side, "roles", [role]) or _dependent(side, "permissions", added(kept, side.content.roles[role]))


def _role_changes(old: Side, new: Side) -> Iterator[Change]:
    needing: dict[str, dict[str, None]] = {}
    for capability in new.granted:
        needing.setdefault(capability.permission, {})[capability.code] = None
    before, after = old.content.roles, new.content.roles
    for name in sorted(before.keys() | after.keys()):
        subject = f"the role {ticked(name, 255)}"
        if name not in before or name not in after:
            message = f"{subject} is {'new' if name in after else 'gone'}"
            yield depending(_dependent(old, "roles", [name]), "neutral", message)
        for permission in added(before.get(name, ()), after.get(name, ())):
            opens = f", and with it {listed(needing[permission])}" if permission in needing else ""
            yield Change("widens", f"{subject} gains the permission {ticked(permission, 255)}{opens}")
        for permission in added(after.get(name, ()), before.get(name, ())):
            message = f"{subject} loses the permission {ticked(permission, 255)}"
            yield depending(_dependent(old, "permissions", [permission]), "narrows", message)


def list_changes(subject: str, noun: str, before: Collection[str], after: Collection[str]) -> Iterator[Change]:
    yield from (Change("widens", f"{subject} gains the {noun} {joined([name])}") for name in added(before, after))
    yield from (Change("narrows", f"{subject} loses the {noun} {joined([name])}") for name in added(after, before))


def _client_changes(old: Side, name: str, was: Client | None, now: Client | None) -> Iterator[Change]:
    subject = f"the client {ticked(name, 255)}"
    if now is None:
        yield Change("narrows", f"{subject} is gone")
        return
    if was is None:
        terms = {key: value for key, value in plain(now).items() if key not in ("name", "grants")}
        yield Change("widens", f"{subject} is new", None, terms)
        return
    yield from list_changes(subject, "tenant", was.tenants, now.tenants)
    yield from list_changes(subject, "client ID", was.client_ids, now.client_ids)
    yield from limit_change(f"`callsPerMinute` of {subject}", was.calls_per_minute, now.calls_per_minute)
    if now.service_user and now.service_user != was.service_user:
        message = f"{subject} now acts for itself as {ticked(now.service_user, 255)}"
        yield Change("widens", message, was.service_user, now.service_user)
    elif now.service_user != was.service_user:
        message = f"{subject} loses its service user"
        yield depending(old.dependent_on("caller", "serviceUser"), "narrows", message, was.service_user)
    if was.underscored_tool_names != now.underscored_tool_names:
        yield Change("neutral", f"`toolNames` of {subject} changed")
    yield from other_changes(subject, was, now, _CLIENT_PARTS)


def _user_changes(old: Side, new: Side, subject: str, was: User, now: User) -> Iterator[Change]:
    if was.tenant != now.tenant:
        yield Change("widens", f"{subject} moves to another tenant", was.tenant, now.tenant)
    for role in added(was.roles, now.roles):
        permissions = new.content.roles[role]
        gives = f", and with it {listed(permissions)}" if permissions else ""
        yield Change("widens", f"{subject} gains the role {ticked(role, 255)}{gives}")
    kept = {permission for role in now.roles for permission in new.content.roles[role]}
    for role in added(now.roles, was.roles):
        owner = dependent_on_role(old, role, kept)
        yield depending(owner, "narrows", f"{subject} loses the role {ticked(role, 255)}")

    yield from list_changes(subject, "organisation", was.orgs, now.orgs)
    # A token that names no organisation gets the user's only one, or else none.
    if len(was.orgs) > 1 and len(now.orgs) == 1:
        message = f"a token of {subject} that names no organisation now acts in {joined(now.orgs)}"
        yield Change("widens", message, plain(was.orgs), plain(now.orgs))
    elif len(was.orgs) == 1 and not now.orgs and (owner := old.dependent_on("caller", "org")):
        yield depending(owner, "widens", f"{subject} now has no active organisation")

    for name in sorted(was.attributes.keys() | now.attributes.keys()):
        attribute = f"the attribute {ticked(name)}"
        if name not in now.attributes:
            owner = _dependent(old, "attributes", [name])
            yield depending(owner, "neutral", f"{subject} loses {attribute}", was.attributes[name])
        elif name not in was.attributes or canonical_json(was.attributes[name]) != canonical_json(now.attributes[name]):
            owner, message = _dependent(old, "attributes", [name]), f"{subject} has a new value for {attribute}"
            yield depending(owner, "neutral", message, was.attributes.get(name), now.attributes[name])
    yield from other_changes(subject, was, now, _USER_PARTS)
