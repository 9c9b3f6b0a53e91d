"""The shop of `ideal_shop` for real: two replicas on one database, and a connection of its own to look at it."""

import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from sqlalchemy import make_url, text
from sqlalchemy.ext.asyncio import create_async_engine

import capgate
from capgate.policy.identity import Revocation
from capgate.runtime.service import open_service
from capgate.store import revocations, tokens
from support.ideal_shop import (
    CODES,
    EDIT,
    FIND,
    PERMISSION,
    PLACE,
    REFUND,
    ROLES,
    SERVICE_USER,
    USERS,
    Manifests,
    Token,
)
from support.offices import action, create, model, policy, reading, row_policy, rule, update
from support.projects import Project

START = datetime(2030, 1, 1, tzinfo=UTC)
_DRIVERS = {"sqlite": "sqlite+aiosqlite", "postgresql": "postgresql+asyncpg", "mysql": "mysql+asyncmy"}
_TABLES = """
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, tenant_id VARCHAR(20) NOT NULL, org_id VARCHAR(20) NOT NULL, customer_id INTEGER NOT NULL,
  status VARCHAR(20) NOT NULL DEFAULT 'open', total INTEGER NOT NULL DEFAULT 60, refunded INTEGER NOT NULL DEFAULT 0,
  fee INTEGER NOT NULL DEFAULT 1, city VARCHAR(40) NOT NULL, note VARCHAR(40) NOT NULL DEFAULT '',
  edition INTEGER NOT NULL DEFAULT 0, updated_by VARCHAR(20)
);
CREATE TABLE refunds (
  id {serial}, tenant_id VARCHAR(20) NOT NULL, order_id INTEGER NOT NULL, amount INTEGER NOT NULL,
  fee INTEGER NOT NULL, created_by VARCHAR(20)
)
"""


def _objects():
    order = dict.fromkeys(["id", "customer_id", "total", "refunded", "fee", "edition"], "integer")
    order |= dict.fromkeys(["status", "city", "note"], "string")
    refund = {"id": {"type": "integer", "readOnly": True}} | dict.fromkeys(["order_id", "amount", "fee"], "integer")
    tenant = {"column": "tenant_id"}
    return [
        model(
            "shop/order", "orders", order, tenant=tenant, org={"column": "org_id"}, stamps={"updatedBy": "updated_by"}
        ),
        model("shop/refund", "refunds", refund, tenant=tenant, stamps={"createdBy": "created_by"}),
    ]


def _capabilities(manifests):
    def keys(code):
        return {"permission": PERMISSION[code], "returns": manifests.returns(code)}

    edit = keys(EDIT) | {"allowedFields": ["city", "note", "customer_id"], "require": [rule("record.status == 'open'")]}
    return [
        action(EDIT, "shop/order", steps=[update(copy="all")], **edit),
        action(EDIT, "shop/order", version="2.0.0", steps=[update(copy="all", set={"edition": 2})], **edit),
        action(
            REFUND,
            "shop/order",
            parameters={"amount": {"type": "integer", "minimum": 1}},
            allowedFields=["amount"],
            requiredFields="all",
            let={"earlier": {"all": "shop/refund", "where": {"order_id": "record.id"}}},
            require=[rule("args.amount + earlier.map(r, r.amount).sum() <= record.total")],
            steps=[
                create(object="shop/refund", copy=["amount"], compute={"order_id": "record.id", "fee": "record.fee"}),
                update(add={"refunded": "args.amount"}),
            ],
            **keys(REFUND),
        ),
        action(
            PLACE,
            "shop/order",
            allowedFields=["id", "customer_id", "city"],
            requiredFields="all",
            steps=[create(copy="all")],
            **keys(PLACE),
        ),
        reading(FIND, "shop/order", orderBy=["id"], **keys(FIND)),
    ]


def _directory(manifests):
    expires = (START + timedelta(seconds=manifests.refund_grant_expires)).isoformat()
    terms = {
        EDIT: {"version": manifests.edit_version, "allowedFields": manifests.edit_fields},
        REFUND: {"allowedFields": ["amount"], "expires": expires},
        PLACE: {"allowedFields": ["id", "customer_id", "city"]},
        FIND: {"allowService": manifests.service_may_read},
    }
    for name in ("desk", "kiosk"):
        granted = [code for code in CODES if (name, code) not in manifests.withheld]
        grants = [{"capability": code, "version": "1.0.0"} | terms[code] for code in granted]
        client = {"kind": "Client", "name": name, "tenants": manifests.tenants(name), "grants": grants}
        yield client | {"serviceUser": SERVICE_USER, "callsPerMinute": 100_000}
    for name, permissions in ROLES.items():
        yield {"kind": "Role", "name": name, "permissions": permissions}
    for name, user in USERS.items():
        facts = {"tenant": user.tenant, "orgs": user.orgs, "roles": user.roles}
        yield {"kind": "User", "name": name, "attributes": {"customer_id": user.customer_id}} | facts


def _policies(manifests):
    yield {"kind": "Guardrails", "callerAttributes": {"customer_id": {"type": "integer"}}}
    if manifests.refund_cap:
        yield policy("large-refunds", REFUND, rule(f"args.amount <= {manifests.refund_cap} || 'boss' in caller.roles"))
    if manifests.placing_needs_boss:
        yield policy("bosses-place", PLACE, rule("'boss' in caller.roles"))
    if manifests.own_orders_only:
        own = "record.customer_id == caller.attributes.customer_id"
        yield row_policy("own-orders", "shop/order", when="'customer' in caller.roles", that=own)


def _snapshot(root, manifests):
    documents = [*_objects(), *_capabilities(manifests), *_directory(manifests), *_policies(manifests)]
    source = "\n---\n".join(json.dumps({"apiVersion": "capgate/v1"} | each) for each in documents)
    (Project(root).root / "manifests/project.yaml").write_text(source, encoding="utf-8")
    return capgate.compile_project(root, drafts=True)


async def _outcome(call):
    """In the ideal shop's terms, but a Prompt stays one."""
    try:
        result = await call
    except capgate.CallError as error:
        return error.code.value
    if isinstance(result, capgate.Prompt):
        return result
    if "items" in result:
        return [(int(item["recordId"]), item["record"]["city"]) for item in result["items"]]
    return {"replayed": result["idempotentHit"], "id": int(result["recordId"]), "record": result["record"]}


def _payload(request):
    payload = {"capabilityCode": request.code, "idempotencyKey": request.key, "arguments": request.arguments}
    return payload | ({} if request.record is None else {"recordId": str(request.record)})


class RealShop:
    def __init__(self, root, replicas, outsider):
        self._root, self._replicas, self._outsider = root, replicas, outsider
        self._bearers, self._states = {}, {}

    async def load(self, replica, manifests):
        await self._replicas[replica].load(_snapshot(self._root, manifests))

    async def issue(self, client, user, org, scope, expires):
        identity = capgate.Identity(client=client, user=user, org=org, scopes=[f"capability:{scope}"])
        until = START + timedelta(seconds=expires)
        bearer = await self._replicas[0].database.write(lambda session: tokens.issue(session, identity, START, until))
        token = Token(tokens.token_id(bearer), client, user, org, scope, expires)
        self._bearers[token] = bearer
        return token

    async def revoke(self, replica, switch):
        database = self._replicas[replica].database
        await database.write(lambda session: revocations.revoke(session, Revocation(*switch), START))

    async def restore(self, replica, switch):
        await self._replicas[replica].database.write(lambda session: revocations.restore(session, Revocation(*switch)))

    async def sweep(self, replica):
        return await self._replicas[replica].sweep()

    async def _enter(self, replica, token):
        service = self._replicas[replica]
        return service, (await service.credentials.verify(self._bearers[token]))[0]

    async def read(self, request_id, replica, token):
        service, identity = await self._enter(replica, token)
        return await _outcome(service.read(identity, {"capabilityCode": FIND, "limit": 100}, request_id))

    async def propose(self, request_id, replica, token, request, can_confirm):
        service, identity = await self._enter(replica, token)
        outcome = await _outcome(service.propose(identity, _payload(request), request_id, can_confirm=can_confirm))
        if isinstance(outcome, capgate.Prompt):
            self._states[request_id] = outcome.state
            return "PROMPT"
        return outcome

    async def answer(self, request_id, replica, token, request, asked_in, accepted):
        service, identity = await self._enter(replica, token)
        state = self._states[asked_in]
        return await _outcome(service.answer(identity, _payload(request), request_id, state=state, accepted=accepted))

    async def sql(self, statement, parameters=None):
        return await self._outsider.execute(text(statement), parameters)

    async def _rows(self, query):
        return [tuple(row) for row in await self.sql(query)]

    async def contents(self):
        audit = await self._rows("SELECT request_id, client, user_name, capability, outcome FROM capgate_audit")
        log = await self._rows(
            "SELECT request_id, operation, object, CASE WHEN object = 'shop/order' THEN record_id ELSE '' END "
            "FROM capgate_execution_log"
        )
        return {
            "orders": {row["id"]: dict(row) for row in (await self.sql("SELECT * FROM orders")).mappings()},
            "refunds": sorted(await self._rows("SELECT tenant_id, order_id, amount, fee, created_by FROM refunds")),
            "audit": sorted(audit, key=lambda row: row[0]),
            "log": sorted(log),
        }


@asynccontextmanager
async def real_shop(root, database, seconds):
    """`seconds()` tells the time."""

    def clock():
        return START + timedelta(seconds=seconds())

    database.run(_TABLES)
    await capgate.migrate(database.url)
    snapshot = _snapshot(root, Manifests())
    url = make_url(database.url).set(drivername=_DRIVERS[database.dialect])
    engine = create_async_engine(url, isolation_level="AUTOCOMMIT")
    try:
        async with (
            open_service(snapshot, database.url, clock=clock) as first,
            open_service(snapshot, database.url, clock=clock) as second,
            engine.connect() as outsider,
        ):
            yield RealShop(root, [first, second], outsider)
    finally:
        await engine.dispose()
