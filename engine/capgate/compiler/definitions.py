"""What a capability version does, as the plain data that the lock holds and digests.

It leaves out prose, policies and the limits of an object's fields, which may all change without a new version.
Users' locks hold these digests, so a change to this form needs a new lock format and a migration.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from capgate.expr import Expression
from capgate.snapshot import codec
from capgate.snapshot.model import Capability, ObjectModel, Step
from capgate.values.canonical import JsonObject, canonical_json
from capgate.values.fields import FieldType
from capgate.values.wire import canonical, from_wire


class Definer:
    """Definitions share their equal parts, so none may be changed."""

    def __init__(self, objects: Mapping[str, ObjectModel]) -> None:
        self._objects = objects
        self._binding = cache(lambda name, used: _binding(objects[name], used))

    def definition_of(self, capability: Capability) -> JsonObject:
        objects = self._objects
        fields = objects[capability.object].fields
        return _present(
            object=capability.object,
            behavior=capability.behavior,
            risk=capability.risk,
            permission=capability.permission,
            private=capability.private,
            allowedStepTypes=sorted(capability.allowed_step_types or ()),
            inputs={
                name: kind.shape_as_json if name in fields else _without_prose(kind)
                for name, kind in capability.inputs.items()
            },
            required=sorted(capability.required_fields),
            let=[
                _present(name=let.name, value=_text(let.value), one=let.one, all=let.all, where=_texts(let.where))
                for let in capability.let
            ],
            require=[_present(when=_text(rule.when), that=rule.that.text) for rule in capability.require],
            summary=_text(capability.summary),
            steps=[_step(step, objects[step.object]) for step in capability.steps],
            match=capability.match,
            orderBy=list(capability.order_by),
            returns=sorted(capability.returns),
            objects={name: self._binding(name, used) for name, used in capability.uses.items()},
        )


def differences(old: object, new: object, path: str = "") -> Iterator[str]:
    """The places where two definitions differ, such as `steps[0].set.status`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(old.get(key), new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and path.endswith(".required"):
        if sorted(map(str, old)) != sorted(map(str, new)):  # Their order has no meaning.
            yield path.removeprefix(".")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and old and isinstance(old[0], dict):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif canonical_json(old) != canonical_json(new):
        yield path.removeprefix(".")


def _present(**entries: Any) -> JsonObject:
    return {key: value for key, value in entries.items() if value}


def _text(expression: Expression | None) -> str | None:
    return expression.text if expression else None


def _texts(expressions: Mapping[str, Expression]) -> dict[str, str]:
    return {name: expression.text for name, expression in expressions.items()}


def _without_prose(kind: FieldType) -> JsonObject:
    data = codec.dump(kind)
    data.pop("description", None)
    if kind.enum:
        data["enum"] = sorted(kind.enum, key=str)
    members = {name: _without_prose(member) for name, member in kind.properties.items()}
    return data | _present(items=kind.items and _without_prose(kind.items), properties=members)


def _step(step: Step, model: ObjectModel) -> JsonObject:
    return _present(
        type=step.type,
        object=step.object,
        name=step.name,
        forEach=_text(step.for_each),
        when=_text(step.when),
        target=_text(step.target),
        copy=sorted(step.copy),
        set={
            name: canonical(from_wire(model.fields[name].kind, value, trusted=True)) for name, value in step.set.items()
        },
        compute=_texts(step.compute),
        add=_texts(step.add),
        link=step.link,
        show=sorted(step.show),
        returns=sorted(step.returns),
    )


def _binding(model: ObjectModel, used: tuple[str, ...]) -> JsonObject:
    return _present(
        table=model.table,
        schema=model.schema,
        key=list(model.key),
        tenantColumn=model.tenant_column,
        fixedTenant=model.fixed_tenant,
        orgColumn=model.org_column,
        stamps=model.stamps,
        fields={name: {"column": model.fields[name].column, **model.fields[name].kind.shape_as_json} for name in used},
    )
