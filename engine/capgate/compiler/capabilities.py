"""Capabilities: their inputs, rules, steps and outputs."""

from collections.abc import Iterable, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import replace

from capgate.compiler.cel_types import arguments_type
from capgate.compiler.diagnostics import EVERY_NAME, Report, is_among
from capgate.compiler.documents import CapabilityDoc
from capgate.compiler.field_types import field_type
from capgate.compiler.lets import compile_lets
from capgate.compiler.names import COLUMN, NAME, distinct, has_form, known, plain
from capgate.compiler.objects import comparable_fields, exposed_fields
from capgate.compiler.scope import Scope, World
from capgate.compiler.sources import Text, placed
from capgate.compiler.steps import StepCompiler
from capgate.expr import Expression
from capgate.expr.types import STRING
from capgate.policy.arguments import filter_kind
from capgate.snapshot.model import Capability, ObjectModel, Step
from capgate.text import closest, ticked
from capgate.values.fields import NUMERIC_TYPES, TIME_TYPES, FieldType

_ONLY_FOR = {
    "parameters": "ACTION",
    "steps": "ACTION",
    "summary": "ACTION",
    "match": "READ_ONLY",
    "orderBy": "READ_ONLY",
}
_MOST_CORRECTIONS = 20
_MATCHABLE = {"contains": {"string"}, "range": NUMERIC_TYPES | TIME_TYPES | {"string"}}


def compile_capability(doc: CapabilityDoc, world: World) -> Capability | None:
    report = world.report
    _check_outline(doc, report)
    model = world.model(doc.object)
    if model is None:
        return None
    inputs = _action_inputs(doc, model, report) if doc.behavior == "ACTION" else _filters(doc, model, report)
    broken_arguments = _broken_arguments(doc, model, inputs)
    required = _required(doc, inputs, broken_arguments, report)
    returns = plain(exposed_fields(model, doc.returns, "in `returns`", report))
    ordering = [placed(name.removeprefix("-"), name) for name in doc.order_by]
    comparable_fields(model, exposed_fields(model, ordering, "an ordering", report), "an ordering", report)
    report.mute("argument", broken_arguments, doc.code)
    report.mute(
        "output", _with_corrections(set(doc.returns).difference(returns), model) | doc.lost("returns"), doc.code
    )

    errors = report.error_count
    scope = world.scope(args=arguments_type(inputs, required), record=world.rows[model.name])
    scope.broken_arguments |= broken_arguments
    scope.broken_variables.update(doc.lost("let"))
    lets = compile_lets(doc.let, scope)
    rules = scope.rules(doc.require, "require", in_order=True)
    steps = StepCompiler(scope, model, inputs).compile(doc.steps, doc.lost("steps"))
    summary = _summary(doc, scope)

    if len(steps) < len(doc.steps) or doc.lost("steps"):
        scope.used.add("record")  # The broken step may have, and policies are checked accordingly.
    uses_record = "record" in scope.used
    main_step = None if uses_record else _main_step(steps, model)
    if main_step is not None and not steps[main_step].returns:
        steps = tuple(replace(step, returns=returns) if at == main_step else step for at, step in enumerate(steps))
    # What a broken expression or step would have used cannot be known.
    if doc.is_whole and report.error_count == errors and doc.behavior == "ACTION" and steps:
        _check_all_used([name for name in doc.allowed_fields if name in inputs], scope, steps)
        if returns and not uses_record and main_step is None:
            message = f"this action has no `record`, and does not create exactly one {ticked(model.name)}"
            report.error("misplaced", doc.key_at("returns"), message, "move `returns` to the step that creates the row")

    own_fields = [*returns, *ordering, *(name for name in inputs if name not in doc.parameters)]
    looked_up = [let.one or let.all for let in lets]
    return Capability(
        code=str(doc.code),
        version=str(doc.version),
        title=doc.title.strip(),
        description=doc.description.strip(),
        keywords=plain(doc.keywords),
        object=model.name,
        behavior=doc.behavior,
        risk=doc.risk,
        permission=str(doc.permission),
        private=doc.visibility == "PRIVATE",
        allowed_step_types=doc.allowed_step_types,
        allowed_fields=tuple(inputs),
        required_fields=required,
        inputs=inputs,
        uses_record=uses_record,
        let=lets,
        require=rules,
        summary=summary,
        steps=steps,
        main_step=main_step,
        match={str(name): match for name, match in doc.match.items() if match != "equals"},
        order_by=plain(doc.order_by),
        returns=returns,
        uses=_uses(
            scope, steps, {model.name: own_fields, **{name: [] for name in looked_up if name and name != model.name}}
        ),
    )


def _check_outline(doc: CapabilityDoc, report: Report) -> None:
    has_form(NAME, doc.permission, report)
    for key in ("title", "description"):
        if not doc.origin[key].strip():
            report.error("bad-value", doc.at(key), f"{ticked(key)} is empty", "agents and people choose by it")
    for key, behavior in _ONLY_FOR.items():
        if doc.has(key) and doc.origin[key] and doc.behavior != behavior:
            report.error("misplaced", doc.key_at(key), f"{ticked(key)} is only for {ticked(behavior)}", "remove it")
    needed, given = ("steps", doc.steps) if doc.behavior == "ACTION" else ("returns", doc.returns)
    if not given and not doc.lost(needed):
        message = f"a capability that is {ticked(doc.behavior)} needs {ticked(needed)}"
        report.error("no-executor", doc.at("behavior"), message, "without them there is nothing to run")


def _action_inputs(doc: CapabilityDoc, model: ObjectModel, report: Report) -> dict[str, FieldType]:
    available = {name: field.kind for name, field in model.fields.items()}
    for name, parameter in doc.parameters.items():
        has_form(COLUMN, name, report)
        if name in model.fields:
            message = f"{ticked(name)} is already a field of {ticked(model.name)}"
            report.error("duplicate", name, message, "list the field in `allowedFields`, or rename the parameter")
        elif name not in doc.allowed_fields and not doc.lost("allowedFields"):
            report.error("unused", name, f"the parameter {ticked(name)} can never be sent", "add it to `allowedFields`")
        available[str(name)] = field_type(parameter, report)
    names = [name for name in doc.allowed_fields if name in available or not is_among(name, doc.lost("parameters"))]
    return {str(name): available[name] for name in known(names, available, report, "field", model.name)}


def _filters(doc: CapabilityDoc, model: ObjectModel, report: Report) -> dict[str, FieldType]:
    names = comparable_fields(model, exposed_fields(model, doc.allowed_fields, "a filter", report), "a filter", report)
    for name in known({} if doc.lost("allowedFields") else doc.match, doc.allowed_fields, report, "filter"):
        match = doc.match[name]
        if (
            name in names
            and match in _MATCHABLE
            and (type_name := model.fields[name].kind.type) not in _MATCHABLE[match]
        ):
            report.error(
                "type-mismatch", name, f"{ticked(match)} does not fit the type {ticked(type_name)}", "remove it"
            )
    return {str(name): filter_kind(model.fields[name].kind, doc.match.get(name, "equals")) for name in names}


def _broken_arguments(doc: CapabilityDoc, model: ObjectModel, inputs: Iterable[str]) -> set[str]:
    if doc.lost("allowedFields"):
        return {EVERY_NAME}
    return _with_corrections({*doc.allowed_fields, *doc.parameters}.difference(inputs), model)


def _with_corrections(names: AbstractSet[str], model: ObjectModel) -> set[str]:
    """A name that is misspelt here is likely to be spelt right elsewhere."""
    return {*names, *filter(None, (closest(name, model.fields) for name in sorted(names)[:_MOST_CORRECTIONS]))}


def _required(doc: CapabilityDoc, inputs: Iterable[str], broken: AbstractSet[str], report: Report) -> tuple[str, ...]:
    if doc.required_fields == "all" or doc.lost("requiredFields"):
        return tuple(inputs)
    for name in distinct(doc.required_fields, report, "the field"):
        if name not in doc.allowed_fields and not is_among(name, broken):
            report.error(
                "not-allowed", name, f"{ticked(name)} is required but not allowed", "add it to `allowedFields`"
            )
    return tuple(name for name in inputs if name in doc.required_fields)


def _summary(doc: CapabilityDoc, scope: Scope) -> Expression | None:
    if doc.summary is None or (checked := scope.check(doc.summary, STRING)) is None:
        return None
    scope.forbid_sensitive(checked, doc.summary, "the `summary`")
    return checked.expression


def _main_step(steps: Sequence[Step], model: ObjectModel) -> int | None:
    creating = [index for index, step in enumerate(steps) if step.type == "CREATE_RECORD" and step.object == model.name]
    return creating[0] if len(creating) == 1 and steps[creating[0]].for_each is None else None


def _check_all_used(arguments: Iterable[Text], scope: Scope, steps: Sequence[Step]) -> None:
    read = {name for owner, name in scope.reads if owner == "args"}
    if "args" in scope.used and not read:
        return  # Used whole.
    for name in arguments:
        if name not in read and not any(name in step.copy for step in steps):
            help_line = "`copy` it, use it in an expression, or remove it from `allowedFields`"
            scope.world.report.error("unused", name, f"nothing uses the argument {ticked(name)}", help_line)


def _uses(scope: Scope, steps: Sequence[Step], named: dict[str, list[str]]) -> dict[str, tuple[str, ...]]:
    objects = scope.world.objects
    fields = {name: set(map(str, names)) for name, names in named.items()}
    for owner, name in scope.reads:
        if owner in objects:
            fields.setdefault(owner, set()).add(name)
    for step in steps:
        fields.setdefault(step.object, set()).update(step.written, step.show, step.returns)
    return {name: tuple(sorted(names.union(objects[name].key))) for name, names in fields.items()}
