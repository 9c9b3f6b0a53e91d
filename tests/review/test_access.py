import json

import pytest

from capgate.review.access import audiences

CLIENTS = "manifests/clients.yaml"
PINNED_READ = "shop.payment_method.find\n    version: 1.0.0"


def table(project, *options):
    """The JSON rows, with each one's group and the names of its conditions put in place."""
    result = project.run("access", "--format", "json", *options)
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    groups = {group["id"]: group for group in report["groups"]}
    names = {condition["id"]: condition["name"] for condition in report["conditions"]}
    return [row | groups[row["group"]] | {"if": {names[n] for n in row["conditions"]}} for row in report["access"]]


def ways(rows):
    return {(row["object"], row["field"], row["access"], how) for row in rows for how in row["how"]}


def policy(that):
    return f'kind: Policy\nname: extra\ncapabilities: [shop.order.refund]\nrequire: [{{that: "{that}"}}]'


def test_each_caller_is_listed_with_the_conditions_that_apply_to_them(shop):
    writes = [row for row in table(shop, "--field", "city") if row["access"] == "write"]
    customers, staff = sorted(writes, key=lambda row: row["roles"])
    assert (customers["roles"], customers["users"]) == (["customer"], ["carol"])
    assert (staff["roles"], staff["users"]) == (["support"], ["alice", "gus", "sam"])
    assert staff["if"] == {"shop/order", "still-open of shop.order.change_address"}
    assert customers["if"] == staff["if"] | {"own-orders on shop/order"}


def test_the_text_is_a_table_with_its_conditions_spelt_out(shop):
    lines = [
        " ".join(line.split()) for line in shop.run("access", "--user", "alice", "--field", "street").stdout.split("\n")
    ]
    assert "street write (argument) alice support-agent shop.order.change_address 1,2" in lines
    assert "2. requirement still-open of shop.order.change_address: record.status == 'open'" in lines


def test_a_field_that_the_grant_leaves_out_is_nobodys(shop):
    assert shop.run("access", "--field", "shop/order.phone").stdout == "Nobody has access.\n"
    shop.replace(CLIENTS, "[street, city]", "[street, city, phone]")
    assert ways(table(shop, "--field", "phone")) == {("shop/order", "phone", "write", "argument")}


def test_indirect_writes_and_reads_are_listed(shop):
    shop.replace("manifests/objects.yaml", "  reason:", "  parent: {type: integer}\n  reason:")
    shop.write("""
        kind: Capability
        code: shop.refund.pair
        version: 1.0.0
        title: Two refunds
        description: Two refunds.
        object: shop/refund
        behavior: ACTION
        risk: MEDIUM
        permission: order.refund
        steps:
          - {type: CREATE_RECORD, name: first, set: {reason: goodwill}}
          - {type: CREATE_RECORD, link: {parent: first}}
    """)
    shop.replace(CLIENTS, "grants:", "grants:\n  - {capability: shop.refund.pair, version: 1.0.0}")
    assert "1 draft left out" in shop.run("access").stderr
    assert table(shop, "--field", "parent") == []
    shop.snapshot()
    assert ways(table(shop)) >= {
        ("shop/refund", "reason", "write", "set"),
        ("shop/refund", "parent", "write", "link"),
        ("shop/refund", "order_id", "write", "compute"),
        ("shop/refund", "amount", "read", "new row"),
        ("shop/payment_method", "balance", "write", "add"),
        ("shop/payment_method", "balance", "read", "prompt"),
        ("shop/payment_method", "label", "read", "summary"),
        ("shop/order", "total", "filter", "range"),
    }


def test_a_role_that_nobody_holds_is_listed(shop):
    shop.write("kind: Role\nname: auditor\npermissions: [order.read]")
    rows = [row for row in table(shop) if "auditor" in row["roles"]]
    assert {row["capability"] for row in rows} == {"shop.order.find"}


def test_a_service_reads_only_where_its_grant_allows(shop):
    shop.replace(CLIENTS, "grants:", "serviceUser: alice\ngrants:")
    shop.replace(CLIENTS, PINNED_READ, PINNED_READ + "\n    allowService: true")
    assert {row["capability"] for row in table(shop) if row["serviceUser"]} == {"shop.payment_method.find"}


@pytest.mark.parametrize(
    ("that", "users"),
    [
        ("'supervisor' in caller.roles", {"sam"}),
        ("caller.user != 'alice'", {"gus", "sam"}),
        ("caller.org == 'south'", {"sam"}),
        ("caller.tenant == 'globex'", {"gus"}),
        ("has(caller.attributes.customer_id)", set()),
    ],
)
def test_a_policy_on_the_caller_decides_for_users_and_is_a_condition_for_roles(shop, that, users):
    rows = table(shop.write(policy(that)), "--object", "shop/refund")
    assert {user for row in rows for user in row["users"]} == users
    assert {"extra/1" in row["if"] for row in rows if row["roles"]} == {True}


def test_capabilities_that_differ_only_in_their_code_are_decided_apart(shop):
    twin = (shop.root / "manifests/reads.yaml").read_text(encoding="utf-8").partition("---\n")[0]
    (shop.root / "manifests/twin.yaml").write_text(twin.replace("order.find", "order.list"), encoding="utf-8")
    shop.replace(CLIENTS, "grants:", "grants:\n  - {capability: shop.order.list, version: 1.0.0}")
    shop.write(policy("capability.code != 'shop.order.list'").replace("[shop.order.refund]", '["*"]')).snapshot()
    used = {row["capability"] for row in table(shop, "--user", "alice")}
    assert "shop.order.find" in used and "shop.order.list" not in used


def test_an_expired_grant_and_an_unserved_tenant_give_nothing(shop):
    shop.replace(CLIENTS, "[acme, globex]", "[acme]")
    shop.replace(CLIENTS, PINNED_READ, PINNED_READ + "\n    expires: 2001-01-01T00:00:00Z")
    assert table(shop, "--user", "gus") == []
    assert "shop.payment_method.find" not in {row["capability"] for row in table(shop, "--client", "support-agent")}


@pytest.mark.parametrize(
    ("option", "typo", "meant"),
    [("--user", "alicia", "alice"), ("--client", "support", "support-agent"), ("--field", "phon", "phone")],
)
def test_an_unknown_name_is_wrong_usage(shop, option, typo, meant):
    result = shop.run("access", option, typo)
    assert result.exit_code == 2 and f"`{meant}`" in result.stderr


def test_users_that_no_rule_tells_apart_cost_one_decision_and_one_line(shop, monkeypatch):
    decisions = []
    authority = audiences.authority
    monkeypatch.setattr(audiences, "authority", lambda *arguments: decisions.append(1) or authority(*arguments))
    table(shop)
    few = len(decisions)
    user = "kind: User\nname: user{0}\ntenant: acme\norgs: [north]\nroles: [customer]\nattributes: {{customer_id: {0}}}"
    text = shop.write("\n---\n".join(map(user.format, range(300)))).run("access").stdout
    assert len(decisions) == 2 * few
    assert "(1 role, 301 users)" in text and text.count("user299") == 1


def test_drafts_count_only_when_asked_for(shop):
    published = table(shop)
    (shop.root / "capgate.lock").unlink()
    assert (table(shop), table(shop, "--drafts")) == ([], published)
    assert "--drafts" in shop.run("access").stderr
