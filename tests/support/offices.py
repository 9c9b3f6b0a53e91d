"""A gateway on a real database, with a small back office to run in it."""

import json
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

import anyio
import pytest

import capgate
from capgate.runtime.service import open_service
from support.actors import Person, new_key
from support.projects import Project, cli

ALICE = capgate.Identity(client="desk", user="alice")
BOB = capgate.Identity(client="desk", user="bob")
CAROL = capgate.Identity(client="desk", user="carol")
GUS = capgate.Identity(client="desk", user="gus")
SERVICE = capgate.Identity(client="desk")

PEOPLE = """
{kind: Role, name: clerk, permissions: [work]}
---
{kind: Role, name: customer, permissions: [work]}
---
{kind: Role, name: boss}
---
{kind: User, name: alice, tenant: acme, orgs: [north], roles: [clerk]}
---
{kind: User, name: bob, tenant: acme, orgs: [north, south], roles: [clerk, boss]}
---
{kind: User, name: carol, tenant: acme, orgs: [north], roles: [customer], attributes: {customer_id: 7}}
---
{kind: User, name: gus, tenant: globex, orgs: [north], roles: [clerk]}
---
{kind: User, name: ivan, tenant: initech, orgs: [north], roles: [clerk]}
---
{kind: User, name: nora, tenant: acme, orgs: [north]}
---
{kind: User, name: robot, tenant: acme, orgs: [north], roles: [clerk]}
"""


def _capability(code, object_name, behavior, risk, keys):
    title = code.rpartition(".")[2].replace("_", " ").capitalize()
    defaults = {"version": "1.0.0", "title": title, "description": f"{title}.", "permission": "work"}
    return {"kind": "Capability", "code": code, "object": object_name, "behavior": behavior, "risk": risk} | (
        defaults | keys
    )


def action(code, object_name, **keys):
    return _capability(code, object_name, "ACTION", "MEDIUM", keys)


def reading(code, object_name, **keys):
    return _capability(code, object_name, "READ_ONLY", "LOW", keys)


def model(name, table, fields, **keys):
    """An Object; a field may be given as just its type."""
    fields = {field: {"type": kind} if isinstance(kind, str) else kind for field, kind in fields.items()}
    defaults = {"key": ["id"], "tenant": {"fixed": "acme"}}
    return {"kind": "Object", "name": name, "table": table, "fields": fields} | defaults | keys


def update(**keys):
    return {"type": "UPDATE_FIELD", **keys}


def create(**keys):
    return {"type": "CREATE_RECORD", **keys}


def rule(that, message="No.", **keys):
    return {"that": that, "message": message, **keys}


def policy(name, code, *rules):
    return {"kind": "Policy", "name": name, "capabilities": [code], "require": list(rules)}


def row_policy(name, object_name, **keys):
    return {"kind": "RowPolicy", "name": name, "objects": [object_name], **keys}


def compiled(root, documents, *, grants=None, guardrails=None, client=None):
    """The clients `desk` and `kiosk` are granted everything, as amended by `grants`, where None withholds one."""
    given = {}
    for each in documents:
        if each["kind"] == "Capability" and (changes := (grants or {}).get(each["code"], {})) is not None:
            whole = {"capability": each["code"], "version": each["version"]}
            given[each["code"]] = whole | {"allowedFields": each.get("allowedFields", [])} | changes
    holder = {"kind": "Client", "tenants": ["acme", "globex"], "serviceUser": "robot", "grants": list(given.values())}
    everything = [
        *documents,
        *(holder | {"name": name} | (client or {}) for name in ("desk", "kiosk")),
        {"kind": "Guardrails", "callerAttributes": {"customer_id": {"type": "integer"}}} | (guardrails or {}),
    ]
    lines = [*PEOPLE.strip().split("\n---\n"), *(json.dumps(each, ensure_ascii=False) for each in everything)]
    text = "\n---\n".join("{apiVersion: capgate/v1, " + line[1:] for line in lines)
    (Project(root).root / "manifests/project.yaml").write_text(text, encoding="utf-8")
    return capgate.compile_project(root, drafts=True)


@contextmanager
def refused(code, *, rule=None, field=None):
    with pytest.raises(capgate.CallError) as caught:
        yield caught
    assert caught.value.code == code, caught.value.message
    assert rule is None or caught.value.rule == rule
    assert field is None or caught.value.field == field


def seen_by_agent(caught):
    return caught.value.to_wire() | {"requestId": None}


def record_ids(page):
    return [item["recordId"] for item in page["items"]]


def timestamp_column(database):
    return "DATETIME(6)" if database.dialect == "mysql" else "TIMESTAMP"


@contextmanager
def refusing(database, table, column, value):
    """While it lasts, the database refuses to give any row of `table` that value."""
    if database.dialect == "sqlite":
        events = ("INSERT", "UPDATE")
        body = f"WHEN NEW.{column} = {value!r} BEGIN SELECT RAISE(ABORT, 'private words'); END"
        database.run(";".join(f"CREATE TRIGGER no_{event} BEFORE {event} ON {table} {body}" for event in events))
        yield
        database.run(";".join(f"DROP TRIGGER no_{event}" for event in events))
    else:
        database.run(f"ALTER TABLE {table} ADD CONSTRAINT private_words CHECK ({column} <> {value!r})")
        yield
        database.run(f"ALTER TABLE {table} DROP CONSTRAINT private_words")


@dataclass
class Office:
    gateway: capgate.Gateway
    database: object
    root: object
    snapshot: capgate.Snapshot

    async def invoke(self, code, arguments=None, record=None, *, by=ALICE, key=None, person=None, **more):
        return await self.gateway.invoke(
            by, code, arguments, record_id=record, idempotency_key=key or new_key(), confirm=person or Person(), **more
        )

    async def read(self, code, arguments=None, record=None, *, by=ALICE, **more):
        return await self.gateway.read(by, code, arguments, record_id=record, **more)

    async def read_all(self, code, arguments=None, **more):
        pages = [await self.read(code, arguments, **more)]
        while pages[-1]["hasMore"]:
            pages.append(await self.read(code, arguments, cursor=pages[-1]["nextCursor"], **more))
        return [record_id for page in pages for record_id in record_ids(page)]

    async def deploy(self, documents, **options):
        self.snapshot = compiled(self.root, documents, **options)
        await self.gateway.load(self.snapshot)

    @asynccontextmanager
    async def intercepted(self, around):
        """A replica whose every transaction goes through `await around(transaction, work)`."""
        async with open_service(self.snapshot, self.database.url) as service:
            database = service.database
            database.read, database.write = partial(around, database.read), partial(around, database.write)
            yield replace(self, gateway=capgate.Gateway(service))

    async def command(self, *arguments):
        result = await anyio.to_thread.run_sync(lambda: cli(*arguments, "--database", self.database.url))
        assert result.exit_code == 0, result.output
        return result.stdout

    async def audit(self, *filters):
        return json.loads(await self.command("audit", *filters, "--format", "json"))

    def outcomes(self):
        return [outcome for (outcome,) in self.database.rows("SELECT outcome FROM capgate_audit ORDER BY id")]

    def count(self, table):
        return self.database.value(f"SELECT COUNT(*) FROM {table}")

    def amount(self, query):
        return Decimal(str(self.database.value(query)))
