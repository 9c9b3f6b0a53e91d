"""Turning policies into conditions, as far as is sound.

Whatever does not mention `record` is evaluated now. What remains becomes a condition if it compares a field with a
value, and otherwise narrows nothing. CEL still checks each row that comes back.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from capgate.expr import EvaluationError, Expression, Tree, evaluator, free_variables
from capgate.plan.conditions import (
    ALWAYS,
    NEVER,
    Compare,
    Condition,
    HasParent,
    IsNull,
    Operator,
    all_of,
    any_of,
    one_of,
)
from capgate.plan.context import Context
from capgate.snapshot.model import ObjectModel, RowPolicy, Rule
from capgate.values.fields import JSON_TYPES

_Narrower = Callable[[Mapping[str, Any]], Condition]

_NEGATED = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def narrow_to_policies(context: Context, model: ObjectModel) -> Condition:
    """A condition that every row of `model` which the caller may see is sure to meet."""
    variables = context.variables()
    return all_of(_narrow(context, model, policy, variables) for policy in model.row_policies)


def narrow_to_rules(context: Context, rules: Sequence[Rule]) -> Condition:
    """The same for the rules of a read's Policies that look at `record`."""
    if not rules:
        return ALWAYS
    could_be = _translating(context, context.access.model, context.access, context.variables())
    return all_of(
        any_of([could_be(rule.when, False) if rule.when else NEVER, could_be(rule.that, True)]) for rule in rules
    )


def _translating(
    context: Context, model: ObjectModel, owner: object, variables: Mapping[str, Any]
) -> Callable[[Expression, bool], Condition]:
    """Within one `owner`, the same text has the same types, and so the same translation."""

    def could_be(expression: Expression, outcome: bool) -> Condition:
        memo, key = context.snapshot.memo, (_Translator, owner, expression.text, outcome)
        if key not in memo:
            memo[key] = _Translator(model).could_be(expression.tree, outcome)
        return cast(_Narrower, memo[key])(variables)

    return could_be


def _narrow(context: Context, model: ObjectModel, policy: RowPolicy, variables: Mapping[str, Any]) -> Condition:
    could_be = _translating(context, model, (model.name, policy.name), variables)
    holds = could_be(policy.that, True) if policy.that else ALWAYS
    if policy.through:
        parent = context.model(policy.through.object)
        of_parent = narrow_to_policies(context, parent)
        # Listing every parent of the tenant would cost more than it saves.
        if of_parent is not ALWAYS or parent.org_column:
            holds = all_of([holds, NEVER if of_parent is NEVER else HasParent(parent, policy.through.match, of_parent)])
    return any_of([could_be(policy.when, False), holds]) if policy.when else holds


@dataclass(frozen=True)
class _Translator:
    model: ObjectModel

    def could_be(self, tree: Tree, outcome: bool) -> _Narrower:
        """Gives a condition that is met by every row for which `tree` evaluates to `outcome`."""
        if "record" not in free_variables(tree):
            return _given(tree, lambda value: ALWAYS if value is outcome else NEVER)
        if flag := self._field(tree):
            return lambda _: one_of(flag, [outcome])
        match tree:
            case ["call", "!", operand]:
                return self.could_be(operand, not outcome)
            case ["call", "&&" | "||" as operator, *operands]:
                combine = all_of if (operator == "&&") == outcome else any_of
                parts = [self.could_be(operand, outcome) for operand in operands]
                return lambda variables: combine(part(variables) for part in parts)
            case ["call", "?:", test, then, otherwise]:
                branches = [
                    (self.could_be(test, taken), self.could_be(branch, outcome))
                    for taken, branch in ((True, then), (False, otherwise))
                ]
                return lambda variables: any_of(all_of(part(variables) for part in pair) for pair in branches)
            case ["call", str(operator), left, right]:
                if (field := self._field(left)) and "record" not in free_variables(right):
                    return _given(right, lambda value: _comparison(field, operator, value, outcome))
                if (field := self._field(right)) and "record" not in free_variables(left) and operator in _MIRRORED:
                    return _given(left, lambda value: _comparison(field, _MIRRORED[operator], value, outcome))
        return lambda _: ALWAYS

    def _field(self, tree: Tree) -> str:
        """The name of the record's field, if that is all that `tree` is and SQL can compare it."""
        match tree:
            case ["field", ["var", "record"], str(name)] if self.model.fields[name].kind.type not in JSON_TYPES:
                return name
        return ""


def _given(tree: Tree, condition_for: Callable[[Any], Condition]) -> _Narrower:
    evaluate = evaluator(tree)

    def narrower(variables: Mapping[str, Any]) -> Condition:
        try:
            value = evaluate(variables)
        except EvaluationError:
            return NEVER  # An error is neither true nor false, for any row.
        return condition_for(value)

    return narrower


def _comparison(field: str, operator: str, value: Any, outcome: bool) -> Condition:
    if not outcome:
        operator = _NEGATED.get(operator, "")
    candidates = value if operator == "in" and isinstance(value, list | tuple) else [value]
    # A collection has no SQL form, and NaN is neither below nor above anything.
    if any(isinstance(item, list | tuple | Mapping) or item != item for item in candidates):
        return ALWAYS
    if operator == "==" or (operator == "in" and candidates is value):
        return one_of(field, candidates)
    if operator == "!=":
        return IsNull(field, False) if value is None else any_of([IsNull(field), Compare(field, "!=", value)])
    if operator in ("<", "<=", ">", ">=", "startsWith") and value is not None:
        return Compare(field, cast(Operator, operator), value)
    return ALWAYS
