import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from capgate.compiler.project import check_project
from capgate.review.linting.usage import check_usage
from support import REPOSITORY
from support.linting import findings, marked
from support.projects import Project
from support.reviewing import BANK

PEOPLE, CLIENTS, ACTIONS = (f"manifests/{name}.yaml" for name in ("people", "clients", "actions"))
REFUND_AGAIN = """
    kind: Capability
    code: shop.refund.add
    version: 1.0.0
    title: Add a refund
    description: Record a refund.
    object: shop/refund
    behavior: ACTION
    risk: MEDIUM
    permission: order.refund
    allowedFields: [order_id]
    requiredFields: all
    CHECK
    steps:
      - {type: CREATE_RECORD, WRITE}
"""


def add_an_unused_permission(project, name):
    project.write("kind: Role\nname: extra\npermissions: ['50% [a](b) {0}']", name)


def test_the_sample_shop_is_clean(shop, shop_database):
    assert json.loads(shop.run("lint", "--format", "json", "--database", shop_database.url).stdout) == []


def test_a_published_capability_without_a_grant(shop):
    shop.replace(CLIENTS, "  - capability: shop.payment_method.find\n    version: 1.0.0\n", "")
    assert ("ungranted-capability", "shop.payment_method.find") in marked(shop)


def test_a_misspelt_permission_is_found_from_both_ends(shop):
    shop.replace(PEOPLE, "order.refund]", "order.refnd]")
    assert set(marked(shop)) == {("unheld-permission", "order.refund"), ("unused-permission", "order.refnd")}
    assert "did you mean `order.refund`?" in shop.run("lint").stdout


def test_a_permission_that_only_a_rule_asks_for_is_used(shop):
    shop.replace(PEOPLE, "order.refund]", "order.refund, refund.large]")
    shop.replace("policies/orders.yaml", "'supervisor' in caller.roles", "'refund.large' in caller.permissions")
    assert marked(shop) == []


def test_a_broken_document_causes_no_warnings_about_what_it_would_use(shop):
    shop.replace(PEOPLE, "kind: Role\nname: support", "kind: Rol\nname: support")
    assert {each["severity"] for each in findings(shop)} == {"error"}


def test_a_grant_is_reported_once_it_has_expired(shop):
    shop.replace(CLIENTS, "    allowedFields: [amount", "    expires: 2020-01-01T00:00:00Z\n    allowedFields: [amount")
    assert ("expired-grant", "2020-01-01T00:00:00Z") in marked(shop)
    checked = check_project(shop.root)
    check_usage(checked, datetime(2020, 1, 1, tzinfo=UTC) - timedelta(seconds=1))
    assert checked.report.diagnostics == []


def test_a_nullable_field_compared_without_a_guard(shop):
    shop.write("kind: RowPolicy\nname: early\nobjects: [shop/refund]\nthat: record.reason < 'm'")
    [found] = findings(shop)
    assert (found["severity"], found["file"], "null" in found["message"]) == ("warning", "manifests/project.yaml", True)
    shop.replace("manifests/project.yaml", "that: ", "that: record.reason != null && ")
    assert findings(shop) == []


LOOK_UP = "let: {parent: {one: shop/order, where: {id: args.order_id}}}"


@pytest.mark.parametrize(
    ("check", "write", "expected"),
    [
        ("", "copy: [order_id]", [("unchecked-reference", "order_id")]),
        ("", "copy: all", [("unchecked-reference", "all")]),
        ("", "compute: {order_id: args.order_id}", [("unchecked-reference", "order_id")]),
        ("require: [{that: args.order_id > 0}]", "copy: all", [("unchecked-reference", "all")]),
        ("require: [{that: args.order_id == 7}]", "copy: all", []),
        (LOOK_UP, "copy: all", [("unused-let", "parent")]),
        (f"{LOOK_UP}\n    require: [{{that: parent != null}}]", "copy: all", []),
    ],
)
def test_a_foreign_key_that_the_agent_chooses_needs_a_look_up(shop, check, write, expected):
    shop.write(REFUND_AGAIN.replace("CHECK", check).replace("WRITE", write))
    assert marked(shop) == expected


def test_drafts_get_one_note_and_fail_nothing(shop):
    (shop.root / "capgate.lock").unlink()
    result = shop.run("lint", "--strict")
    assert (result.exit_code, result.stdout.count("note[draft]: 4 drafts")) == (0, 1)
    assert result.stdout.endswith("0 errors, 0 warnings.\n")


def test_warnings_fail_only_when_strict_and_errors_always(shop):
    add_an_unused_permission(shop, "manifests/extra.yaml")
    assert (shop.run("lint").exit_code, shop.run("lint", "--strict").exit_code) == (0, 1)
    shop.replace(ACTIONS, "record.status", "record.stauts")
    assert {shop.run("lint", "--format", each).exit_code for each in ("text", "json", "sarif", "github")} == {1}


def test_mistakes_in_tests_are_found(shop):
    case = "{name: a, caller: {user: alice, client: support-agent}, capability: shop.order.find, expect: SUCESS}"
    shop.write(f"kind: Test\nname: extra\ncases:\n  - {case}")
    assert [text for _, text in marked(shop)] == ["SUCESS"]


@pytest.fixture
def nested(tmp_path):
    """A project in a subfolder of a repository, with one warning."""
    (tmp_path / ".git").mkdir()
    project = Project(tmp_path / "apps" / "my shop")
    add_an_unused_permission(project, "manifests/a,b%.yaml")
    return project


def test_github_annotations_are_escaped_and_start_at_the_repository(nested):
    assert nested.run("lint", "--format", "github").stdout.splitlines()[0] == (
        "::warning file=apps/my shop/manifests/a%2Cb%25.yaml,line=4,endLine=4,col=15,endColumn=31,"
        "title=capgate%3A unused-permission::no capability or rule asks for the permission `50%25 [a](b) {0}`"
        "%0Ahelp: remove it from the role"
    )


def test_sarif_has_rules_places_and_plain_messages(nested):
    log = json.loads(nested.run("lint", "--format", "sarif").stdout)
    [run] = log["runs"]
    [result] = run["results"]
    assert (log["version"], result["level"]) == ("2.1.0", "warning")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "unused-permission"
    assert r"`50% [a\](b) {{0}}`" in result["message"]["text"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "apps/my%20shop/manifests/a%2Cb%25.yaml", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 4, "startColumn": 15, "endColumn": 31},
    }


def test_a_database_from_the_environment_is_announced_and_can_be_left_out(shop, sqlite, monkeypatch):
    sqlite.run("CREATE TABLE other (id INTEGER)")
    monkeypatch.setenv("CAPGATE_DATABASE", sqlite.url)
    result = shop.run("lint")
    assert (result.exit_code, "CAPGATE_DATABASE" in result.stderr) == (1, True)
    result = shop.run("lint", "--no-database")
    assert (result.exit_code, result.stderr) == (0, "")


def test_a_plain_lint_loads_no_protocol_or_database_library():
    command = [sys.executable, "-X", "importtime", "-m", "capgate_cli", "-C", REPOSITORY, "lint"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "yaml" in loaded
    assert not loaded & {"mcp", "sqlalchemy", "aiosqlite", "rich"}


def guessable(project):
    return [text for code, text in marked(project) if code == "guessable-value"]


def test_a_sensitive_value_is_followed_through_lets_and_across_when_and_that(project):
    first, second = guessable(project.write(BANK))
    assert "args.code == backwards" in first and second == "args.amount < 1000"


@pytest.mark.parametrize(
    ("old", "new", "places"),
    [
        ("require:", "let: {twin: {one: shop/order, where: {phone: args.city}}}\nrequire:", ["twin"]),
        ("require:", "let: {twin: {one: shop/order, where: {city: args.city}}}\nrequire:", []),
        ("copy: all", "copy: all\n    when: record.phone != args.city", ["record.phone != args.city"]),
        ("record.status == 'open'", "record.phone != null || has(args.phone)", []),
        ("record.status == 'open'", "has(args.phone) && args.phone != record.city", []),
        ("record.status == 'open'", "record.phone != ''", []),
    ],
)
def test_a_condition_on_both_a_sensitive_value_and_an_argument_is_a_warning(shop, old, new, places):
    (shop.root / "capgate.lock").unlink()
    text = (shop.root / ACTIONS).read_text(encoding="utf-8")
    (shop.root / ACTIONS).write_text(text.replace(old, new, 1), encoding="utf-8")
    assert (guessable(shop), shop.run("lint").exit_code) == (places, 0)


def test_a_policy_can_make_a_value_guessable(shop):
    rule = "record.phone != args.city"
    shop.write(f"kind: Policy\nname: p\ncapabilities: [shop.order.change_address]\nrequire:\n  - that: {rule}")
    assert guessable(shop) == [rule]
