"""`string(x)`, and the `format` function of the string extension."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

from capgate.expr import numbers, times
from capgate.expr.cost import require_length
from capgate.expr.errors import EvaluationError
from capgate.expr.kinds import from_key, kind_of
from capgate.expr.types import Kind

_CLAUSE = re.compile(r"%(?:%|(?:\.([0-9]{1,2}))?([sdfexXob]))?")
_DEFAULT_PRECISION = 6

TEXT_OF: dict[Kind, Callable[[Any], str]] = {
    "string": lambda text: text,
    "bool": lambda value: "true" if value else "false",
    "int": str,
    "uint": str,
    "double": numbers.double_text,
    "decimal": numbers.decimal_text,
    "bytes": bytes.decode,
    "timestamp": times.timestamp_text,
    "duration": times.duration_text,
}


def count_clauses(template: str) -> int:
    clauses = [clause[0] for clause in _CLAUSE.finditer(template)]
    if "%" in clauses:
        raise EvaluationError("the format has a `%` that starts no clause")
    return len(clauses) - clauses.count("%%")


def format_text(template: str, arguments: Sequence[object]) -> str:
    if count_clauses(template) != len(arguments):
        raise EvaluationError("the format needs one argument for each clause")
    remaining = iter(arguments)
    length = len(template)

    def fill(clause: re.Match[str]) -> str:
        nonlocal length
        if clause[0] == "%%":
            return "%"
        text = _formatted(next(remaining), clause[2], int(clause[1] or _DEFAULT_PRECISION))
        length += len(text)
        require_length(length, "format")
        return text

    return _CLAUSE.sub(fill, template)


def _formatted(value: Any, verb: str, precision: int) -> str:
    match verb, kind_of(value):
        case ("s", _) | ("d", "int" | "uint" | "double" | "decimal"):
            return _plain(value)
        case "f" | "e", "double" if not math.isfinite(value):
            return _plain(value)
        case "f", "decimal" | "int" | "uint":
            return numbers.decimal_text(numbers.round_decimal(value, precision))
        case ("f", "double") | ("e", "double" | "decimal" | "int" | "uint"):
            return format(float(value), f".{precision}{verb}")
        case ("x" | "X" | "o" | "b", "int" | "uint") | ("b", "bool"):
            return format(int(value), verb)
        case "x" | "X", "string" | "bytes":
            digits: str = (value.encode() if isinstance(value, str) else value).hex()
            return digits.upper() if verb == "X" else digits
    raise EvaluationError(f"`%{verb}` cannot format {kind_of(value)}")


def _plain(value: Any) -> str:
    kind = kind_of(value)
    if kind == "list":
        return f"[{', '.join(map(_plain, value))}]"
    if kind == "map":
        entries = sorted((_plain(from_key(key)), _plain(item)) for key, item in value.items())
        return "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
    if kind == "type":
        return str(value.name)
    if kind == "double" and math.isfinite(value):
        return numbers.decimal_text(numbers.double_to_decimal(value)).removesuffix(".0")
    if kind not in TEXT_OF:
        raise EvaluationError(f"`%s` cannot format {kind}")
    return TEXT_OF[kind](value)
