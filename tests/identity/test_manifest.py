"""An Issuer among the authoring commands."""

import json
from dataclasses import replace

import jsonschema
import pytest
import yaml

import capgate
from capgate.errors import SetupError
from capgate.snapshot.snapshot import seal
from support.manifests import codes_in
from support.repositories import commit

ISSUER = """\
kind: Issuer
name: staff
url: https://id.example.com
audience: hub
claims: {roles: [realm_access, roles]}
tenant: {fixed: acme}
userWhen: has(claims.sid)
roleMap: {Desk: support}
"""
FILE = "manifests/issuer.yaml"


@pytest.fixture
def shop(shop):
    return shop.write(ISSUER, FILE)


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        *((url, True) for url in ("http://localhost:8080/a", "http://127.0.0.2", "http://[::1]:1/", "https://a.b/c/")),
        *((url, False) for url in ("http://a.b", "a.b", "https://", "https://a.b?c", "https://a.b#c", "https://a:b")),
        *((url, False) for url in ("http://localhost@a.b", "http://localhost.a.b", "https://a.b/{tenantid}/v2.0")),
    ],
)
def test_plain_http_is_only_for_loopback(shop, url, is_allowed):
    shop.replace(FILE, "https://id.example.com", json.dumps(url))
    assert codes_in(shop) == ([] if is_allowed else ["bad-value"])


def test_a_snapshot_with_a_plain_http_issuer_does_not_load(shop):
    content = capgate.compile_project(shop.root).content
    issuers = {"staff": replace(content.issuers["staff"], url="http://id.example.com")}
    seal(replace(content, issuers=issuers)).write("snapshot.json")
    with pytest.raises(SetupError, match="`staff` has no https URL"):
        capgate.load_snapshot("snapshot.json")


@pytest.mark.parametrize(
    ("old", "new"),
    [("id.example", "other.example"), ("hub", "[hub, other]"), ("sid", "sub"), ("support", "[support, supervisor]")],
)
def test_diff_counts_a_changed_issuer_as_a_widening(shop, old, new):
    commit(shop.root)
    assert shop.run("diff", "--fail-on", "widen").exit_code == 0
    result = shop.replace(FILE, old, new).run("diff", "--fail-on", "widen")
    assert result.exit_code == 1
    assert "staff" in result.stdout


def test_the_editor_schema_knows_it(shop):
    validator = jsonschema.Draft7Validator(json.loads(shop.run("schema").stdout))
    document = yaml.safe_load((shop.root / FILE).read_text(encoding="utf-8"))
    assert validator.is_valid(document)
    assert not validator.is_valid(document | {"claims": {"role": "roles"}})
    del document["userWhen"]
    assert not validator.is_valid(document)
