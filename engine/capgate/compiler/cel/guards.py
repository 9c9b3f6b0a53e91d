"""What a condition proves about fields being present or not null. It needs no types, so that a guard may come second.

A fact is `has <path>` or `set <path>`, where the path is the text of the expression that it is about.
"""

import re
from collections.abc import Iterable

from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.syntax import Call, Literal, Name, Node, Operation, as_selection

Facts = frozenset[str]
_NONE: Facts = frozenset()


def path_of(node: Node) -> str:
    """The same for `a.b` and `a['b']`."""
    if selection := as_selection(node):
        return field_path(path_of(selection[0]), selection[1])
    return node.name if isinstance(node, Name) else f"({canonical(node)})"


def field_path(path: str, name: str) -> str:
    return f"{path}.{name if name.isidentifier() else ascii(name)}"


def present(path: str) -> str:
    return "has " + path


def not_null(path: str) -> str:
    return "set " + path


def facts_when(outcome: bool, node: Node) -> Facts:
    """What is known if the condition has that outcome."""
    return _outcomes(node)[outcome] or _NONE


def _outcomes(node: Node) -> tuple[Facts | None, Facts | None]:
    """What is known when a condition is false and when it is true. None is for an outcome that it cannot have."""
    match node:
        case Literal("bool", value):
            return (None, _NONE) if value else (_NONE, None)
        case Call(None, Name("has"), (argument,)):
            return _NONE, frozenset({present(path_of(argument))})
        case Operation("!", (operand,)):
            return _outcomes(operand)[::-1]
        case Operation("&&" | "||" as operator, operands):
            if_false, if_true = zip(*map(_outcomes, operands), strict=True)
            return (_one_of(if_false), _all_of(if_true)) if operator == "&&" else (_all_of(if_false), _one_of(if_true))
        case Operation("?:", operands):
            condition, first, second = map(_outcomes, operands)
            when_false, when_true = (
                _one_of([_all_of([condition[True], first[outcome]]), _all_of([condition[False], second[outcome]])])
                for outcome in (False, True)
            )
            return when_false, when_true
        case Operation("==" | "!=" as operator, (other, Literal() as literal) | (Literal() as literal, other)):
            outcomes = _equality_outcomes(other, literal)
            return outcomes if operator == "==" else outcomes[::-1]
    return _NONE, _NONE


def _equality_outcomes(node: Node, literal: Literal) -> tuple[Facts | None, Facts | None]:
    if literal.kind == "null":
        return frozenset({not_null(path_of(node))}), _NONE
    if literal.kind == "bool" and isinstance(node, Call):
        return _outcomes(node) if literal.value else _outcomes(node)[::-1]
    return _NONE, _NONE


def _all_of(known: Iterable[Facts | None]) -> Facts | None:
    every = list(known)
    return None if None in every else _NONE.union(*filter(None, every))


def _one_of(known: Iterable[Facts | None]) -> Facts | None:
    possible = [facts for facts in known if facts is not None]
    return frozenset.intersection(*possible) if possible else None


def without_variable(facts: Facts, name: str) -> Facts:
    """The facts that still hold where a loop variable hides `name`."""
    mention = re.compile(rf"(?<![\w.]){re.escape(name)}\b")
    return frozenset(fact for fact in facts if not mention.search(fact.partition(" ")[2]))
