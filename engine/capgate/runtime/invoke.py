"""An invoke, in its nine steps. `Service` does step 1; step 6, asking the person, falls between the two functions.

Invariants:
- Nothing is written without a ticket that was sealed for this caller and this request, and accepted in time.
- No transaction, lock or connection is held between `propose` and `answer`.
- The write, its receipt, the execution log and the audit outcome commit together, or not at all.
- Before a caller who may run the action is refused after step 4, the receipt is looked for again: a twin of the call
  may have just committed.
"""

from collections.abc import Awaitable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from capgate.errors import CallError, ErrorCode
from capgate.plan.changes import Plan
from capgate.plan.context import Context
from capgate.plan.prompt import fingerprint, render_prompt
from capgate.runtime.action import Action, authorise_action
from capgate.runtime.apply import apply_plan
from capgate.runtime.call import Call, Payload
from capgate.runtime.callers import current_caller
from capgate.runtime.isolation import Isolation, write_isolated
from capgate.runtime.needs import plan_and_forecast
from capgate.runtime.rate_limit import PromptQuota
from capgate.runtime.replay import new_receipt, stored_result
from capgate.runtime.tickets import Ticket, seal_ticket
from capgate.store import receipts, revocations
from capgate.store.audit import SUCCESS
from capgate.store.database import CommitLost, CommitUncertain, ConstraintError, DatabaseError, DuplicateError, Session
from capgate.values.canonical import JsonObject

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Prompt:
    """What a person is asked to accept."""

    text: str
    fingerprint: str
    deadline: datetime
    state: str
    """Sealed; it must come back with the answer."""


async def propose(call: Call, payload: Payload, *, can_confirm: bool, quota: PromptQuota) -> JsonObject | Prompt:
    action = authorise_action(call, payload)  # 2. The grant, and the checks on the caller.
    if result := await _replay(action):  # 3. An earlier try's receipt.
        return result
    context = action.check_input()  # 4. The field intersection, the schema and the types.
    return await _unless_done_meanwhile(action, _prompt(action, context, payload, can_confirm, quota))


async def _prompt(action: Action, context: Context, payload: Payload, can_confirm: bool, quota: PromptQuota) -> Prompt:
    call = action.call
    plan, forecast = await call.database.read(  # 5. The plan.
        lambda session: plan_and_forecast(call, action.plan(context, call.now), session)
    )
    if not can_confirm:
        message = "A person must confirm this action, and this client cannot show a form (MCP elicitation)."
        raise CallError(ErrorCode.CONFIRMATION_REQUIRED, message, rule="confirmation")
    await quota.take(call.caller, call.now)
    if forecast:
        call.catalog.forecasts.keep(action.call_key, forecast)
    short = fingerprint(context, call.trail.entry.record_id, action.idempotency_key)
    text = render_prompt(context, plan, short)
    deadline = call.now + timedelta(seconds=context.snapshot.content.guardrails.confirm_within_seconds)
    row = await call.trail.await_answer(action.call_key, deadline)
    return Prompt(
        text, short, deadline, seal_ticket(call, payload, Ticket(row, call.now, deadline, action.digest(plan)))
    )


async def answer(call: Call, payload: Payload, *, ticket: Ticket | None, accepted: bool | None) -> JsonObject:
    """`accepted` is None if no answer came."""
    action = authorise_action(call, payload)  # 7. Steps 1, 2 and 4 again, on the current snapshot and revocations.
    # Step 3 can wait: where there is a receipt, either a check or the claim of the key refuses, and then it is found.
    return await _unless_done_meanwhile(action, _execute(action, ticket, accepted))


async def _execute(action: Action, ticket: Ticket | None, accepted: bool | None) -> JsonObject:
    call, context = action.call, action.check_input()
    if ticket is None or accepted is None or call.now >= ticket.deadline:
        raise _expired()
    if not accepted:
        message = "The person did not accept, and nothing was written. Do not retry unless they ask you to."
        raise CallError(ErrorCode.CONFIRMATION_DECLINED, message, rule="confirmation")
    if not await call.trail.begin_execution(action.call_key, call.now):  # 8. Use up the prompt; the pending row.
        raise _expired()
    forecast, planning = call.catalog.forecasts.take(action.call_key), partial(action.plan, context, ticket.prompted_at)
    try:
        return await write_isolated(call, forecast, planning, partial(_write, action, context, ticket))  # 9. The write.
    except ConstraintError as kind:
        message = f"The database refused the change because of {kind}. Nothing was written."
        raise CallError(ErrorCode.CONSTRAINT_VIOLATION, message, rule="database") from None
    except CommitLost:
        if await _is_unclaimed(action, context):
            raise  # Reported as the database's failure, since nothing was written.
        raise _outcome_unknown() from None
    except CommitUncertain:
        raise _outcome_unknown() from None


async def _write(action: Action, context: Context, ticket: Ticket, isolation: Isolation) -> JsonObject:
    call, session = action.call, isolation.session
    now = call.clock()
    claim = receipts.claim(action.call_key, new_receipt(action, context), now)
    try:
        claimed, nothing_revoked = await isolation.begin_with(claim, revocations.unchanged(call.revoked))
    except DuplicateError:
        claimed = False
    if not claimed:
        raise _outcome_unknown()  # A twin has committed; its receipt is the answer.

    revoked = call.revoked if nothing_revoked else await revocations.current(session, call.revoked)
    call.caller, call.now = current_caller(call.catalog.snapshot, call.identity, revoked, now), now
    context = call.context(call.authorise("invoke", action.access.capability.code), context.key, context.arguments)

    async def accepted_plan() -> Plan:
        plan = await call.run(session, isolation.watched(action.plan(context, ticket.prompted_at)))
        if action.digest(plan) != ticket.plan_digest:
            message = "The data changed after the person was asked, so nothing was written. Call again to ask anew."
            raise CallError(ErrorCode.RECORD_CHANGED, message, rule="plan")
        return plan

    result, written = await apply_plan(call, isolation, context, await isolation.settled(accepted_plan))
    receipt = receipts.completion(action.call_key, result)
    await call.trail.finish_in(session, action.call_key, result["recordId"], written, receipt)
    return {"requestId": call.request_id, "status": "SUCCESS", **result, "idempotentHit": False}


class _Unclaimed(Exception):
    """Rolls back the claim that found the key free."""


async def _is_unclaimed(action: Action, context: Context) -> bool:
    """A look for the receipt could miss a commit that is about to land. A claim waits for it."""

    async def try_claim(session: Session) -> None:
        if await session.execute(*receipts.claim(action.call_key, new_receipt(action, context), action.call.now)):
            raise _Unclaimed
        raise _outcome_unknown()

    try:
        await action.call.database.write(try_claim)
    except Exception as finding:
        return isinstance(finding, _Unclaimed)
    return False


async def _replay(action: Action) -> JsonObject | None:
    call = action.call
    receipt = await receipts.find(call.receipt_reads, action.call_key)
    if receipt is None:
        return None
    result = await call.database.read(partial(stored_result, action, receipt))
    if receipt.request_id == call.request_id:
        return result | {"idempotentHit": False}  # Our own commit, which seemed to fail, has landed.
    call.trail.entry.idempotent_hit = True
    call.trail.entry.record_id = result["recordId"]
    await call.trail.close(SUCCESS, "receipt")
    return result


async def _unless_done_meanwhile(action: Action, attempt: Awaitable[T]) -> T | JsonObject:
    try:
        return await attempt
    except (CallError, DatabaseError) as refusal:
        try:
            result = await _replay(action)
        except CallError:
            raise
        except Exception:
            # Without the look a refusal may be wrong. But what kept us from it must not replace OUTCOME_UNKNOWN.
            if isinstance(refusal, CallError) and not refusal.code.is_fault:
                raise
            raise refusal from None
        if result is None:
            raise
        return result


def _expired() -> CallError:
    message = "The prompt has expired or was answered already, and this call wrote nothing. Call again to ask anew."
    return CallError(ErrorCode.CONFIRMATION_EXPIRED, message, rule="confirmation")


def _outcome_unknown() -> CallError:
    message = "It is not known whether the change was written. Retry with the same idempotency key to find out."
    return CallError(ErrorCode.OUTCOME_UNKNOWN, message, rule="commit")
