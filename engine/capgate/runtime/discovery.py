"""Search and describe."""

from functools import partial
from itertools import islice

from capgate.policy.access import Access, access_for
from capgate.policy.decision import missing_scope
from capgate.policy.scopes import allows
from capgate.runtime import inputs
from capgate.runtime.call import Call, Payload
from capgate.runtime.contracts import input_schema, output_schema
from capgate.runtime.cursors import Paging
from capgate.runtime.ranking import SearchIndex
from capgate.runtime.sight import Sight
from capgate.snapshot.snapshot import Content, Snapshot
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
    after, weighed = paging.position(payload) or (None, None)

    index = await _index(snapshot, call.caller.client)
    sight = Sight(snapshot, index, call.caller, call.now)
    if weighed is None:
        weighed = index.weigh(query, sight.count)
    ranking = index.rank(query, weighed, index.permitted(call.caller.permissions), after)
    found = list(islice(((score, bit) for score, members in ranking for bit in sight.each(members)), limit + 1))
    items = _items(snapshot, call.caller.client, [index.codes[bit] for _, bit in found[:limit]])
    return paging.page(items, [found[limit - 1], weighed] if len(found) > limit else None)


def _items(snapshot: Snapshot, client: str, codes: list[str]) -> list[JsonObject]:
    made: dict[str, JsonObject] = snapshot.memo.setdefault((_items, client), {})
    for code in codes:
        if code not in made and (access := access_for(snapshot, client, code)):
            made[code] = _item(access)
    return [made[code].copy() for code in codes]


async def prepare_search(snapshot: Snapshot, replacing: Snapshot) -> None:
    """Index `snapshot` for the clients that have been searching, so that none of them waits once it is served."""
    for client in snapshot.content.clients:
        if (SearchIndex, client) in replacing.memo:
            await _index(snapshot, client)


async def _index(snapshot: Snapshot, client: str) -> SearchIndex:
    index: SearchIndex | None = snapshot.memo.get((SearchIndex, client))
    if index is None:
        codes = snapshot.content.clients[client].grants
        index = snapshot.memo[SearchIndex, client] = SearchIndex(codes, partial(_as_granted, snapshot.content, client))
    await index.build()
    return index


def _as_granted(content: Content, client: str, code: str) -> JsonObject:
    """With the grant's fields, so that a search cannot find out the names of the others."""
    grant = content.clients[client].grants[code]
    return {**content.capabilities[f"{code}@{grant.version}"], "allowedFields": grant.fields}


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
