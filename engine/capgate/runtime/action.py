"""An invoke whose caller may run the action, with what identifies it across tries."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from capgate.errors import invalid_argument
from capgate.plan.actions import plan_action
from capgate.plan.changes import Plan
from capgate.plan.context import Context
from capgate.plan.queries import Reading
from capgate.policy.access import Access
from capgate.policy.arguments import check_arguments
from capgate.runtime import inputs
from capgate.runtime.call import Call, Payload
from capgate.store.writing import Stamps, encode, stamped
from capgate.values.canonical import sha256_hex
from capgate.values.record_ids import Key
from capgate.values.wire import canonical


class Action(NamedTuple):
    call: Call
    access: Access
    key: Key | None
    idempotency_key: str
    version: str | None
    raw_arguments: Mapping[str, Any]
    call_key: str
    """The idempotency key within its tenant, object, record and action."""

    def check_input(self) -> Context:
        granted = self.access.capability.version
        if self.version not in (None, granted):
            raise invalid_argument("version", f"The granted version is {granted}. Send that, or leave `version` out.")
        return self.call.context(self.access, self.key, check_arguments(self.access, self.raw_arguments))

    def fingerprint(self, typed_arguments: Mapping[str, Any]) -> str:
        """Tells this request by this caller from any other with the same `call_key`."""
        return self.call.sealer.fingerprint([self.call_key, self.call.caller.principal, canonical(typed_arguments)])

    def plan(self, context: Context, prompted_at: datetime) -> Reading[Plan]:
        """Also refuses a plan that its columns cannot hold, so that nobody is asked to accept it."""
        plan = yield from plan_action(context, prompted_at)
        for change in plan.changes:
            table = self.call.catalog.tables[change.model.name]
            encode(table, change.values)
            stamped(table, Stamps.of(context), new=change.target is None)
        return plan

    def digest(self, plan: Plan) -> str:
        return sha256_hex([self.call_key, self.call.caller.principal, self.access.capability.version, plan.essence()])


def authorise_action(call: Call, payload: Payload) -> Action:
    access = call.authorise("invoke", inputs.capability_code(payload))
    inputs.refuse_unknown(payload, ("capabilityCode", "version", "recordId", "idempotencyKey", "arguments"))
    key = call.record_key(access, payload.get("recordId"))
    idempotency_key = inputs.idempotency_key(payload)
    action_name = access.capability.code.rpartition(".")[2]
    # Not keyed, so that a new secret can never make a used key look unused.
    call_key = sha256_hex([call.caller.tenant, access.model.name, canonical(key), action_name, idempotency_key])
    version = inputs.optional_text(payload, "version", 64)
    return Action(call, access, key, idempotency_key, version, inputs.arguments(payload), call_key)
