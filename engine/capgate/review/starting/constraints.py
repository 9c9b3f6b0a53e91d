"""Enums and bounds from CHECK constraints. Only the plainest forms are read; the database enforces the rest."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from capgate.values.fields import NUMERIC_TYPES, FieldType
from capgate.values.limits import accept
from capgate.values.wire import BadValue

_TOKEN = re.compile(
    r"""
    ::(?:character\ varying|double\ precision|\w+)(?:\[\])?     # PostgreSQL's casts say nothing here
    | _utf8\w*(?=')                                             # nor do MySQL's character sets
    | ARRAY\[
    | ( '(?:[^']|'')*' | "(?:[^"]|"")*" | `[^`]*` | \[[^\]]*\] | -?\d+(?:\.\d+)?(?!\w) | \w+ | [<>!]= | <> | [^\s()\]] )
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
# With one of these, a comparison may be a part of something else rather than a condition of its own.
_BRANCHING = frozenset({"OR", "NOT", "CASE", "XOR", "IS", "IF", "IIF", "COALESCE", "|", "\\"})


def constrained(column: str, kind: FieldType, checks: Iterable[str]) -> FieldType:
    for check in checks:
        for subject, *condition in _conditions(check):
            if subject.strip('"`[]').lower() == column.lower():
                kind = _narrowed(kind, condition)
    if kind.minimum is not None and kind.maximum is not None and kind.minimum > kind.maximum:
        return replace(kind, minimum=None, maximum=None)
    return kind


def _conditions(check: str) -> Iterator[list[str]]:
    """The tokens of each condition that AND joins, without brackets."""
    tokens = [token for token in _TOKEN.findall(check) if token]
    if _BRANCHING.intersection(map(str.upper, tokens)):
        return
    conditions: list[list[str]] = [[]]
    for token in tokens:
        current = conditions[-1]
        if token.upper() == "AND" and [each.upper() for each in current[-2:-1]] != ["BETWEEN"]:
            conditions.append([])
        else:
            current.append(token.upper() if token.upper() in ("AND", "IN", "ANY", "BETWEEN") else token)
    yield from filter(None, conditions)


def _narrowed(kind: FieldType, condition: list[str]) -> FieldType:
    match condition:
        case ["IN", *items] | ["=", "ANY", *items] if set(items[1::2]) <= {","}:
            return _with_enum(kind, items[::2])
        case ["BETWEEN", low, "AND", high]:
            return _with_bound(_with_bound(kind, ">=", low), "<=", high)
        case [">" | ">=" | "<" | "<=" as operator, limit]:
            return _with_bound(kind, operator, limit)
    return kind


def _with_enum(kind: FieldType, items: list[str]) -> FieldType:
    # A backslash means one thing in MySQL and another elsewhere.
    if kind.type == "string" and all(len(item) > 1 and item[0] == "'" and "\\" not in item for item in items):
        values: list[object] = [item[1:-1].replace("''", "'") for item in items]
    elif kind.type == "integer" and all(re.fullmatch(r"-?\d{1,15}", item) for item in items):
        values = list(map(int, items))
    else:
        return kind
    fitting = tuple(dict.fromkeys(value for value in values if _fits(kind, value)))
    return replace(kind, enum=fitting) if fitting else kind


def _with_bound(kind: FieldType, operator: str, limit: str) -> FieldType:
    if kind.type not in NUMERIC_TYPES or not _NUMBER.fullmatch(limit := limit.strip("'")):
        return kind
    bound = Decimal(limit)
    places = 0 if kind.type in ("integer", "bigint") else kind.scale
    if operator in ("<", ">") and places is not None:
        bound += Decimal(1 if operator == ">" else -1).scaleb(-places)
    if not _fits(replace(kind, enum=None), float(bound) if kind.type == "number" else format(bound, "f")):
        return kind
    return replace(kind, minimum=bound) if operator[0] == ">" else replace(kind, maximum=bound)


def _fits(kind: FieldType, value: object) -> bool:
    try:
        accept(kind, value)
    except BadValue:
        return False
    return True
