"""What a digest cannot show: that a snapshot's parts fit together, whoever wrote the file."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from capgate.snapshot.guardrails import RISK_OF_BEHAVIOR
from capgate.snapshot.model import Capability, Client, Guardrails, Issuer, ObjectModel
from capgate.snapshot.urls import is_secure_url
from capgate.text import ticked


def catalogue_problems(
    objects: Mapping[str, ObjectModel], capabilities: Mapping[str, Any], clients: Iterable[Client]
) -> Iterator[str]:
    """Checked on load. Of a capability, only its outline."""
    for name, model in objects.items():
        parents = {each.through.object for each in model.row_policies if each.through}
        fields = model.policy_fields.union(model.history)
        if name != model.name or not model.key or not fields <= model.fields.keys() or not parents <= objects.keys():
            yield f"{ticked(name)} names something that is missing"
        if bool(model.tenant_column) == bool(model.fixed_tenant):
            yield f"{ticked(name)} has no tenant"
    for reference, data in capabilities.items():
        if problem := _outline_problem(reference, data, objects):
            yield f"{ticked(reference)} {problem}"
    for client in clients:
        for code, grant in client.grants.items():
            if f"{code}@{grant.version}" not in capabilities:
                yield f"{ticked(client.name)} is granted {ticked(code)}, which is missing"


def issuer_problems(issuers: Mapping[str, Issuer], guardrails: Guardrails) -> Iterator[str]:
    for name, issuer in issuers.items():
        if not is_secure_url(issuer.url) or not issuer.audiences:
            yield f"{ticked(name)} has no https URL or no audience"
        if not issuer.claims.attributes.keys() <= guardrails.caller_attributes.keys():
            yield f"{ticked(name)} names something that is missing"


def _outline_problem(reference: str, data: object, objects: Mapping[str, ObjectModel]) -> str | None:
    if not isinstance(data, dict) or str(data.get("behavior")) not in RISK_OF_BEHAVIOR:
        return "has no executor"
    steps, keywords = data.get("steps", []), data.get("keywords", [])
    if not isinstance(steps, list) or bool(steps) != (data["behavior"] == "ACTION"):
        return "has no executor"
    if f"{data.get('code')}@{data.get('version')}" != reference:
        return "is another version"
    if not all(isinstance(part, dict) and str(part.get("object")) in objects for part in (data, *steps)):
        return "has no object"
    if not isinstance(lets := data.get("let", []), list) or not all(isinstance(let, dict) for let in lets):
        return "has a malformed `let`"
    if not isinstance(data.get("body"), str) or not isinstance(data.get("permission"), str):
        return "has no body or no permission"
    prose = (data.get("title"), data.get("description"), *(keywords if isinstance(keywords, list) else [None]))
    return None if all(isinstance(text, str) for text in prose) else "has no title, description or keywords"


def keeps_to_its_objects(capability: Capability, objects: Mapping[str, ObjectModel]) -> bool:
    """Checked before first use: it writes only what may be written, and shows nothing sensitive."""
    ordering = [name.removeprefix("-") for name in capability.order_by]
    filters = capability.inputs if capability.behavior == "READ_ONLY" else ()
    if not _may_show(objects[capability.object], (*capability.returns, *ordering, *filters)):
        return False
    for step in capability.steps:
        model, creating = objects[step.object], step.type == "CREATE_RECORD"
        if not _may_show(model, (*step.show, *step.returns)) or any(
            name not in model.fields
            or model.fields[name].read_only
            or model.protection_of(model.fields[name].column, creating=creating)
            for name in step.written
        ):
            return False
    return True


def _may_show(model: ObjectModel, names: Iterable[str]) -> bool:
    return all(name in model.fields and not model.fields[name].sensitive for name in names)
