"""Every operator and function, with its overloads and its cost. `&&`, `||` and `?:` are in `logic`."""

import operator
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any

from capgate.expr import equality, formatting, lists, numbers, strings, times
from capgate.expr.cost import comparing, copying, visiting
from capgate.expr.kinds import type_of
from capgate.expr.numbers import as_int, as_uint, quotient, remainder
from capgate.expr.overloads import Function, Overload
from capgate.expr.times import SECOND, as_duration, from_nanos, to_nanos
from capgate.expr.types import (
    BOOL,
    BYTES,
    DECIMAL,
    DOUBLE,
    DURATION,
    DYN,
    INT,
    STRING,
    TIMESTAMP,
    TYPE,
    UINT,
    Type,
    list_of,
    map_of,
)

Run = Callable[..., Any]

_LIST = list_of(DYN)
_MAP = map_of(DYN, DYN)
_EXACT_PAIRS = ((DECIMAL, DECIMAL), (DECIMAL, INT), (INT, DECIMAL))
ORDERINGS: dict[str, Run] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def _same(value: object) -> object:
    return value


def _optional(required: tuple[Type, ...], last: Type, result: Type, run: Run) -> tuple[Overload, ...]:
    return Overload(required, result, run), Overload((*required, last), result, run)


def _arithmetic(on_integers: Run, on_doubles: Run, on_decimals: Run) -> tuple[Overload, ...]:
    # The checker steers number literals to the first overload that fits, so doubles come before decimals.
    return (
        Overload((INT, INT), INT, lambda a, b: as_int(on_integers(a, b))),
        Overload((UINT, UINT), UINT, lambda a, b: as_uint(on_integers(a, b))),
        Overload((DOUBLE, DOUBLE), DOUBLE, on_doubles),
        *(Overload(pair, DECIMAL, on_decimals) for pair in _EXACT_PAIRS),
    )


def _ordering(compare: Run) -> Iterator[Overload]:
    for kind in lists.ORDERED:
        if kind != "timestamp":
            yield Overload((Type(kind), Type(kind)), BOOL, compare)
    for pair in ((DECIMAL, INT), (INT, DECIMAL), (INT, UINT), (UINT, INT)):
        yield Overload(pair, BOOL, compare)
    for pair in ((DOUBLE, INT), (INT, DOUBLE), (DOUBLE, UINT), (UINT, DOUBLE)):
        yield Overload(pair, BOOL, lambda a, b: compare(float(a), float(b)))

    def compare_timestamps(a: times.Timestamp, b: times.Timestamp) -> Any:
        return compare(a, b) if type(a) is type(b) is datetime else compare(to_nanos(a), to_nanos(b))

    yield Overload((TIMESTAMP, TIMESTAMP), BOOL, compare_timestamps)


_ADD = Function("+", "operator", (
    *_arithmetic(operator.add, operator.add, numbers.add_decimals),
    *(Overload((sequence, sequence), sequence, lists.concatenate) for sequence in (STRING, BYTES, _LIST)),
    Overload((TIMESTAMP, DURATION), TIMESTAMP, lambda t, d: from_nanos(to_nanos(t) + d.nanos)),
    Overload((DURATION, TIMESTAMP), TIMESTAMP, lambda d, t: from_nanos(to_nanos(t) + d.nanos)),
    Overload((DURATION, DURATION), DURATION, lambda a, b: as_duration(a.nanos + b.nanos)),
), steps=8, extra_steps=copying)  # fmt: skip

_OPERATORS = (
    _ADD,
    Function("-", "operator", (
        *_arithmetic(operator.sub, operator.sub, numbers.subtract_decimals),
        Overload((TIMESTAMP, DURATION), TIMESTAMP, lambda t, d: from_nanos(to_nanos(t) - d.nanos)),
        Overload((TIMESTAMP, TIMESTAMP), DURATION, lambda a, b: as_duration(to_nanos(a) - to_nanos(b))),
        Overload((DURATION, DURATION), DURATION, lambda a, b: as_duration(a.nanos - b.nanos)),
        Overload((INT,), INT, lambda a: as_int(-a)),
        Overload((DOUBLE,), DOUBLE, operator.neg),
        Overload((DECIMAL,), DECIMAL, numbers.negate_decimal),
    ), steps=6),
    Function("*", "operator", _arithmetic(operator.mul, operator.mul, numbers.multiply_decimals), steps=5),
    Function("/", "operator", _arithmetic(quotient, numbers.divide_doubles, numbers.divide_decimals), steps=6),
    Function("%", "operator", (
        Overload((INT, INT), INT, remainder),
        Overload((UINT, UINT), UINT, lambda a, b: as_uint(a - quotient(a, b) * b)),
    ), steps=6),
    Function("!", "operator", (Overload((BOOL,), BOOL, operator.not_),)),
    Function("==", "operator", (Overload((DYN, DYN), BOOL, equality.equal),), 4, equality.equating),
    Function("!=", "operator", (
        Overload((DYN, DYN), BOOL, lambda a, b: not equality.equal(a, b)),
    ), 4, equality.equating),
    *(Function(name, "operator", tuple(_ordering(run)), 4, equality.equating) for name, run in ORDERINGS.items()),
    Function("in", "operator", (
        Overload((DYN, _LIST), BOOL, equality.in_list),
        Overload((DYN, _MAP), BOOL, equality.in_map),
    ), 6, equality.searching),
    Function("[]", "operator", (
        *(Overload((_LIST, index), DYN, lists.item_at) for index in (INT, UINT, DOUBLE)),
        *(Overload((_MAP, key), DYN, lists.value_at) for key in (STRING, INT, UINT, BOOL, DOUBLE)),
    ), steps=5),
)  # fmt: skip


def _conversion(name: str, result: Type, **from_kind: Run) -> Function:
    runs: dict[Any, Run] = {result.kind: _same, **from_kind}
    overloads = tuple(Overload((Type(kind),), result, run) for kind, run in runs.items())
    return Function(name, "global", overloads, 40 if result in (TIMESTAMP, DURATION) else 15, copying)


_CONVERSIONS = (
    _conversion(
        "int", INT,
        uint=lambda a: as_int(int(a)),
        double=numbers.double_to_int,
        decimal=lambda a: as_int(int(numbers.as_decimal(a))),
        string=lambda a: as_int(numbers.parse_integer(a)),
        timestamp=lambda a: to_nanos(a) // SECOND,
    ),
    _conversion(
        "uint", UINT,
        int=as_uint,
        double=numbers.truncate_to_uint,
        decimal=numbers.truncate_to_uint,
        string=lambda a: as_uint(numbers.parse_integer(a)),
    ),
    _conversion("double", DOUBLE, int=float, uint=float, decimal=float, string=numbers.parse_double),
    _conversion(
        "decimal", DECIMAL,
        int=numbers.as_decimal, uint=numbers.as_decimal, double=numbers.double_to_decimal, string=numbers.parse_decimal,
    ),
    _conversion("string", STRING, **{str(kind): run for kind, run in formatting.TEXT_OF.items()}),
    _conversion("bytes", BYTES, string=str.encode),
    _conversion("bool", BOOL, string=strings.parse_bool),
    _conversion("timestamp", TIMESTAMP, string=times.parse_timestamp, int=lambda a: from_nanos(a * SECOND)),
    _conversion("duration", DURATION, string=times.parse_duration),
    Function("dyn", "global", (Overload((DYN,), DYN, _same),)),
    Function("type", "global", (Overload((DYN,), TYPE, type_of),), steps=10),
)  # fmt: skip

_MATH = (
    Function("round", "global", (
        Overload((DECIMAL, INT), DECIMAL, numbers.round_decimal),
        Overload((DOUBLE, INT), DOUBLE, numbers.round_double),
        Overload((INT, INT), INT, numbers.round_int),
    ), steps=25),
    Function("math.abs", "global", (
        Overload((INT,), INT, lambda a: as_int(abs(a))),
        Overload((UINT,), UINT, _same),
        Overload((DOUBLE,), DOUBLE, abs),
        Overload((DECIMAL,), DECIMAL, numbers.abs_decimal),
    ), steps=5),
)  # fmt: skip


def _time_part(name: str) -> Function:
    of_duration = [Overload((DURATION,), INT, times.DURATION_PARTS[name])] if name in times.DURATION_PARTS else []
    of_timestamp = _optional((TIMESTAMP,), STRING, INT, times.calendar_part(times.CALENDAR_PARTS[name]))
    return Function(name, "method", (*of_timestamp, *of_duration), steps=25)


def _scan(name: str, *overloads: Overload) -> Function:
    """A method that passes over its string once, in C."""
    return Function(name, "method", overloads, 8, copying)


def _loop(name: str, *overloads: Overload, cost: Callable[..., int] = visiting) -> Function:
    """A method that visits each item, or whose result can be much larger than its arguments."""
    return Function(name, "method", overloads, 25, cost, loops=True)


def _per_character(text: str, *others: object) -> int:
    return len(text) + visiting(*others)


_STRINGS = (
    Function("size", "either", tuple(Overload((sized,), INT, len) for sized in (STRING, BYTES, _LIST, _MAP))),
    Function("matches", "either", (Overload((STRING, STRING), BOOL, strings.matches),), 40, strings.matching),
    Function("strings.quote", "global", (Overload((STRING,), STRING, strings.quote),), 8, _per_character),
    Function("charAt", "method", (Overload((STRING, INT), STRING, strings.char_at),), steps=5),
    Function("lowerAscii", "method", (Overload((STRING,), STRING, strings.lower_ascii),), 8, _per_character),
    Function("upperAscii", "method", (Overload((STRING,), STRING, strings.upper_ascii),), 8, _per_character),
    _scan("contains", Overload((STRING, STRING), BOOL, operator.contains)),
    _scan("startsWith", Overload((STRING, STRING), BOOL, str.startswith)),
    _scan("endsWith", Overload((STRING, STRING), BOOL, str.endswith)),
    _scan("indexOf", *_optional((STRING, STRING), INT, INT, strings.index_of)),
    _scan("lastIndexOf", *_optional((STRING, STRING), INT, INT, strings.last_index_of)),
    _scan("substring", *_optional((STRING, INT), INT, STRING, strings.substring)),
    _scan("trim", Overload((STRING,), STRING, strings.trim)),
    _loop("replace", *_optional((STRING, STRING, STRING), INT, STRING, strings.replace), cost=copying),
    _loop("split", *_optional((STRING, STRING), INT, list_of(STRING), strings.split), cost=_per_character),
    _loop("join", *_optional((list_of(STRING),), STRING, STRING, strings.join)),
    _loop(
        "format",
        Overload((STRING, _LIST), STRING, formatting.format_text),
        cost=lambda template, arguments: len(template) + 8 * visiting(arguments),
    ),
)


def _sum(items: Sequence[object], total: object) -> object:
    add = _ADD.by_classes
    for item in items:
        total = add[type(total), type(item)](total, item)
    return total


# The checker works out these result types from the element type, and supplies the last argument of `sum` and `flatten`.
_LISTS = (
    Function("lists.range", "global", (Overload((INT,), list_of(INT), lists.range_of),), 8, abs, loops=True),
    _scan("slice", Overload((_LIST, INT, INT), _LIST, lists.slice_of)),
    _scan(
        "reverse",
        Overload((STRING,), STRING, lambda text: text[::-1]),
        Overload((_LIST,), _LIST, lambda items: list(reversed(items))),
    ),
    _loop("sum", Overload((_LIST, DYN), DYN, _sum), cost=lambda items, _: 6 * len(items)),
    _loop("min", Overload((_LIST,), DYN, lists.smallest)),
    _loop("max", Overload((_LIST,), DYN, lists.largest)),
    _loop("sort", Overload((_LIST,), _LIST, lambda items: lists.sort_by_keys(items, items))),
    _loop("distinct", Overload((_LIST,), _LIST, equality.distinct), cost=comparing),
    _loop("flatten", Overload((_LIST, INT, INT), _LIST, lists.flatten_lists)),
)

FUNCTIONS: dict[str, Function] = {
    function.name: function
    for function in (*_OPERATORS, *_CONVERSIONS, *_MATH, *map(_time_part, times.CALENDAR_PARTS), *_STRINGS, *_LISTS)
}
