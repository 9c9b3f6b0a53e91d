"""Governed reads. Each page is authorised afresh, and nothing is returned until it is audited."""

from capgate.plan.output import present
from capgate.plan.queries import record_id_of
from capgate.plan.reads import read_page
from capgate.policy.arguments import check_arguments
from capgate.runtime import inputs
from capgate.runtime.call import Call, Payload
from capgate.runtime.contracts import DEFAULT_READ_LIMIT, MAX_READ_LIMIT
from capgate.runtime.cursors import Paging
from capgate.store.audit import SUCCESS
from capgate.values.canonical import JsonObject
from capgate.values.wire import canonical


async def read(call: Call, payload: Payload) -> JsonObject:
    access = call.authorise("read", inputs.capability_code(payload))
    inputs.refuse_unknown(payload, ("capabilityCode", "recordId", "arguments", "limit", "cursor"))
    capability, model = access.capability, access.model
    key = call.record_key(access, payload.get("recordId"))
    arguments = check_arguments(access, inputs.arguments(payload))
    limit = inputs.limit(payload, DEFAULT_READ_LIMIT, MAX_READ_LIMIT)
    paging = Paging(call, ["read", capability.code, capability.version, canonical(key), canonical(arguments)])

    context, after = call.context(access, key, arguments), paging.position(payload)
    rows, resume_after = await call.database.read(lambda session: call.run(session, read_page(context, limit, after)))
    records = present(model, rows, access.grant.returns)
    items = [
        {"recordId": record_id_of(model, row), "record": record} for row, record in zip(rows, records, strict=True)
    ]
    await call.trail.close(SUCCESS, "allowed")
    return paging.page(items, resume_after)
