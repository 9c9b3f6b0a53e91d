"""Asking the person, in the way of each protocol era. Both end in the same `Service.answer`."""

import asyncio
from collections.abc import Mapping
from typing import Any

from mcp.server import ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp_types import MISSING_REQUIRED_CLIENT_CAPABILITY, ElicitResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS, is_version_at_least
from pydantic import ValidationError

from capgate.errors import CallError, ErrorCode
from capgate.runtime.invoke import Prompt
from capgate.runtime.service import Service
from capgate.values.canonical import JsonObject
from capgate_server.open_prompts import OpenPrompts
from capgate_server.visitor import Visitor

Context = ServerRequestContext[Any]

FORM: JsonObject = {
    "type": "object",
    "properties": {"confirm": {"type": "boolean", "title": "Apply this change"}},
    "required": ["confirm"],
}
_QUESTION = "confirm"
_FIRST_VERSION_WITH_FORMS = "2025-06-18"


def _can_show_forms(context: Context) -> bool:
    capabilities = context.session.client_capabilities
    modes = capabilities.elicitation if capabilities else None
    # An empty `elicitation` means forms; one that lists only `url` does not.
    declared = modes is not None and (modes.form is not None or modes.url is None)
    return declared and is_version_at_least(context.protocol_version, _FIRST_VERSION_WITH_FORMS)


def _accepts(reply: object) -> bool:
    try:
        result = ElicitResult.model_validate(reply, by_name=False)
    except ValidationError:
        return False
    return result.action == "accept" and (result.content or {}).get("confirm") is True


def input_required(prompt: Prompt) -> JsonObject:
    """The result that has a 2026 client show the prompt, and call again with the answer."""
    form = {"mode": "form", "message": prompt.text, "requestedSchema": FORM}
    question = {"method": "elicitation/create", "params": form}
    return {"resultType": "input_required", "inputRequests": {_QUESTION: question}, "requestState": prompt.state}


class Confirmations:
    def __init__(self, service: Service, stopping: asyncio.Event) -> None:
        self._service = service
        self._open_prompts = OpenPrompts(service, stopping)

    async def invoke(self, context: Context, params: Mapping[str, Any], visitor: Visitor) -> JsonObject | Prompt:
        if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return await self._in_two_requests(context, params, visitor)
        return await self._on_the_open_stream(context, params, visitor)

    async def _in_two_requests(
        self, context: Context, params: Mapping[str, Any], visitor: Visitor
    ) -> JsonObject | Prompt:
        request = (visitor.identity, params.get("arguments") or {}, visitor.request_id, visitor.revoked)
        # A response without our state answers nothing, so it gets a prompt like any first request.
        if (state := params.get("requestState")) is not None:
            accepted = _accepts((params.get("inputResponses") or {}).get(_QUESTION))
            return await self._service.answer(*request, state=state, accepted=accepted)
        try:
            return await self._service.propose(*request, can_confirm=_can_show_forms(context))
        except CallError as error:
            if error.code is not ErrorCode.CONFIRMATION_REQUIRED:
                raise
            data = {"requiredCapabilities": {"elicitation": {"form": {}}}, **error.to_wire()}
            raise MCPError(code=MISSING_REQUIRED_CLIENT_CAPABILITY, message=error.message, data=data) from None

    async def _on_the_open_stream(self, context: Context, params: Mapping[str, Any], visitor: Visitor) -> JsonObject:
        request = (visitor.identity, params.get("arguments") or {}, visitor.request_id)
        prompt = await self._service.propose(*request, can_confirm=_can_show_forms(context))
        if not isinstance(prompt, Prompt):
            return prompt
        accepted = None
        code = str(request[1]["capabilityCode"])
        with self._open_prompts.waiting(visitor.identity, code, prompt.deadline):
            try:
                reply = await context.session.elicit_form(prompt.text, FORM, related_request_id=context.request_id)
                accepted = _accepts(reply)
            except (MCPError, ValidationError):
                accepted = False
        return await self._service.answer(*request, state=prompt.state, accepted=accepted)
