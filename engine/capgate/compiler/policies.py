"""Policies and row policies, each checked against everything that it applies to."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from capgate.compiler.cel_types import arguments_type
from capgate.compiler.names import known, matching, optional
from capgate.compiler.objects import comparable_fields
from capgate.compiler.policy_documents import PolicyDoc, RowPolicyDoc, ThroughDoc
from capgate.compiler.scope import World
from capgate.snapshot.model import Capability, ObjectModel, RowPolicy, Through
from capgate.text import ticked

_SAME_TYPE = {"bigint": "integer"}


def apply_policies(
    docs: Mapping[str, PolicyDoc], capabilities: Mapping[str, Capability], world: World
) -> dict[str, Capability]:
    """Give each capability version the rules of its policies, in order of name, so that file order never matters."""
    versions: dict[str, list[str]] = {}
    for reference, capability in capabilities.items():
        versions.setdefault(capability.code, []).append(reference)
    result = dict(capabilities)
    for name, doc in docs.items():
        for code in matching(doc.capabilities, versions, world.report, "capability"):
            for reference in versions[code]:
                result[reference] = _with_policy(result[reference], name, doc, world)
    return result


def _with_policy(capability: Capability, name: str, doc: PolicyDoc, world: World) -> Capability:
    scope = world.scope(args=arguments_type(capability.inputs, capability.required_fields))
    scope.context = f"checked for {ticked(capability.code, 128)} {capability.version}"
    scope.broken_arguments.update(world.report.muted_names("argument", capability.code))
    if capability.uses_record or capability.behavior == "READ_ONLY":
        scope.variables["record"] = world.rows[capability.object]
    rules = scope.rules(doc.require, name, in_order=False)
    fields = {field for owner, field in scope.reads if owner == capability.object}
    return replace(
        capability,
        policies=capability.policies + rules,
        policy_fields=tuple(sorted(fields.union(capability.policy_fields))),
    )


def apply_row_policies(docs: Mapping[str, RowPolicyDoc], world: World) -> dict[str, ObjectModel]:
    report = world.report
    policies: dict[str, list[RowPolicy]] = {name: [] for name in world.objects}
    for name, doc in docs.items():
        if doc.that is None and doc.through is None and not (doc.lost("that") or doc.lost("through")):
            report.error(
                "missing-key", doc.name, "a row policy needs `that` or `through`", "without one it checks nothing"
            )
        for object_name in matching(doc.objects, world.objects, report, "object"):
            policies[object_name].append(_row_policy(name, doc, world.objects[object_name], world))
    parents = {name: {each.through.object for each in own if each.through} for name, own in policies.items()}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError as error:
        cycle = error.args[1]
        culprit = next(each for each in policies[cycle[1]] if each.through and each.through.object == cycle[0])
        message = f"`through` goes in a circle: {' → '.join(map(ticked, reversed(cycle)))}"
        report.error("cycle", docs[culprit.name].key_at("through"), message, "a chain must end at a policy with `that`")
    return {name: replace(model, row_policies=tuple(policies[name])) for name, model in world.objects.items()}


def _row_policy(name: str, doc: RowPolicyDoc, model: ObjectModel, world: World) -> RowPolicy:
    scope = world.scope(record=world.rows[model.name])
    when, that = scope.assume(doc.when), scope.assume(doc.that)
    through = _through(doc.through, model, world) if doc.through else None
    fields = {field for owner, field in scope.reads if owner == model.name}.union(through.match if through else ())
    return RowPolicy(
        name=name, when=when, that=that, through=through, message=optional(doc.message), fields=tuple(sorted(fields))
    )


def _through(doc: ThroughDoc, model: ObjectModel, world: World) -> Through | None:
    report = world.report
    parent = world.model(doc.object)
    if parent is None:
        return None
    match = {}
    for own in comparable_fields(model, known(doc.match, model.fields, report, "field", model.name), "matched", report):
        for theirs in known([doc.match[own]], parent.fields, report, "field", parent.name):
            types = model.fields[own].kind.type, parent.fields[theirs].kind.type
            if len({_SAME_TYPE.get(each, each) for each in types}) > 1:
                message = f"{ticked(own)} is {ticked(types[0])}, but {ticked(theirs)} is {ticked(types[1])}"
                report.error("type-mismatch", theirs, message, "matched fields have one type")
            match[str(own)] = str(theirs)
    return Through(object=parent.name, match=match)
