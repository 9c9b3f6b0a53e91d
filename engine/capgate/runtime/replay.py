"""Receipts: making one for a request, and answering the same request from it."""

import hmac
from collections.abc import Iterable

from capgate.errors import CallError, ErrorCode
from capgate.plan.context import Context
from capgate.plan.queries import Reading, record_id_of, select_matching
from capgate.plan.visibility import hiding_rules
from capgate.runtime.action import Action
from capgate.runtime.contracts import returned_on_creation
from capgate.snapshot import codec
from capgate.store.database import Session
from capgate.store.receipts import Receipt
from capgate.values.canonical import JsonObject
from capgate.values.fields import FieldType
from capgate.values.record_ids import parse_record_id
from capgate.values.wire import BadValue, from_wire


def new_receipt(action: Action, context: Context) -> Receipt:
    types = {name: action.access.inputs[name].shape_as_json for name in context.arguments}
    return Receipt(
        action.call.request_id, action.fingerprint(context.arguments), action.access.capability.version, types
    )


async def stored_result(action: Action, receipt: Receipt, session: Session) -> JsonObject:
    """The result of an earlier try. Raises IDEMPOTENCY_CONFLICT if that was another request."""
    if not _is_same_request(action, receipt):
        message = "This idempotency key was used for a different request. Make a new key for a new change."
        raise CallError(ErrorCode.IDEMPOTENCY_CONFLICT, message, field="idempotencyKey", rule="receipt")
    result = await action.call.run(session, _cut(action.call.context(action.access, None, {}), receipt.result or {}))
    return {"requestId": action.call.request_id, "status": "SUCCESS", **result, "idempotentHit": True}


def _is_same_request(action: Action, receipt: Receipt) -> bool:
    """Compared under the receipt's own types, so that an upgrade between tries changes nothing."""
    if action.version not in (None, receipt.version, action.access.capability.version):
        return False
    if action.raw_arguments.keys() != receipt.argument_types.keys():
        return False
    try:
        typed = {
            name: from_wire(codec.load(FieldType, receipt.argument_types[name]), value)
            for name, value in action.raw_arguments.items()
        }
    except BadValue:
        return False
    return hmac.compare_digest(action.fingerprint(typed), receipt.fingerprint)


def _cut(context: Context, result: JsonObject) -> Reading[JsonObject]:
    """Keep only the fields that the caller is granted now, of the rows that the caller can see now."""
    access = context.access
    main = {"object": access.model.name, "recordId": result.get("recordId"), "record": result.get("record", {})}
    created = result.get("created", [])
    returned = returned_on_creation(access.capability)
    hidden = set()
    for name in {access.model.name, *returned}:
        record_ids = {row["recordId"] for row in (main, *created) if row["object"] == name and row["record"]}
        hidden |= {(name, record_id) for record_id in (yield from _hidden(context, name, record_ids))}

    def cut(row: JsonObject, fields: Iterable[str]) -> JsonObject:
        if (row["object"], row["recordId"]) in hidden:
            return {}
        return {name: value for name, value in row["record"].items() if name in fields}

    return {
        "recordId": main["recordId"],
        "record": cut(main, access.grant.returns),
        "created": [row | {"record": cut(row, returned.get(row["object"], ()))} for row in created],
    }


def _hidden(context: Context, name: str, record_ids: set[str]) -> Reading[set[str]]:
    model = context.model(name)
    if not (model.row_policies or model.org_column or model.tenant_column):
        return set()
    try:
        keys = {parse_record_id(model.key_kinds, record_id) for record_id in record_ids}
    except BadValue:
        return record_ids
    rows = yield from select_matching(model, model.policy_fields, model.key, keys, len(keys) + 1)
    rules = yield from hiding_rules(context, model, rows)
    return record_ids - {record_id_of(model, row) for row, rule in zip(rows, rules, strict=True) if rule is None}
