import json
from datetime import UTC, datetime, timedelta

import pytest

from support.projects import cli
from support.shops import issue, shop_snapshot

ALICE = ("--client", "support-agent", "--user", "alice")


@pytest.fixture(autouse=True)
def _migrated(database, monkeypatch):
    monkeypatch.setenv("CAPGATE_DATABASE", database.url)
    database.run("CREATE TABLE unrelated (id INTEGER)")
    assert cli("migrate").exit_code == 0


def listed():
    return json.loads(cli("token", "list", "--format", "json").stdout)


def test_only_the_token_is_printed_and_only_its_hash_is_kept(database):
    result = cli("token", "issue", *ALICE, "--org", "north", "--scope", "capability:read", "--ttl", "2d")
    [token] = result.stdout.splitlines()
    [entry] = listed()
    assert token.startswith(f"cg_{entry['id']}_")
    assert (entry["user"], entry["org"], entry["scopes"], result.stderr) == ("alice", "north", "capability:read", "")
    assert round((datetime.fromisoformat(entry["expires"]) - datetime.now(UTC)) / timedelta(hours=1)) == 48
    assert token[-43:] not in str(database.rows("SELECT * FROM capgate_tokens")) + cli("token", "list").stdout


def test_the_list_leaves_out_revoked_and_expired_tokens(database):
    revoked, expired, live = (issue(database) for _ in range(3))
    cli("revoke", "token", revoked)
    database.run(f"UPDATE capgate_tokens SET expires_at = issued_at WHERE id = '{expired[3:19]}'")
    assert [entry["id"] for entry in listed()] == [live[3:19]]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--client", "c"], "exactly one of"),
        ([*ALICE, "--service"], "exactly one of"),
        ([*ALICE, "--scope", "capability:write"], "capability:discover"),
        ([*ALICE, "--ttl", "0s"], "from `1s`"),
        ([*ALICE, "--ttl", "soon"], "--ttl"),
        ([*ALICE, "--ttl", "9" * 30 + "d"], "--ttl"),
        (["--client", "c", "--user", "alice "], "no space"),
    ],
)
def test_wrong_usage_issues_nothing(arguments, complaint):
    result = cli("token", "issue", *arguments)
    assert (result.exit_code, result.stdout, listed()) == (2, "", [])
    assert complaint in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "remark"),
    [
        (["--client", "support-agent", "--user", "alcie"], 1, "did you mean `alice`?"),
        (["--client", "support-agent", "--user", "newcomer"], 1, "run `capgate compile`"),
        (["--client", "suport-agent", "--user", "alice"], 1, "did you mean `support-agent`?"),
        (["--client", "support-agent", "--service"], 1, "no `serviceUser`"),
        (["--client", "support-agent", "--user", "sam"], 0, "--org takes `north`, `south`"),
        ([*ALICE, "--org", "south"], 0, "not a member"),
    ],
)
def test_names_are_checked_against_a_snapshot_that_exists(arguments, status, remark):
    shop_snapshot().write("build/snapshot.json")
    result = cli("token", "issue", *arguments)
    assert (result.exit_code, len(listed())) == (status, 1 - status)
    assert remark in result.stderr
