"""What one grant lets a caller do with each field."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from capgate.expr import Expression
from capgate.expr.tree import nodes
from capgate.policy.access import Access
from capgate.snapshot.model import Capability, ObjectModel

Verb = Literal["read", "filter", "write"]


class Exposure(NamedTuple):
    object: str
    field: str
    verb: Verb
    how: str
    step: int | None = None
    """The index of the step that does it."""


def exposures(access: Access, objects: Mapping[str, ObjectModel]) -> Iterator[Exposure]:
    capability, model = access.capability, access.model
    is_read = capability.behavior == "READ_ONLY"
    yield from (Exposure(model.name, name, "read", "result") for name in access.grant.returns)
    if is_read:
        yield from (Exposure(model.name, name, "read", "recordId") for name in model.key)
        yield from (Exposure(model.name, name.removeprefix("-"), "filter", "order") for name in capability.order_by)
        yield from (
            Exposure(model.name, name, "filter", capability.match.get(name, "equals")) for name in access.inputs
        )
    for index, step in enumerate(capability.steps):
        key = objects[step.object].key
        writes = {
            "argument": [name for name in step.copy if name in access.inputs],
            "set": list(step.set),
            "compute": list(step.compute),
            "add": list(step.add),
            "link": list(step.link),
        }
        for how, names in writes.items():
            yield from (Exposure(step.object, name, "write", how, index) for name in names)
        # The result names each new row, and the prompt each looked-up row that changes.
        shown = (*step.show, *(key if step.target else ()))
        returned = (*step.returns, *(key if step.type == "CREATE_RECORD" else ()))
        yield from (Exposure(step.object, name, "read", "prompt", index) for name in dict.fromkeys(shown))
        yield from (Exposure(step.object, name, "read", "new row", index) for name in dict.fromkeys(returned))
    for name, field in _summarised(capability):
        if not objects[name].fields[field].sensitive:
            yield Exposure(name, field, "read", "summary")


def _summarised(capability: Capability) -> list[tuple[str, str]]:
    """The stored fields that the summary is made from. Where two rows have a field of one name, both count."""
    lets = {let.name: let for let in capability.let}
    pending: list[Expression] = [capability.summary] if capability.summary else []
    sources, names = set(), set()
    while pending:
        expression = pending.pop()
        for node in nodes(expression.tree):
            if node[0] in ("field", "has") and node[1] not in (["var", "args"], ["var", "caller"]):
                names.add(node[2])
        if "record" in expression.variables:
            sources.add(capability.object)
        for let in [lets.pop(variable) for variable in expression.variables if variable in lets]:
            if let.value:
                pending.append(let.value)
            else:
                sources.add(let.one or let.all or "")
    return [(source, field) for source in sorted(sources) for field in capability.uses[source] if field in names]
