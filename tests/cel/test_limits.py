"""Bounds on the size of an expression and the cost of evaluating it."""

from decimal import Decimal

import pytest

from capgate.compiler.cel import InvalidExpression, check
from capgate.expr import CostExceeded, cost
from capgate.expr.types import DECIMAL, INT, STRING, list_of

SCOPE = {"xs": list_of(INT), "text": STRING, "d": DECIMAL}
ENV = {"xs": list(range(1000)), "text": "a" * 100_000, "d": Decimal("9" * 600)}


@pytest.mark.parametrize(
    "source",
    ["1" + " + 1" * 100, "[" * 5000 + "]" * 5000, "!" * 9000 + "true", "'" + "a" * 30_000 + "'",
     "[1]" + ".map(x, {'a': x, 'b': x})" * 30],
    ids=["chain", "lists", "negations", "length", "doubling type"],
)  # fmt: skip
def test_an_oversized_expression_is_a_problem(source):
    with pytest.raises(InvalidExpression) as raised:
        check(source, {})
    assert [problem.code for problem in raised.value.problems] == ["too-complex"]


@pytest.mark.parametrize(
    "source",
    ["(" * 5000 + "1" + ")" * 5000, "0.5" + " + 0.5" * 63, "false ? 0.5 : " * 63 + "1",
     "math.abs(" * 63 + "1.5" + ")" * 63, "[1].map(x, " * 31 + "1" + ")[0]" * 31,
     "true" + " && true" * 1000 + " ? 1 : 2"],
    ids=["parentheses", "sum", "ternaries", "calls", "loops", "conjunction"],
)  # fmt: skip
def test_the_deepest_expressions_work(source):
    assert check(source, {}, expected=DECIMAL).expression.evaluate({}) > 0


def test_a_large_real_loop_is_within_the_budget(shop):
    shop.env["refunds"] = [{"id": number, "amount": Decimal("0.01"), "fee": None} for number in range(1000)]
    shop.env["args"]["lines"] = [{"sku": str(number)} for number in range(100)]
    source = "args.lines.map(l, refunds.filter(r, r.amount * 2 < args.amount && string(r.id) == l.sku)[0].amount).sum()"
    assert shop.evaluate(source) == Decimal("1.00")


def test_three_nested_loops_are_stopped():
    with pytest.raises(CostExceeded, match="`all`"):
        check("xs.all(a, xs.all(b, xs.all(c, c >= 0))) || true", SCOPE).expression.evaluate(ENV)


@pytest.mark.parametrize(("source", "part"), [
    ("lists.range(1000000000) == []", "lists.range"),
    ("text.replace('a', text) == ''", "replace"),
    ("['a', 'b', 'c'].join(text.replace('a', 'aaaaaaaaaaaa')) == ''", "join"),
    (" + ".join(["text"] * 30) + " == ''", "+"),
    ("xs.all(x, (text + text) != '')", "+"),
    ("xs.all(x, !text.contains('b'))", "contains"),
    ("xs.all(x, !text.matches('b'))", "matches"),
    ("xs.all(x, x in xs)", "in"),
    ("xs.all(x, xs == xs)", "=="),
    ("xs.all(x, xs.sort() != [])", "sort"),
    ("[1]" + ".map(x, [x, x])" * 25 + " == []", "map"),
    ("d * d > 0", "*"),
    ("round(d, 1000000000) > 0", "round"),
    ("decimal('1e999999' + '') > 0", "decimal"),
])  # fmt: skip
def test_the_costly_part_is_named_and_not_absorbed(monkeypatch, source, part):
    monkeypatch.setattr(cost, "BUDGET", 200_000)
    with pytest.raises(CostExceeded) as raised:
        check(f"{source} || true", SCOPE).expression.evaluate(ENV)
    assert raised.value.part == part


def test_each_evaluation_has_its_own_budget(monkeypatch):
    monkeypatch.setattr(cost, "BUDGET", 10_000)
    evaluate = check("xs.all(x, x >= 0)", SCOPE).expression.evaluate
    assert all(evaluate(ENV) for _ in range(10))
