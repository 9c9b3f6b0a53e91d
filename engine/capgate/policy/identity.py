"""Who is calling: what a verified token says, joined with the snapshot and the revocations."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple
from weakref import WeakKeyDictionary

from capgate.errors import CallError, ErrorCode
from capgate.policy.scopes import ALL_SCOPES, Operation, unrestricted_operations
from capgate.snapshot.model import Issuer, User
from capgate.snapshot.snapshot import Snapshot
from capgate.values.fields import FieldType
from capgate.values.wire import UNSTORABLE, BadValue, from_wire

ActorType = Literal["USER", "SERVICE"]
RevocationKind = Literal["token", "client", "grant", "user", "role", "permission", "membership", "capability"]

_MOST_REMEMBERED = 10_000


@dataclass(frozen=True, kw_only=True)
class Identity:
    """A person delegating to a client or, without `user`, the client acting for itself."""

    client: str
    user: str | None = None
    org: str | None = None
    scopes: Sequence[str] = (ALL_SCOPES,)
    profile: User | None = None
    """The user's tenant, roles and so on, where they do not come from the snapshot's directory."""
    issuer: Issuer | None = None
    """Set by a server: the provider that vouches for the caller, as it was defined when the token was read."""
    token_id: str | None = None
    """Set for everyone who came through a token, and so from outside the process."""
    expires: datetime | None = None

    def __post_init__(self) -> None:
        """Collections are copied, because an identity is a cache key and must not change under it."""
        _require_text("client", self.client)
        for name in ("user", "org", "token_id"):
            if (value := getattr(self, name)) is not None:
                _require_text(name, value)
        if self.expires is not None and not (isinstance(self.expires, datetime) and self.expires.tzinfo):
            raise TypeError("`expires` must be a datetime with a time zone")
        if not isinstance(self.issuer, Issuer | None):
            raise TypeError("`issuer` is set by a server, and must be one of the snapshot's issuers")
        object.__setattr__(self, "scopes", _names("scopes", self.scopes))
        if self.profile is not None:
            object.__setattr__(self, "profile", _own_copy(self.profile))

    @property
    def actor_type(self) -> ActorType:
        return "SERVICE" if self.user is None else "USER"

    @property
    def issuer_url(self) -> str | None:
        return self.issuer.base_url if self.issuer else None

    @property
    def principal(self) -> list[str | None]:
        """What two tokens of the same person and client have in common, known even once they are revoked."""
        tenant = self.profile.tenant if self.profile else None
        return [self.client, self.user, tenant, self.org, self.issuer_url]


def _require_text(name: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"`{name}` must be a string, not {type(value).__name__}")
    if UNSTORABLE.search(value):
        raise ValueError(f"`{name}` must be text that the audit can store: no NUL and no half of a surrogate pair")


def _names(name: str, values: object) -> tuple[str, ...]:
    """A lone string is refused: `in` would match any part of it."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        names = tuple(values)
        if all(isinstance(each, str) for each in names):
            return names
    raise TypeError(f"`{name}` must be a list of strings")


def _own_copy(profile: object) -> User:
    if not isinstance(profile, User):
        raise TypeError(f"`profile` must be a capgate.User, not {type(profile).__name__}")
    _require_text("tenant", profile.tenant)
    orgs, roles = _names("orgs", profile.orgs), _names("roles", profile.roles)
    return replace(profile, orgs=orgs, roles=roles, attributes=deepcopy(dict(profile.attributes)))


class Revocation(NamedTuple):
    kind: RevocationKind
    subject: str
    name: str = ""
    """The capability of a grant, or the role, permission or organisation that a user loses."""


class Revocations:
    """Everything that is switched off, as of one value of the database's revocation counter."""

    def __init__(self, entries: Iterable[Revocation] = (), version: int = -1) -> None:
        self.version = version
        names: dict[tuple[str, str], set[str]] = {}
        capabilities = set()
        for kind, subject, name in entries:
            names.setdefault((kind, subject), set()).add(name)
            if kind == "capability":
                capabilities.add(subject)
        self._names = {key: frozenset(values) for key, values in names.items()}
        self.capabilities = frozenset(capabilities)

    def of(self, kind: RevocationKind, subject: str) -> frozenset[str]:
        """The names revoked from `subject`; not empty if `subject` itself is revoked."""
        return self._names.get((kind, subject), frozenset())


NO_REVOCATIONS = Revocations()


@dataclass(frozen=True, kw_only=True)
class Caller:
    """An identity with the authority that it has right now. Make one with `resolve_caller`."""

    user: str
    actor_type: ActorType
    client: str
    service_user: str | None
    tenant: str
    org: str | None
    roles: tuple[str, ...]
    permissions: frozenset[str]
    scopes: tuple[str, ...]
    attributes: dict[str, Any]
    tenant_is_served: bool
    org_is_own: bool
    operations: frozenset[Operation]
    """What the scopes allow for every capability."""
    revoked_codes: frozenset[str]
    in_process: bool
    issuer_url: str | None

    @cached_property
    def for_cel(self) -> dict[str, Any]:
        return {
            "user": self.user,
            "actorType": self.actor_type,
            "client": self.client,
            "serviceUser": self.service_user,
            "tenant": self.tenant,
            "org": self.org,
            "roles": self.roles,
            "permissions": sorted(self.permissions),
            "scopes": self.scopes,
            "attributes": self.attributes,
        }

    @property
    def principal(self) -> list[str | None]:
        """What makes two requests come from the same caller, whichever token each carries."""
        return [self.actor_type, self.user, self.client, self.tenant, self.org, self.issuer_url]


def unauthenticated(rule: str) -> CallError:
    return CallError(ErrorCode.UNAUTHENTICATED, "The token is missing, unknown, expired or revoked.", rule=rule)


def resolve_caller(snapshot: Snapshot, identity: Identity, revocations: Revocations = NO_REVOCATIONS) -> Caller:
    """Raises UNAUTHENTICATED if the token, client or user is unknown or revoked."""
    # Under one snapshot and one set of revocations, an identity always gives the same caller.
    try:
        resolved: dict[Identity, Caller] = snapshot.memo[resolve_caller][revocations]
    except KeyError:
        resolved = snapshot.memo.setdefault(resolve_caller, WeakKeyDictionary()).setdefault(revocations, {})
    caller = resolved.get(identity)
    if caller is None:
        if len(resolved) >= _MOST_REMEMBERED:
            resolved.clear()
        caller = resolved[identity] = _resolve(snapshot, identity, revocations)
    return caller


def _resolve(snapshot: Snapshot, identity: Identity, revocations: Revocations) -> Caller:
    content = snapshot.content
    if identity.token_id and revocations.of("token", identity.token_id):
        raise unauthenticated("token-revoked")
    # Its roles and tenant were worked out under the old definition, and may be more than the new one gives.
    if identity.issuer and identity.issuer not in content.issuers.values():
        raise unauthenticated("issuer-changed")
    client = content.clients.get(identity.client)
    if client is None or revocations.of("client", identity.client):
        raise unauthenticated("client-revoked" if client else "client-unknown")
    name = client.service_user if identity.user is None else identity.user
    user = None if name is None else identity.profile or content.users.get(name)
    if not name or user is None or revocations.of("user", name):
        raise unauthenticated("user-revoked" if user else "user-unknown")

    roles = tuple(sorted(set(user.roles) - revocations.of("role", name)))
    permissions = frozenset[str]().union(*(content.roles.get(role, ()) for role in roles))
    org = user.orgs[0] if identity.org is None and len(user.orgs) == 1 else identity.org
    return Caller(
        user=name,
        actor_type=identity.actor_type,
        client=client.name,
        service_user=client.service_user,
        tenant=user.tenant,
        org=org,
        roles=roles,
        permissions=permissions - revocations.of("permission", name),
        scopes=tuple(identity.scopes),
        attributes=_typed_attributes(content.guardrails.caller_attributes, user.attributes),
        tenant_is_served=user.tenant in client.tenants,
        org_is_own=org is None or (org in user.orgs and org not in revocations.of("membership", name)),
        operations=unrestricted_operations(identity.scopes),
        revoked_codes=revocations.capabilities | revocations.of("grant", client.name),
        in_process=identity.token_id is None,
        issuer_url=identity.issuer_url,
    )


def _typed_attributes(kinds: Mapping[str, FieldType], attributes: Mapping[str, object]) -> dict[str, Any]:
    """Those that the guardrails do not declare are left out: no rule can read them."""
    typed = {}
    for name in kinds.keys() & attributes.keys():
        try:
            typed[name] = from_wire(kinds[name], attributes[name])
        except BadValue as bad:
            message = f"The user's attribute {bad.about(name)}."
            raise CallError(ErrorCode.UNAUTHENTICATED, message, rule="attributes") from None
    return typed
