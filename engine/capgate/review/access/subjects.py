"""The callers that the engine is asked about: one for each group of users that it cannot tell apart."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal

from capgate.policy.access import Access
from capgate.policy.identity import Caller, Identity, resolve_caller
from capgate.review.access.mentions import Path, mentions
from capgate.snapshot.model import Client, User
from capgate.snapshot.snapshot import Snapshot
from capgate.values.canonical import canonical_json


@dataclass(frozen=True, eq=False)
class Subject:
    kind: Literal["role", "users", "service"]
    names: list[str]
    org: str | None = None
    callers: dict[tuple[str, str], Caller] = field(default_factory=dict)
    """By client and, for a role, tenant."""


class Subjects:
    """Every directory user, service user and role; or with `only`, that one user."""

    def __init__(self, snapshot: Snapshot, visible: Collection[Path], only: str | None) -> None:
        self._snapshot = snapshot
        content = snapshot.content
        users = content.users if only is None else {only: content.users[only]}
        self._groups: dict[tuple[str, str], list[Subject]] = {}
        for subject in _groups(users, visible):
            user = users[subject.names[0]]
            for permission in {each for role in user.roles for each in content.roles[role]}:
                self._groups.setdefault((user.tenant, permission), []).append(subject)
        self._roles: dict[str, list[Subject]] = {}
        for role, permissions in content.roles.items() if only is None else ():
            subject = Subject("role", [role], "any")
            for permission in permissions:
                self._roles.setdefault(permission, []).append(subject)
        self._services = {
            client.name: [Subject("service", [name], org) for org in users[name].orgs or [None]]
            for client in content.clients.values()
            if (name := client.service_user or "") in users
        }

    def candidates(self, client: Client, access: Access) -> Iterator[tuple[Subject, Caller]]:
        """Leaves out only those without the permission, or in a tenant that the client does not serve."""
        permission = access.capability.permission
        for subject in self._roles.get(permission, ()):
            tenant = min(access.fixed_tenants or client.tenants, default="")
            yield subject, self._caller(subject, client, tenant)
        for tenant in client.tenants:
            for subject in self._groups.get((tenant, permission), ()):
                yield subject, self._caller(subject, client)
        for subject in self._services.get(client.name, ()):
            yield subject, self._caller(subject, client)

    def _caller(self, subject: Subject, client: Client, tenant: str = "") -> Caller:
        caller = subject.callers.get((client.name, tenant))
        if caller is None:
            name = subject.names[0]
            profile = User(tenant=tenant, orgs=(subject.org or "",), roles=(name,)) if subject.kind == "role" else None
            user = None if subject.kind == "service" else name
            identity = Identity(client=client.name, user=user, org=subject.org, profile=profile)
            caller = subject.callers[client.name, tenant] = resolve_caller(self._snapshot, identity)
        return caller


def _groups(users: dict[str, User], visible: Collection[Path]) -> list[Subject]:
    by_name, by_org, by_attributes = (mentions(visible, "caller", fact) for fact in ("user", "org", "attributes"))
    groups: dict[object, Subject] = {}
    for name, user in users.items():
        for org in (user.orgs if by_org else user.orgs[:1]) or (None,):
            key = (
                user.tenant,
                user.roles,
                by_name and name,
                org if by_org else org is None,
                by_attributes and canonical_json(user.attributes),
            )
            groups.setdefault(key, Subject("users", [], org)).names.append(name)
    return list(groups.values())
