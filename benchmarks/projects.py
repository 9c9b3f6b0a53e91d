"""The workload as a capgate project."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from benchmarks import workload
from benchmarks.workload import CLIENTS, ROLES, TENANT

CALLS_PER_MINUTE = 1_000_000
_A_FILE = 100

_ACCOUNT = """kind: Object
name: bench/account
table: accounts
key: [id]
tenant: {column: tenant_id}
fields:
  id: {type: integer, readOnly: true}
  amount: {type: integer}
  note: {type: string, maxLength: 200}
  owner: {type: string, maxLength: 200}"""
_CAPABILITY = """kind: Capability
code: {0.code}
version: 1.0.0
title: {0.title}
description: Use this to {0.title} for a customer's account, up to {0.limit}.
object: bench/account
behavior: ACTION
risk: MEDIUM
permission: use.{0.role}
allowedFields: [amount, note]
requiredFields: [amount]
steps:
  - type: UPDATE_FIELD
    copy: all
returns: [id, amount]"""
_POLICY = """kind: Policy
name: limit-{0.limit}
capabilities: [{0.code}]
require:
  - name: amount
    that: args.amount <= {0.limit}
    message: The amount is over the limit."""
_CASE = """
  - name: {0.code} with {amount}
    caller: {{user: user0, client: {0.client}}}
    capability: {0.code}
    recordId: "1"
    arguments: {{amount: {amount}}}
    expect: {outcome}"""


def write(path: Path, documents: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\n".join(f"apiVersion: capgate/v1\n{each}\n" for each in documents))


def user(name: str, tenant: str, roles: Iterable[str]) -> str:
    return f"kind: User\nname: {name}\ntenant: {tenant}\nroles: [{', '.join(roles)}]"


def _client(name: str, grants: dict[str, str]) -> str:
    lines = [
        f"  - {{capability: {code}, version: 1.0.0, allowedFields: [{fields}]}}" for code, fields in grants.items()
    ]
    head = f"kind: Client\nname: {name}\ntenants: [{TENANT}]\ncallsPerMinute: {CALLS_PER_MINUTE}\ngrants:"
    return "\n".join([head, *lines])


def write_catalogue(root: Path, size: int) -> None:
    catalogue = workload.capabilities(size)
    for start in range(0, size, _A_FILE):
        some = catalogue[start : start + _A_FILE]
        write(root / f"manifests/capabilities/{start}.yaml", map(_CAPABILITY.format, some))
        write(root / f"policies/{start}.yaml", map(_POLICY.format, some))
    for i in range(CLIENTS):
        grants = {each.code: "amount, note" for each in catalogue[i::CLIENTS]}
        write(root / f"manifests/clients/{i}.yaml", [_client(f"client{i}", grants)])
    permissions = [f"use.role{i}" if i < size else "" for i in range(ROLES)]
    roles = [f"kind: Role\nname: role{i}\npermissions: [{each}]" for i, each in enumerate(permissions)]
    write(root / "manifests/objects.yaml", [_ACCOUNT])
    write(root / "manifests/roles.yaml", roles)
    write(root / "manifests/users.yaml", [user(*each) for each in workload.users(size)])


def add_shop(root: Path, size: int) -> None:
    """The user `clerk`, through the client `agent`, may use every capability."""
    shutil.copy(Path(__file__).with_name("shop.yaml"), root / "manifests")
    grants = {each.code: "amount, note" for each in workload.capabilities(size)} | {
        "shop.order.find": "id",
        "shop.line.find": "order_id",
        "shop.order.set_note": "note",
        "shop.order.refund": "amount",
    }
    clerk = user("clerk", TENANT, ["clerk", *(f"role{i}" for i in range(ROLES))])
    write(root / "manifests/agent.yaml", [_client("agent", grants), clerk])


def add_tests(root: Path, size: int) -> None:
    """An allowed and a denied case for every twentieth capability."""
    cases = [
        _CASE.format(each, amount=amount, outcome=outcome)
        for each in workload.capabilities(size)[::ROLES]
        for amount, outcome in ((each.limit, "SUCCESS"), (each.limit + 1, "POLICY_DENIED"))
    ]
    rows = f"rows:\n  bench/account:\n    - {{$tenant: {TENANT}, id: 1, amount: 0, note: a, owner: b}}"
    write(root / "manifests/tests.yaml", [f"kind: Test\nname: limits\n{rows}\ncases:{''.join(cases)}"])
