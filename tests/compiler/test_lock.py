"""What the lock holds still, and which version a grant runs."""

import pytest

import capgate
from capgate.compiler.project import check_project
from support.manifests import ORDER, action, client, codes_in, errors_in

FILE = "manifests/project.yaml"
BODY = """
    allowedFields: [city]
    require: [{that: "record.status == 'open'", message: Too late.}]
    steps: [{type: UPDATE_FIELD, copy: [city]}]
    returns: [id, city]
"""


@pytest.fixture
def published(project):
    project.write(ORDER + "---\n" + action(BODY)).snapshot()
    return project


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("== 'open'", "!= 'open'"),
        ("order.edit", "order.read"),
        ("returns: [id, city]", "returns: [id, city, total]"),
        ("allowedFields: [city]", "allowedFields: [city]\nrequiredFields: all"),
        ("copy: [city]", "copy: [city], set: {total: 0}"),
        ("table: orders", "table: archive"),
        ("column: tenant_id", "fixed: acme"),
        ("org: {column: org_id}\n", ""),
        ("createdBy", "updatedBy"),
        ("city: {type: string", "city: {column: town, type: string"),
        ("id: {type: integer", "id: {type: string"),
    ],
)
def test_a_changed_version_is_refused_by_name(published, old, new):
    (error,) = errors_in(published.replace(FILE, old, new))
    assert error.code == "changed-version"
    assert "shop.order.change@1.0.0" in error.message


def test_the_help_says_what_changed(published):
    (error,) = errors_in(published.replace(FILE, "== 'open'", "!= 'open'").replace(FILE, "orders", "archive"))
    assert "`objects.shop/order.table`, `require[0].that`" in error.help


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("title: Change an order", "title: Move an order\nkeywords: [move]"),
        ("Too late.", "It has shipped."),
        ("record.status == 'open'", "(record.status=='open')"),
        ("returns: [id, city]", "returns: [city, id]"),
        ("fields:\n", "fields:\n  added: {type: date}\n"),
        ("[open, shipped]", "[open, shipped, lost]"),
        ("city: {type: string", "city: {maxLength: 80, nullable: true, type: string"),
        ("total: {type: decimal, scale: 2", "total: {type: number"),
    ],
)
def test_prose_layout_and_wider_columns_need_no_new_version(published, old, new):
    assert codes_in(published.replace(FILE, old, new)) == []


def test_the_order_of_required_properties_needs_no_new_version(project):
    parameter = "{type: object, properties: {a: {type: string}, b: {type: string}}, required: [a, b]}"
    steps = "steps: [{type: UPDATE_FIELD, compute: {city: args.to.a}}]"
    body = f"parameters: {{to: {parameter}}}\nallowedFields: [to]\nrequiredFields: all\n{steps}"
    project.write(ORDER + "---\n" + action(body)).snapshot()
    assert codes_in(project.replace(FILE, "[a, b]", "[b, a]")) == []
    assert codes_in(project.replace(FILE, "[b, a]", "[a]")) == ["changed-version"]


def test_a_policy_needs_no_new_version(published):
    published.write(
        "kind: Policy\nname: p\ncapabilities: ['*']\nrequire: [{that: record.total < 9}]", "policies/p.yaml"
    )
    assert capgate.compile_project(published.root).capability("shop.order.change", "1.0.0").policies


def test_an_error_elsewhere_does_not_hide_a_changed_version(published):
    published.replace(FILE, "order.edit", "order.read").write("kind: Role\nnmae: r", "manifests/role.yaml")
    assert codes_in(published) == ["changed-version", "unknown-key"]


def test_a_misspelling_in_its_object_is_not_also_a_changed_version(published):
    assert codes_in(published.replace(FILE, "org: ", "orgs: ")) == ["unknown-key"]


def test_a_draft_and_its_grant_are_left_out_with_a_notice(project):
    grant = client("{capability: shop.order.change, version: 1.0.0, allowedFields: [city]}")
    result = project.write("---\n".join([ORDER, action(BODY), grant])).run("compile", "-o", "out.json")
    assert result.exit_code == 0
    assert "shop.order.change@1.0.0" in result.stderr
    content = capgate.load_snapshot(project.root / "out.json").content
    assert (content.capabilities, content.clients["agent"].grants) == ({}, {})


def test_a_retired_version_gives_nothing_and_its_number_stays_taken(published):
    published.write(ORDER + "---\n" + client("{capability: shop.order.change, version: 1.0.0, allowedFields: [city]}"))
    project = check_project(published.root)
    assert [each.code for each in project.report.diagnostics] == ["retired"]
    assert project.snapshot().content.clients["agent"].grants == {}
    assert codes_in(published.write(ORDER + "---\n" + action(BODY.replace("==", "!=")))) == ["changed-version"]


@pytest.mark.parametrize(
    ("strategy", "asked", "running"),
    [("PINNED", "1.0.0", "1.0.0"), ("FOLLOW_MAJOR", "1.0.0", "1.10.0"), ("FOLLOW_MAJOR", "2.0.0", "2.0.0")],
)
def test_a_grant_resolves_to_one_published_version(project, strategy, asked, running):
    grant = client(f"{{capability: shop.order.change, version: {asked}, strategy: {strategy}, allowedFields: [city]}}")
    versions = [action(BODY, version) for version in ("1.0.0", "1.9.0", "1.10.0", "2.0.0")]
    project.write("---\n".join([ORDER, *versions, grant])).snapshot()
    project.write(action(BODY, "1.11.0"), "manifests/draft.yaml")
    assert capgate.compile_project(project.root).content.clients["agent"].grants["shop.order.change"].version == running


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("order.edit", "order.read"),
        ('"format": 1', '"format": 99'),
        ("{\n", "<<<<<<< ours\n{\n"),
        ("}\n}", ""),
        ('"order.edit"', "1e999"),
        ("order.edit", "\\ud800"),
    ],
)
def test_an_edited_lock_is_refused(published, old, new):
    assert codes_in(published.replace("capgate.lock", old, new)) == ["bad-lock"]
