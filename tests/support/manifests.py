"""Small manifests for the compiler's tests, and what the compiler says of them."""

from textwrap import dedent, indent

from capgate.compiler.project import check_project

ORDER = """\
kind: Object
name: shop/order
table: orders
key: [id]
tenant: {column: tenant_id}
org: {column: org_id}
stamps: {createdBy: create_by}
fields:
  id: {type: integer}
  number: {type: integer, readOnly: true}
  status: {type: string, enum: [open, shipped]}
  total: {type: decimal, scale: 2}
  city: {type: string}
  note: {type: string, nullable: true}
  extra: {type: json, nullable: true}
  phone: {type: string, sensitive: true}
  card: {type: object, sensitive: true, properties: {digits: {type: string}}, required: [digits]}
"""


def action(body, version="1.0.0"):
    """A capability on `shop/order`; `body` holds its inputs, rules and steps."""
    head = f"""\
        kind: Capability
        code: shop.order.change
        version: {version}
        title: Change an order
        description: Changes it.
        object: shop/order
        behavior: ACTION
        risk: MEDIUM
        permission: order.edit
        """
    return dedent(head) + dedent(body).strip("\n") + "\n"


def client(grant):
    return "kind: Client\nname: agent\ntenants: [acme]\ngrants:\n" + indent(f"- {grant}\n", "  ")


def errors_in(project):
    report = check_project(project.root).report
    errors = [each for each in report.diagnostics if each.severity == "error"]
    assert bool(errors) == bool(report.error_count)
    return errors


def codes_in(project):
    return [each.code for each in errors_in(project)]
