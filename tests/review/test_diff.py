import json
from dataclasses import dataclass, field, fields, replace

import pytest

from capgate.compiler.project import check_project
from capgate.review.diff.review import compare_sides
from capgate.review.diff.sides import side_of
from capgate.snapshot.snapshot import Content, Snapshot
from support.repositories import commit

ACTIONS, CLIENTS, OBJECTS, PEOPLE, READS = (
    f"manifests/{name}.yaml" for name in ("actions", "clients", "objects", "people", "reads")
)
GUARDRAILS, POLICIES = "policies/guardrails.yaml", "policies/orders.yaml"
PINNED_READ = "shop.payment_method.find\n    version: 1.0.0"
TENANTS = "tenants: [acme, globex]"
SUPERVISOR = "\"'supervisor' in caller.roles\""


def changes(project, effect):
    report = json.loads(project.run("diff", "--format", "json").stdout)
    assert report["errors"] == []
    return [change for change in report["changes"] if change["effect"] == effect]


def messages(project, effect):
    return "\n".join(change["message"].replace("`", "") for change in changes(project, effect))


def fails(project):
    return project.run("diff", "--fail-on", "widen").exit_code == 1


def policy(that, when="true"):
    return f'kind: Policy\nname: extra\ncapabilities: ["*"]\nrequire:\n  - when: "{when}"\n    that: "{that}"'


def next_version(shop, name, *edits, keep=False):
    """Publish 1.1.0 of the file's first capability, in place of 1.0.0 or beside it."""
    first, _, rest = (shop.root / name).read_text(encoding="utf-8").partition("---\n")
    newer = first.replace("version: 1.0.0", "version: 1.1.0")
    for old, new in edits:
        assert old in newer
        newer = newer.replace(old, new)
    (shop.root / "manifests/newer.yaml").write_text(newer, encoding="utf-8")
    if not keep:
        (shop.root / name).write_text(rest, encoding="utf-8")
    shop.snapshot()


def test_a_new_field_in_a_grant_is_told_as_access(shop):
    commit(shop.root)
    assert shop.run("diff", "--fail-on", "widen").stdout.startswith("No change in access")
    shop.replace(CLIENTS, "[street, city]", "[street, city, phone]")
    result = shop.run("diff")
    assert result.exit_code == 0
    assert "support-agent can now write phone on shop/order, for roles customer, support" in result.stdout
    assert fails(shop)


@pytest.mark.parametrize(
    ("name", "narrow", "wide", "said"),
    [
        (CLIENTS, PINNED_READ + "\n    returns: [id]", PINNED_READ, "can now read balance, kind, label"),
        (CLIENTS, "[amount, method_id]", "[amount, method_id, reason]", "can now write reason on shop/refund"),
        (CLIENTS, PINNED_READ, PINNED_READ + "\n    allowService: true", "works without a person"),
        (CLIENTS, PINNED_READ + "\n    expires: 2040-01-01T00:00:00Z", PINNED_READ, "lasts longer"),
        (CLIENTS, PINNED_READ, PINNED_READ + "\n    strategy: FOLLOW_MAJOR", "follows new versions"),
        (CLIENTS, "tenants: [acme]", TENANTS, "gains the tenant globex"),
        (CLIENTS, TENANTS, TENANTS + "\nserviceUser: sam", "acts for itself as sam"),
        (CLIENTS, TENANTS, TENANTS + "\nclientIds: [abc]", "gains the client ID abc"),
        (CLIENTS, TENANTS, TENANTS + "\ncallsPerMinute: 601", "callsPerMinute"),
        (PEOPLE, "[order.read]", "[order.read, order.edit]", "gains the permission order.edit"),
        (PEOPLE, "[support]\n", "[support, supervisor]\n", "gains the role supervisor"),
        (PEOPLE, "orgs: []", "orgs: [main]", "gains the organisation main"),
        (POLICIES, SUPERVISOR[:-1] + ' && args.amount < 999"', SUPERVISOR, "large-refund changed"),
        (GUARDRAILS, "[shop/refund], maxRows: 9", "[shop/refund], maxRows: 10", "maxRows"),
        (GUARDRAILS, "[shop/refund]", '["shop/*"]', "on more objects"),
        (GUARDRAILS, "maxLookupRows: 5\ncallerAttributes", "callerAttributes", "maxLookupRows"),
        (
            GUARDRAILS,
            "riskLevels: {MEDIUM: {confirmWithin: 1m}}\ncallerAttributes",
            "callerAttributes",
            "confirmWithin",
        ),
        (OBJECTS, "maxLength: 39", "maxLength: 40", "city on shop/order may accept more"),
        (OBJECTS, "minimum: 1}", "minimum: 0}", "balance on shop/payment_method may accept more"),
        (OBJECTS, "[open, shipped]", "[open, shipped, cancelled]", "status on shop/order"),
        (OBJECTS, "maxLength: 200}", "maxLength: 200, nullable: true}", "reason on shop/refund"),
        (OBJECTS, "precision: 9, scale: 2, minimum: 0}", "precision: 10, scale: 2, minimum: 0}", "balance"),
        (OBJECTS, "label: {type: string, readOnly: true}", "label: {type: string}", "no longer read-only"),
    ],
)
def test_a_loosening_widens_and_its_reverse_does_not(shop, name, narrow, wide, said):
    path = shop.root / name
    text = path.read_text(encoding="utf-8")
    present = max((each for each in (narrow, wide) if each in text), key=len)
    for before, after in ((narrow, wide), (wide, narrow)):
        path.write_text(text.replace(present, before), encoding="utf-8")
        commit(shop.root)
        path.write_text(text.replace(present, after), encoding="utf-8")
        if after is wide:
            assert said in messages(shop, "widens")
        else:
            assert changes(shop, "narrows")
        assert fails(shop) == (after is wide)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (PEOPLE, "roles: [customer]", "roles: []", "the row policy own-orders depends on"),
        (PEOPLE, "customer_id: 7", "customer_id: 8", "the row policy own-orders depends on"),
        (PEOPLE, "[north, south]", "[north]", "names no organisation now acts in north"),
        (PEOPLE, "tenant: globex", "tenant: acme", "another tenant"),
        (PEOPLE, "name: gus", "name: guy", "the user guy is new"),
        (OBJECTS, "history: [status, city]", "history: [status]", "leave no history"),
        (OBJECTS, ", sensitive: true", "", "no longer sensitive"),
        (OBJECTS, "scale: 2, minimum: 0}", "scale: 3, minimum: 0}", "balance"),
        (POLICIES, "args.amount > 200", "args.amount > 300", "large-refund changed"),
        (POLICIES, "[shop/order]", "[shop/payment_method]", "own-orders no longer applies to shop/order"),
    ],
)
def test_what_cannot_be_proved_narrower_widens(shop, name, old, new, said):
    commit(shop.root)
    assert said in messages(shop.replace(name, old, new), "widens")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (ACTIONS, "kind: Capability", "# A comment.\nkind: Capability"),
        (ACTIONS, "Only an open order", "None but an open order"),
        (ACTIONS, "title: Refund", "title: Pay back"),
        (ACTIONS, "From shop.payment_method.find.", "An ID."),
        (ACTIONS, "[street, city, phone]", "[phone, city, street]"),
        (READS, "[id, kind, label, balance]", "[balance, label, kind, id]"),
        (CLIENTS, "[acme, globex]", "[globex, acme]"),
        (OBJECTS, "[open, shipped, cancelled]", "[cancelled, open, shipped]"),
        (OBJECTS, "[status, city]", "[city, status]"),
        (OBJECTS, "city: {type: string,", "city: {type: string, description: The town.,"),
        (OBJECTS, "  phone:", "  note: {type: string}\n  phone:"),
        (GUARDRAILS, "[shop/order, shop/payment_method]", "[shop/payment_method, shop/order]"),
        (GUARDRAILS, "{type: integer}", "{type: integer, description: Theirs.}"),
        (POLICIES, "name: ", "name: other-"),
        (POLICIES, "args.amount > 200", "(args.amount>200)"),
        (POLICIES, "need a supervisor", "are for supervisors"),
        (POLICIES, "require:\n", "require:\n  - that: args.amount < 5000\n"),
        (PEOPLE, "[support, supervisor]", "[support]"),
    ],
)
def test_prose_order_and_added_rules_do_not_widen(shop, name, old, new):
    commit(shop.root)
    assert changes(shop.replace(name, old, new), "widens") == []
    assert not fails(shop)


@pytest.mark.parametrize(
    ("rule", "old", "new"),
    [
        (policy("!('supervisor' in caller.roles)"), "[support, supervisor]", "[support]"),
        (policy("size(caller.roles) < 2"), "[support, supervisor]", "[support]"),
        (policy("false", when="'order.refund' in caller.permissions"), ", order.refund]", "]"),
        (policy("!('order.refund' in caller.permissions)"), "[support, supervisor]", "[supervisor]"),
        (policy("!has(caller.attributes.customer_id)"), "{customer_id: 7}", "{}"),
        (policy("caller.org == null"), "orgs: [main]", "orgs: []"),
    ],
)
def test_a_loss_widens_when_a_rule_turns_on_it(shop, rule, old, new):
    (shop.root / POLICIES).unlink()
    commit(shop.write(rule).root)
    assert "the rule extra/1 depends on" in messages(shop.replace(PEOPLE, old, new), "widens")


def test_a_removed_policy_is_shown_once_with_what_it_said(shop):
    commit(shop.write(policy("caller.tenant == 'acme'")).root)
    (shop.root / "manifests/project.yaml").unlink()
    [change] = changes(shop, "widens")
    assert "`shop.order.find`" in change["message"] and "`shop.order.refund`" in change["message"]
    assert (change["before"], change["after"]) == ("when true: caller.tenant == 'acme'", None)


def test_a_draft_does_not_widen_until_it_is_published(shop):
    commit(shop.root)
    first = (shop.root / ACTIONS).read_text(encoding="utf-8").partition("---\n")[0]
    draft = first.replace("1.0.0", "1.1.0").replace("== 'open'", "!= 'cancelled'")
    (shop.root / "manifests/newer.yaml").write_text(draft, encoding="utf-8")
    assert "is a draft" in messages(shop, "neutral") and not fails(shop)
    shop.snapshot()
    [change] = changes(shop, "widens")
    assert change["before"] == {"that": "record.status == 'open'"}
    assert change["after"] == {"that": "record.status != 'cancelled'"}


def test_a_stricter_version_narrows_and_falling_back_from_it_widens(shop):
    commit(shop.root)
    next_version(shop, ACTIONS, ("require:\n", "require:\n  - that: record.total < 100\n"), keep=True)
    assert "a requirement is new" in messages(shop, "narrows") and not fails(shop)
    commit(shop.root)
    (shop.root / "manifests/newer.yaml").unlink()
    assert "1.1.0 to 1.0.0: a requirement is gone" in messages(shop, "widens")


def test_a_version_move_widens_when_a_rule_reads_the_version(shop):
    commit(shop.write(policy("capability.version != '1.0.0'")).root)
    next_version(shop, READS)
    assert "depends on the version" in messages(shop, "widens")


def test_a_tighter_type_that_changes_the_meaning_of_a_rule_widens(shop):
    tags = "  tags: {type: object, properties: {hold: {type: string, nullable: true}}}\n"
    shop.replace(OBJECTS, "  phone:", tags + "  phone:")
    next_version(shop, ACTIONS, ("record.status == 'open'", '"!has(record.tags.hold)"'))
    commit(shop.root)
    shop.replace(OBJECTS, "nullable: true}}}", "nullable: true}}, required: [hold]}")
    assert "may mean something else" in messages(shop, "widens")


def test_a_part_of_the_snapshot_that_diff_does_not_know_widens(shop):
    @dataclass(frozen=True, kw_only=True)
    class Extended(Content):
        gadgets: dict = field(default_factory=dict)

    def side(**gadgets):
        base = side_of(check_project(shop.root))
        parts = {each.name: getattr(base.content, each.name) for each in fields(Content)}
        return replace(base, snapshot=Snapshot("", Extended(**parts, gadgets=gadgets)))

    assert compare_sides(side(a=1), side(a=1)) == []
    for old, new in (({}, {"a": 1}), ({"a": 1}, {"a": 2}), ({"a": 1}, {})):
        [change] = compare_sides(side(**old), side(**new))
        assert (change.effect, change.before, change.after) == ("widens", old.get("a"), new.get("a"))


@pytest.mark.parametrize("damage", ["republished", "edited", "removed", "deleted", "garbled"])
def test_a_changed_or_missing_lock_entry_always_fails_by_name(shop, damage):
    commit(shop.root)
    lock = shop.root / "capgate.lock"
    if damage in ("republished", "removed"):
        data = json.loads(lock.read_text(encoding="utf-8"))
        del data["versions"]["shop.order.change_address@1.0.0"]
        lock.write_text(json.dumps(data), encoding="utf-8")
    if damage == "republished":
        shop.replace(ACTIONS, "== 'open'", "!= 'cancelled'").snapshot()
    elif damage == "edited":
        shop.replace("capgate.lock", "== 'open'", "!= 'cancelled'")
    elif damage == "deleted":
        lock.unlink()
    elif damage == "garbled":
        lock.write_text("{", encoding="utf-8")
    for output_format in ("text", "markdown", "json"):
        result = shop.run("diff", "--format", output_format)
        assert result.exit_code == 1
        assert "shop.order.change_address@1.0.0" in result.stdout


def test_a_tree_that_does_not_compile_fails(shop):
    commit(shop.root)
    result = shop.replace(POLICIES, "args.amount", "args.amuont").run("diff")
    assert result.exit_code == 1
    assert "amuont" in result.stderr and "cannot be compared" in result.stdout


def test_markdown_keeps_a_name_and_an_expression_in_code_spans(shop):
    commit(shop.root)
    shop.replace(OBJECTS, "  phone:", '  "a` <b>@all</b> `z": {type: string}\n  phone:')
    shop.replace(POLICIES, "args.amount > 200", "\"caller.user != '``<img>\\\\n# hi'\"")
    lines = shop.run("diff", "--format", "markdown").stdout.splitlines()
    assert "- `` the field `a` <b>@all</b> `z` on `shop/order` is new ``" in lines
    assert "  - after: ``` when caller.user != '``<img>\\n# hi': 'supervisor' in caller.roles ```" in lines


ISSUER = """
    kind: Issuer
    name: staff
    url: https://id.example.com
    audience: [hub, api]
    claims: {roles: groups}
    tenant: {fixed: acme}
    userWhen: has(claims.sid)
    roleMap: {Desk: support, Leads: supervisor, Shoppers: customer}
"""


def test_a_new_issuer_widens_and_deleting_one_does_not(shop):
    commit(shop.root)
    assert messages(shop.write(ISSUER), "widens") == "the issuer staff is new"
    commit(shop.root)
    (shop.root / "manifests/project.yaml").unlink()
    assert "the issuer staff is gone" in messages(shop, "narrows") and not fails(shop)


@pytest.mark.parametrize(
    ("old", "new", "effect", "said"),
    [
        ("Leads: supervisor, ", "", "narrows", "no longer gives holders of its Leads the role supervisor"),
        (", Shoppers: customer", "", "widens", "the role customer, which the row policy own-orders depends on"),
        ("Desk: support", "Desk: [support, supervisor]", "widens", "now gives holders of its Desk the role supervisor"),
        ("roleMap:", "# roleMap:", "widens", "now gives holders of its support the role support"),
        ("[hub, api]", "hub", "narrows", "loses the audience api"),
        ("[hub, api]", "[hub, api, x]", "widens", "gains the audience x"),
        ("id.example", "other.example", "widens", "trusts another provider"),
        ("fixed: acme", "claim: tid", "widens", "another tenant"),
        ("claims.sid", "claims.sub", "widens", "another userWhen"),
        ("roles: groups", "roles: groups, user: email", "widens", "reads user from another claim"),
        ("userWhen", "userPrefix: a\nuserWhen", "widens", "another userPrefix"),
        ("userWhen", "scopePrefix: a/\nuserWhen", "neutral", "another scopePrefix"),
    ],
)
def test_an_issuer_is_compared_key_by_key(shop, old, new, effect, said):
    commit(shop.write(ISSUER).root)
    assert said in messages(shop.replace("manifests/project.yaml", old, new), effect)
    assert fails(shop) == (effect == "widens")


def test_a_further_term_in_a_requirement_narrows_and_losing_it_widens(shop):
    commit(shop.root)
    next_version(shop, ACTIONS, ("== 'open'", "== 'open' && record.total < 100"), keep=True)
    assert "a requirement demands more" in messages(shop, "narrows") and not fails(shop)
    commit(shop.root)
    (shop.root / "manifests/newer.yaml").unlink()
    assert "a requirement changed" in messages(shop, "widens")


def test_a_further_term_does_not_hide_a_change_of_meaning(shop):
    tags = "  tags: {type: object, properties: {hold: {type: string, nullable: true}}}\n"
    shop.replace(OBJECTS, "  phone:", tags + "  phone:")
    next_version(shop, ACTIONS, ("record.status == 'open'", '"!has(record.tags.hold)"'))
    commit(shop.root)
    shop.replace(OBJECTS, "nullable: true}}}", "nullable: true}}, required: [hold]}")
    shop.replace("manifests/newer.yaml", "1.1.0", "1.2.0")
    shop.replace("manifests/newer.yaml", "tags.hold)", "tags.hold) && record.total < 100").snapshot()
    assert "may mean something else" in messages(shop, "widens")


def test_a_new_rule_that_lets_an_agent_guess_a_sensitive_value_widens(shop):
    commit(shop.root)
    shop.write(policy("record.phone != args.city").replace('"*"', "shop.order.change_address"))
    assert "lets an agent test guesses at the sensitive phone" in messages(shop, "widens")
    commit(shop.root)
    assert not fails(shop.replace("manifests/project.yaml", "name: extra", "name: renamed"))


@pytest.mark.parametrize("when", ["when: args.amount > 200", "when: \"'customer' in caller.roles\""])
def test_dropping_a_when_narrows_and_adding_one_widens(shop, when):
    commit(shop.root)
    assert changes(shop.replace(POLICIES, when, f"# {when}"), "narrows") and not fails(shop)
    commit(shop.root)
    assert fails(shop.replace(POLICIES, f"# {when}", when))


@pytest.mark.parametrize(
    ("when", "can_fail"),
    [
        ("record.status in ['open', 'shipped'] && record.total >= 0.5", False),
        ("record.phone == null || caller.user != 'sam'", False),
        ("has(args.reason) && args.reason == 'x'", False),
        ("record.phone < 'x'", True),
        ("caller.attributes.customer_id == 7", True),
        ("100 / record.customer_id > 1", True),
    ],
)
def test_dropping_a_when_that_can_fail_widens_since_its_failure_denied(shop, when, can_fail):
    commit(shop.replace(POLICIES, "args.amount > 200", when).root)
    assert bool(changes(shop.replace(POLICIES, f"when: {when}", ""), "widens")) == can_fail
