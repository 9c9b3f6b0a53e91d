"""Which JWTs get in, and as whom."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1
from jwt.utils import base64url_decode, base64url_encode

from support.actors import Person
from support.issuers import AUDIENCE, add_service_user, jwk, private_key, providing, published
from support.servers import ERAS
from support.shops import command, switch
from support.wire import content, move

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("era", ERAS)
async def test_a_person_outside_the_directory_confirms_a_write(hub, provider, shop_database, era):
    async with hub.server.connect(provider.token(sub="u-42"), Person(), era) as agent:
        assert (await agent("invoke", **move()))["status"] == "SUCCESS"
    assert shop_database.rows("SELECT city, updated_by FROM orders WHERE id = 1001") == [("Bergen", "u-42")]
    assert shop_database.rows("SELECT user_name, client, tenant, org FROM capgate_audit") == [
        ("u-42", "support-agent", "acme", "north")
    ]


async def test_the_usual_spellings_of_each_fact_are_accepted(hub, provider, clock):
    for claims in [
        {"aud": ["account", AUDIENCE]},
        {"scope": None, "scp": "openid capability:read"},
        {"scope": None, "scp": ["openid", "capability:read"]},
        *({"azp": None, name: "support-agent"} for name in ("client_id", "appid", "cid")),
        {"roles": "support", "org_id": ["north"], "sub": 42, "jti": None},
        {"nbf": clock().timestamp() + 20, "iat": clock().timestamp() + 20},
        {"typ": "Bearer", "nonce": "n"},
        *({"typ": name} for name in ("JWT", "at+jwt")),
        *({"header": {"typ": name}} for name in (None, "at+jwt", "application/AT+JWT")),
        {"header": {"kid": None}},
    ]:
        assert (await hub.find(provider.token(**claims))).get("items"), claims


@pytest.mark.parametrize(("path", "written"), [("/", "/"), ("/", ""), ("", "/"), ("/a/", "/a/")])
async def test_a_final_slash_is_the_providers_to_decide(trusting, clock, path, written):
    async with providing(clock, path) as provider, trusting(provider.manifest(url=provider.origin + written)) as hub:
        assert await hub.verdict(provider.token()) == "ok"
        other = provider.url.removesuffix("/") if path else provider.url + "/"
        assert await hub.verdict(provider.token(iss=other)) == "401 token-issuer"


async def test_every_asymmetric_family_verifies(trusting, provider):
    algorithms = ["RS512", "PS256", "ES256", "ES384", "ES512", "EdDSA"]
    provider.keys[:] = [published(name, name) for name in algorithms]
    async with trusting(provider.manifest()) as hub:
        assert [await hub.verdict(provider.token(name, name)) for name in algorithms] == ["ok"] * len(algorithms)


async def test_each_bad_token_is_refused_for_its_own_reason(hub, provider, clock):
    now, good, token = clock().timestamp(), provider.token(), provider.token
    header, payload, signature = good.split(".")
    stranger = private_key("stranger")
    cases = {
        "token-malformed": [
            "opaque",
            "a.b.c",
            f"{header}.{payload}",
            f"{good}.a.b",
            *(f"{header}.{base64url_encode(body).decode()}.{signature}" for body in (b"[]", b"\xff", b"[" * 9000)),
            token(header={"crit": ["unheard-of"], "unheard-of": 1}),
        ],
        "token-too-long": [token(padding="x" * 30_000)],
        "token-issuer": [token(iss=each) for each in (None, provider.url + "x", provider.origin, [provider.url])],
        "token-audience": [token(aud=each) for each in (None, "", [], AUDIENCE + "/", ["a", "b"], {AUDIENCE: 1}, 7)],
        "token-algorithm": [token(algorithm="none", signer=""), token(algorithm="HS256", signer="s" * 32)],
        "token-signature": [
            f"{header}.{token(sub='sam').split('.')[1]}.{signature}",
            f"{header}.{payload}.",
            token(signer=stranger),
            token(algorithm="ES256"),
        ],
        "token-key-unknown": [
            token("stranger"),
            token("stranger", header={"kid": None, "jwk": jwk(stranger.public_key())}),
            token("stranger", header={"jku": f"{provider.origin}/other-keys"}),
        ],
        "token-expired": [token(exp=now), token(exp=0)],
        "token-not-yet-valid": [token(nbf=now + 31)],
        "token-times": [
            *(token(exp=each) for each in (None, str(int(now) + 60), True, float("inf"), float("nan"), 10**30)),
            token(nbf="soon"),
        ],
        "token-type": [
            *(token(**{name: "x"}) for name in ("nonce", "at_hash", "c_hash", "events")),
            *(token(typ=each) for each in ("ID", "Refresh", "Logout")),
            token(token_use="id"),
            token(typ="JWT", token_use="id"),
            token(typ="JWT", nonce="x"),
            token(header={"typ": "logout+jwt"}),
        ],
        "token-sender-constrained": [token(cnf={"jkt": "x"})],
        "client-unknown": [token(azp=each) for each in (None, "other", ["support-agent"])]
        + [token(azp="other", client_id="support-agent")],
        "user-claim": [token(sub=each) for each in (None, "", " a", "a\nb", "a\x00", "\ud800", "a" * 256, True, ["a"])],
        "tenant-claim": [token(tid=each) for each in (None, "", ["acme"])],
        "service-user-missing": [token(sid=None)],
    }

    async def verdict(each):
        if (found := await hub.verdict(each)) != "503 token-key-pending":
            return found
        clock.advance(seconds=5)
        return await hub.verdict(each)

    order = sorted(cases, key=lambda rule: rule == "token-key-unknown")  # Last, since those move the clock.
    verdicts = {rule: [await verdict(each) for each in cases[rule]] for rule in order}
    assert verdicts == {rule: [f"401 {rule}"] * len(tokens) for rule, tokens in cases.items()}
    assert "/other-keys" not in provider.requests
    assert await hub.verdict(good) == "ok"


async def test_a_remembered_token_still_expires(hub, provider, clock):
    token = provider.token(exp=int(clock().timestamp()) + 60)
    assert await hub.verdict(token) == "ok"
    clock.advance(seconds=60)
    assert await hub.verdict(token) == "401 token-expired"


@pytest.mark.parametrize(
    ("path", "claims"),
    [
        (["realm_access", "roles"], {"realm_access": {"roles": ["offline_access", "support"]}}),
        ("https://example.com/roles", {"https://example.com/roles": ["support"]}),
    ],
)
async def test_roles_come_from_a_path_or_from_a_claim_named_like_a_url(trusting, provider, path, claims):
    async with trusting(provider.manifest(claims={"roles": path, "org": "org_id"})) as hub:
        assert (await hub.find(provider.token(**claims)))["items"]
        assert (await hub.find(provider.token(realm_access="support")))["errorCode"] == "FORBIDDEN"


async def test_only_mapped_roles_count_and_the_directory_adds_none(trusting, provider):
    async with trusting(provider.manifest(roleMap={"Support Desk": "support"})) as hub:
        assert (await hub.find(provider.token(roles=["Support Desk", 7, {}])))["items"]
        for roles in (["support"], ["support desk"], None):
            assert (await hub.find(provider.token(sub="alice", roles=roles)))["errorCode"] == "FORBIDDEN"


async def test_an_attribute_that_does_not_fit_is_absent(hub, provider):
    for fitting in (7, "7"):
        items = (await hub.find(provider.token(roles=["customer"], customer_id=fitting)))["items"]
        assert {item["record"]["customer_id"] for item in items} == {7}
    for unfit in ("seven", 7.5, True, [7], None):
        token = provider.token(roles=["customer"], customer_id=unfit)
        assert await hub.verdict(token) == "ok"
        assert not (await hub.find(token)).get("items")


async def test_tenant_and_organisation_come_from_the_token(hub, provider):
    assert (await hub.find(provider.token(tid="initech")))["errorCode"] == "TENANT_SCOPE_VIOLATION"
    assert (await hub.find(provider.token(tid="globex"), recordId="1001"))["errorCode"] == "RECORD_NOT_FOUND"
    for org in (None, ["north", "south"], {"north": 1}):
        assert (await hub.find(provider.token(org_id=org)))["errorCode"] == "ORG_SCOPE_VIOLATION"


@pytest.mark.parametrize("rule", ["claims.person", "claims.person.size() > 0 && claims.person.kind == 'human'"])
async def test_anything_but_true_makes_a_service_token(trusting, shop, provider, rule):
    add_service_user(shop)
    async with trusting(provider.manifest(userWhen=rule)) as hub:
        for value in (None, False, "true", 1, 10**40, float("nan"), [True], {"kind": 7}):
            token = provider.token(person=value, tid="globex", org_id=None)
            assert (
                content(await hub.wire.using(token).call("invoke", move()))["errorCode"] == "USER_DELEGATION_REQUIRED"
            )


async def test_a_service_token_acts_only_in_its_service_users_tenant(trusting, shop, provider, shop_database):
    add_service_user(shop)
    async with trusting(provider.manifest()) as hub:
        assert (await hub.find(provider.token(sid=None, tid="globex", org_id=None, roles=["customer"])))["items"]
        assert shop_database.rows("SELECT user_name, actor_type FROM capgate_audit") == [("gus", "SERVICE")]
        assert await hub.verdict(provider.token(sid=None, tid="acme")) == "401 service-tenant"
        assert (await hub.find(provider.token(sid=None, tid="globex")))["errorCode"] == "ORG_SCOPE_VIOLATION"


@pytest.mark.parametrize("claims", [{}, {"jti": None}, {"jti": None, "uti": "u1"}, {"jti": "j" * 300}])
async def test_one_token_is_revoked_by_itself_and_restored_by_its_id(hub, provider, shop_database, claims):
    token = provider.token(**claims)
    assert await hub.verdict(token) == "ok"
    result = await command("revoke", "token", token, "--database", shop_database.url)
    assert token[:40] not in result.output
    assert await hub.verdict(token) == "401 token-revoked"
    assert await hub.verdict(provider.token()) == "ok"
    await switch(shop_database, "restore", "token", result.stdout.split("`")[1])
    assert await hub.verdict(token) == "ok"


async def test_the_twin_of_an_ecdsa_signature_is_revoked_with_it(hub, provider, shop_database):
    provider.keys.append(published("curve", "ES256"))
    token = provider.token("curve", "ES256", jti=None)
    signed, _, signature = token.rpartition(".")
    pair = base64url_decode(signature)
    mirrored = pair[:32] + (SECP256R1.group_order - int.from_bytes(pair[32:])).to_bytes(32)
    await switch(shop_database, "revoke", "token", token)
    assert await hub.verdict(f"{signed}.{base64url_encode(mirrored).decode()}") == "401 token-revoked"


async def test_revocations_reach_a_remembered_token(hub, provider, shop_database):
    token = provider.token(sub="u-42", jti="j1")
    assert (await hub.find(token))["items"]
    await switch(shop_database, "revoke", "role", "u-42", "support")
    assert (await hub.find(token))["errorCode"] == "FORBIDDEN"
    await switch(shop_database, "revoke", "user", "u-42")
    assert await hub.verdict(token) == "401 user-revoked"
    await switch(shop_database, "revoke", "token", "jti:j1")
    assert await hub.verdict(token) == "401 token-revoked"
