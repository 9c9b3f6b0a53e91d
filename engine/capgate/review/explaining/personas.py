"""A caller as an author describes one: someone from the directory, changed or made up on the spot."""

from dataclasses import dataclass
from typing import Any

from capgate.compiler.project import Project
from capgate.errors import CapgateError
from capgate.policy.identity import Identity
from capgate.policy.scopes import ALL_SCOPES
from capgate.snapshot.model import User
from capgate.text import listed, ticked

MADE_UP_USER = "someone"


class TenantNeeded(CapgateError):
    """A made-up user could be in any of the client's tenants."""


@dataclass(frozen=True, kw_only=True)
class Persona:
    """What is given replaces what the directory says."""

    client: str
    user: str | None
    """None for the client acting for itself."""
    tenant: str | None = None
    org: str | None = None
    orgs: tuple[str, ...] | None = None
    roles: tuple[str, ...] | None = None
    attributes: dict[str, Any] | None = None
    """In wire form."""
    scopes: tuple[str, ...] | None = None
    in_process: bool = False


def identity_of(persona: Persona, project: Project, *, make_up: bool = True) -> Identity:
    """Without `make_up`, a user who is not in the directory stays unknown, as for a built-in token."""
    client = project.clients.get(persona.client)
    name = client.service_user if client and persona.user is None else persona.user
    user = project.users.get(name or "")
    if user is None and client and name and make_up:
        if persona.tenant is None and len(client.tenants) > 1:
            message = (
                f"{ticked(name)} is not in the directory, and {ticked(client.name)} serves {listed(client.tenants)}"
            )
            raise TenantNeeded(message)
        user = User(tenant=persona.tenant or client.tenants[0], orgs=(persona.org,) if persona.org else ())
    profile = user and User(
        tenant=persona.tenant or user.tenant,
        orgs=user.orgs if persona.orgs is None else persona.orgs,
        roles=user.roles if persona.roles is None else persona.roles,
        attributes=user.attributes if persona.attributes is None else persona.attributes,
    )
    return Identity(
        client=persona.client,
        user=persona.user,
        org=persona.org,
        scopes=(ALL_SCOPES,) if persona.scopes is None else persona.scopes,
        profile=profile,
        # With a token, as over MCP, where a private capability is out of reach.
        token_id=None if persona.in_process else "review",
    )
