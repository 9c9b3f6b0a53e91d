"""Words and manifest lines for the checks on the caller. The engine decides; this only tells what it looked at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from capgate.compiler.documents import CapabilityDoc, ClientDoc, GrantDoc, Part
from capgate.compiler.grants import granted_version
from capgate.compiler.project import Project
from capgate.compiler.sources import Span
from capgate.policy.identity import Identity, Revocation
from capgate.policy.scopes import Operation, scope_for
from capgate.review.explaining.checks import Check
from capgate.text import listed, suggestion, ticked

Told = tuple[str, Span | None]


@dataclass(frozen=True)
class Subject:
    """A caller and a capability, with the manifests that speak of them."""

    project: Project
    identity: Identity
    code: str
    revoked: tuple[Revocation, ...] = ()

    @property
    def client(self) -> ClientDoc:
        return self.project.client_docs[self.identity.client]

    @property
    def user(self) -> str | None:
        client = self.project.clients.get(self.identity.client)
        return self.identity.user or (client.service_user if client else None)

    @cached_property
    def grant(self) -> GrantDoc | None:
        return next(
            (doc for name, doc in self.project.grant_docs.get(self.code, ()) if name == self.identity.client), None
        )

    @cached_property
    def versions(self) -> dict[str, CapabilityDoc]:
        return {str(doc.version): doc for doc in self.project.capability_docs.values() if doc.code == self.code}

    @property
    def reference(self) -> str:
        """Of the granted version; only for a capability that is granted."""
        return f"{self.code}@{self.project.clients[self.identity.client].grants[self.code].version}"

    @property
    def capability(self) -> CapabilityDoc:
        return self.project.capability_docs[self.reference]

    @property
    def operation(self) -> Operation:
        client = self.project.clients.get(self.identity.client)
        docs = [self.capability] if client and self.code in client.grants else self.versions.values()
        return "read" if any(doc.behavior == "READ_ONLY" for doc in docs) else "invoke"

    def lost(self, kind: str, subject: str | None) -> list[str]:
        return [each.name for each in self.revoked if (each.kind, each.subject) == (kind, subject)]

    def user_line(self, key: str) -> Span | None:
        return _line(self.project.user_docs.get(self.user or ""), key)


def _line(doc: Part | None, key: str) -> Span | None:
    return doc.key_at(key).span if doc else None


def _caller(subject: Subject, passed: bool) -> Told:
    project, identity, user = subject.project, subject.identity, subject.user
    if identity.client not in project.clients:
        hint = suggestion(identity.client, project.clients)
        return f"there is no client {ticked(identity.client)}" + (f"; {hint}" if hint else ""), None
    if user is None:
        return f"{ticked(identity.client)} has no `serviceUser` to act as", _line(subject.client, "name")
    if identity.profile is None and user not in project.users:
        return f"{ticked(user)} is not in the directory", None
    if not passed:
        kind, name = ("client", identity.client) if subject.lost("client", identity.client) else ("user", user)
        return f"the {kind} {ticked(name)} is revoked; `capgate restore {kind}` undoes that", None
    origin = "" if user in project.users else " (not in the directory)"
    roles = identity.profile.roles if identity.profile else ()
    held = f"roles {listed(roles)}" if roles else "no roles"
    return f"{ticked(user)}{origin} through {ticked(identity.client)}, with {held}", subject.user_line("name")


def _scope(subject: Subject, passed: bool) -> Told:
    needed = ticked(scope_for(subject.operation, subject.code), 200)
    return f"the token {'covers' if passed else 'lacks'} {needed}", None


def _revocation(subject: Subject, passed: bool) -> Told:
    if passed:
        return "neither the capability nor its grant is revoked", None
    kind = "capability" if subject.lost("capability", subject.code) else "grant"
    place = _line(subject.grant, "capability")
    return f"the {kind} is revoked in the database; `capgate restore {kind}` undoes that", place


def _grant(subject: Subject, passed: bool) -> Told:
    grant, client = subject.grant, ticked(subject.identity.client)
    if passed:
        return f"{client} is granted version {subject.capability.version}", _line(grant, "capability")
    if grant is None and not subject.versions:
        hint = suggestion(subject.code, {each.code for each in subject.project.capabilities.values()})
        return f"there is no capability {ticked(subject.code, 128)}" + (f"; {hint}" if hint else ""), None
    if grant is None:
        return f"{client} has no grant of {ticked(subject.code, 128)}", _line(subject.client, "grants")
    if draft := granted_version(grant, subject.versions):
        return f"version {draft} is a draft; run `capgate publish`", _line(subject.versions[draft], "version")
    return f"the granted version {grant.version} is retired", _line(grant, "version")


def _expiry(subject: Subject, passed: bool) -> Told | None:
    grant = subject.grant
    if grant is None or grant.expires is None:
        return None
    return f"the grant {'runs until' if passed else 'expired at'} {grant.expires}", _line(grant, "expires")


def _visibility(subject: Subject, passed: bool) -> Told | None:
    detail = "the capability is `PRIVATE`, so only the Python API can call it"
    return None if passed else (detail, _line(subject.capability, "visibility"))


def _tenant(subject: Subject, passed: bool) -> Told:
    project, profile = subject.project, subject.identity.profile
    tenant = profile.tenant if profile else ""
    if passed or tenant not in subject.client.tenants:
        verb = "serves" if passed else "does not serve"
        return f"{ticked(subject.identity.client)} {verb} {ticked(tenant)}", _line(subject.client, "tenants")
    models = (project.objects[name] for name in project.capabilities[subject.reference].uses)
    model = next(each for each in models if each.fixed_tenant not in (None, tenant))
    detail = f"{ticked(model.name)} belongs to {ticked(model.fixed_tenant or '')}, not to {ticked(tenant)}"
    return detail, _line(project.object_docs[model.name], "tenant")


def _organisation(subject: Subject, passed: bool) -> Told:
    identity, place = subject.identity, subject.user_line("orgs")
    orgs = identity.profile.orgs if identity.profile else ()
    org = identity.org or (orgs[0] if len(orgs) == 1 else None)
    if org is None:
        choice = f"choose one of {listed(orgs)}" if orgs else "the user is in none"
        return "none is needed" if passed else f"the call needs an active organisation; {choice}", place
    if org in subject.lost("membership", subject.user):
        return f"the membership of {ticked(org)} is revoked; `capgate restore membership` undoes that", place
    return f"the user is {'' if passed else 'not '}a member of {ticked(org)}", place


def _permission(subject: Subject, passed: bool) -> Told:
    project, profile, needed = subject.project, subject.identity.profile, subject.capability.permission
    giving = [role for role, permissions in project.roles.items() if needed in permissions]
    held = [role for role in giving if profile and role in profile.roles]
    if passed:
        role = next(role for role in held if role not in subject.lost("role", subject.user))
        return f"the role {ticked(role)} gives {ticked(needed)}", _line(project.role_docs[role], "permissions")
    if needed in subject.lost("permission", subject.user):
        detail = f"{ticked(needed)} is revoked from the user; `capgate restore permission` undoes that"
    elif held:
        detail = f"{listed(held)}, which gives {ticked(needed)}, is revoked; `capgate restore role` undoes that"
    else:
        detail = f"the user lacks {ticked(needed)}, which " + (
            f"comes with {listed(giving)}" if giving else "no role has"
        )
    return detail, _line(subject.capability, "permission")


def _actor(subject: Subject, passed: bool) -> Told:
    if subject.identity.actor_type == "USER":
        return "a person has delegated to the client", None
    if subject.operation == "invoke":
        return "a SERVICE token never runs an action", _line(subject.capability, "behavior")
    return f"the grant {'has' if passed else 'lacks'} `allowService: true`", _line(subject.grant, "allowService")


_CALLER_RULES = ("client-unknown", "client-revoked", "user-unknown", "user-revoked", "token-revoked")
# In the engine's order, each with the rules by which it denies.
_STAGES: tuple[tuple[str, tuple[str, ...], Callable[[Subject, bool], Told | None]], ...] = (
    ("caller", _CALLER_RULES, _caller),
    ("scope", ("scope",), _scope),
    ("revocation", ("revoked",), _revocation),
    ("grant", ("grant",), _grant),
    ("expiry", ("grant-expired",), _expiry),
    ("visibility", ("visibility",), _visibility),
    ("tenant", ("tenant",), _tenant),
    ("organisation", ("org",), _organisation),
    ("permission", ("permission",), _permission),
    ("actor", ("actor",), _actor),
)


def authority_checks(subject: Subject, denying_rule: str | None) -> list[Check]:
    """Up to the one that denies by `denying_rule`; all of them if none does."""
    checks = []
    for name, rules, tell in _STAGES:
        passed = denying_rule not in rules
        if told := tell(subject, passed):
            checks.append(Check(name, "passed" if passed else "failed", *told))
        if not passed:
            break
    return checks
