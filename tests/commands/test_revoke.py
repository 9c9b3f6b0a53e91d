import json

import pytest

from support.projects import cli
from support.servers import serve
from support.shops import command, issue, shop_snapshot
from support.wire import wired


@pytest.fixture(autouse=True)
def _migrated(shop_database, monkeypatch):
    monkeypatch.setenv("CAPGATE_DATABASE", shop_database.url)
    assert cli("migrate").exit_code == 0


def listed():
    return [list(each.values())[:3] for each in json.loads(cli("revoke", "list", "--format", "json").stdout)]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("token {id}", "UNAUTHENTICATED"),
        ("token {token}", "UNAUTHENTICATED"),
        ("client support-agent", "UNAUTHENTICATED"),
        ("user alice", "UNAUTHENTICATED"),
        ("grant support-agent shop.order.find", "FORBIDDEN"),
        ("capability shop.order.find", "FORBIDDEN"),
        ("role alice support", "FORBIDDEN"),
        ("permission alice order.read", "FORBIDDEN"),
        ("membership alice north", "ORG_SCOPE_VIOLATION"),
    ],
)
async def test_each_kind_stops_the_next_request_until_it_is_restored(shop_database, target, code):
    async with serve(shop_snapshot(), shop_database) as server:
        token = await server.token("support-agent", "alice")
        async with wired(server.url, token) as wire:
            for verb, expected in [("revoke", code), ("restore", None)]:
                result = await command(verb, *target.format(token=token, id=token[3:19]).split())
                assert result.exit_code == 0
                assert token not in result.output
                body = (await wire.call("read", {"capabilityCode": "shop.order.find"})).json()
                assert (body["result"]["structuredContent"] if "result" in body else body).get("errorCode") == expected


def test_revoking_twice_is_harmless_and_the_list_shows_it_once():
    assert cli("revoke", "role", "alice", "support", "boss").stdout.count("Revoked") == 2
    assert cli("revoke", "role", "alice", "support").stdout == "Already revoked: role `support` of `alice`\n"
    assert sorted(listed()) == [["role", "alice", "boss"], ["role", "alice", "support"]]
    assert "support" in cli("revoke", "list").stdout


def test_an_unknown_token_revokes_nothing_and_is_not_echoed(shop_database):
    mistyped = issue(shop_database)[:-1]
    result = cli("revoke", "token", issue(shop_database), mistyped)
    assert (result.exit_code, listed()) == (1, [])
    assert mistyped not in result.output


def test_restoring_what_is_not_revoked_restores_nothing():
    cli("revoke", "user", "alice")
    result = cli("restore", "user", "alice", "gus")
    assert (result.exit_code, listed()) == (1, [["user", "alice", ""]])
    assert "user `gus` is not revoked" in result.stderr


def test_the_snapshot_warns_of_a_typo_but_never_stands_in_the_way(tmp_path):
    shop_snapshot().write("build/snapshot.json")
    assert "did you mean `alice`?" in cli("revoke", "user", "alcie").stderr
    (tmp_path / "build/snapshot.json").write_text("{")
    assert cli("revoke", "user", "alice").exit_code == 0
    assert len(listed()) == 2


@pytest.mark.parametrize("arguments", [["grant", "support-agent"], ["user"], ["user", " alice"], ["planet", "x"]])
def test_wrong_usage_revokes_nothing(arguments):
    assert (cli("revoke", *arguments).exit_code, listed()) == (2, [])


@pytest.mark.parametrize("kind", [["capability"], ["grant", "support-agent"]])
@pytest.mark.parametrize(
    ("name", "code"), [("shop.order.find@1.0.0", "shop.order.find"), ("shop.*", "shop.order.refund")]
)
def test_what_cannot_be_a_code_is_refused_rather_than_recorded(kind, name, code):
    result = cli("revoke", *kind, name)
    assert (result.exit_code, result.stdout, listed()) == (2, "", [])
    assert f"`{code}`, revokes all versions" in result.stderr


def test_a_providers_role_is_traced_to_the_role_that_it_gives(shop):
    shop.write("""
        kind: Issuer
        name: staff
        url: https://id.example.com
        audience: hub
        claims: {roles: roles}
        tenant: {fixed: acme}
        userWhen: has(claims.sid)
        roleMap: {Support Desk: support, customer: customer}
    """).snapshot().write("build/snapshot.json")
    assert "turns `Support Desk` into `support`" in cli("revoke", "role", "ann", "Support Desk").stderr
    assert cli("revoke", "role", "ann", "customer").stderr == ""
