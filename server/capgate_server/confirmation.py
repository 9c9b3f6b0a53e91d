"""Asking the person, in the way of each protocol era. Both end in the same `Service.answer`."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

import anyio
from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import (
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    CallToolRequestParams,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS, is_version_at_least
from pydantic import ValidationError

from capgate.errors import CallError, ErrorCode
from capgate.policy.decision import Decision, authority
from capgate.policy.identity import Identity
from capgate.runtime.invoke import Prompt
from capgate.runtime.service import Service
from capgate.values.canonical import JsonObject
from capgate_server.visitor import Visitor
from capgate_server.waiting import cut_short_by

Context = ServerRequestContext[Any]

FORM: JsonObject = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Apply this change"}},
    "required": ["confirm"],
}
RECHECK_SECONDS = 0.25
_QUESTION = "confirm"
_FIRST_VERSION_WITH_FORMS = "2025-06-18"


def _can_show_forms(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # An empty `elicitation` means forms; one that lists only `url` does not.
    declared = modes is not None and (modes.form is not None or modes.url is None)
    return declared and is_version_at_least(context.protocol_version, _FIRST_VERSION_WITH_FORMS)


def _accepts(reply: object) -> bool:
    return isinstance(reply, ElicitResult) and reply.action == "accept" and (reply.content or {}).get("confirm") is True


class Confirmations:
    def __init__(self, service: Service, stopping: asyncio.Event) -> None:
        self._service = service
        self._stopping = stopping

    async def invoke(
        self, context: Context, params: CallToolRequestParams, visitor: Visitor
    ) -> JsonObject | InputRequiredResult:
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._in_two_requests(context, params, visitor)
        return await self._on_the_open_stream(context, params, visitor)

    async def _in_two_requests(
        self, context: Context, params: CallToolRequestParams, visitor: Visitor
    ) -> JsonObject | InputRequiredResult:
        request = (visitor.identity, params.arguments or {}, visitor.request_id)
        # A response without our state answers nothing, so it gets a prompt like any first request.
        if params.request_state is not None:
            accepted = _accepts((params.input_responses or {}).get(_QUESTION))
            return await self._service.answer(*request, state=params.request_state, accepted=accepted)
        try:
            prompt = await self._service.propose(*request, can_confirm=_can_show_forms(context))
        except CallError as error:
            if error.code is not ErrorCode.CONFIRMATION_REQUIRED:
                raise
            data = {"requiredCapabilities": {"elicitation": {"form": {}}}, **error.to_wire()}
            raise MCPError(code=MISSING_REQUIRED_CLIENT_CAPABILITY, message=error.message, data=data) from None
        if not isinstance(prompt, Prompt):
            return prompt
        question = ElicitRequest(params=ElicitRequestFormParams(message=prompt.text, requested_schema=FORM))
        return InputRequiredResult(input_requests={_QUESTION: question}, request_state=prompt.state)

    async def _on_the_open_stream(
        self, context: Context, params: CallToolRequestParams, visitor: Visitor
    ) -> JsonObject:
        request = (visitor.identity, params.arguments or {}, visitor.request_id)
        prompt = await self._service.propose(*request, can_confirm=_can_show_forms(context))
        if not isinstance(prompt, Prompt):
            return prompt
        accepted = None
        code = str(request[1]["capabilityCode"])
        async with cut_short_by(partial(self._until_pointless, visitor.identity, code, prompt)):
            try:
                reply = await context.session.elicit_form(prompt.text, FORM, related_request_id=context.request_id)
                accepted = _accepts(reply)
            except (MCPError, ValidationError):
                accepted = False
        return await self._service.answer(*request, state=prompt.state, accepted=accepted)

    async def _until_pointless(self, identity: Identity, code: str, prompt: Prompt) -> None:
        """Return once no answer could lead to a write. `Service.answer` then finds out why, and audits it.

        Nothing announces a revocation, and the door turns away the answer of a revoked token, so this has to ask.
        """
        service = self._service
        with suppress(CallError):
            while not self._stopping.is_set() and service.clock() < prompt.deadline:
                with anyio.move_on_after(RECHECK_SECONDS):
                    await self._stopping.wait()
                catalog = service.catalog
                # The person's answer must not cancel a query halfway.
                with anyio.CancelScope(shield=True):
                    caller = await service.caller(identity, catalog)
                if isinstance(authority(catalog.snapshot, caller, "invoke", code, service.clock()), Decision):
                    return
