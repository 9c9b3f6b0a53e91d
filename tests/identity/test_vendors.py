"""The recipes of docs/identity.md, with tokens in each vendor's published shape from a provider on loopback."""

import re
from typing import NamedTuple
from urllib.parse import urlsplit

import pytest

from capgate.compiler.project import check_project
from support import REPOSITORY
from support.actors import Person
from support.issuers import AUDIENCE, add_service_user, providing
from support.wire import content, move

pytestmark = pytest.mark.anyio

PAGE = (REPOSITORY / "docs/identity.md").read_text(encoding="utf-8")
RECIPES = {re.search("name: (.*)", text)[1]: text for text in re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL)}
CLIENT, PERSON = "0oa-client-id", "id-of-a-person"
API = "cccccccc-3333-4444-5555-dddddddddddd"
SCOPES = "capability:discover capability:read capability:invoke"


class Shape(NamedTuple):
    recipe: str
    shared: dict
    person: dict
    service: dict
    id_token: dict
    """Addressed to the server, as it is when one registration is both client and API."""
    typ: str | None = "JWT"


KEYCLOAK = Shape(
    "keycloak",
    {"aud": [AUDIENCE, "account"], "typ": "Bearer", "azp": CLIENT, "acr": "1", "jti": "j", "scope": f"email {SCOPES}"},
    {"sub": PERSON, "sid": "s", "preferred_username": "ann", "realm_access": {"roles": ["offline_access", "support"]}},
    {"sub": "x", "client_id": CLIENT, "clientHost": "127.0.0.1", "preferred_username": f"service-account-{CLIENT}"},
    {"aud": AUDIENCE, "typ": "ID", "azp": CLIENT, "sub": PERSON, "sid": "s"},
)
ENTRA = Shape(
    "entra-v2",
    {"aud": API, "azp": CLIENT, "azpacr": "1", "tid": "t", "uti": "u", "ver": "2.0", "aio": "opaque", "rh": "opaque"},
    {"oid": PERSON, "sub": "pairwise", "scp": SCOPES, "roles": ["support"], "preferred_username": "ann@example.com"},
    {"oid": "x", "sub": "x", "roles": SCOPES.split()},
    {"aud": API, "oid": PERSON, "sub": "pairwise", "tid": "t", "roles": ["support"]},
)
AUTH0 = Shape(
    "auth0",
    {"azp": CLIENT, "scope": SCOPES},
    {"sub": PERSON, "aud": [AUDIENCE, "https://example.com/userinfo"], "https://example.com/roles": ["support"]},
    {"sub": f"{CLIENT}@clients", "aud": AUDIENCE, "gty": "client-credentials"},
    {"aud": AUDIENCE, "sub": PERSON, "sid": "s", "nonce": "n"},
)
SHAPES = {
    "keycloak": KEYCLOAK,
    "keycloak with service sessions": KEYCLOAK._replace(service=KEYCLOAK.service | {"sid": "s", "clientHost": None}),
    "entra v2": ENTRA,
    "entra v1": ENTRA._replace(
        recipe="entra-v1", shared={"aud": AUDIENCE, "appid": CLIENT, "appidacr": "1", "tid": "t", "ver": "1.0"}
    ),
    "okta": Shape(
        "okta",
        {"ver": 1, "jti": "AT.j", "aud": AUDIENCE, "cid": CLIENT, "scp": SCOPES.split()},
        {"uid": PERSON, "sub": "ann@example.com", "auth_time": 1, "groups": ["Everyone", "Support Desk"]},
        {"sub": CLIENT},
        {"ver": 1, "jti": "ID.j", "aud": AUDIENCE, "sub": PERSON, "amr": ["pwd"], "at_hash": "h"},
        typ=None,
    ),
    "auth0": AUTH0,
    "auth0 rfc 9068": AUTH0._replace(
        shared={"client_id": CLIENT, "jti": "j", "scope": SCOPES}, service=AUTH0.service | {"gty": None}, typ="at+jwt"
    ),
}


def test_every_example_compiles_without_a_warning(shop):
    shop.write("\n---\n".join(RECIPES.values()), "manifests/issuers.yaml")
    assert check_project(shop.root).report.diagnostics == []
    assert set(RECIPES) == {"staff"} | {shape.recipe for shape in SHAPES.values()}


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
async def test_a_person_writes_a_service_only_reads_and_an_id_token_is_refused(
    shape, trusting, shop, shop_database, clock
):
    add_service_user(shop).replace(
        "manifests/clients.yaml", "serviceUser: gus", f"serviceUser: alice\nclientIds: [{CLIENT}]"
    )
    recipe = RECIPES[shape.recipe]
    url = re.search("url: (.*)", recipe)[1]
    async with providing(clock, urlsplit(url).path) as provider, trusting(recipe.replace(url, provider.url)) as hub:
        person = provider.sign(shape.shared | shape.person | {"org_id": "north"}, header={"typ": shape.typ})
        async with hub.server.connect(person, Person()) as agent:
            assert (await agent("invoke", **move()))["status"] == "SUCCESS"
        assert shop_database.value("SELECT updated_by FROM orders WHERE id = 1001") == PERSON

        service = provider.sign(shape.shared | shape.service, header={"typ": shape.typ})
        assert (await hub.find(service))["items"]
        assert content(await hub.wire.using(service).call("invoke", move()))["errorCode"] == "USER_DELEGATION_REQUIRED"

        assert await hub.verdict(provider.sign(shape.id_token)) in ("401 token-type", "401 client-unknown")
