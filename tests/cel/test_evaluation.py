"""What expressions evaluate to, beyond the conformance cases."""

import copy
import decimal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from capgate.expr import EvaluationError, Expression, evaluator
from capgate.expr.types import BOOL, DECIMAL, DOUBLE, INT, JSON, STRING, Type, list_of
from capgate.values.canonical import OpaqueJson

PRICED = Type("record", fields={"price": DECIMAL, "note": STRING}, optional=frozenset({"note"}))


@pytest.mark.parametrize(("source", "value"), [
    ("record.total - refunds.map(r, r.amount).sum()", Decimal("29.80")),
    ("record.total * 0.1", Decimal("3.010")),
    ("record.total * (1 - 0.15)", Decimal("25.5850")),
    ("record.total * (record.paid ? -0.5 : 1)", Decimal("-15.050")),
    ("record.total * {'open': 0.1, 'shipped': 1}[record.status]", Decimal("3.010")),
    ("record.id * 0.1", Decimal("0.7")),
    ("(record.paid ? record.id : record.total) / 2", Decimal("3.5")),
    ("[record.id, record.total][0] / 2", Decimal("3.5")),
    ("([record.id] + [record.total])[0] / 2", Decimal("3.5")),
    ("{'a': record.id, 'b': record.total}['a' + ''] / 2", Decimal("3.5")),
    ("[record.total - 40, 0].max()", Decimal("0")),
    ("record.total in [1, 30.1]", True),
    ("0.1 in refunds.map(r, r.amount)", True),
    ("args.amount in [5, 6]", True),
    ("args.amount == 5 && 5.0 == args.amount && args.count < args.amount", True),
    ("decimal(0.12345678901234567890123)", Decimal("0.12345678901234567890123")),
    ("decimal(record.weight) + decimal('1.50')", Decimal("3.00")),
    ("decimal(1) / 3", Decimal("0." + "3" * 50)),
    ("int(-record.total)", -30),
    ("double(record.total)", 30.1),
    ("string(args.amount * 0 * -1)", "0.00"),
    ("string(decimal('1e3')) + ' ' + string(decimal('1e-8'))", "1000 0.00000001"),
    ("[round(decimal('2.665'), 2), round(decimal('-2.5'), 0), round(decimal(150), -2)]", [
        Decimal("2.67"), Decimal("-3"), Decimal("200"),
    ]),
    ("[round(2.675, 2), round(15, -1)]", [2.68, 20]),
    ("math.abs(-record.total)", Decimal("30.10")),
    ("refunds.filter(r, false).map(r, r.amount).sum()", Decimal("0")),
    ("[[].sum(), [1.5].filter(x, false).sum()]", [0, 0.0]),
    ("refunds.sortBy(r, r.amount).map(r, r.id)", [2, 1]),
    ("[refunds.find(r, r.id > 1).id, refunds.find(r, r.id > 0).id]", [2, 1]),
    ("refunds.find(r, r.id > 2) == null", True),
    ("['a1', 'b1', 'a2'].pick(s, s.charAt(0), ['b', 'a', 'b', 'c', 'a'])", ["b1", "a1", "a2"]),
    ("refunds.pick(r, r.id, [2, 1]).map(r, r.id)", [2, 1]),
    ("refunds.map(r, r.fee != null, r.id)", [2]),
    ("[[1, [2]], [3]].flatten()", [1, [2], 3]),
    ("[1, true, 1.0, [1], [1], 'a'].distinct()", [1, True, [1], "a"]),
    ("lists.range(5).slice(1, 4).reverse()", [3, 2, 1]),
    ("caller.roles == ['support'] && caller.roles + ['a'] == ['support', 'a']", True),
    ("dyn(true) == 1 || dyn(true) in [1] || dyn(1) in {true: 1}", False),
    ("[has(args.note), has(record.phone), has(record.id)]", [False, False, True]),
    ("record.phone in ['a'] || record.discount in [1] || record.discount == 0", False),
    ("record.meta == record.meta && record.meta != null", True),
    ("record.placed + duration('24h')", datetime(2030, 1, 2, tzinfo=UTC)),
    ("record.placed.getHours()", 0),
    ("string(now - record.placed)", "86400s"),
    ("'%s owes %.1f, 5%%'.format([caller.user, decimal('0.25')])", "alice owes 0.3, 5%"),
    ("strings.quote('a\"\\n') + 'ÀB'.lowerAscii() + 'ab'.reverse()", '"a\\"\\n"Àbba'),
    ("'ab'.substring(0, 2) + 'abab'.charAt('abab'.lastIndexOf('b', 2) - 1)", "aba"),
    ("last.amount > 1 || true", True),
    ("refunds.exists(r, r.fee > 0)", True),
    ("[1].all(args, .args.count == 3)", True),
])  # fmt: skip
def test_values(shop, source, value):
    before = copy.deepcopy(shop.env)
    assert repr(shop.evaluate(source)) == repr(value)
    assert shop.env == before


@pytest.mark.parametrize(("source", "expected", "value"), [
    ("0.10", DECIMAL, Decimal("0.10")),
    ("record.paid ? 1 : 0.5", DECIMAL, Decimal("1")),
    ("0.1 + 0.2", DECIMAL, Decimal("0.3")),
    ("record.id / 2", DECIMAL, Decimal("3")),
    ("record.discount", DECIMAL, None),
    ("dyn(1)", DECIMAL, Decimal("1")),
    ("2", DOUBLE, 2.0),
    ("refunds.map(r, r.id)", list_of(DECIMAL), [Decimal("1"), Decimal("2")]),
    ("refunds.slice(0, 1).map(r, {'price': 0.1})", list_of(PRICED), [{"price": Decimal("0.1")}]),
    ("[{'price': record.id}][0]", PRICED, {"price": Decimal("7")}),
    ("{'a': [1, 'b', null, {}]}", JSON, {"a": [1, "b", None, {}]}),
    ("record.paid ? record.meta : {'b': 1}", JSON, OpaqueJson({"a": 1})),
])  # fmt: skip
def test_the_place_steers_the_value(shop, source, expected, value):
    assert repr(shop.evaluate(source, expected=expected)) == repr(value)


@pytest.mark.parametrize(("source", "expected"), [("dyn(1)", BOOL), ("dyn(null)", BOOL), ("dyn(true)", INT)])
def test_a_dyn_result_is_verified(shop, source, expected):
    with pytest.raises(EvaluationError):
        shop.evaluate(source, expected=expected)


@pytest.mark.parametrize("source", [
    "record.paid", "true ? record.paid : false", "[record.paid][0]", "!record.paid", "record.paid && true",
    "record.paid || false", "record.paid ? true : true", "[1].all(x, record.paid)", "[1].exists(x, record.paid)",
    "[1].filter(x, record.paid) == []", "record.id < 1", "1 < record.id", "record.total + 1 == 1", "-record.id == 1",
    "string(record.id) == ''", "size(record.status) == 0", "record.status.contains('')", "has(last.id)",
    "[record.id].sum() == 0", "[record.id].max() == 0", "[record.status].join() == ''", "1 in refunds.map(r, r.id)",
    "[refunds].flatten() == []", "record.address.city == ''", "record.placed < now", "[1][record.id] == 1",
    "'%s'.format([record.id]) == ''",
])  # fmt: skip
def test_null_is_an_error_whatever_the_type_says(shop, source):
    shop.env |= {"record": dict.fromkeys(shop.env["record"]), "refunds": None}
    with pytest.raises(EvaluationError):
        shop.evaluate(source, expected=BOOL)


@pytest.mark.parametrize("source", [
    "int(caller.user)", "decimal(caller.user)", "double(caller.user)", "timestamp(caller.user)", "bool(caller.user)",
    "duration(caller.user)", "{'a': 1}[caller.user]", "''.matches(caller.user)", "now.getHours(caller.user)",
    "string(bytes(caller.user) + b'\\xff')", "(caller.user + '%').format([])",
])  # fmt: skip
def test_errors_hold_no_values(shop, capfd, source):
    shop.env["caller"]["user"] = "(secret"
    with pytest.raises(EvaluationError) as raised:
        shop.evaluate(source)
    assert "secret" not in str(raised.value) + capfd.readouterr().err


@pytest.mark.parametrize("source", [
    "record.total / 0", "dyn(record.total) < record.weight", "dyn(record.total) == record.weight",
    "int('1_0')", "int('٣')", "int(decimal('1e19'))", "[1].slice(0, 2)", "[1][-1]", "[].min()", "[1, 'a'].sort()",
    "decimal('NaN' + '')",
    "[9223372036854775807, 1].sum()", "now + duration('1ns')", "[timestamp('2030-01-01T00:00:00.0000001Z')]",
])  # fmt: skip
def test_errors(shop, source):
    with pytest.raises(EvaluationError):
        shop.evaluate(source)


def test_missing_variables_and_keys_are_absorbed(shop):
    class Lazy(dict):
        def __missing__(self, name):
            raise EvaluationError("the look-up failed")

    either = shop.check("record.paid || refunds.exists(r, r.id == 1)").expression.evaluate
    for make in (dict, Lazy):
        assert either(make(record={}, refunds=[{}, {"id": 1}])) is True
        assert either(make(record={"paid": True})) is True
        with pytest.raises(EvaluationError):
            either(make(record={"paid": False}))


def test_rows_keep_their_identity(shop):
    assert shop.evaluate("refunds.filter(r, r.id == 2)[0]", expected=shop.scope["last"]) is shop.env["refunds"][1]


def test_decimals_ignore_the_context_of_the_thread(shop):
    with decimal.localcontext(prec=2):
        assert shop.evaluate("-math.abs(record.total * 1.001)") == Decimal("-30.1301")


def test_threads_share_an_expression(shop):
    evaluate = shop.check("lists.range(300).map(i, i * args.count).sum()").expression.evaluate
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            totals = list(pool.map(lambda count: evaluate({"args": {"count": count}}), range(100)))
    finally:
        sys.setswitchinterval(interval)
    assert totals == [sum(range(300)) * count for count in range(100)]


def test_an_expression_survives_the_snapshot(shop):
    expression = shop.check("refunds.map(r, r.amount * 0.5).sum() < record.total").expression
    assert expression.evaluate(shop.env) is True
    adapter = TypeAdapter(Expression)
    loaded = adapter.validate_json(adapter.dump_json(expression))
    assert (loaded, loaded.variables, loaded.evaluate(shop.env)) == (expression, {"refunds", "record"}, True)


@pytest.mark.parametrize("tree", [
    [], "x", ["var"], ["var", 1], ["const", 0.5], ["decimal", "x"], ["local", 0], ["call", "eval", ["const", "1"]],
    ["call", "!"], ["call", "&&"], ["field", "x", "y"], ["map", ["const", 1]], ["as", ["const", 1], "nope"],
    ["loop", "while", 0, ["list"], ["const", True]], ["decimal", "NaN"], ["uint", "-1"], ["const", 2**63],
])  # fmt: skip
def test_a_malformed_tree_is_refused(tree):
    with pytest.raises(ValueError):
        evaluator(tree)


def test_the_evaluator_imports_no_parser():
    script = (
        "import sys, capgate.expr; print({'celpy', 'lark', 'capgate.compiler', 're2', 'zoneinfo'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
