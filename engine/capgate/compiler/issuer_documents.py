"""The shape of Issuer documents."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from capgate.compiler.documents import Document, Names, Part
from capgate.compiler.sources import Text

OneOrMore = Annotated[
    Annotated[Names, Field(min_length=1), Tag("$list")] | Annotated[Text, Tag("$one")],
    Discriminator(lambda value: "$list" if isinstance(value, list) else "$one"),
]


class ClaimsDoc(Part):
    user: OneOrMore | None = None
    """The claim that names the person. Default: `sub`."""
    client: OneOrMore | None = None
    """The claim that names the client. Default: the first of `azp`, `client_id`, `appid` and `cid`."""
    scopes: OneOrMore | None = None
    """The claim that holds the scopes. Default: the first of `scope` and `scp`."""
    service_scopes: OneOrMore | None = None
    """Where a SERVICE token has its scopes, if elsewhere."""
    roles: OneOrMore | None = None
    """The claim that holds the person's roles."""
    org: OneOrMore | None = None
    """The claim that names the active organisation."""
    attributes: dict[Text, OneOrMore] = Field(default_factory=dict)
    """The claim for each name in `callerAttributes`."""


class IssuerTenantDoc(Part):
    fixed: Text | None = None
    """The tenant of every token."""
    claim: OneOrMore | None = None
    """The claim that names the tenant."""


class IssuerDoc(Document):
    kind: Literal["Issuer"]
    name: Text
    """What `capgate serve --issuer` calls it."""
    description: Text | None = None
    url: Text
    """The `iss` of its tokens. It must be https, except on loopback."""
    audience: OneOrMore
    """A token's `aud` must hold this, or one of these."""
    claims: ClaimsDoc | None = None
    """Where each fact is in a token. A list of keys is a path."""
    tenant: IssuerTenantDoc
    """Which tenant a token is for."""
    user_when: Text
    """CEL over `claims`: true for a person's token. Any other is a SERVICE token."""
    role_map: dict[Text, OneOrMore] | None = None
    """The Roles that each of the provider's roles gives. Those not listed give nothing."""
    user_prefix: Text | None = None
    """Put before each user's name, to tell them from another issuer's."""
    scope_prefix: Text | None = None
    """What a client must put before a scope when it asks this provider for it."""
