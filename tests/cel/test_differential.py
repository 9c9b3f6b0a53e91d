"""Generated well-typed expressions give the same value, or both an error, here and in Google's C++ runtime."""

import random
import re
from datetime import UTC, datetime

import pytest
from cel_expr_python import cel
from cel_expr_python.ext import ext_lists, ext_math, ext_strings

from capgate.compiler.cel import check
from capgate.expr import EvaluationError
from capgate.expr.types import BOOL, DOUBLE, INT, STRING, TIMESTAMP, list_of

ERROR = "an error"
VARIABLES = {
    "i": (INT, cel.Type.INT, 3),
    "f": (DOUBLE, cel.Type.DOUBLE, -2.5),
    "s": (STRING, cel.Type.STRING, "a,bé a"),
    "b": (BOOL, cel.Type.BOOL, True),
    "t": (TIMESTAMP, cel.Type.TIMESTAMP, datetime(2024, 2, 29, 23, 30, 1, tzinfo=UTC)),
    "xs": (list_of(INT), cel.Type.List(cel.Type.INT), [2, 0, -1, 2]),
}

# For each type: its leaves, then its forms. A capital letter stands for an expression of the type with that letter.
# The C++ runtime wrongly refuses `'ab'.substring(0, 2)`, so no substring here ends at the end of its string.
ORDERINGS = [f"({t} {operator} {t})" for t in "IUFSTD" for operator in ("<", "<=", ">", ">=", "==", "!=")]
GRAMMAR = {
    "B": (["true", "false", "b"], [
        *ORDERINGS, *["(B && B)", "(B || B)", "(B || B && B)", "!B", "L.all(i, B)", "L.exists(i, B)"] * 4,
        "(B == B)", "(L == L)", "(I in L)", "(I in [1, 2, 3])", "(S in W)", "(S in {'a': 1})", "L.exists_one(i, B)",
        "S.contains(S)", "S.startsWith(S)", "S.endsWith(S)", "S.matches('^a.*[aé]$')", "(dyn(I) == F)", "(dyn(U) < I)",
    ]),
    "I": (["0", "1", "2", "-1", "-7", "i", "i", "9223372036854775807", "-9223372036854775808"], [
        "(I + I)", "(I - I - I)", "(I * I)", "(I / I)", "(I % I)", "(I + I * I)", "(-(i + I))", "math.abs(I)",
        "size(S)", "L.size()", "L[I]", "int(F)", "int(U)", "int(T)", "int(string(I))", "S.indexOf(S)",
        "S.lastIndexOf(S)",
        "{1: I, 2: I}[I]", "{'a': I}.a", "T.getDayOfWeek()", "T.getDayOfYear('-03:30')", "T.getHours('+09:00')",
        "D.getMinutes()", "D.getMilliseconds()",
    ]),
    "U": (["0u", "2u", "18446744073709551615u"], ["(U + U)", "(U - U)", "(U * U)", "(U / U)", "(U % U)", "uint(I)"]),
    "F": (["0.0", "0.1", "1e300", "f"], ["(F + F)", "(F - F)", "(F * F)", "(F / F)", "(-(F))", "double(I)"]),
    "S": (["''", "'a'", "','", "' Bé\\t'", "s"], [
        "(S + S)", "string(I)", "string(U)", "string(B)", "S.charAt(I)", "S.substring(I)", "(S + 'yz').substring(I, 1)",
        "S.lowerAscii()", "S.upperAscii()", "S.trim()", "S.reverse()", "S.replace(S, S)", "S.replace(S, S, I)",
        "W.join(S)", "strings.quote(S)", "'%s|%d|%s'.format([S, I, L])", "string(bytes(S))",
    ]),
    "T": (["t", "timestamp('1969-12-31T23:59:59-01:00')"], ["(T + D)", "(T - D)"]),
    "D": (["duration('1h30m')", "duration('-1.5s')"], ["(D + D)", "(D - D)", "(T - T)"]),
    "L": (["xs", "[1]"], [
        "[I, I]", "(L + L)", "L.map(i, I)", "L.map(i, B, I)", "L.filter(i, B)", "L.sort()", "L.distinct()",
        "L.reverse()", "L.slice(I, I)", "lists.range(I % 5)",
    ]),
    "W": (["['a', '']"], ["[S]", "S.split(',')", "S.split('a', I)", "W.sort()", "L.map(i, S)"]),
}  # fmt: skip


def generate(rng, letter, depth):
    leaves, forms = GRAMMAR[letter]
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(leaves)
    form = f"(B ? {letter} : {letter})" if rng.random() < 0.1 else rng.choice(forms)
    return re.sub(r"\b[A-Z]\b", lambda hole: generate(rng, hole[0], depth - 1), form)


def ours(source):
    expression = check(source, {name: entry[0] for name, entry in VARIABLES.items()}).expression
    try:
        return expression.text, repr(expression.evaluate({name: entry[2] for name, entry in VARIABLES.items()}))
    except EvaluationError:
        return expression.text, ERROR


@pytest.fixture(scope="module")
def theirs():
    environment = cel.NewEnv(
        variables={name: entry[1] for name, entry in VARIABLES.items()},
        extensions=[ext_strings.ExtStrings(), ext_lists.ExtLists(), ext_math.ExtMath()],
    )

    def evaluate(source):
        result = environment.compile(source).eval(data={name: entry[2] for name, entry in VARIABLES.items()})
        return ERROR if result.type() == cel.Type.ERROR else repr(result.plain_value())

    return evaluate


@pytest.mark.parametrize("letter", "BIFSLW")
def test_generated_expressions_agree(theirs, letter):
    rng = random.Random(letter)
    values = 0
    for _ in range(200):
        source = generate(rng, letter, rng.randint(1, 4))
        text, outcome = ours(source)
        assert outcome == theirs(source), source
        assert outcome == theirs(text), f"{source} changed its meaning as {text}"
        values += outcome != ERROR
    assert 100 < values < 200
