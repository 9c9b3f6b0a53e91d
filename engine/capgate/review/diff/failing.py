"""Which conditions always have an answer. One that can fail denies when it does, which is a restriction of its own."""

from collections.abc import Mapping

from capgate.expr import Expression, Tree
from capgate.review.access.mentions import membership_test
from capgate.snapshot.model import ObjectModel
from capgate.values.fields import JSON_TYPES, FieldType

Facts = Mapping[tuple[str, str], FieldType]
"""The type of each `variable.field` that a condition can read without failing."""

_CALLER_NAMES = ("user", "actorType", "client", "tenant")


def facts_of(model: ObjectModel, inputs: Mapping[str, FieldType]) -> Facts:
    """An optional input counts, because the compiler lets it be read only behind `has()`."""
    kinds = {("caller", name): FieldType(type="string") for name in _CALLER_NAMES}
    kinds |= {("record", name): field.kind for name, field in model.fields.items()}
    kinds |= {("args", name): kind for name, kind in inputs.items()}
    return {path: kind for path, kind in kinds.items() if kind.type not in JSON_TYPES}


def cannot_fail(expression: Expression, facts: Facts) -> bool:
    pending = [expression.tree]
    while pending:
        match node := pending.pop():
            case ["call", "!" | "&&" | "||", *operands]:
                pending += operands
            case _ if not _is_sure(node, facts):
                return False
    return True


def _is_sure(test: Tree, facts: Facts) -> bool:
    match test:
        case ["has", ["var", "args"], _]:
            return True
        case ["call", "==" | "!=" | "in", *operands] if not membership_test(test):
            return all(_is_value(each, facts, nullable=test[1] != "in") for each in operands)
        case ["call", "<" | "<=" | ">" | ">=", *operands]:
            return all(_is_value(each, facts, nullable=False) for each in operands)
    return bool(membership_test(test)) or _is_value(test, facts, nullable=False)


def _is_value(tree: Tree, facts: Facts, *, nullable: bool) -> bool:
    match tree:
        case ["const" | "decimal" | "double", value]:
            return nullable or value is not None
        case ["list", *items]:
            return all(_is_value(each, facts, nullable=nullable) for each in items)
        case ["field", ["var", variable], name] if (variable, name) in facts:
            return nullable or not facts[variable, name].nullable
    return False
