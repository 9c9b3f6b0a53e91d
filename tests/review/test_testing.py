"""`capgate test`, run as its users run it."""

import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import REPOSITORY
from support.projects import cli
from support.reviewing import BANK, as_json, line_at, run_cases

MOVE = "recordId: 1, arguments: {city: Bergen}"
REFUND = "capability: shop.order.refund, recordId: 1, rows: {shop/payment_method: [{id: 1, customer_id: 7}]}"


@pytest.mark.parametrize("folder", [".", "examples/retail", "examples/chinook"])
def test_the_shipped_projects_pass_with_every_condition_covered(folder):
    result = cli("-C", REPOSITORY / folder, "test", "--coverage", "--format", "json")
    assert result.exit_code == 0, result.output
    coverage = as_json(result)["coverage"]
    assert coverage
    assert [each for each in coverage if not (each["held"] and each["failed"])] == []


def test_a_project_without_tests_fails(shop):
    (shop.root / "policies/tests.yaml").unlink()
    result = shop.run("test")
    assert result.exit_code == 1
    assert "there are no tests" in result.stderr


def test_each_case_starts_from_the_same_rows(shop):
    result = run_cases(
        shop,
        f"""
        - {{name: a, {MOVE}, rows: {{shop/order: [{{id: 2}}]}}, expect: SUCCESS, counts: {{shop/order: 2}}}}
        - {{name: b, capability: shop.order.find, expect: SUCCESS, items: [{{id: 1, city: Oslo, total: 30.0}}]}}
        """,
    )
    assert result.stdout == "2 cases: 2 passed, 0 failed.\n"


def test_a_failure_shows_the_deciding_rule_with_its_values(shop):
    result = run_cases(
        shop, f"- {{name: too much, {REFUND}, arguments: {{amount: 31, method_id: 1}}, expect: SUCCESS}}"
    )
    assert result.exit_code == 1
    assert "FAIL trial: too much\n  --> policies/tests.yaml:10\n" in result.stdout
    assert "expected SUCCESS, got PRECONDITION_FAILED by `require/within-total`" in result.stdout
    assert "(manifests/actions.yaml:56): `args.amount <= left` is false" in result.stdout
    assert "left = 30.00" in result.stdout


def test_an_unexpected_success_shows_why_the_expected_rule_let_it_through(shop):
    case = f"{REFUND}, arguments: {{amount: 5, method_id: 1}}, expect: POLICY_DENIED, rule: large-refund"
    result = run_cases(shop, f"- {{name: a, {case}}}")
    assert "does not apply: `args.amount > 200` is false\n    args.amount = 5.00" in result.stdout


@pytest.mark.parametrize(
    ("rule", "status"), [("refund-limits/large-refund", 0), ("refund-limits", 0), ("large-refund", 0), ("refund", 1)]
)
def test_a_rule_is_named_whole_or_by_either_part(shop, rule, status):
    case = f"{REFUND}, arguments: {{amount: 300, method_id: 1}}, expect: POLICY_DENIED, rule: {rule}"
    assert run_cases(shop, f"- {{name: a, {case}}}").exit_code == status


@pytest.mark.parametrize(
    ("expectation", "difference"),
    [
        ("then: {shop/order: [{id: 1, city: Oslo}]}", '{id: 1}: expected `city` to be "Oslo", got "Bergen"'),
        ("then: {shop/order: [{id: 9}]}", "shop/order has no row {id: 9}"),
        ("then: {shop/order: [{total: 31}]}", "in the nearest, {id: 1}: expected `total` to be 31.00, got 30.00"),
        ("then: {shop/order: [{city: Bergen}, {total: 30}]}", "has no other row {total: 30.00}"),
        ("then: {shop/order: [{id: 1, $tenant: globex}]}", 'expected `$tenant` to be "globex", got "acme"'),
        ("then: {shop/order: [{id: 1, $updatedBy: sam}]}", 'expected `$updatedBy` to be "sam", got "alice"'),
        ("then: {shop/order: []}", "expected shop/order to have 0 rows, got 1"),
        ("result: {city: Oslo}", 'result: expected `city` to be "Oslo", got "Bergen"'),
        ("result: {total: 30}", "got no such field"),
        (
            "rows: {shop/order: [{id: 1, $tenant: globex, city: Oslo}]}, then: {shop/order: [{id: 1, city: Oslo}]}",
            'got "Bergen"',
        ),
    ],
)
def test_a_wrong_expectation_fails_with_the_difference(shop, expectation, difference):
    result = run_cases(shop, f"- {{name: a, {MOVE}, expect: SUCCESS, {expectation}}}")
    assert result.exit_code == 1
    assert difference in result.stdout


def test_expected_rows_match_in_any_order(shop):
    rows = "rows: {shop/order: [{id: 2, city: Bergen, total: 1}]}"
    then = "then: {shop/order: [{city: Bergen}, {total: 30}]}"
    assert run_cases(shop, f"- {{name: a, {MOVE}, {rows}, expect: SUCCESS, {then}}}").exit_code == 0


def test_a_read_that_misses_a_row_shows_what_hid_it(shop):
    caller = "caller: {user: carol, client: support-agent, attributes: {customer_id: 8}}"
    result = run_cases(
        shop, f"- {{name: a, {caller}, capability: shop.order.find, expect: SUCCESS, items: [{{id: 1}}]}}"
    )
    assert "expected 1 item, got 0" in result.stdout
    assert "record.customer_id = 7\n    caller.attributes.customer_id = 8" in result.stdout


def test_a_read_is_followed_to_its_last_page(shop):
    shop.replace("manifests/clients.yaml", "grants:", "callsPerMinute: 1\ngrants:")
    rows = ", ".join(["{}"] * 249)
    items = ", ".join(f"{{id: {number}}}" for number in range(250, 0, -1))
    case = f"capability: shop.order.find, rows: {{shop/order: [{rows}]}}, expect: SUCCESS, items: [{items}]"
    assert run_cases(shop, f"- {{name: a, {case}}}").exit_code == 0


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ("recordId: 1, arguments: {city: [a]}", "INVALID_ARGUMENT, field: city"),
        ("recordId: 1, arguments: {city: a, made_up: 1}", "INVALID_ARGUMENT, field: made_up"),
        ("recordId: one, arguments: {city: a}", "INVALID_ARGUMENT, field: recordId"),
        (f"{REFUND}, arguments: {{amount: 1.005, method_id: 1}}", "INVALID_ARGUMENT, field: amount"),
        ("recordId: 1, arguments: {city: NO, street: 010}", "SUCCESS, result: {city: 'NO', street: '010'}"),
        (
            f"{MOVE}, caller: {{user: new, client: support-agent, tenant: acme, org: north, roles: [support]}}",
            "SUCCESS",
        ),
        (f"{MOVE}, caller: {{user: alice, client: support-agent, roles: []}}", "FORBIDDEN"),
        (f"{MOVE}, caller: {{user: alice, client: support-agent, org: south}}", "ORG_SCOPE_VIOLATION"),
        (f"{MOVE}, caller: {{user: alice, client: support-agent, tenant: other}}", "TENANT_SCOPE_VIOLATION"),
        (f"{MOVE}, caller: {{user: alice, client: support-agent, scopes: ['capability:read']}}", "INSUFFICIENT_SCOPE"),
        (f"{MOVE}, caller: {{client: support-agent, actorType: SERVICE}}", "UNAUTHENTICATED"),
    ],
)
def test_calls_reach_the_engine_as_written(shop, case, outcome):
    result = run_cases(shop, f"- {{name: a, {case}, expect: {outcome}}}")
    assert result.exit_code == 0, result.output


def test_now_can_be_fixed(shop):
    shop.replace(
        "manifests/clients.yaml",
        "    allowedFields: [street",
        "    expires: 2001-01-01T00:00:00Z\n    allowedFields: [street",
    )
    cases = f"""
        - {{name: before, {MOVE}, expect: SUCCESS}}
        - {{name: after, {MOVE}, now: 2001-01-01T00:00:00Z, expect: FORBIDDEN, rule: grant-expired}}
    """
    assert run_cases(shop, cases, head="now: 2000-12-31T23:59:59Z").exit_code == 0


def test_any_tables_and_types_run_as_drafts(project):
    project.write("""
        kind: Object
        name: x/thing
        schema: Sales "EU"
        table: sqlite_master
        key: [id]
        tenant: {column: "a % b"}
        stamps: {createdAt: 金额, createdBy: by}
        fields:
          id: {type: uuid, readOnly: true}
          low: {type: decimal, scale: 5, column: x}
          high: {type: bigint, column: "x:y"}
          by: {type: string}
          state: {type: string, enum: [old, new]}
          day: {type: date, zone: Asia/Tokyo}
          ratio: {type: number, minimum: 0.5}
          flag: {type: boolean}
          extra: {type: json}
          spot: {type: object, properties: {n: {type: integer}}, required: [n]}
        ---
        kind: Object
        name: x/view
        schema: Sales "EU"
        table: sqlite_master
        key: [id]
        tenant: {column: "a % b"}
        fields:
          id: {type: uuid}
          amount: {type: decimal, column: x}
        ---
        kind: Capability
        code: x.thing.make
        version: 1.0.0
        title: Make
        description: Make one.
        object: x/thing
        behavior: ACTION
        risk: MEDIUM
        permission: make
        visibility: PRIVATE
        allowedFields: [low, high]
        steps: [{type: CREATE_RECORD, copy: all}]
        returns: [id, low, state, day, ratio, flag, extra, spot]
        ---
        kind: Role
        name: maker
        permissions: [make]
        ---
        kind: Client
        name: app
        tenants: [t]
        grants: [{capability: x.thing.make, version: 1.0.0, allowedFields: [low, high]}]
        ---
        kind: Test
        name: things
        capability: x.thing.make
        defaults: {x/thing: {state: new}}
        rows: {x/view: [{amount: 1}]}
        cases:
          - name: made
            caller: {user: ann, client: app, roles: [maker], inProcess: true}
            arguments: {low: 123456789123456.12345, high: 9007199254740993}
            expect: SUCCESS
            result: {state: new, flag: false, ratio: 0.5, spot: {n: 0}}
            then:
              x/thing: [{high: 9007199254740993, by: ann, $tenant: t}, {low: 1}]
              x/view: [{amount: 123456789123456.12345}]
          - {name: private, caller: {client: app, roles: [maker]}, expect: FORBIDDEN, rule: visibility}
    """)
    result = project.run("test")
    assert result.exit_code == 0, result.output
    project.replace("manifests/project.yaml", "amount: 123456789123456.12345", "amount: 123456789123456.12346")
    assert "to be 123456789123456.12346, got 123456789123456.12345" in project.run("test").stdout


@pytest.mark.parametrize(
    ("case", "code", "hint"),
    [
        ("expect: SUCESS", "unknown-outcome", "`SUCCESS`"),
        ("expect: SUCCESS, capability: shop.order.refnd", "unknown-capability", "`shop.order.refund`"),
        ("expect: FORBIDDEN, caller: {user: alice, client: suport-agent}", "unknown-client", "`support-agent`"),
        ("expect: FORBIDDEN, caller: {user: alcie, client: support-agent}", "missing-key", "`alice`"),
        (
            "expect: FORBIDDEN, caller: {user: alice, client: support-agent, roles: [suport]}",
            "unknown-role",
            "`support`",
        ),
        ("expect: SUCCESS, arguments: {ciy: a}", "unknown-argument", "`city`"),
        ("expect: SUCCESS, rows: {shop/ordr: []}", "unknown-object", "`shop/order`"),
        ("expect: SUCCESS, then: {shop/order: [{cty: a}]}", "unknown-field", "`city`"),
        ("expect: SUCCESS, rows: {shop/order: [{id: 2, total: lots}]}", "bad-value", "`decimal`"),
        ("expect: SUCCESS, rows: {shop/order: [{id: 01}]}", "duplicate", "policies/tests.yaml:7"),
        ("expect: SUCCESS, rows: {shop/refund: [{$org: north}]}", "misplaced", "remove `$org`"),
        ("expect: SUCCESS, then: {shop/payment_method: [{$createdOrg: a}]}", "misplaced", "remove `$createdOrg`"),
        ("expect: SUCCESS, now: noon", "bad-value", "`timestamp`"),
        ("expect: SUCCESS, rule: still-open", "misplaced", "remove it"),
        ("expect: SUCCESS, items: []", "misplaced", "remove it"),
    ],
)
def test_a_mistake_in_a_test_is_a_diagnostic(shop, case, code, hint):
    result = run_cases(shop, f"- {{name: a, {case}}}")
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr.startswith(f"error[{code}]")
    assert "--> policies/tests.yaml:10:" in result.stderr
    assert hint in result.stderr.partition("help:")[2]


def test_a_misspelt_user_is_a_warning_where_it_could_pass_for_a_stranger(project):
    case = "{name: a, caller: {user: robott, client: app}, capability: bank.card.find, expect: FORBIDDEN}"
    result = project.write(f"{BANK}---\nkind: Test\nname: t\ncases: [{case}]").run("test")
    assert result.exit_code == 0
    assert "did you mean `robot`?" in result.stderr


@pytest.mark.parametrize(
    ("case", "likely"),
    [
        (f"{MOVE}, capability: other.thing.purge, expect: FORBIDDEN", None),
        (f"{MOVE}, capability: shop.order.refnd, expect: FORBIDDEN", "shop.order.refund"),
        (f"{MOVE}, caller: {{user: alice, client: nope}}, expect: UNAUTHENTICATED", None),
        (f"{MOVE}, caller: {{user: alice, client: suport-agent}}, expect: UNAUTHENTICATED", "support-agent"),
        (f"{MOVE}, caller: {{user: nobody, client: support-agent}}, expect: UNAUTHENTICATED", None),
        (f"{MOVE}, caller: {{user: alcie, client: support-agent}}, expect: UNAUTHENTICATED", "alice"),
        (
            "recordId: 2, arguments: {city: a}, rows: {shop/order: [{status: legacy}]}, expect: PRECONDITION_FAILED",
            None,
        ),
        (
            "recordId: 2, arguments: {city: a}, rows: {shop/order: [{status: opne}]}, expect: PRECONDITION_FAILED",
            "open",
        ),
        (
            "capability: shop.order.find, rows: {shop/order: [{status: legacy, total: -3}]}, "
            "expect: SUCCESS, items: [{status: legacy, total: -3}, {id: 1}]",
            None,
        ),
    ],
)
def test_what_a_case_means_to_be_unknown_runs_and_a_likely_typo_is_a_warning(shop, case, likely):
    result = run_cases(shop, f"- {{name: a, {case}}}")
    assert result.stdout == "1 case: 1 passed, 0 failed.\n", result.output
    assert f"did you mean `{likely}`?" in result.stderr if likely else result.stderr == ""


def test_an_unknown_user_is_not_said_to_be_revoked(shop):
    caller = "caller: {user: nobody, client: support-agent}"
    result = run_cases(shop, f"- {{name: a, {MOVE}, {caller}, expect: UNAUTHENTICATED, rule: other}}")
    assert "`nobody` is not in the directory" in result.stdout


def test_stamps_and_owners_can_be_given_and_expected(shop):
    rows = "rows: {shop/order: [{id: 2, $updatedBy: sam}]}"
    then = "then: {shop/order: [{id: 1, $updatedBy: alice, $tenant: acme, $org: north}, {id: 2, $updatedBy: sam}]}"
    result = run_cases(shop, f"- {{name: a, {MOVE}, {rows}, expect: SUCCESS, {then}}}")
    assert result.exit_code == 0, result.output


def test_the_reports_show_the_errors_that_kept_the_tests_from_running(shop, tmp_path):
    shop.replace("policies/orders.yaml", "args.amount", "args.amuont")
    result = shop.run("test", "--format", "json", "--junit", tmp_path / "junit.xml")
    [error] = as_json(result)["errors"]
    assert (result.exit_code, error["file"], as_json(result)["passed"]) == (1, "policies/orders.yaml", 0)
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (root.get("tests"), root.get("errors")) == ("1", "1")
    assert "amuont" in root.find("testsuite/testcase/error").get("message")


def test_coverage_tells_what_was_not_seen(shop):
    result = run_cases(shop, f"- {{name: a, {MOVE}, expect: SUCCESS}}", "--coverage", "--format", "json")
    seen = {line_at(shop, each): (each["held"], each["failed"]) for each in as_json(result)["coverage"]}
    assert len(seen) == 8
    assert seen["that: record.status == 'open'"] == (True, False)
    assert seen["when: \"'customer' in caller.roles\""] == (False, True)
    assert seen["when: method.kind == 'gift_card'"] == (False, False)
    assert "0 of 8 conditions" in shop.run("test", "--coverage").stdout


def test_rows_that_a_policy_keeps_out_of_a_read_count_for_coverage(shop):
    policy = "kind: Policy\nname: cheap\ncapabilities: [shop.order.find]\nrequire: [{that: record.total < 100}]"
    shop.write(policy, "policies/cheap.yaml")
    case = """
        - name: a
          caller: {user: carol, client: support-agent}
          capability: shop.order.find
          rows: {shop/order: [{id: 2, customer_id: 8}, {id: 3, customer_id: 7, total: 100}]}
          expect: SUCCESS
          items: [{id: 1}]
    """
    result = run_cases(shop, case, "--coverage", "--format", "json")
    assert result.exit_code == 0
    covered = {each["rule"] for each in as_json(result)["coverage"] if each["held"] and each["failed"]}
    assert covered == {"cheap/1", "own-orders"}


def test_junit_is_valid_and_the_terminal_safe_whatever_the_text(shop, tmp_path):
    path = tmp_path / "reports/junit.xml"
    cases = rf"""
        - {{name: fine, {MOVE}, expect: SUCCESS}}
        - {{name: "<&]]>\e[2J\0\uFFFE", {MOVE}, expect: SUCCESS, result: {{city: "\e\x01</failure>"}}}}
    """
    result = run_cases(shop, cases, "--junit", path)
    assert "\x1b" not in result.stdout
    root = ElementTree.parse(path).getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    fine, failed = root.iter("testcase")
    assert len(fine) == 0
    assert failed.get("name") == r"<&]]>\u001b[2J\u0000\ufffe"
    assert "</failure>" in failed.find("failure").text


def test_checking_tests_loads_no_database_code():
    program = "import sys, capgate.review.testing.checking; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "capgate.compiler" in modules
    assert not {"sqlalchemy", "alembic", "capgate.runtime"} & set(modules)
