"""Which issuers a server trusts, what it tells clients, and how their users are kept apart."""

from functools import partial

import anyio
import pytest

import capgate
from capgate.errors import SetupError
from support.issuers import providing, published
from support.processes import started
from support.shops import city
from support.wire import content, eventually, get, move, wired

pytestmark = pytest.mark.anyio
METADATA = "/.well-known/oauth-protected-resource"
SCOPES = ["capability:discover", "capability:read", "capability:invoke"]


@pytest.fixture
async def partner(clock):
    async with providing(clock) as partner:
        partner.keys[:] = [published("second")]
        yield partner


async def test_a_refusal_leads_to_the_metadata_and_on_to_the_provider(hub, provider):
    url, origin = hub.server.url, hub.server.url.removesuffix("/mcp")
    directions = f'scope="{" ".join(SCOPES)}", resource_metadata="{origin}{METADATA}/mcp"'
    assert (await get(url, "/mcp")).headers["WWW-Authenticate"] == f"Bearer {directions}"
    assert (await hub.wire.call("ping")).headers["WWW-Authenticate"] == f'Bearer error="invalid_token", {directions}'
    for path in (METADATA, f"{METADATA}/mcp"):
        metadata = (await get(url, path)).json()
        assert metadata["resource"] == url
        assert (metadata["authorization_servers"], metadata["scopes_supported"]) == ([provider.url], SCOPES)
    odd_host = await hub.wire.call("ping", headers={"Host": 'a", scope="b'})
    assert 'scope="b' not in odd_host.headers["WWW-Authenticate"]


async def test_challenges_use_the_public_url_and_the_providers_scope_names(trusting, provider):
    public = "https://hub.example.com/agents/mcp"
    async with trusting(provider.manifest(scopePrefix="api://hub/"), public_url=public) as hub:
        response = await hub.wire.using(provider.token(scope="capability:read")).call("invoke", move())
        assert response.status_code == 403
        assert response.headers["WWW-Authenticate"] == (
            'Bearer error="insufficient_scope", scope="api://hub/capability:invoke", '
            f'resource_metadata="https://hub.example.com{METADATA}/agents/mcp"'
        )
        metadata = (await get(hub.server.url, f"{METADATA}/agents/mcp")).json()
        assert (metadata["resource"], metadata["scopes_supported"][0]) == (public, "api://hub/capability:discover")


async def test_a_token_with_scopes_for_single_codes_is_told_the_one_it_lacks(hub, provider):
    response = await hub.wire.using(provider.token(scope="capability:read:shop.order.find")).call("invoke", move())
    assert 'scope="capability:invoke:shop.order.change_address"' in response.headers["WWW-Authenticate"]


async def test_an_issuer_that_the_server_is_not_told_of_is_not_trusted(trusting, provider, partner):
    async with trusting(provider.manifest(), issuers=()) as hub:
        assert await hub.verdict(provider.token()) == "401 token-unknown"
        assert (await get(hub.server.url, METADATA)).status_code == 404
    assert provider.requests == []
    async with trusting(provider.manifest(), partner.manifest("partner"), issuers=("staff",)) as hub:
        assert await hub.verdict(partner.token("second")) == "401 token-issuer"
    assert partner.requests == []


async def test_built_in_tokens_are_off_beside_an_issuer(hub):
    assert await hub.verdict(await hub.server.token("support-agent", "alice")) == "401 built-in-tokens-off"


async def test_one_name_from_three_sources_is_three_callers(trusting, provider, partner, shop_database):
    async with trusting(provider.manifest(), partner.manifest("partner", userPrefix=""), built_in_tokens=True) as hub:
        assert await hub.verdict(partner.token("second", iss=provider.url)) == "401 token-key-unknown"
        own, renewed = hub.wire.using(provider.token()), hub.wire.using(provider.token())
        cursor = (await hub.find(own.token, limit=1))["nextCursor"]
        session, done, pending = await own.session(), move(), move(city="Bodø")
        await own.answer(done, await own.prompt(done))
        state = await own.prompt(pending)

        for token in (partner.token("second"), await hub.server.token("support-agent", "alice", org="north")):
            other = session.wire = hub.wire.using(token)
            assert (await hub.find(token, limit=1, cursor=cursor))["errorCode"] == "INVALID_CURSOR"
            assert content(await other.call("invoke", done))["errorCode"] == "IDEMPOTENCY_CONFLICT"
            assert "errorCode" in await other.answer(pending, state)
            assert (await session.post({"id": 9, "method": "ping"})).status_code == 404
        assert city(shop_database) == "Bergen"

        session.wire = renewed
        assert (await hub.find(renewed.token, limit=1, cursor=cursor))["items"]
        assert content(await renewed.call("invoke", done))["idempotentHit"]
        assert (await renewed.answer(pending, state))["status"] == "SUCCESS"
        assert (await session.post({"id": 9, "method": "ping"})).status_code == 200


async def test_issuers_that_could_be_confused_fail_the_start(trusting, provider, partner, shop_database):
    for second, complaint in ((partner.manifest("b"), "userPrefix"), (provider.manifest("b"), "one URL")):
        with pytest.raises(SetupError, match=complaint):
            async with trusting(provider.manifest(), second):
                pass
    apart = provider.manifest(tenant={"fixed": "acme"}), partner.manifest("b", tenant={"fixed": "globex"})
    async with trusting(*apart) as hub:
        assert await hub.verdict(partner.token("second")) == "ok"
    async with trusting(provider.manifest(), partner.manifest("b", userPrefix="partner:")) as hub:
        await hub.find(partner.token("second"))
    assert shop_database.value("SELECT user_name FROM capgate_audit") == "partner:alice"


async def test_a_changed_issuer_applies_to_remembered_tokens_and_open_prompts(hub, provider, compiled, shop_database):
    token = provider.token()
    session = await hub.wire.using(token).session()
    async with session.invoking(move()) as events:
        question = await events.next()
        await hub.server.service.load(compiled(provider.manifest(roleMap={"Desk": "support"})))
        await session.reply(question)
        assert (await events.outcome())["errorCode"] == "UNAUTHENTICATED"
    assert city(shop_database) != "Bergen"
    assert (await hub.find(token))["errorCode"] == "FORBIDDEN"
    assert provider.fetches == 1


async def test_the_command_follows_issuers_through_reloads(provider, partner, compiled, shop_database, monkeypatch):
    await capgate.migrate(shop_database.url)
    compiled(provider.manifest(), partner.manifest("partner", userPrefix="p:")).write("snapshot.json")
    monkeypatch.setenv("CAPGATE_ISSUER", "staff partner")
    with started("serve", "--database", shop_database.url, "--snapshot", "snapshot.json", "--port", 0) as running:
        async with wired(await anyio.to_thread.run_sync(running.url), provider.token()) as wire:

            async def readiness_has(key):
                return (await get(wire.url, "/readyz")).json().get(key)

            assert (await wire.call("ping")).status_code == 200
            compiled(provider.manifest(), partner.manifest("partner")).write("snapshot.json")
            assert await eventually(partial(readiness_has, "rejected")) == "invalid"
            compiled(partner.manifest("partner")).write("snapshot.json")
            assert await eventually(partial(readiness_has, "unavailableIssuers")) == ["staff"]
            assert (await wire.call("ping")).status_code == 401
            assert (await wire.using(partner.token("second")).call("ping")).status_code == 200
        assert wire.token.split(".")[2] not in running.errors


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--issuer", "staf"], 1, "no issuer `staf`; did you mean `staff`?"),
        (["--issuer", "staff", "--dev"], 2, "cannot have an --issuer"),
    ],
)
async def test_a_wrong_option_fails_the_start(provider, compiled, shop_database, options, status, message):
    await capgate.migrate(shop_database.url)
    compiled(provider.manifest()).write("build/snapshot.json")
    with started("serve", "--database", shop_database.url, "--port", 0, *options) as running:
        assert running.wait() == status
        assert message in running.errors
