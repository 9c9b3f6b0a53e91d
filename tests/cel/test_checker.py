"""What the checker refuses, warns of and finds out."""

from dataclasses import replace

import pytest

from capgate.compiler.cel import assignable, type_name
from capgate.expr.types import BOOL, DECIMAL, DOUBLE, DYN, INT, JSON, NULL, STRING, Choices, Type, list_of

LINE = Type("record", fields={"sku": STRING, "price": DECIMAL, "note": STRING}, optional=frozenset({"note"}))
STATE = replace(STRING, choices=Choices("value", frozenset({"issued", "void"})))


@pytest.mark.parametrize(("source", "code", "span", "help"), [
    ("record.stauts == 'open'", "unknown-field", "stauts", "did you mean `status`?"),
    ("!has(record.stauts) || true", "unknown-field", "stauts", "did you mean `status`?"),
    ("record['Frist Name']", "unknown-field", "'Frist Name'", "did you mean `First Name`?"),
    ("recrod.id + 1 > 2", "unknown-variable", "recrod", "did you mean `record`?"),
    ("status == 'open'", "unknown-variable", "status", "did you mean `record.status`?"),
    ("caller.user.startswith('a')", "unknown-function", "startswith", "did you mean `startsWith`?"),
    ("refunds.exist(r, r.id > 1)", "unknown-function", "exist", "did you mean `exists`?"),
    ("len(refunds)", "unknown-function", "len", "did you mean `size`?"),
    ("sum([1])", "unknown-function", "sum", "write `x.sum(...)`"),
    ("record.status == 'opne'", "not-in-enum", "'opne'", "did you mean `open`?"),
    ("'opne' != record.status", "not-in-enum", "'opne'", "did you mean `open`?"),
    ("record.status in ['open', 'shiped']", "not-in-enum", "'shiped'", "did you mean `shipped`?"),
    ("{'opne': 1}[record.status]", "not-in-enum", "'opne'", "did you mean `open`?"),
    ("'suport' in caller.roles", "unknown-role", "'suport'", "did you mean `support`?"),
    ("caller.roles.exists(r, r == 'suport')", "unknown-role", "'suport'", "did you mean `support`?"),
    ("['suport'].exists(r, r in caller.roles)", "unknown-role", "'suport'", "did you mean `support`?"),
    ("'order.raed' in caller.permissions", "unknown-permission", "'order.raed'", "did you mean `order.read`?"),
    ("args.note == 'x'", "unguarded-argument", "args.note", "guard it with `has(args.note)`, or make it required"),
    ("record.total > record.weight", "type-mismatch", "record.total > record.weight", "`decimal(...)`"),
    ("record.total in [0.5, record.weight]", "type-mismatch", "record.total in [0.5, record.weight]", "`decimal(...)`"),
    ("record.placed < '2030'", "type-mismatch", "record.placed < '2030'", "`timestamp("),
    ("record.meta == 1", "type-mismatch", "record.meta == 1", "`json` value"),
    ("record.meta.a", "type-mismatch", "a", "opaque"),
    ("true && refunds", "type-mismatch", "refunds", "`size(x) > 0`"),
    ("'a'.charAt(true)", "type-mismatch", "'a'.charAt(true)", "it takes `string.charAt(int)`"),
    ("refunds.sum()", "type-mismatch", "refunds.sum()", "use `map`"),
    ("caller.user.matches('(')", "invalid-constant", "'('", ""),
    ("timestamp('2030-02-30T00:00:00Z')", "invalid-constant", "'2030-02-30T00:00:00Z'", "write it like"),
    ("duration('3d')", "invalid-constant", "'3d'", "the units are"),
    ("now.getHours('localtime')", "invalid-constant", "'localtime'", "Europe/Oslo"),
    ("'%s %s'.format([1])", "invalid-constant", "[1]", ""),
    ("9223372036854775808", "invalid-constant", "9223372036854775808", ""),
    ("{'a': 1, 'a': 2}", "duplicate-key", "'a'", ""),
    ("record.id = 1", "cel-syntax", "=", "compare with `==`"),
    ("true and false", "cel-syntax", "and", "write `&&`"),
    ("record.id inrefunds", "cel-syntax", "inrefunds", ""),
    ("1 true", "cel-syntax", "true", ""),
    ("size(refunds", "cel-syntax", "(", "add `)`"),
    ("1 +", "cel-syntax", "+", ""),
    ("'abc", "cel-syntax", "'abc", ""),
    (r"'a\d'", "cel-syntax", r"\d", "raw string"),
    ("refunds[0,]", "cel-syntax", ",", ""),
    ("Order{id: 1}", "cel-syntax", "Order{id: 1}", "as a map"),
    ("has(last)", "cel-syntax", "has(last)", ""),
    ("refunds.all(true)", "cel-syntax", "refunds.all(true)", "list.all(item, ...)"),
    (" ", "cel-syntax", " ", ""),
])  # fmt: skip
def test_one_mistake_gives_one_problem(shop, capfd, source, code, span, help):
    (problem,) = shop.problems(source)
    assert (problem.code, source[problem.start : problem.end]) == (code, span)
    assert help in (problem.help or "")
    assert capfd.readouterr().err == ""


def test_every_mistake_is_reported_in_order(shop):
    problems = shop.problems("record.stauts.size() > 1 && 'x' in caller.roles && nope.map(n, n.a).sum() > 1")
    assert [problem.code for problem in problems] == ["unknown-field", "unknown-role", "unknown-variable"]
    assert problems[0].message == "`shop/order` has no field `stauts`"


@pytest.mark.parametrize("source", [
    "has(args.note) && args.note == ''",
    "args.note == '' && has(args.note)",
    "!has(args.note) || args['note'] == ''",
    "args.note == '' || has(args.note) == false",
    "has(args.note) ? args.note : ''",
    "!(has(args.note) && record.paid) ? '' : args.note",
    "(has(args.note) ? record.paid : false) && args.note == ''",
    "has(args.note) && refunds.all(note, args.note == '')",
    "args.lines.all(line, !has(line.count) || line.count > 0)",
    "args.lines.filter(a, has(a.count)).map(b, b.count)",
    "args.lines.map(line, has(line.count), line.count)",
])  # fmt: skip
def test_a_guarded_argument_may_be_read(shop, source):
    assert shop.check(source).warnings == ()
    shop.evaluate(source)


@pytest.mark.parametrize("source", [
    "has(args.note) || args.note == ''",
    "!has(args.note) && args.note == ''",
    "has(args.limit) && args.note == ''",
    "(has(args.note) || record.paid) && args.note == ''",
    "has(args.note) ? '' : args.note",
    "(args.note == '' ? has(args.note) : false) && true",
    "args.lines.all(a, has(a.count) && args.lines.all(a, a.count > 0))",
])  # fmt: skip
def test_a_guard_that_proves_nothing_does_not_count(shop, source):
    assert [problem.code for problem in shop.problems(source)] == ["unguarded-argument"]


def test_guards_carry_over_to_later_expressions(shop):
    guards = shop.check("has(args.note) && record.discount != null").guards
    assert shop.check("size(args.note) < record.discount", guarded=guards).warnings == ()
    assert shop.check("has(args.note) || record.paid").guards == frozenset()


@pytest.mark.parametrize(("source", "spans"), [
    ("record.discount < 5", ["record.discount"]),
    ("1 + record.discount", ["record.discount"]),
    ("record.phone.startsWith('+')", ["record.phone"]),
    ("has(args.limit) && args.limit > 1", ["args.limit"]),
    ("refunds.map(r, r.fee).sum()", ["refunds.map(r, r.fee)"]),
    ("record.discount == 5", []),
    ("record.discount != null && record.discount < 5", []),
    ("record.discount < 5 || null == record.discount", []),
    ("has(record.discount) && record.discount < 5", []),
    ("(record.discount == null ? 0 : record.discount) < 5", []),
    ("refunds.filter(r, r.fee != null).map(r, r.fee).sum()", []),
    ("last.amount > 1", []),
])  # fmt: skip
def test_warnings_of_null(shop, source, spans):
    warnings = shop.check(source).warnings
    assert [(w.code, source[w.start : w.end]) for w in warnings] == [("unguarded-null", span) for span in spans]


@pytest.mark.parametrize("source", [
    "record.status + '!' == 'open!'",
    "record.status.upperAscii() == 'OPEN'",
    "(record.paid ? record.status : 'none') == 'none'",
    "'guest' in caller.roles + ['guest']",
    "string(record.status) == 'other'",
])  # fmt: skip
def test_choices_do_not_reach_new_values(shop, source):
    assert shop.check(source).type == BOOL


def test_reads_follow_records_through_lists_loops_and_literals(shop):
    source = "has(record.phone) && ([last] + refunds).map(r, {'row': r})[0].row.amount > args.count"
    expected = {("shop/order", "phone"), ("shop/refund", "amount"), ("args", "count")}
    assert shop.check(source).reads == expected
    assert shop.check("last == null || refunds == [] || size(refunds) > 1").reads == frozenset()


@pytest.mark.parametrize("source", ["last in refunds", "refunds.distinct()", "[last] != refunds", "dyn(1) == last"])
def test_comparing_rows_reads_all_their_fields(shop, source):
    assert shop.check(source).reads == {("shop/refund", name) for name in ("id", "amount", "fee")}


def test_a_record_that_loses_its_name_is_read_whole(shop):
    assert ("shop/order.address", "zip") in shop.check("(record.paid ? args.address : record.address).zip").reads
    assert ("shop/order.address", "zip") in shop.check("record.address", expected=JSON).reads


@pytest.mark.parametrize("source", [
    "dyn(record)", "dyn([{'a': record}])", "[record, last]", "[record, 1]", "[[record], [1]]", "refunds + [record]",
    "dyn([]) + refunds", "record.paid ? record : last", "record.paid ? record : {'id': 1}", "true ? record : {}",
    "true ? record : dyn(1)", "record[caller.user]", "record.all(name, true)", "'phone' in record", "size(record)",
    "{'a': record, 'b': 1}[caller.user]", "{1: record, 2: last}", "'%s'.format([record])", "record == {'id': 1}",
    "true ? {'a': record} : {'a': 1}", "true ? {'a': record} : {1: 1}", "dyn(args)",
])  # fmt: skip
def test_a_named_record_never_becomes_dyn(shop, source):
    assert [problem.code for problem in shop.problems(source)] == ["type-mismatch"]


@pytest.mark.parametrize(("source", "expected", "code", "span"), [
    ("record.id", BOOL, "type-mismatch", "record.id"),
    ("record.weight", DECIMAL, "type-mismatch", "record.weight"),
    ("record.id", DOUBLE, "type-mismatch", "record.id"),
    ("0.5", INT, "type-mismatch", "0.5"),
    ("record.paid ? 'a' : null", STRING, "type-mismatch", "null"),
    ("['a', null]", list_of(STRING), "type-mismatch", "null"),
    ("['a', 1]", list_of(STRING), "type-mismatch", "['a', 1]"),
    ("record.paid ? 'void' : 'isued'", STATE, "not-in-enum", "'isued'"),
    ("{'sku': 'a'}", LINE, "type-mismatch", "{'sku': 'a'}"),
    ("{'sku': 'a', 'price': 1, 'x': 1}", LINE, "type-mismatch", "{'sku': 'a', 'price': 1, 'x': 1}"),
    ("dyn({'sku': 'a'})", LINE, "type-mismatch", "dyn({'sku': 'a'})"),
    ("[record]", JSON, "type-mismatch", "[record]"),
    ("[record]", DYN, "type-mismatch", "[record]"),
    ("{'a': record.total}", JSON, "type-mismatch", "{'a': record.total}"),
    ("{1: 2}", JSON, "type-mismatch", "{1: 2}"),
])  # fmt: skip
def test_a_result_must_fit_its_place(shop, source, expected, code, span):
    (problem,) = shop.problems(source, expected=expected)
    assert (problem.code, source[problem.start : problem.end]) == (code, span)


@pytest.mark.parametrize(("source", "name", "nullable"), [
    ("record.paid ? record.id : null", "int", True),
    ("record.paid ? last : refunds[0]", "shop/refund", True),
    ("record.paid ? [] : refunds", "list(shop/refund)", False),
    ("[] + caller.roles", "list(string)", False),
    ("record.paid ? record.id : record.total", "decimal", False),
    ("record.id * 0.5", "decimal", False),
    ("record.weight * 2", "double", False),
    ("[1, 'a']", "list(dyn)", False),
    ("{'a': 1, 'b': [record.total, 1]}", "{a: int, b: list(decimal)}", False),
    ("[refunds, refunds].flatten()", "list(shop/refund)", False),
])  # fmt: skip
def test_inferred_types(shop, source, name, nullable):
    t = shop.check(source).type
    assert (type_name(t), t.nullable) == (name, nullable)


def test_assignable(shop):
    refund = shop.scope["last"]
    assert assignable(INT, DECIMAL) and not assignable(DECIMAL, INT) and not assignable(DOUBLE, DECIMAL)
    assert assignable(NULL, refund) and not assignable(NULL, STRING)
    assert assignable(shop.check("[]").type, list_of(refund))
    assert not assignable(refund, Type("record", fields=refund.fields))
    assert not assignable(Type("record", fields=refund.fields), refund)
    assert not assignable(refund, shop.scope["record"])


def test_row_policies_have_the_shape_that_sql_is_made_from(shop):
    tree = shop.check("record.id < args.amount || !record['First Name'].startsWith(caller.user)").expression.tree
    assert tree == [
        "call", "||",
        ["call", "<", ["field", ["var", "record"], "id"], ["field", ["var", "args"], "amount"]],
        ["call", "!", [
            "call", "startsWith", ["field", ["var", "record"], "First Name"], ["field", ["var", "caller"], "user"],
        ]],
    ]  # fmt: skip


@pytest.mark.parametrize(("source", "text"), [
    ('( record . id>0x10 )&&( "a\'"==r"\\d" ) // why', r"record.id > 16 && 'a\'' == '\\d'"),
    ("true && (true && (false || true))", "true && true && (false || true)"),
    ("(1 - 2) - (3 - -4) * -(5 + 6)", "1 - 2 - (3 - -4) * -(5 + 6)"),
    ("(true ? false : true) ? (true ? 1 : 2) : (true ? 3 : 4)",
     "(true ? false : true) ? (true ? 1 : 2) : true ? 3 : 4"),
    ("[.5, 1.50, 1E3, 1e0, -0.0,]", "[0.5, 1.50, 1e3, 1e0, -0.0]"),
    ("record.`First Name` + record.`status`", "record.`First Name` + record.status"),
    ("'''é\n\u202e''' + string(B'é')", r"'é\n\u202e' + string(b'\xc3\xa9')"),
    ("[1].all(record, .record.id > record)", "[1].all(record, .record.id > record)"),
])  # fmt: skip
def test_canonical_text(shop, source, text):
    assert shop.check(source).expression.text == text
    assert shop.check(text).expression == shop.check(source).expression


def test_canonical_text_does_not_depend_on_types(shop):
    assert shop.check("0.5", expected=DECIMAL).expression.text == shop.check("0.5").expression.text
