"""From the claims of an identity provider's token to an identity. Whatever is missing or odd gives nothing."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from capgate.expr import EvaluationError
from capgate.policy.identity import Identity, unauthenticated
from capgate.snapshot.model import ClaimPath, Client, Issuer, User
from capgate.snapshot.snapshot import Snapshot
from capgate.text import printable
from capgate.values.limits import accept
from capgate.values.wire import BadValue

TokenClaims = Mapping[str, Any]

TOKEN_ID_PREFIXES = ("jti:", "jwt:")
_LONGEST_NAME = 255
_USUAL_CLIENT_CLAIMS = ("azp", "client_id", "appid", "cid")
_USUAL_SCOPE_CLAIMS = ("scope", "scp")


def jwt_id(token: str, claims: TokenClaims) -> str:
    """What `capgate revoke token` calls a JWT."""
    own = _name(_find(claims, None, "jti", "uti"))
    if own and (name := _name(f"jti:{own}")):
        return name
    # Without the signature: anyone can turn an ECDSA signature into a second valid one.
    return f"jwt:{hashlib.sha256(token.rpartition('.')[0].encode()).hexdigest()[:32]}"


def identity_of(snapshot: Snapshot, issuer: Issuer, claims: TokenClaims, token_id: str, expires: datetime) -> Identity:
    """`claims` must be verified. Raises UNAUTHENTICATED if they name no client, tenant or user."""
    paths = issuer.claims
    client = _clients_by_id(snapshot).get(_name(_find(claims, paths.client, *_USUAL_CLIENT_CLAIMS)) or "")
    if client is None:
        raise unauthenticated("client-unknown")
    tenant = issuer.fixed_tenant or _name(_find(claims, paths.tenant))
    if tenant is None:
        raise unauthenticated("tenant-claim")
    orgs = tuple(sorted(set(_names(_find(claims, paths.org)))))
    if _is_a_persons(issuer, claims):
        user, scopes_path = _user_name(issuer, claims), paths.scopes
        roles, attributes = _roles(snapshot, issuer, claims), dict(_attributes(snapshot, issuer, claims))
        profile = User(tenant=tenant, orgs=orgs, roles=roles, attributes=attributes)
    else:
        user, scopes_path = None, paths.service_scopes or paths.scopes
        profile = _service_user(snapshot, client, tenant)
    scopes = _find(claims, scopes_path, *_USUAL_SCOPE_CLAIMS)
    return Identity(
        client=client.name,
        user=user,
        org=orgs[0] if len(orgs) == 1 else None,
        scopes=tuple(_names(scopes.split(" ") if isinstance(scopes, str) else scopes)),
        profile=profile,
        issuer=issuer,
        token_id=token_id,
        expires=expires,
    )


def _find(claims: TokenClaims, path: ClaimPath | None, *usual: str) -> object:
    """The value at `path` or, without one, of the first `usual` claim that is there."""
    if path is None:
        return next((claims[name] for name in usual if claims.get(name) is not None), None)
    value: object = claims
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def _name(value: object) -> str | None:
    """Only what `capgate revoke` could name, and the audit store. Some providers' IDs are numbers."""
    text = str(value) if type(value) is int else value
    if isinstance(text, str) and 0 < len(text) <= _LONGEST_NAME and text == text.strip() == printable(text):
        return text
    return None


def _names(value: object) -> Iterator[str]:
    return filter(None, map(_name, value if isinstance(value, list) else [value]))


def _clients_by_id(snapshot: Snapshot) -> dict[str, Client]:
    if _clients_by_id not in snapshot.memo:
        clients = snapshot.content.clients.values()
        snapshot.memo[_clients_by_id] = {name: each for each in clients for name in (each.name, *each.client_ids)}
    by_id: dict[str, Client] = snapshot.memo[_clients_by_id]
    return by_id


def _is_a_persons(issuer: Issuer, claims: TokenClaims) -> bool:
    try:
        return issuer.user_when.evaluate({"claims": claims}) is True
    except EvaluationError:
        return False


def _user_name(issuer: Issuer, claims: TokenClaims) -> str:
    own = _name(_find(claims, issuer.claims.user, "sub"))
    if not (own and (name := _name((issuer.user_prefix or "") + own))):
        raise unauthenticated("user-claim")
    return name


def _service_user(snapshot: Snapshot, client: Client, tenant: str) -> User:
    user = snapshot.content.users.get(client.service_user or "")
    if user is None:
        raise unauthenticated("service-user-missing")
    # One client serves many tenants, and its token for one must not act in another.
    if user.tenant != tenant:
        raise unauthenticated("service-tenant")
    return user


def _roles(snapshot: Snapshot, issuer: Issuer, claims: TokenClaims) -> tuple[str, ...]:
    roles = set(_names(_find(claims, issuer.claims.roles)))
    if issuer.role_map is not None:
        roles = {ours for theirs in roles for ours in issuer.role_map.get(theirs, ())}
    return tuple(sorted(role for role in roles if role in snapshot.content.roles))


def _attributes(snapshot: Snapshot, issuer: Issuer, claims: TokenClaims) -> Iterator[tuple[str, object]]:
    kinds = snapshot.content.guardrails.caller_attributes
    for name, path in issuer.claims.attributes.items():
        if (value := _find(claims, path)) is not None:
            with suppress(BadValue):
                accept(kinds[name], value)
                yield name, value
