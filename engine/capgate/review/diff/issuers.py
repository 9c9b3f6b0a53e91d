"""Issuers, key by key. Nothing is known of a provider's tokens, so reading them in another way counts as widening."""

from collections.abc import Collection, Iterator
from dataclasses import fields

from capgate.review.diff.changes import Change, added, other_changes, plain
from capgate.review.diff.directory import dependent_on_role, depending, list_changes
from capgate.review.diff.sides import Side
from capgate.snapshot.model import ClaimPath, Claims, Issuer
from capgate.text import ticked
from capgate.values.fields import camel_case

_PARTS = ("url", "audiences", "claims", "fixed_tenant", "user_when", "role_map", "user_prefix", "scope_prefix")


def issuer_changes(old: Side, new: Side) -> Iterator[Change]:
    for name in sorted(old.content.issuers.keys() | new.content.issuers.keys()):
        subject = f"the issuer {ticked(name, 255)}"
        was, now = old.content.issuers.get(name), new.content.issuers.get(name)
        if now is None:
            yield Change("narrows", f"{subject} is gone, so its tokens are refused")
        elif was is None:
            yield Change("widens", f"{subject} is new", None, _terms(now))
        elif was != now:
            yield from _token_changes(subject, was, now)
            yield from _role_changes(old, new, subject, was, now)
            yield from other_changes(subject, was, now, _PARTS)


def _terms(issuer: Issuer) -> dict[str, object]:
    """As a manifest names them."""
    terms = {
        "url": issuer.url,
        "audience": plain(issuer.audiences),
        "tenant": _tenant(issuer),
        "userWhen": issuer.user_when.text,
        "claims": {key: path for key, path in plain(issuer.claims).items() if key != "tenant"},
        "roleMap": plain(issuer.role_map),
        "userPrefix": issuer.user_prefix,
    }
    return {key: value for key, value in terms.items() if value is not None}


def _tenant(issuer: Issuer) -> dict[str, object]:
    return {"fixed": issuer.fixed_tenant} if issuer.fixed_tenant else {"claim": _claim(issuer.claims.tenant)}


def _claim(path: ClaimPath | None) -> object:
    return path[0] if path and len(path) == 1 else plain(path)


def _claims(claims: Claims) -> dict[str, object]:
    names = [each.name for each in fields(claims) if each.name not in ("tenant", "attributes")]
    paths = {camel_case(name): getattr(claims, name) for name in names}
    paths |= {f"attributes.{name}": path for name, path in claims.attributes.items()}
    return {name: _claim(path) for name, path in paths.items()}


def _token_changes(subject: str, was: Issuer, now: Issuer) -> Iterator[Change]:
    if was.base_url != now.base_url:
        yield Change("widens", f"{subject} trusts another provider", was.url, now.url)
    yield from list_changes(subject, "audience", was.audiences, now.audiences)
    if _tenant(was) != _tenant(now):
        yield Change("widens", f"{subject} may put its users in another tenant", _tenant(was), _tenant(now))
    if was.user_when != now.user_when:
        message = f"{subject} tells a person's token from a service's by another `userWhen`"
        yield Change("widens", message, was.user_when.text, now.user_when.text)
    if was.user_prefix != now.user_prefix:
        yield Change("widens", f"{subject} names its users with another `userPrefix`", was.user_prefix, now.user_prefix)
    if was.scope_prefix != now.scope_prefix:
        message = f"{subject} has clients ask for scopes with another `scopePrefix`"
        yield Change("neutral", message, was.scope_prefix or None, now.scope_prefix or None)
    before, after = _claims(was.claims), _claims(now.claims)
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield Change(
                "widens", f"{subject} reads {ticked(name)} from another claim", before.get(name), after.get(name)
            )


def _role_map(side: Side, issuer: Issuer) -> dict[str, Collection[str]]:
    """Without a `roleMap`, each Role is given by its own name."""
    return {role: [role] for role in side.content.roles} if issuer.role_map is None else dict(issuer.role_map)


def _role_changes(old: Side, new: Side, subject: str, was: Issuer, now: Issuer) -> Iterator[Change]:
    if was.role_map == now.role_map:
        return
    before, after = _role_map(old, was), _role_map(new, now)
    for theirs in sorted(before.keys() | after.keys()):
        holders = f"holders of its {ticked(theirs, 255)}"
        for role in added(before.get(theirs, ()), after.get(theirs, ())):
            yield Change("widens", f"{subject} now gives {holders} the role {ticked(role, 255)}")
        for role in added(after.get(theirs, ()), before.get(theirs, ())):
            message = f"{subject} no longer gives {holders} the role {ticked(role, 255)}"
            yield depending(dependent_on_role(old, role, kept=()), "narrows", message)
