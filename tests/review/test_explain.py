"""`capgate explain`, on real databases."""

import json
import shlex
import sqlite3
from contextlib import closing

import pytest

from support.reviewing import BANK, BANK_SQL, as_json, line_at

MOVE = "shop.order.change_address --client support-agent"
REFUND = "shop.order.refund --client support-agent --user alice"
BERGEN = """--arguments '{"city": "Bergen"}'"""
WITHDRAW = "bank.account.withdraw --client app --user ann --role holder"


@pytest.fixture
def bank(project, database):
    database.run(BANK_SQL)
    project.write(BANK).snapshot()
    return project


def explain(project, words, database=None):
    result = project.run(
        "explain", *shlex.split(words), "--format=json", *(["--database", database.url] if database else [])
    )
    answer = as_json(result)
    assert result.exit_code == (0 if answer["allowed"] else 1)
    assert [check["verdict"] == "failed" for check in answer["checks"]].count(True) == (not answer["allowed"])
    return answer


def values(check):
    return {each["expression"]: each["value"] for each in check["values"]}


def test_an_allowed_call_lists_each_check_in_order_and_writes_nothing(shop, shop_database, tmp_path):
    before = (tmp_path / "test.db").read_bytes()
    answer = explain(shop, f"{MOVE} --user carol --record 1001 {BERGEN}", shop_database)
    assert (answer["allowed"], answer["complete"]) == (True, True)
    assert [check["check"] for check in answer["checks"]] == [
        *"caller scope revocation grant tenant organisation permission actor arguments record".split(),
        "row policy own-orders",
        "requirement require/still-open",
        "plan",
    ]
    assert "update `city` of `shop/order` 1001" in answer["checks"][-1]["detail"]
    assert (tmp_path / "test.db").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "code", "line"),
    [
        (f"{MOVE} --user alice --role supervisor", "FORBIDDEN", "permission: order.edit"),
        (f"{MOVE} --user alice --tenant other", "TENANT_SCOPE_VIOLATION", "tenants: [acme, globex]"),
        (f"{MOVE} --user alice --org south", "ORG_SCOPE_VIOLATION", "orgs: [north]"),
        (f"{MOVE} --user sam", "ORG_SCOPE_VIOLATION", "orgs: [north, south]"),
        (f"{MOVE} --service", "UNAUTHENTICATED", "name: support-agent"),
        (
            f"""{MOVE} --user alice --arguments '{{"phone": "1"}}'""",
            "INVALID_ARGUMENT",
            "allowedFields: [street, city]",
        ),
        (f"""{MOVE} --user alice --arguments '{{"city": ""}}'""", "INVALID_ARGUMENT", "city: {type: string, minL"),
        (f"{MOVE} --user alice --record 2001", "RECORD_NOT_FOUND", "tenant: {column: tenant_id}"),
        (f"{MOVE} --user alice --record 1004", "RECORD_NOT_FOUND", "org: {column: org_id}"),
        (f"{MOVE} --user carol --record 1003", "RECORD_NOT_FOUND", "that: record.customer_id =="),
        (
            f"{MOVE} --user carol --attribute customer_id=8 --record 1001",
            "RECORD_NOT_FOUND",
            "that: record.customer_id",
        ),
        (f"{MOVE} --user alice --record 1002", "PRECONDITION_FAILED", "that: record.status == 'open'"),
        (f"""{REFUND} --arguments '{{"amount": 300, "method_id": 1}}'""", "POLICY_DENIED", "that: \"'supervisor'"),
    ],
)
def test_a_denial_names_the_line_that_decided(shop, shop_database, words, code, line):
    answer = explain(shop, words, shop_database)
    assert answer["errorCode"] == code
    assert line_at(shop, answer["checks"][-1]).startswith(line)


def test_the_first_of_several_faults_is_the_engines_first(shop):
    faults = {"scope": "--scope capability:read", "tenant": "--tenant x", "organisation": "--org x"}
    faults["permission"] = "--role supervisor"
    while faults:
        checks = explain(shop, f"{MOVE} --user alice {' '.join(faults.values())}")["checks"]
        assert not {check["check"] for check in checks[:-1]} & faults.keys()
        del faults[checks[-1]["check"]]


def test_what_keeps_a_grant_from_counting_is_told_apart(project):
    def refusal(options=""):
        check = explain(project, f"bank.card.find --client app --user robot {options}")["checks"][-1]
        return check["detail"], line_at(project, check)

    project.write(BANK)
    assert refusal() == ("version 1.0.0 is a draft; run `capgate publish`", "version: 1.0.0")
    assert explain(project, "bank.card.find --client app --user robot --drafts")["allowed"]
    project.snapshot()
    grant = "{capability: bank.card.find, version: 1.0.0"
    project.replace("manifests/project.yaml", grant, f"{grant}, expires: 2030-01-01T00:00:00Z")
    assert refusal("--now 2030-01-01")[0] == "the grant expired at 2030-01-01T00:00:00Z"
    project.write(BANK.replace(f"  - {grant}}}", ""))
    assert refusal() == ("`app` has no grant of `bank.card.find`", "grants:")
    unknown = explain(project, "bank.card.fnd --client app --user robot")["checks"][-1]
    assert unknown["detail"].endswith("did you mean `bank.card.find`?")


def test_a_service_token_is_told_what_it_lacks(bank):
    assert "lacks `allowService" in explain(bank, "bank.card.find --client app --service")["checks"][-1]["detail"]
    assert explain(bank, "bank.account.withdraw --client app --service")["errorCode"] == "USER_DELEGATION_REQUIRED"


@pytest.mark.parametrize(
    "revoked",
    [
        "user alice",
        "client support-agent",
        "capability shop.order.refund",
        "grant support-agent shop.order.refund",
        "role alice support",
        "permission alice order.refund",
        "membership alice north",
    ],
)
def test_a_revocation_is_named_and_nothing_is_audited(shop, shop_database, tmp_path, revoked):
    for words in ("migrate", f"revoke {revoked}"):
        assert shop.run(*words.split(), "--database", shop_database.url).exit_code == 0

    def dump():
        with closing(sqlite3.connect(tmp_path / "test.db")) as connection:
            return list(connection.iterdump())

    before = dump()
    assert f"`capgate restore {revoked.split()[0]}`" in explain(shop, REFUND, shop_database)["checks"][-1]["detail"]
    assert dump() == before


def test_values_follow_a_let_to_its_definition(shop, shop_database):
    answer = explain(shop, f"""{REFUND} --record 1001 --arguments '{{"amount": 150, "method_id": 1}}'""", shop_database)
    expected = {"args.amount": "150.00", "left": "129.90", "record.total": "129.90", "earlier": "[]"}
    assert values(answer["checks"][-1]).items() >= expected.items()


def test_what_was_not_checked_is_said(shop):
    answer = explain(shop, f"{MOVE} --user alice --record 1002 {BERGEN}")
    assert (answer["allowed"], answer["complete"]) == (True, False)
    unchecked = {check["check"]: check["detail"] for check in answer["checks"] if check["verdict"] == "unchecked"}
    names = ["revocation", "record", "row policy own-orders", "requirement require/still-open", "plan"]
    assert unchecked == dict.fromkeys(names, "needs --database")
    assert "Allowed so far; 8 checks not made." in shop.run("explain", *REFUND.split()).stdout


def test_no_sensitive_value_or_anything_made_from_one_is_shown(bank, database):
    answer = explain(bank, f"""{WITHDRAW} --record 1 --arguments '{{"amount": 1, "code": "0"}}'""", database)
    shown = values(answer["checks"][-1])
    assert (shown["args.code"], shown["record.owner"]) == ('"0"', '"ann"')
    derived = [value for text, value in shown.items() if any(word in text for word in ("pin", "backwards", "twin"))]
    assert len(derived) > 5
    assert set(derived) == {"(sensitive)"}
    assert "73914" not in json.dumps(answer)
    assert "41937" not in json.dumps(answer)


def test_whether_a_rule_applies_does_not_give_a_sensitive_value_away(bank, database):
    one, other = (
        explain(bank, f"""{WITHDRAW} --record {record} --arguments '{{"amount": 1}}'""", database) for record in (1, 4)
    )
    assert one["allowed"]
    assert one["checks"][:-1] == other["checks"][:-1]


@pytest.mark.parametrize(
    ("record", "amount", "code", "line"),
    [(3, 1, "POLICY_ERROR", "that: args.amount <= record.limit"), (1, 60, "CONSTRAINT_VIOLATION", "balance: {type")],
)
def test_errors_and_broken_bounds_have_their_lines(bank, database, record, amount, code, line):
    answer = explain(bank, f"""{WITHDRAW} --record {record} --arguments '{{"amount": {amount}}}'""", database)
    assert answer["errorCode"] == code
    assert line_at(bank, answer["checks"][-1]).startswith(line)


def test_a_row_hidden_through_its_parent_shows_the_parents_policy(bank, database):
    cards = "bank.card.find --client app --user ann --role holder"
    check = explain(bank, f"{cards} --record B", database)["checks"][-1]
    assert line_at(bank, check).startswith("through:")
    assert values(check) == {"record.owner": '"bob"', "caller.user": '"ann"'}
    *_, policy, read = explain(bank, cards, database)["checks"]
    assert (policy["detail"], read["detail"]) == ("keeps a row only if its `bank/account` is visible", "returns 1 row")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "--user or --service"),
        ("--user alice --service", "--user or --service"),
        ("--user alice --role suport", "did you mean `support`?"),
        ("--user stranger", "give --tenant"),
        ("--user alice --arguments [1]", "expected a JSON object"),
        ("--user alice --attribute customer_id=x", "must be a whole number"),
        ("--user alice --scope everything", "expected `capability:*`"),
    ],
)
def test_wrong_usage_is_status_2(shop, words, message):
    result = shop.run("explain", *f"{MOVE} {words}".split())
    assert result.exit_code == 2
    assert message in result.stderr
