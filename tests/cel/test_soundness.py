"""Random expressions, most of them ill-typed: the checker either refuses one or tells the truth about it."""

import random
import re
from contextlib import suppress

from capgate.compiler.cel import InvalidExpression
from capgate.expr import EvaluationError
from capgate.expr.kinds import kind_of
from capgate.expr.types import BOOL, DECIMAL, DOUBLE, JSON, STRING, list_of

LEAVES = [
    "1", "0", "0.5", "'a'", "true", "null", "[]", "{}", "x", "x", "record", "refunds", "last", "refunds[0]",
    "record.id", "record.total", "record.weight", "record.discount", "record.meta", "record.address", "args.address",
    "args.lines", "caller.roles", "now",
]  # fmt: skip
FORMS = [
    "[@]", "[@, @]", "{'a': @}", "{'a': @, 'b': @}", "{@: @}", "(true ? @ : @)", "(false ? @ : @)", "(@ + @)",
    "(@ * @)", "(@ == @)", "(@ < @)", "(@ in @)", "(@ || @)", "(-@)", "(@)[@]", "[@, @][0]", "[@, @][1]",
    "{'a': @, 'b': @}['b' + '']", "(@).a", "(@).id", "(@).zip", "has((@).a)", "dyn(@)", "size(@)", "string(@)",
    "decimal(@)", "round(@, @)", "(@).map(x, @)", "[@].map(x, @)", "(@).filter(x, x != null)", "(@).exists(x, @)",
    "(@).sortBy(x, @)", "(@).sum()", "[@, @].sum()", "[@, @].max()", "(@).distinct()", "(@).flatten()",
    "(@).find(x, @)", "(@).pick(x, @, @)", "[@, @].pick(x, x, [@])", "(@).reverse()", "'%s'.format([@])",
]  # fmt: skip


def generate(rng, depth):
    if depth == 0 or rng.random() < 0.25:
        return rng.choice(LEAVES)
    return re.sub("@", lambda _: generate(rng, depth - 1), rng.choice(FORMS))


def has_type(value, t):
    if value is None:
        return t.nullable or t.kind in ("dyn", "json")
    if t.kind in ("dyn", "json"):
        return True
    if t.kind == "record":
        present = t.fields.keys() - t.optional <= value.keys() <= t.fields.keys()
        return present and all(has_type(item, t.fields[name]) for name, item in value.items())
    if kind_of(value) != t.kind:
        return False
    items = value.values() if t.kind == "map" else value if t.kind == "list" else ()
    return all(has_type(item, t.element) for item in items)


def watched(record, name, seen):
    """A record that notes which of its fields are fetched."""

    class Watched(dict):
        def __getitem__(self, field):
            seen.add((name, field))
            return super().__getitem__(field)

    return Watched(record)


def test_values_have_their_type_and_reads_are_complete(shop):
    rng, seen, evaluated = random.Random(1), set(), 0
    order = shop.env["record"] | {"address": watched(shop.env["record"]["address"], "shop/order.address", seen)}
    shop.env["record"] = watched(order, "shop/order", seen)
    shop.env["refunds"] = [watched(row, "shop/refund", seen) for row in shop.env["refunds"]]
    for _ in range(3000):
        source = generate(rng, rng.randint(1, 4))
        expected = rng.choice([None] * 6 + [BOOL, DECIMAL, DOUBLE, STRING, JSON, list_of(DECIMAL)])
        try:
            checked = shop.check(source, expected=expected)
        except InvalidExpression:
            continue
        seen.clear()
        with suppress(EvaluationError):
            assert has_type(checked.expression.evaluate(shop.env), checked.type), source
            evaluated += 1
        assert seen <= checked.reads, source
    assert evaluated > 300
