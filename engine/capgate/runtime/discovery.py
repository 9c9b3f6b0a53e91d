"""Search and describe."""

from functools import cache
from itertools import islice

from capgate.policy.access import Access
from capgate.policy.decision import authority, missing_scope
from capgate.policy.scopes import allows
from capgate.runtime import inputs
from capgate.runtime.call import Call, Payload
from capgate.runtime.contracts import input_schema, output_schema
from capgate.runtime.cursors import Paging
from capgate.runtime.ranking import SearchIndex
from capgate.snapshot.snapshot import Snapshot
from capgate.values.canonical import JsonObject

DEFAULT_LIMIT = 20
MAX_LIMIT = 50
MAX_QUERY_LENGTH = 1000


async def search(call: Call, payload: Payload) -> JsonObject:
    if not allows(call.caller.scopes, "discover", None):
        raise missing_scope("discover", None).error()
    inputs.refuse_unknown(payload, ("query", "limit", "cursor"))
    query = inputs.optional_text(payload, "query", MAX_QUERY_LENGTH) or ""
    limit = inputs.limit(payload, DEFAULT_LIMIT, MAX_LIMIT)
    snapshot = call.catalog.snapshot
    paging = Paging(call, ["search", snapshot.digest, query])
    # The cursor keeps the first page's weights, so that a revocation between pages cannot reorder them.
    start, weighed = paging.position(payload) or (0, None)

    @cache
    def visible(code: str) -> Access | None:
        access = authority(snapshot, call.caller, "discover", code, call.now)
        return access if isinstance(access, Access) and not access.capability.private else None

    if query.strip():
        index = _index(snapshot, call.caller.client)
        weighed = weighed or index.weigh(query, visible)
        ranked = index.rank(query, weighed)
    else:
        ranked = sorted(snapshot.content.clients[call.caller.client].grants)
    matches = ((at, access) for at in range(start, len(ranked)) if (access := visible(ranked[at])))
    found = list(islice(matches, limit + 1))
    resume_at = [found[limit - 1][0] + 1, weighed] if len(found) > limit else None
    return paging.page([_item(access) for _, access in found[:limit]], resume_at)


def _index(snapshot: Snapshot, client: str) -> SearchIndex:
    index: SearchIndex | None = snapshot.memo.get((SearchIndex, client))
    if index is None:
        capabilities, grants = snapshot.content.capabilities, snapshot.content.clients[client].grants
        # With the grant's fields, so that a search cannot find out the names of the others.
        granted = {
            code: capabilities[f"{code}@{grant.version}"] | {"allowedFields": grant.fields}
            for code, grant in grants.items()
        }
        index = snapshot.memo[SearchIndex, client] = SearchIndex(granted)
    return index


async def describe(call: Call, payload: Payload) -> JsonObject:
    inputs.refuse_unknown(payload, ("capabilityCode",))
    access = call.authorise("discover", inputs.capability_code(payload))
    return {
        "requestId": call.request_id,
        **_item(access),
        "allowedFields": list(access.inputs),
        "requiredFields": list(access.capability.required_fields),
        "inputSchema": input_schema(access),
        "outputSchema": output_schema(access, call.catalog.snapshot.content.objects),
    }


def _item(access: Access) -> JsonObject:
    capability = access.capability
    return {
        "capabilityCode": capability.code,
        "title": capability.title,
        "description": capability.description,
        "version": capability.version,
        "behavior": capability.behavior,
        "risk": capability.risk,
        "confirmationRequired": capability.behavior == "ACTION",
        "tool": access.tool,
    }
