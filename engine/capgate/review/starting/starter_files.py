"""The files of a new project that hold only comments: examples that work once they are uncommented."""

from collections.abc import Sequence

from capgate.compiler.documents import API_VERSION
from capgate.review.starting.table_file import TableFile
from capgate.review.starting.yaml_text import comment, commented_out, flow

ACCESS_FILE = "manifests/access.yaml"
EXAMPLE_CLIENT, EXAMPLE_USER = "assistant", "me"

_EXAMPLE = f"""\
apiVersion: {API_VERSION}
kind: Object
name: shop/order
table: orders
key: [id]
tenant: {{fixed: TENANT}}
fields:
  id: {{type: integer, readOnly: true}}
  status: {{type: string, enum: [open, shipped]}}
  city: {{type: string, maxLength: 40}}
---
apiVersion: {API_VERSION}
kind: Capability
code: shop.order.change_city
version: 1.0.0
title: Change an order's city
description: Correct the delivery city of an order that has not shipped.
object: shop/order
behavior: ACTION
risk: MEDIUM
permission: order.edit
allowedFields: [city]
require:
  - that: record.status == 'open'
    message: Only an open order can be changed.
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [id, city]
"""


def example_table(files: Sequence[TableFile]) -> TableFile | None:
    """The one whose drafts the example grants."""
    return max((each for each in files if each.actions), key=lambda each: len(each.actions), default=None)


def starter_files(example: TableFile | None, tenant: str, access_file: str = ACCESS_FILE) -> dict[str, str]:
    if example is None:
        grants = [("shop.order.change_city", "order.edit", ["city"])]
        introduction = "An Object models a table, and a Capability is one thing that an agent may do with it."
        files = {"manifests/example.yaml": _uncomment_this(introduction, _EXAMPLE.replace("TENANT", flow(tenant)))}
        return files | _shared_files(access_file, _access(grants, tenant, has_orgs=False))
    known = {
        "find": (example.code("find"), example.permission("read"), []),
        "update": (example.code("update"), example.permission("edit"), example.editable[:3]),
    }
    grants = [known[action] for action in example.actions]
    return _shared_files(access_file, _access(grants, tenant, has_orgs="org" in example.proposal.managed))


def _shared_files(access_file: str, access: str) -> dict[str, str]:
    introduction = (
        "Nothing is granted yet. A call needs a Client (the agent) with a grant of the capability, and a User (the "
        "person it acts for) with a Role that holds the capability's permission. Where a table has a tenant or "
        "organisation column, the user's must be a value that is in it."
    )
    return {access_file: _uncomment_this(introduction, access), ".gitignore": "build/\n"}


def _uncomment_this(introduction: str, example: str) -> str:
    return f"{comment(f'{introduction} To start, uncomment the lines below.')}\n\n{commented_out(example)}"


def _access(grants: Sequence[tuple[str, str, list[str]]], tenant: str, *, has_orgs: bool) -> str:
    lines = [f"apiVersion: {API_VERSION}", "kind: Client", f"name: {EXAMPLE_CLIENT}", f"tenants: {flow([tenant])}"]
    lines.append("grants:")
    for code, _, fields in grants:
        lines += [f"  - capability: {code}", "    version: 1.0.0"]
        lines += [f"    allowedFields: {flow(fields)}"] if fields else []
    lines += ["---", f"apiVersion: {API_VERSION}", "kind: Role", "name: editor"]
    lines.append(f"permissions: {flow([permission for _, permission, _ in grants])}")
    lines += ["---", f"apiVersion: {API_VERSION}", "kind: User", f"name: {EXAMPLE_USER}", f"tenant: {flow(tenant)}"]
    lines += ["orgs: [main]"] if has_orgs else []
    return "\n".join([*lines, "roles: [editor]"])
