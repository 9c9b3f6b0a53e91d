"""An action's steps: which row each writes, and where each field's value comes from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from capgate.compiler.cel import type_name
from capgate.compiler.cel_types import cel_type
from capgate.compiler.diagnostics import is_among
from capgate.compiler.documents import StepDoc
from capgate.compiler.field_types import literal
from capgate.compiler.names import distinct, known, optional, plain
from capgate.compiler.objects import exposed_fields, why_unwritable
from capgate.compiler.scope import Scope
from capgate.compiler.sources import Text, placed
from capgate.expr import Expression
from capgate.expr.types import BOOL, INT
from capgate.snapshot.guardrails import violations
from capgate.snapshot.model import ObjectModel, Step
from capgate.text import suggestion, ticked
from capgate.values.fields import NUMERIC_TYPES, FieldType

_ONLY_FOR = {"target": "UPDATE_FIELD", "add": "UPDATE_FIELD", "name": "CREATE_RECORD", "returns": "CREATE_RECORD"}
_LOSSLESS = {
    ("integer", "bigint"),
    ("bigint", "integer"),
    ("integer", "decimal"),
    ("bigint", "decimal"),
    ("uuid", "string"),
    ("string", "uuid"),
}


def fits(source: FieldType, target: FieldType) -> bool:
    """Whether every value of one type is, or is refused as, the same value of the other."""
    if source.type == target.type == "array":
        return fits(source.item_type, target.item_type)
    if source.type == target.type == "object":
        members = target.properties
        return all(name in members and fits(member, members[name]) for name, member in source.properties.items())
    return source.type == target.type or (source.type, target.type) in _LOSSLESS


class StepCompiler:
    def __init__(self, scope: Scope, model: ObjectModel, inputs: Mapping[str, FieldType]) -> None:
        self._scope = scope
        self._report = scope.world.report
        self._own_model = model
        self._inputs = inputs
        self._named: dict[str, Step] = {}
        self._broken_steps: set[str] = set()
        self._always_written: dict[str, Text] = {}

    def compile(self, docs: Sequence[StepDoc], lost: Iterable[str]) -> tuple[Step, ...]:
        """`lost` names the steps that were cut out for their shape."""
        self._broken_steps.update(lost)
        distinct([doc.name for doc in docs if doc.name is not None], self._report, "the step name")
        steps = []
        for doc in docs:
            if step := self._step(doc):
                steps.append(step)
                self._named |= {step.name: step} if step.name else {}
            elif doc.name:
                self._broken_steps.add(doc.name)
            self._broken_steps.update(doc.lost("name"))
        return tuple(steps)

    def _step(self, doc: StepDoc) -> Step | None:
        report, scope = self._report, self._scope.inner()
        errors = report.error_count
        for key, step_type in _ONLY_FOR.items():
            if doc.has(key) and doc.type != step_type:
                report.error(
                    "misplaced", doc.key_at(key), f"{ticked(key)} is only for {ticked(step_type)}", "remove it"
                )
        for_each = None
        if doc.for_each is not None:
            for_each = self._for_each(doc.for_each, scope)
        if for_each is None and (doc.for_each is not None or doc.lost("forEach")):
            scope.broken_variables |= {"item", "index"}
        when = self._when(doc, scope)
        model, target = self._row(doc, scope)
        if model is None:
            return None

        copied = self._copied(doc, model)
        fields = self._writable(doc, model, [*copied, *doc.set, *doc.compute, *doc.add, *doc.link])
        if not fields and report.error_count == errors and not self._may_have_lost_writes(doc):
            report.error("empty-step", doc.at("type"), "this step writes nothing", "add `copy`, `set` or `compute`")
        kinds = {name: model.fields[name].kind for name in fields}
        for name in copied:
            if name in kinds and not fits(self._inputs[name], kinds[name]):
                message = f"the argument {ticked(name)} does not have the type of the field of {ticked(model.name)}"
                report.error("type-mismatch", name, message, "give both one type, or convert it with `compute`")
        show = exposed_fields(model, doc.show, "in `show`", report)
        for name in show:
            if doc.type == "CREATE_RECORD" and name not in kinds and not self._may_have_lost_writes(doc):
                report.error(
                    "misplaced",
                    name,
                    f"this step does not write {ticked(name)}",
                    "a new row shows only what is written",
                )
        return Step(
            type=doc.type,
            object=model.name,
            name=optional(doc.name),
            for_each=for_each,
            when=when,
            target=target,
            copy=plain(copied),
            set={
                str(name): literal(kinds[name], node, name, report) for name, node in doc.set.items() if name in kinds
            },
            compute=self._computed(doc.compute, model, kinds, scope, adding=False),
            add=self._computed(doc.add, model, kinds, scope, adding=True),
            link={str(name): self._link(source, kinds[name]) for name, source in doc.link.items() if name in kinds},
            show=plain(show),
            returns=plain(exposed_fields(model, doc.returns, "in `returns`", report)),
        )

    def _may_have_lost_writes(self, doc: StepDoc) -> bool:
        return bool(self._scope.broken_arguments or doc.origin.lost or any(map(doc.lost, doc.origin)))

    def _when(self, doc: StepDoc, scope: Scope) -> Expression | None:
        checked = None if doc.when is None else scope.check(doc.when, BOOL)
        if checked is None:
            return None
        scope.guards |= checked.guards
        if doc.for_each is not None and (field := scope.sensitive_source(checked)):
            scope.sensitive |= {"item": field, "index": field}  # The items that it picks can spell the value.
        return checked.expression

    def _for_each(self, source: Text, scope: Scope) -> Expression | None:
        checked = scope.check(source)
        if checked is None:
            return None
        if checked.type.kind != "list" or checked.type.element is None:
            message = f"`forEach` needs a list, not {ticked(type_name(checked.type))}"
            self._report.error("type-mismatch", source, message, "use a list argument, or an `all` look-up")
            return None
        scope.variables |= {"item": checked.type.element, "index": INT}
        if field := scope.sensitive_source(checked):
            scope.sensitive |= {"item": field, "index": field}
        return checked.expression

    def _row(self, doc: StepDoc, scope: Scope) -> tuple[ObjectModel | None, Expression | None]:
        world = scope.world
        if doc.lost("object") or doc.lost("target"):
            return None, None
        model = self._own_model if doc.object is None else world.model(doc.object)
        if doc.type == "CREATE_RECORD" or model is None:
            return model, None
        if doc.target is None:
            if model is not self._own_model:
                message = f"this step does not say which {ticked(model.name)} to update"
                self._report.error(
                    "missing-key", doc.at("object"), message, "look the row up in `let`, and name it in `target`"
                )
            scope.used.add("record")
            return model, None
        checked = scope.check(doc.target)
        if checked is None:
            return None, None
        if not checked.type.is_row or doc.object not in (None, checked.type.name):
            wanted = ticked(doc.object) if doc.object else "a looked-up row"
            message = f"`target` must be {wanted}, not {ticked(type_name(checked.type))}"
            self._report.error("type-mismatch", doc.target, message, "look the row up in `let`")
            return None, None
        scope.forbid_sensitive(checked, doc.target, "the prompt, which names the row that is updated")
        for violation in violations({"steps": [{"type": doc.type, "object": checked.type.name}]}, world.guardrails):
            self._report.error(violation.code, doc.at("type"), violation.message, violation.help)
        return world.objects[checked.type.name], checked.expression

    def _copied(self, doc: StepDoc, model: ObjectModel) -> list[Text]:
        if doc.copy_ == "all":
            return [placed(name, doc.at("copy")) for name in self._inputs if name in model.fields]
        copied = []
        for name in doc.copy_:
            if name in self._inputs:
                copied.append(name)
            elif is_among(name, self._scope.broken_arguments):
                self._report.count_consequence()
            elif name in model.fields:
                self._report.error(
                    "not-allowed", name, f"{ticked(name)} is not an argument", "add it to `allowedFields`"
                )
            else:
                help_line = suggestion(name, self._inputs) or "this capability has no `allowedFields`"
                self._report.error("unknown-argument", name, f"there is no argument {ticked(name)}", help_line)
        return copied

    def _writable(self, doc: StepDoc, model: ObjectModel, names: Iterable[Text]) -> list[Text]:
        fields = known(names, model.fields, self._report, "field", model.name)
        always_the_record = doc.type == "UPDATE_FIELD" and not (
            doc.target or doc.when or doc.for_each or doc.origin.lost
        )
        views = self._scope.world.views_of(model)
        for name in fields:
            if reason := why_unwritable(model, name, creating=doc.type == "CREATE_RECORD", views=views):
                self._report.error("unwritable", name, f"a step cannot write {ticked(name)}", reason)
            if always_the_record and self._always_written.setdefault(name, name) is not name:
                self._report.duplicate("the write to", name, name, self._always_written[name])
        return fields

    def _computed(
        self,
        sources: Mapping[Text, Text],
        model: ObjectModel,
        kinds: Mapping[Text, FieldType],
        scope: Scope,
        *,
        adding: bool,
    ) -> dict[str, Expression]:
        expressions = {}
        for name, source in sources.items():
            if name not in kinds:
                continue
            expected = cel_type(kinds[name])
            if adding:
                expected = replace(expected, nullable=False, choices=None)
                if kinds[name].type not in NUMERIC_TYPES:
                    self._report.error("type-mismatch", name, f"{ticked(name)} is not a number", "use `compute`")
                    continue
            if checked := scope.check(source, expected):
                expressions[str(name)] = checked.expression
                if not model.fields[name].sensitive:
                    scope.forbid_sensitive(checked, source, f"{ticked(name)}, which is not sensitive")
        return expressions

    def _link(self, source: Text, kind: FieldType) -> str:
        step = self._named.get(source)
        if step is None:
            if not is_among(source, self._broken_steps):
                help_line = suggestion(source, self._named) or "give an earlier `CREATE_RECORD` that `name`"
                self._report.error("unknown-step", source, f"no earlier step is named {ticked(source)}", help_line)
            return str(source)
        keys = self._scope.world.objects[step.object].key_kinds
        if step.for_each is not None:
            self._report.error(
                "bad-link", source, f"{ticked(source)} creates many rows", "link to a step without `forEach`"
            )
        elif len(keys) != 1 or not fits(keys[0], kind):
            message = f"the key of {ticked(step.object)} does not fit this field"
            self._report.error("bad-link", source, message, "a link passes on a key of one field, of the same type")
        return str(source)
